// SPDX-License-Identifier: GPL-2.0
#include "base/heap.h"

#include "base/mem.h"

static inline bool comes_before(const struct heap_entry *a, const struct heap_entry *b)
{
	return a->key != b->key ? a->key < b->key : a->rank < b->rank;
}

void heap_push(struct heap *heap, struct heap_entry entry)
{
	size_t at = heap->count++;

	if (at == heap->capacity) {
		heap->capacity = at ? at * 2 : 16;
		heap->entries = mem_resize(heap->entries, heap->capacity, sizeof(entry));
	}
	for (; at && comes_before(&entry, &heap->entries[(at - 1) / 2]); at = (at - 1) / 2)
		heap->entries[at] = heap->entries[(at - 1) / 2];
	heap->entries[at] = entry;
}

static void replace_top(struct heap *heap, struct heap_entry entry)
{
	struct heap_entry *entries = heap->entries;
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
		child += child + 1 < heap->count &&
			 comes_before(&entries[child + 1], &entries[child]);
		if (!comes_before(&entries[child], &entry))
			break;
		entries[at] = entries[child];
	}
	entries[at] = entry;
}

void *heap_pop(struct heap *heap)
{
	void *item = heap->entries[0].item;

	heap->count--;
	replace_top(heap, heap->entries[heap->count]);
	return item;
}

void heap_update_top(struct heap *heap, uint64_t key)
{
	struct heap_entry top = heap->entries[0];

	top.key = key;
	replace_top(heap, top);
}

void heap_clear(struct heap *heap)
{
	free(heap->entries);
	*heap = (struct heap){ 0 };
}
