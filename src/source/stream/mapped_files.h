/* SPDX-License-Identifier: GPL-2.0 */
/* The files that live processes run code from, and whether two of them are one. */
#pragma once

#include <sys/stat.h>

#include "base/map.h"
#include "symbols/spaces.h"

static inline bool mapping_is_code_file(const struct mapping *mapping)
{
	return mapping->executable && mapping->inode && !mapping->shared;
}

/* Once its main thread has exited, /proc shows a process's files only under its other threads. */
uint32_t process_living_thread(uint32_t pid);
/* Visits each mapping of a file's code. `tid` is a thread through which the file can be opened. */
void process_visit_code_files(uint32_t pid,
			      void (*visit)(void *context, uint32_t tid,
					    const struct mapping *mapping),
			      void *context);

struct file_identity {
	struct stat status;
	bool is_overlay;
};

/* A zeroed set is empty. Files count as one where a uprobe in one would be in the other. */
struct file_set {
	struct file_identity *files;
	size_t count;
	/* The device and inode of the mappings that file_set_open_new() has been given. */
	struct map mappings;
};

bool file_set_has(const struct file_set *set, int fd);
void file_set_add(struct file_set *set, int fd);
/* Opens a mapping's file if no earlier call has. A descriptor, or a negative errno. */
int file_set_open_new(struct file_set *set, uint32_t pid, const struct mapping *mapping);
void file_set_clear(struct file_set *set);
