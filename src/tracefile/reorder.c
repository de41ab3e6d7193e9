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
	for (size_t i = 0; i < reorder->heap_count; i++)
		free(reorder->heap[i].mapping);
	free(reorder->ring);
	free(reorder->heap);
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

/* Returns the slot where the newest item belongs. */
static struct item *heap_make_room(struct reorder *reorder, uint64_t key_ns)
{
	size_t at = reorder->heap_count++;
	struct item *heap = reorder->heap;

	if (at == reorder->heap_capacity) {
		reorder->heap_capacity = at ? at * 2 : 64;
		heap = reorder->heap = mem_resize(heap, reorder->heap_capacity, sizeof(*heap));
	}
	for (; at && key_ns < heap[(at - 1) / 2].key_ns; at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	return &heap[at];
}

static void heap_remove_top(struct reorder *reorder)
{
	struct item *heap = reorder->heap;
	size_t last = --reorder->heap_count;
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < last; at = child) {
		child += child + 1 < last && comes_before(&heap[child + 1], &heap[child]);
		if (!comes_before(&heap[child], &heap[last]))
			break;
		heap[at] = heap[child];
	}
	if (at != last)
		heap[at] = heap[last];
}

void reorder_add(struct reorder *reorder, const struct item *item)
{
	struct item *slot;

	if (reorder->ring_count &&
	    item->key_ns < ring_at(reorder, reorder->ring_count - 1)->key_ns) {
		slot = heap_make_room(reorder, item->key_ns);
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

	if (reorder->heap_count && (!item || comes_before(reorder->heap, item))) {
		reorder->taken = reorder->heap[0];
		heap_remove_top(reorder);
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
