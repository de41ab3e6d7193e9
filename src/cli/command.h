/* SPDX-License-Identifier: GPL-2.0 */
/* The command that splat runs. Functions that return int give 0, or a negative errno after
 * reporting it. */
#pragma once

#include "cli/signals.h"

/* Who runs it. Zeroed, whoever runs splat. */
struct identity {
	char *name;
	char *home;
	uid_t uid;
	gid_t gid;
	gid_t *groups;
	int group_count;
};

int identity_find(struct identity *identity, const char *name);
void identity_clear(struct identity *identity);

struct command_config {
	char *const *argv;
	const struct identity *identity;
	/* "NAME=value" strings to add, ending with NULL; or NULL. */
	char *const *environment;
	/* What becomes its stdin, stdout and stderr; -1 leaves one as it is. */
	int streams[3];
	const struct signals *signals;
};

struct command;

/* Whether the program can be found and run; asked before any tracing is set up. */
int command_check(const char *program);
/* Forks a child that waits for command_start(), and ends by itself if splat dies first. */
int command_create(const struct command_config *config, struct command **command);
uint32_t command_pid(const struct command *command);
int command_start(struct command *command);
/* Reaps it if it has ended, and then returns its status as a shell gives it; else -1. */
int command_poll(struct command *command);
/* If it still runs, ends it and its descendants: TERM, then KILL. */
void command_destroy(struct command *command);
