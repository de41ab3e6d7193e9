/* SPDX-License-Identifier: GPL-2.0 */
/* The signals that the run loop handles: blocked, and read from a descriptor. */
#pragma once

#include <signal.h>

#include "base/base.h"

struct signals {
	int fd;
	sigset_t old_mask;
	struct sigaction old_child_action;
};

/* Returns 0, or a negative errno after reporting it. */
int signals_block(struct signals *signals);
/* Also takes SIGWINCH, SIGTSTP and SIGCONT, for the interactive screen. */
void signals_add_terminal(struct signals *signals);
/* The next one that is pending, or 0. */
int signals_next(const struct signals *signals);
/* Stops the process as SIGTSTP would have, and returns when it is continued. */
void signals_suspend(void);
/* From here on, INT, TERM and HUP end splat at once: it has nothing left to remove. */
void signals_release(struct signals *signals);
/* In a new child: as they were when splat started. Async-signal-safe. */
void signals_restore(const struct signals *signals);
