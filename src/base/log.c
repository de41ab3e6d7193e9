// SPDX-License-Identifier: GPL-2.0
#include "base/log.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <string.h>

#include "base/text.h"

static enum log_level log_level = LOG_NORMAL;

/* The lines that stderr could not take at once. stderr's own lock guards them. */
static struct {
	bool is_allowed;
	char text[16384];
	size_t dropped;
} backlog;

void log_set_level(enum log_level level)
{
	log_level = level;
}

static bool may_write(void)
{
	return !backlog.is_allowed || poll(&(struct pollfd){ STDERR_FILENO, POLLOUT }, 1, 0) > 0;
}

/* A line at a time, which is no more than a pipe that has any room takes whole. */
void log_catch_up(void)
{
	flockfile(stderr);
	while (backlog.text[0] && may_write()) {
		const char *rest = strchr(backlog.text, '\n') + 1;

		fwrite(backlog.text, 1, (size_t)(rest - backlog.text), stderr);
		memmove(backlog.text, rest, strlen(rest) + 1);
	}
	if (backlog.dropped && !backlog.text[0] && may_write()) {
		fprintf(stderr, "splat: left out %zu notices, since stderr was not being read\n",
			backlog.dropped);
		backlog.dropped = 0;
	}
	funlockfile(stderr);
}

void log_allow_backlog(bool is_allowed)
{
	flockfile(stderr);
	backlog.is_allowed = is_allowed;
	log_catch_up();
	funlockfile(stderr);
}

static void add_line(const char *line)
{
	size_t used = strlen(backlog.text);
	size_t room = sizeof(backlog.text) - used;

	if (backlog.dropped ||
	    (size_t)snprintf(backlog.text + used, room, "splat: %s\n", line) >= room) {
		backlog.text[used] = '\0';
		backlog.dropped++;
	}
	log_catch_up();
}

static PRINTF_LIKE(2, 0) void log_line(enum log_level level, const char *format, va_list args)
{
	int saved_errno = errno;
	char raw[2048];
	char safe[2048];

	if (level > log_level)
		return;
	vsnprintf(raw, sizeof(raw), format, args);
	flockfile(stderr);
	add_line(text_printable(safe, sizeof(safe), raw));
	funlockfile(stderr);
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
