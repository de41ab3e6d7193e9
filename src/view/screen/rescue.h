/* SPDX-License-Identifier: GPL-2.0 */
/* Gives the terminal back if splat crashes or is killed while it has the screen. */
#pragma once

#include <termios.h>

#define RESCUE_RESET_MAX 128

/* Until rescue_disarm(), a fatal signal first writes `reset` to `fd` and sets `modes`. Copies both.
 */
void rescue_arm(int fd, const struct termios *modes, const char *reset);
/* Does nothing unless armed. */
void rescue_disarm(void);
