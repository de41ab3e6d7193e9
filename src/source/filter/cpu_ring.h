/* SPDX-License-Identifier: GPL-2.0 */
/* Reads one of the filter's rings in place. Makes no system call. */
#pragma once

#include "source/filter/protocol.h"
#include "source/kernel/ring_entry.h"

struct cpu_ring {
	/* Its `data` is a struct filter_record, whose stack is still to be unpacked. */
	struct ring_entry entry;
	struct filter_ring *control;
	const char *chunks;
	/* Of the ring, and from one chunk to the next. */
	size_t bytes;
	size_t chunk_stride;

	/* released <= current <= next <= head. */
	uint64_t released;
	uint64_t current;
	uint64_t next;
	uint64_t head;
	uint64_t previewed;
	uint32_t told_lost;
};

/* The memory stays the caller's. */
void cpu_ring_init(struct cpu_ring *ring, struct filter_ring *control, const void *chunks,
		   size_t chunk_stride);
size_t cpu_ring_unread(const struct cpu_ring *ring);
/* The next record with a copy of a stack that has been neither previewed nor handled; or NULL. */
const struct filter_record *cpu_ring_preview_copy(struct cpu_ring *ring);
