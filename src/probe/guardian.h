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

/*
 * Once a file has no probes left, the kernel forgets that its processes had any, and a thread whose
 * trap was still on its way gets SIGTRAP. So on a CPU where that can happen, the guardian keeps a
 * probe at this site until it ends. That puts no breakpoint into any other process.
 * Returns 0 or a negative errno.
 */
int guardian_keep_probe(const struct guardian *guardian, const char *path, uint64_t file_offset);
