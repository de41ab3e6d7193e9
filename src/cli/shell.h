/* SPDX-License-Identifier: GPL-2.0 */
/* The shell that an action runs, which gets a hit as its environment. */
#pragma once

#include "cli/signals.h"
#include "view/view.h"

/* Zeroed, it has no hit and does not run. */
struct shell {
	/* "NAME=value", ending with NULL. The first own_count describe the hit. */
	char **environment;
	size_t count;
	size_t own_count;
	/* While it runs. */
	pid_t pid;
	const char *command;
};

/* For the commands that are started from now on. */
void shell_set_hit(struct shell *shell, struct names *names, const struct explanation *hit);
/* stdout_fd is -1 for splat's own. Returns 0, or a negative errno after reporting it. */
int shell_start(struct shell *shell, const char *command, const struct signals *signals,
		int stdout_fd);
/* Returns 0 once it has ended, or as io_wait() does if it still runs. */
int shell_wait(struct shell *shell, uint64_t deadline_ns);
/* Ends it if it still runs, and forgets the hit. */
void shell_clear(struct shell *shell);
