/* SPDX-License-Identifier: GPL-2.0 */
/* Where events come from. The run loop drives every engine and every file through this. */
#pragma once

#include "model/event.h"
#include "symbols/spaces.h"

struct event_sink {
	void (*deliver)(void *context, const struct event *event);
	/* Each executable mapping, for a trace to record. May be NULL. */
	void (*mapping)(void *context, uint32_t pid, const struct mapping *mapping);
	void *context;
};

enum source_state {
	SOURCE_BUSY, /* more is ready: read again at once */
	SOURCE_IDLE, /* read again when `fd` is readable, or after idle_ns */
	SOURCE_END,  /* the file is read, or every target is gone, or all before the stop is
			delivered */
};

struct source;

/* Each returns 0, a state, or a negative errno after reporting it. */
struct source_ops {
	/* Delivers some events in time order. Returns within about 20 ms, whatever the load. */
	int (*read)(struct source *source, const struct event_sink *sink);
	/* Ends recording at once. Further reads deliver what is left from before, then give
	 * SOURCE_END. */
	void (*stop)(struct source *source);
	/*
	 * The urgent half of stop(), which another thread may call while the source is being read:
	 * it frees the targets of what slows them. The source then stops by itself. May be NULL.
	 */
	void (*cut)(struct source *source);
	/* The stack of a task that is blocked on a lock now, or 0. May be NULL. */
	stack_id (*blocked_stack)(struct source *source, uint32_t pid, uint32_t tid);
	/* Removes all that the source put into the kernel. Names stay usable. Safe to call twice.
	 */
	void (*detach)(struct source *source);
	/* Detaches if need be. Ask for no names after this. */
	void (*destroy)(struct source *source);
};

/* The first member of each kind of source. It is armed, and `info` is complete, once created. */
struct source {
	const struct source_ops *ops;
	struct stream_info info;
	/* info.start_ns, for other threads; 0 before the start, and for a file. */
	_Atomic uint64_t started_ns;
	/* No event before this time is still to come. At SOURCE_END, the end of the run. */
	uint64_t now_ns;
	/* For poll(), or -1. */
	int fd;
	uint64_t idle_ns;
	/* Records that came twice and were dropped. */
	uint64_t duplicates;
	/* The targets may all be gone: exits were lost, or the end is still to be delivered. */
	bool may_be_over;
	/* The CPU time that the targets have used since the start, probes included; or UNKNOWN. */
	uint64_t target_cpu_ns;
	/* How much of that the in-kernel filter has taken; 0 without it. */
	uint64_t filter_ns;
	/* The preload library has lost events, and not only the kernel. */
	bool has_library_loss;
	/* Where the probes copy the stack: the size of each ring and of each copy. Otherwise 0. */
	uint64_t copying_ring_bytes, probe_stack_bytes;
	/* For a file: how much of it is read. total_bytes is 0 if not known. */
	uint64_t read_bytes;
	uint64_t total_bytes;
};
