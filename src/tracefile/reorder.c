// SPDX-License-Identifier: GPL-2.0
#include "tracefile/reorder.h"

#include <string.h>

#include "base/mem.h"

#define CACHE_LINE_BYTES 64
#define PREFETCH_ITEMS 8

static struct item *ring_at(const struct reorder *reorder, size_t index)
{
	return &reorder->ring[(reorder->first + index) & (reorder->capacity - 1)];
}

void reorder_clear(struct reorder *reorder)
{
	for (size_t i = 0; i < reorder->ring_count; i++)
		free(ring_at(reorder, i)->mapping);
	while (reorder->heap.count) {
		AUTO_FREE struct item *item = heap_pop(&reorder->heap);

		free(item->mapping);
	}
	free(reorder->ring);
	heap_clear(&reorder->heap);
	*reorder = (struct reorder){ 0 };
}

static bool comes_before(const struct item *a, const struct item *b)
{
	return a->key_ns != b->key_ns ? a->key_ns < b->key_ns : a->sequence < b->sequence;
}

static void ring_double(struct reorder *reorder)
{
	size_t old = reorder->capacity;

	reorder->capacity = old ? old * 2 : 64;
	reorder->ring = mem_resize(reorder->ring, reorder->capacity, sizeof(*reorder->ring));
	memcpy(reorder->ring + old, reorder->ring, reorder->first * sizeof(*reorder->ring));
}

void reorder_add(struct reorder *reorder, const struct item *item)
{
	struct item *slot;

	if (reorder->ring_count &&
	    item->key_ns < ring_at(reorder, reorder->ring_count - 1)->key_ns) {
		slot = mem_alloc(1, sizeof(*slot));
		heap_push(&reorder->heap,
			  (struct heap_entry){ item->key_ns, reorder->sequence, slot });
		reorder->has_reordered = true;
	} else {
		if (reorder->ring_count == reorder->capacity)
			ring_double(reorder);
		slot = ring_at(reorder, reorder->ring_count++);
	}
	*slot = *item;
	slot->sequence = reorder->sequence++;
}

struct item *reorder_take(struct reorder *reorder)
{
	struct item *item = reorder->ring_count ? ring_at(reorder, 0) : NULL;

	if (reorder->heap.count && (!item || comes_before(reorder->heap.entries->item, item))) {
		AUTO_FREE struct item *top = heap_pop(&reorder->heap);

		reorder->taken = *top;
		return &reorder->taken;
	}
	if (item) {
		/* A window's worth of items has passed since this one was in the cache. */
		for (size_t at = 0; at < sizeof(*item); at += CACHE_LINE_BYTES)
			__builtin_prefetch((const char *)ring_at(reorder, PREFETCH_ITEMS) + at);
		reorder->first = (reorder->first + 1) & (reorder->capacity - 1);
		reorder->ring_count--;
	}
	return item;
}
