/* SPDX-License-Identifier: GPL-2.0 */
/* A file that splat writes. Functions that return int give 0, or a negative errno after reporting
 * it. */
#pragma once

#include "base/base.h"

struct outfile {
	/* For messages. */
	const char *path;
	FILE *file;
	/* The path without links, if it is a regular file and has one; else NULL. */
	char *real_path;
	/* It did not exist, and nothing has been written yet. */
	bool provisional;
	bool is_stdout;
	bool is_regular;
};

/*
 * Opens `path` ("-" or NULL is stdout) but leaves what it holds, so that a run that fails to start
 * loses nothing. It may not be the file `input`, which may be NULL.
 */
int outfile_open(struct outfile *output, const char *path, const char *input);
/* The run has started: empties the file. */
int outfile_begin(struct outfile *output);
/* Reports a failed write, unless it was to a closed pipe. Returns `error`. */
int outfile_failed(const struct outfile *output, int error);
int outfile_flush(struct outfile *output);
/* Whether it is the regular file at `path`, which may be NULL, or "-" for stdin. */
bool outfile_is(const struct outfile *output, const char *path);
/* Removes a file that was made for a run that never started. Safe on a zeroed struct, and twice. */
int outfile_close(struct outfile *output);

/* Whether `path` could be written later; changes nothing. */
int outfile_check(const char *path, const char *input);
/* Replaces the file at real_path in one step, so that its readers never see a part. */
int outfile_replace(struct outfile *output, const char *text, size_t size);
