/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Lines from a file or a pipe, decompressed if need be. Functions that return int give a negative
 * errno after reporting it, but for -EAGAIN, which says that a pipe has nothing just now.
 */
#pragma once

#include "base/base.h"

struct input {
	int fd;
	/* For messages; stays the caller's. */
	const char *name;
	/* Of the file; 0 for a pipe. */
	uint64_t total_bytes;
	uint64_t read_bytes;
	/* Of the line last returned, and whether it lacked its end. */
	uint64_t line_number;
	bool line_is_cut;
	/* Until then nobody else looks at signals, so a pending one to stop is an error here. */
	bool is_in_run_loop;

	/* What is read and not yet returned lies from `start` to `end`. */
	char *buffer;
	size_t capacity;
	size_t start;
	size_t end;
	bool at_end;
	/* Within a line that is too long. */
	bool is_skipping;
	/* Nothing more can be read, for this reason. */
	int error;
	struct unpacker *unpacker;
};

/* Takes over `fd`. */
void input_init(struct input *input, int fd, const char *name);
/* Safe on a zeroed struct, and to call twice. */
void input_clear(struct input *input);
/* Waits for the first bytes, and decompresses from then on if they are zstd's. */
int input_begin(struct input *input);
/* Whether compressed data ended in the middle. */
bool input_is_cut(const struct input *input);

/*
 * Returns 1 and a line that may be changed, with a NUL in place of its end and trailing blanks; or
 * 0 at the end. The line is valid until the next call. After -EMSGSIZE, for a line that is too
 * long, reading may go on: the rest of that line comes as empty lines.
 */
int input_line(struct input *input, char **line, size_t *length);
/* Returns 1 once there is more to read, or 0 after timeout_ms, which may be -1. */
int input_wait(const struct input *input, int timeout_ms);
/* Buffers `size` bytes, or what there is before the end or before a silence of timeout_ms. */
int input_peek(struct input *input, size_t size, int timeout_ms);
bool input_starts_with(const struct input *input, const char *bytes, size_t size);
/* Returns a descriptor of a seekable file with all of the input, for the caller to close. */
int input_as_file(struct input *input);
