/* SPDX-License-Identifier: GPL-2.0 */
/* What a kernel ring holds, be it perf's, the filter's or the tracefs instance's. */
#pragma once

#include "model/event.h"
#include "source/stream/merge.h"
#include "symbols/spaces.h"

/* A ring is emptied without delay once this fraction of it is new. */
#define RING_PRESSED_SHARE 4

enum entry_kind {
	ENTRY_TRACE,	 /* `data` is a trace event, as its format file describes it */
	ENTRY_SIDE_BAND, /* `data` is a perf record other than a sample, with its header */
	ENTRY_LOSS,	 /* lost_count and lost_until_ns, as in EVENT_LOST */
};

/* A ring's current entry. Its time is in `input`, and its pointers hold until the next step. */
struct ring_entry {
	struct merge_input input;
	enum entry_kind kind;
	/* What the ring carries. */
	enum lost_stream stream;
	uint16_t cpu;
	/* False for the instance's rings, whose events name their own thread and no process. */
	bool has_task;
	bool has_stack;
	/* The ring is the in-kernel filter's. */
	bool is_filtered;
	uint32_t pid;
	uint32_t tid;
	const void *data;
	size_t size;
	struct stack_sample stack;
	uint64_t lost_count;
	uint64_t lost_until_ns;
};

static inline struct ring_entry *ring_entry_of(struct merge_input *input)
{
	return container_of(input, struct ring_entry, input);
}
