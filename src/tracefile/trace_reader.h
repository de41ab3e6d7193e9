/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Tells what kind of trace a file is, has its lines parsed into a queue, and says what is wrong
 * with it. Functions that return int give a negative errno after reporting it.
 */
#pragma once

#include "tracefile/foreign.h"
#include "tracefile/native.h"
#include "tracefile/tool.h"

struct trace_reader {
	char *name;
	struct input input;
	struct tool tool;
	struct item_queue queue;
	bool is_native;
	/* A cut file is an error, and not a shorter run. */
	bool must_be_whole;
	struct native native;
	struct foreign foreign;
	uint64_t damaged_lines;
	/* It has been reported, and ends the run once the good events are delivered. */
	int error;
	/* Every line is in the queue. */
	bool is_done;
};

/* Starts from a zeroed struct, and reads until the kind is known. Clear it even on failure. */
int trace_reader_open(struct trace_reader *reader, const char *path, const char *symfs,
		      struct names *names);
void trace_reader_clear(struct trace_reader *reader);
/* Parses one more line, or sets is_done. -EAGAIN says that a pipe has none just now. */
int trace_reader_step(struct trace_reader *reader);
/* Reads on until the queue holds more than `window` items, and says what they show. */
int trace_reader_describe(struct trace_reader *reader, size_t window, struct stream_info *info);
