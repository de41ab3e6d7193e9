/* SPDX-License-Identifier: GPL-2.0 */
/* Finds debug information that was split from a program. */
#pragma once

#include "symbols/files.h"

struct debug_search {
	const char *root; /* tried before "/": symfs or a container's root; may be NULL */
	const char *path; /* of the program, under that root */
	/* Ask debuginfod last. That can take minutes, so never while anything is being traced. */
	bool may_fetch;
};

/* The debug file of the program `fd`, by build id or .gnu_debuglink. An fd or a negative errno. */
int debug_file_open(const struct debug_search *search, int fd);
/* One whose build id is known, such as dwz's file of what others share. `name` may be NULL. */
int debug_file_open_by_id(const struct debug_search *search, const char *name,
			  const struct build_id *id);
