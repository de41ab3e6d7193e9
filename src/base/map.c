// SPDX-License-Identifier: GPL-2.0
#include "base/map.h"

#include "base/mem.h"

static void map_double(struct map *map)
{
	struct map old = *map;

	map->capacity = old.capacity ? old.capacity * 2 : 8;
	map->slots = mem_alloc(map->capacity, sizeof(*map->slots));
	map_for_each(slot, &old)
		*map_seek(map, slot->a, slot->b) = *slot;
	free(old.slots);
}

void map_put(struct map *map, uint64_t a, uint64_t b, void *value)
{
	if (map->count * 4 >= map->capacity * 3)
		map_double(map);

	struct map_slot *slot = map_seek(map, a, b);

	map->count += !slot->value;
	*slot = (struct map_slot){ a, b, value };
}

void *map_remove(struct map *map, uint64_t a, uint64_t b)
{
	void *value = map_get(map, a, b);

	if (!value)
		return NULL;

	size_t mask = map->capacity - 1;
	size_t hole = (size_t)(map_seek(map, a, b) - map->slots);

	/* Pull back every later key whose search would otherwise end at the hole. */
	for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
		size_t home = map_home(map, map->slots[at].a, map->slots[at].b);

		if (((at - home) & mask) >= ((at - hole) & mask)) {
			map->slots[hole] = map->slots[at];
			hole = at;
		}
	}
	map->slots[hole].value = NULL;
	map->count--;
	return value;
}

void map_clear(struct map *map, void (*destroy)(void *value))
{
	if (destroy) {
		map_for_each(slot, map)
			destroy(slot->value);
	}
	free(map->slots);
	*map = (struct map){ 0 };
}

struct map_slot *map_next(const struct map *map, const struct map_slot *after)
{
	for (size_t at = after ? (size_t)(after - map->slots) + 1 : 0; at < map->capacity; at++) {
		if (map->slots[at].value)
			return &map->slots[at];
	}
	return NULL;
}
