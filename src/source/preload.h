/* SPDX-License-Identifier: GPL-2.0 */
/* The preload engine's reading end. */
#pragma once

#include "source/source.h"

struct preload_config {
	/* The words that the command will run; one that the library cannot reach is refused. */
	char *const *command_argv;
	/* Who it will run as, or -1 each. */
	uid_t uid;
	gid_t gid;
	unsigned int types;
	/* Send every operation as an event instead of summing the uncontended ones. */
	bool send_all;
	bool want_stacks;
	/* A longer hold is sent as EVENT_HANDOVER, and as EVENT_OWNER while it lasts. 0 for none.
	 */
	uint64_t hold_threshold_ns;
	/* Of each ring; 0 for the default. */
	size_t buffer_bytes;
	/* NULL for that of preload_find_library(). */
	const char *library;
};

/* The library that belongs to this program, or NULL. Prints nothing. The caller frees it. */
char *preload_find_library(void);

/* Returns 0, or a negative errno after reporting it. */
int preload_source_create(const struct preload_config *config, struct names *names,
			  struct source **source);
/* "NAME=value" strings, ending with NULL, to put into the command's environment. */
char *const *preload_source_environment(const struct source *source);
/* Call it with the command's pid just before the command runs. Sets info.start_ns and info.target.
 */
void preload_source_begin(struct source *source, uint32_t pid);
