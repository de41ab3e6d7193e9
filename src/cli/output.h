/* SPDX-License-Identifier: GPL-2.0 */
/* A file that splat writes. Functions that return int give 0, or a negative errno after reporting
 * it. */
#pragma once

#include "base/base.h"

struct output {
	/* For messages. */
	const char *path;
	FILE *file;
	/* It did not exist, and nothing has been written yet. */
	bool provisional;
	bool is_stdout;
	bool is_regular;
};

/*
 * Opens `path` ("-" or NULL is stdout) but leaves what it holds, so that a run that fails to start
 * loses nothing. It may not be the file `input`, which may be NULL.
 */
int output_open(struct output *output, const char *path, const char *input);
/* The run has started: empties the file. */
int output_begin(struct output *output);
/* Reports a failed write, unless it was to a closed pipe. Returns `error`. */
int output_failed(const struct output *output, int error);
int output_flush(struct output *output);
/* Removes a file that was made for a run that never started. Safe on a zeroed struct, and twice. */
int output_close(struct output *output);

/* Whether `path` could be written later; changes nothing. */
int output_check(const char *path, const char *input);
/* Replaces a regular file in one step, so that its readers never see a part. */
int output_replace(struct output *output, const char *text, size_t size);
