/* SPDX-License-Identifier: GPL-2.0 */
/* What a line of any kind of trace says, on its way through the reorder window. */
#pragma once

#include "tracefile/format.h"

/* One allocation, with the path behind it. */
struct owned_mapping {
	uint32_t pid;
	struct mapping mapping;
};

/* Release it with free(). */
struct owned_mapping *owned_mapping_create(uint32_t pid, const struct mapping *mapping);

struct item {
	/* Its place in the stream: by key_ns, then by the order of arrival. */
	uint64_t key_ns;
	uint64_t sequence;
	/* If set, the item is this and no event. Whoever takes the item frees it. */
	struct owned_mapping *mapping;
	struct event event;
	/* It was made by the reader, or has no time of its own: its time may be moved forward. */
	bool floats;

	/* The rest is for other recorders, whose addresses get their names only once in order. */
	uint64_t caller;
	uint64_t caller2;
	char comm[FORMAT_COMM_BYTES + 1];
	/* The same item again cannot be a second event. */
	bool is_unique;
};
