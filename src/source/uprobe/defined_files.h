/* SPDX-License-Identifier: GPL-2.0 */
/* Finds the functions that definitions name in the targets' files, and numbers their probes. */
#pragma once

#include "probe/defined.h"
#include "source/stream/mapped_files.h"

/* Starts zeroed but for the first two members. */
struct defined_files {
	struct definitions *definitions;
	unsigned int types;
	struct file_set seen;
	/* The plans that have not been put in place yet. */
	struct defined_plan *plans;
	size_t plan_count;
	/* What each site that is in place stands for, by its number. */
	struct defined_site *sites;
	size_t site_count;
};

/* Each of these looks at a file only once. This one returns whether it has such functions. */
bool defined_files_consider(struct defined_files *files, int fd, const char *path);
/* With a NULL mapping, all that the process maps. */
void defined_files_consider_mapping(struct defined_files *files, uint32_t pid,
				    const struct mapping *mapping);
/* The programs that a command may run, and the libraries that they need. */
void defined_files_consider_command(struct defined_files *files, char *const *argv);
/* Whether the plans are for any function that the user has defined. */
bool defined_files_plan_for_user(const struct defined_files *files);
/* Forgets the plans, and gives their sites the next numbers. */
void defined_files_commit(struct defined_files *files);
void defined_files_clear(struct defined_files *files);
