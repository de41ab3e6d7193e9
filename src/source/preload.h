/* SPDX-License-Identifier: GPL-2.0 */
/* The preload producer: it turns what the library writes inside the targets into events. */
#pragma once

#include "source/kernel/targets.h"
#include "source/stream/stream.h"

struct preload_config {
	/* The words that the command will run; one that the library cannot reach is refused. */
	char *const *command_argv;
	/* Or the running processes to load the library into. */
	const struct target *target;
	/* Who it will run as, or -1 each. */
	uid_t uid;
	gid_t gid;
	unsigned int types;
	/* Send every operation as an event instead of summing the uncontended ones. */
	bool send_all;
	bool want_stacks;
	/* Send EVENT_ORDER, unless every operation is sent. */
	bool check_order;
	/* A recorder will be on the stream too. */
	bool has_recorder;
	/* A longer hold is sent as EVENT_HANDOVER, and as EVENT_OWNER while it lasts; 0 for none.
	 */
	uint64_t hold_threshold_ns;
	/* Of each ring, and of each copy of a stack; 0 for the defaults. */
	size_t buffer_bytes;
	size_t stack_bytes;
	/* NULL for that of preload_find_library(). */
	const char *library;
};

struct preload;

/* The library that belongs to this program, or NULL. Prints nothing. The caller frees it. */
char *preload_find_library(void);

/* An int is 0, or a negative errno after reporting it; the stream undoes everything. */

/* Adds it to the stream, before any task is added, and fills in what it can tell. */
int preload_create(struct stream *stream, const struct preload_config *config,
		   struct preload **result);
/* "NAME=value" strings, ending with NULL, to put into the command's environment. */
char *const *preload_environment(const struct preload *preload);
/* Call it once the command is forked, and before the stream starts. */
int preload_follow_command(struct preload *preload, uint32_t pid);
/* Likewise for running processes: loads the library into each. Counting begins with the stream. */
int preload_attach(struct preload *preload, const struct preload_config *config);
