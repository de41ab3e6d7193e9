/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An open-addressing table from two integers to a pointer, for look-ups on the event path. A zeroed
 * struct is an empty map. Values are never NULL, and belong to the caller.
 */
#pragma once

#include "base/base.h"

struct map_slot {
	uint64_t a, b;
	void *value;
};

struct map {
	struct map_slot *slots;
	size_t capacity;
	size_t count;
};

static inline size_t map_home(const struct map *map, uint64_t a, uint64_t b)
{
	uint64_t hash = (a ^ b * UINT64_C(0xc2b2ae3d27d4eb4f)) * UINT64_C(0x9e3779b97f4a7c15);

	return (hash ^ hash >> 32) & (map->capacity - 1);
}

/* The slot that holds the key, or the empty one where it would go. The map must have slots. */
static inline struct map_slot *map_seek(const struct map *map, uint64_t a, uint64_t b)
{
	for (size_t at = map_home(map, a, b);; at = (at + 1) & (map->capacity - 1)) {
		struct map_slot *slot = &map->slots[at];

		if (!slot->value || (slot->a == a && slot->b == b))
			return slot;
	}
}

static inline void *map_get(const struct map *map, uint64_t a, uint64_t b)
{
	return map->count ? map_seek(map, a, b)->value : NULL;
}

/* Adds the key or replaces its value. */
void map_put(struct map *map, uint64_t a, uint64_t b, void *value);
/* Returns the value that the key had, or NULL. */
void *map_remove(struct map *map, uint64_t a, uint64_t b);
/* Leaves an empty map. `destroy`, unless NULL, is called for each value. */
void map_clear(struct map *map, void (*destroy)(void *value));

/* Visits the slots in use, in no order. The body must not add or remove keys. */
#define map_for_each(slot, map) \
	for (struct map_slot * (slot) = map_next(map, NULL); (slot); (slot) = map_next(map, slot))

struct map_slot *map_next(const struct map *map, const struct map_slot *after);
