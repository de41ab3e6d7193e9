/* SPDX-License-Identifier: GPL-2.0 */
/* Finds debug information that was split from a program. Only local files are looked at. */
#pragma once

#include "symbols/files.h"

struct debug_search {
	const char *root; /* tried before "/": symfs or a container's root; may be NULL */
	const char *path; /* of the program, under that root */
};

/* The debug file of the program `fd`, by build id or .gnu_debuglink. An fd or a negative errno. */
int debug_file_open(const struct debug_search *search, int fd);
/* The file that dwz made of what several debug files had in common. */
int debug_file_open_common(const struct debug_search *search, const char *name,
			   const struct build_id *id);
