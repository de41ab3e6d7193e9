// SPDX-License-Identifier: GPL-2.0
#include "base/log.h"

#include <errno.h>
#include <stdarg.h>

#include "base/text.h"

static enum log_level log_level = LOG_NORMAL;

void log_set_level(enum log_level level)
{
	log_level = level;
}

static PRINTF_LIKE(2, 0) void log_line(enum log_level level, const char *format, va_list args)
{
	int saved_errno = errno;
	char raw[2048];
	char safe[2048];

	if (level > log_level)
		return;
	vsnprintf(raw, sizeof(raw), format, args);
	fprintf(stderr, "splat: %s\n", text_printable(safe, sizeof(safe), raw));
	errno = saved_errno;
}

int log_error(int error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	log_line(LOG_NORMAL, format, args);
	va_end(args);
	return error;
}

void log_notice(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	log_line(LOG_NORMAL, format, args);
	va_end(args);
}

void log_debug(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	log_line(LOG_DEBUG, format, args);
	va_end(args);
}
