/* SPDX-License-Identifier: GPL-2.0 */
/* How the parser fills a set of definitions, and where it finds the built-in ones. */
#pragma once

#include "locks/definitions.h"

struct builtin_file {
	const char *path;
	const char *text;
};

/* The build makes this from locks/builtin/. The last has no path. */
extern const struct builtin_file builtin_files[];

/* A copy that the set frees. */
void *definitions_keep(struct definitions *definitions, const void *bytes, size_t size);
/*
 * Makes a pattern lead to a definition, which the set must keep. `where` is the file and line, or
 * the option. Returns 0, or -EINVAL after reporting it.
 */
int definitions_add_pattern(struct definitions *definitions, struct definition *definition,
			    const char *pattern, const char *where);
