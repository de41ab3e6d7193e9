/* SPDX-License-Identifier: GPL-2.0 */
/* The channel's memory, and the environment that leads a command to it and to the library. */
#pragma once

#include "preload/channel.h"
#include "source/preload.h"

/* It has no name in any file system, so it goes with its last user, and it cannot shrink. */
struct memory {
	/* Any traced program can write anything to this, at any moment. */
	struct channel_header *header;
	size_t size;
	int fd;
	/* The library's path, which may lead to `library_fd`. */
	char *library;
	int library_fd;
	char *environment[4];
};

/* Completes `settings` and writes them. Returns 0, or a negative errno after reporting it. */
int memory_create(struct memory *memory, const struct preload_config *config,
		  struct channel_settings *settings);
/* Safe to call twice, and after a failure. */
void memory_destroy(struct memory *memory);
