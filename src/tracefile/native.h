/* SPDX-License-Identifier: GPL-2.0 */
/* Parses the lines of splat's own format. */
#pragma once

#include "base/map.h"
#include "symbols/late_names.h"
#include "tracefile/input.h"
#include "tracefile/item_queue.h"
#include "tracefile/memo.h"

/* Zeroed but for the first four members, it is ready for the line after the magic one. */
struct native {
	struct names *names;
	struct late_names *late_names;
	struct item_queue *queue;
	/* For messages. */
	const struct input *input;

	/* From the magic line. */
	uint64_t version;
	/* For version1_complete_event(). */
	enum engine engine;
	struct stream_info info;
	bool has_info;
	struct end_note end;
	bool has_end;
	/* Lines of events, known or not. */
	uint64_t events;
	uint64_t latest_ns;
	bool told_unknown;

	/* For scan_fields(). */
	struct map ids;
	/* Counts the changes to `ids`. */
	uint64_t generation;
	struct memo memo;
	/* Kept from line to line, since most of it stays zero. */
	struct item item;
	/* The frames so far of the place that is being defined. */
	uint32_t place;
	uint32_t frame_count;
	struct frame frames[NAMES_MAX_FRAMES];
};

void native_clear(struct native *native);
/* Returns false if the line is damaged. One that may have been an event's counts as a loss. */
bool native_parse(struct native *native, char *line, size_t length);
