/* SPDX-License-Identifier: GPL-2.0 */
/* Saved traces: splat's own, and those of perf, trace-cmd and tracefs. */
#pragma once

#include "source/source.h"

#define FILE_DEFAULT_WINDOW 60000

struct file_config {
	/* "-" is stdin. The kind of file is told from its content. */
	const char *path;
	const char *symfs;
	/* How many events may be held back to put them in order; 0 for the default. */
	size_t window;
	/* Refuse a cut file. */
	bool must_be_whole;
};

/* Returns 0, or a negative errno after reporting it. */
int file_source_create(const struct file_config *config, struct names *names,
		       struct source **source);
