/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Puts items in the order of their keys, and equal ones in the order they came. Those that come in
 * order only pass through a ring; the others wait in a heap.
 */
#pragma once

#include "base/heap.h"
#include "tracefile/item.h"

/* Zeroed is empty. */
struct reorder {
	struct item *ring;
	size_t capacity;
	size_t first;
	size_t ring_count;
	/* Of items that it owns. */
	struct heap heap;
	/* Some item has come out of order. */
	bool has_reordered;
	uint64_t sequence;
	struct item taken;
};

void reorder_clear(struct reorder *reorder);
/* Copies the item, and takes over its mapping. */
void reorder_add(struct reorder *reorder, const struct item *item);
/* The first item, valid until the next call; NULL if there is none. */
struct item *reorder_take(struct reorder *reorder);

static inline size_t reorder_count(const struct reorder *reorder)
{
	return reorder->ring_count + reorder->heap.count;
}
