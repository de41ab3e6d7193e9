/* SPDX-License-Identifier: GPL-2.0 */
/* Reads one mapped perf ring in place. Makes no system call. */
#pragma once

#include <linux/perf_event.h>

#include "source/kernel/ring_entry.h"

/* Every sample has these, and may go on with the registers bp, sp and ip and a copy of the stack.
 */
#define RING_SAMPLE_TYPE (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_RAW)

/* A sample begins with this, after its header; every other record ends with it. */
struct ring_stamp {
	uint32_t pid;
	uint32_t tid;
	uint64_t time_ns;
	uint64_t id;
};

/* PERF_RECORD_FORK and PERF_RECORD_EXIT. */
struct task_record {
	struct perf_event_header header;
	uint32_t pid, parent_pid;
	uint32_t tid, parent_tid;
};

struct ring {
	struct ring_entry entry;
	struct perf_event_mmap_page *control;
	const uint8_t *data;
	size_t size;
	/* No record is larger. It tells when the kernel may have run out of room. */
	size_t largest;
	uint64_t duplicates;

	/* Positions only ever grow: released <= current <= next <= head. */
	uint64_t released;
	uint64_t current;
	uint64_t next;
	uint64_t head;

	/* Where the ring was last found full, and when it got room again. */
	struct {
		uint64_t at;
		uint64_t until_ns;
		bool is_open;
		bool is_told;
	} gap;

	/* The last sample that was let through. */
	struct {
		struct ring_stamp stamp;
		uint32_t record_size;
		uint32_t raw_size;
		uint8_t raw[128];
	} last;

	/* For a record that wraps around the end. */
	void *whole;
};

/* `size` is a power of two. The memory stays the caller's. */
void ring_init(struct ring *ring, struct perf_event_mmap_page *control, const void *data,
	       size_t size);
void ring_clear(struct ring *ring);
