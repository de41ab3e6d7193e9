/* SPDX-License-Identifier: GPL-2.0 */
/* A child process that waits for splat to end, and then removes what is left of a session. */
#pragma once

#include "base/base.h"

struct guardian {
	/* 0 while there is none. */
	pid_t pid;
	int socket;
};

/* Returns 0 once it stands guard, or a negative errno. Prints nothing. */
int guardian_start(struct guardian *guardian, const char *session);
/* Ends and reaps it. Safe to call twice. */
void guardian_stop(struct guardian *guardian);
