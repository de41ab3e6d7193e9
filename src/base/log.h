/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One line on stderr, starting with "splat: ". Control characters in it are escaped, so names from
 * traced programs may be passed as they are. errno is kept, and %m works.
 */
#pragma once

#include "base/base.h"

enum log_level {
	LOG_SILENT,
	LOG_NORMAL,
	LOG_DEBUG,
};

void log_set_level(enum log_level level);
/* While it is allowed, lines are kept rather than waited for if stderr is full or stopped. */
void log_allow_backlog(bool is_allowed);
/* Writes what stderr takes of those lines. */
void log_catch_up(void);

/* Says the object, the cause and the next step. Returns `error`, for "return log_error(...)". */
int log_error(int error, const char *format, ...) PRINTF_LIKE(2, 3);
void log_notice(const char *format, ...) PRINTF_LIKE(1, 2);
void log_debug(const char *format, ...) PRINTF_LIKE(1, 2);
