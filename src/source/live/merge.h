/* SPDX-License-Identifier: GPL-2.0 */
/* Puts the records of many per-CPU rings into one order of time. */
#pragma once

#include "model/event.h"
#include "symbols/spaces.h"

enum entry_kind {
	ENTRY_TRACE,	 /* `data` is a trace event, as its format file describes it */
	ENTRY_SIDE_BAND, /* `data` is a perf record other than a sample, with its header */
	ENTRY_LOSS,	 /* lost_count and lost_until_ns, as in EVENT_LOST */
};

/* What a ring holds. Its pointers are valid until the reader's next step. */
struct ring_entry {
	uint64_t time_ns;
	enum entry_kind kind;
	/* What the ring carries. */
	enum lost_stream stream;
	uint16_t cpu;
	/* False for the instance's rings, whose events name their own thread and no process. */
	bool has_task;
	bool has_stack;
	uint32_t pid;
	uint32_t tid;
	const void *data;
	size_t size;
	struct stack_sample stack;
	uint64_t lost_count;
	uint64_t lost_until_ns;
};

struct reader;

struct reader_ops {
	/* Leaves the current entry for the next one. Returns false if there is none yet. */
	bool (*step)(struct reader *reader);
	/* Hands the space before the current entry back to the kernel. May be NULL. */
	void (*release)(struct reader *reader);
	/* Whether entries should be taken out sooner than usual. Asked once in each round. */
	bool (*is_pressed)(struct reader *reader);
};

/* One ring. Its entries come in time order. */
struct reader {
	const struct reader_ops *ops;
	bool has_entry;
	struct ring_entry entry;
};

/* A zeroed struct is an empty merge. */
struct merge {
	struct reader **readers;
	struct reader **heap;
	size_t count;
	/* All before this time is delivered. */
	uint64_t now_ns;
};

/* The reader stays the caller's. */
void merge_add(struct merge *merge, struct reader *reader);
void merge_clear(struct merge *merge);
bool merge_is_pressed(struct merge *merge);

/*
 * Hands over the entries up to watermark_ns, oldest first. Returns false if it gave up because the
 * clock passed deadline_ns.
 */
bool merge_round(struct merge *merge, uint64_t watermark_ns, uint64_t deadline_ns,
		 void (*handle)(void *context, const struct ring_entry *entry), void *context);
