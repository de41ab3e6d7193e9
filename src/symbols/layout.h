/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The parts of an address space that matter for names: code, the variables of loaded files,
 * shared memory, and as much of the stacks as has been seen. Heaps are the gaps. A forked child
 * shares its parent's layout until either changes it.
 */
#pragma once

#include "symbols/object.h"

#define LAYOUT_MAX_REGIONS (1U << 16)

enum region_kind {
	REGION_CODE,
	REGION_DATA,
	REGION_SHARED,
	REGION_STACK,
};

struct region {
	uint64_t start, end;
	/* Subtracted from an address, gives the object's own address or the offset in shared
	 * memory. */
	uint64_t bias;
	union {
		uint64_t memory_id; /* REGION_SHARED */
		uint64_t bss_start; /* REGION_DATA: where the part that no file backs begins */
	};
	struct object *object; /* NULL for shared memory, stacks and generated code */
	enum region_kind kind;
};

struct layout {
	size_t users;
	/* Layouts with one version give the same names, so it can key a cache. Never 0. */
	uint64_t version;
	struct region *regions; /* sorted */
	size_t count;
};

/* What changing a layout needs. */
struct layout_context {
	struct objects objects;
	uint64_t versions;
};

struct layout *layout_create(struct layout_context *context);
/* Counts one user less. Takes NULL. */
void layout_put(struct layout *layout);

/*
 * Applies a mapping, to a copy if the layout has other users. `is_snapshot` says that it comes from
 * a list of all that is mapped at one moment.
 */
void layout_map(struct layout_context *context, struct layout **layout, uint32_t pid,
		const struct mapping *mapping, bool is_snapshot);
/* Enters a part of a stack, unless that memory is known to be something else. */
void layout_note_stack(struct layout_context *context, struct layout **layout, uint64_t start,
		       uint64_t end);

/* The index of the first region that ends after the address. */
static inline size_t layout_seek(const struct layout *layout, uint64_t address)
{
	size_t low = 0, high = layout->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (layout->regions[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* NULL in a gap. */
static inline const struct region *layout_find(const struct layout *layout, uint64_t address)
{
	size_t at = layout_seek(layout, address);

	return at < layout->count && layout->regions[at].start <= address ? &layout->regions[at]
									  : NULL;
}
