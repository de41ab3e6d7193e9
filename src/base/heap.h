/* SPDX-License-Identifier: GPL-2.0 */
/* A binary heap that gives the item with the lowest key first. A zeroed struct is an empty heap. */
#pragma once

#include "base/base.h"

struct heap_entry {
	uint64_t key;
	/* Decides between equal keys, lowest first. */
	uint64_t rank;
	void *item;
};

struct heap {
	/* The first is the top. */
	struct heap_entry *entries;
	size_t count;
	size_t capacity;
};

void heap_push(struct heap *heap, struct heap_entry entry);
/* These two are for a heap that is not empty. This one returns the top's item. */
void *heap_pop(struct heap *heap);
/* Gives the top a new key, and moves it down to its place. */
void heap_update_top(struct heap *heap, uint64_t key);
/* The items stay the caller's. */
void heap_clear(struct heap *heap);
