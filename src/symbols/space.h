/* SPDX-License-Identifier: GPL-2.0 */
/* The inside of struct spaces, shared by spaces.c and unwind.c. */
#pragma once

#include "symbols/layout.h"
#include "symbols/perf_map.h"

#define SPACES_MAX_PROCESSES (1U << 18)
#define SPACES_MAX_PERF_MAPS 256 /* each may hold a descriptor */
#define SITE_CACHE_BITS 14
#define VARIABLE_CACHE_BITS 10

struct space {
	struct layout *layout;
	uint32_t pid;
	/* The spaces' `doubts` when the layout was last known to be whole. */
	uint64_t doubts;
	struct perf_map *perf_map; /* once it has generated code that needs a name */
	bool used_since_sweep;
};

/* What is known of a code address in the layouts of one version. */
struct site {
	uint64_t version;
	uint64_t address;
	struct object *object;
	uint64_t offset;
	struct frame_rule rule;
	place_id place; /* 0 until it is needed */
	uint8_t kind;	/* enum place_kind */
	uint8_t roles;
	bool is_code : 1;
	bool follows_call : 1; /* set once that has been checked */
	uint8_t rule_origin;   /* enum rule_origin */
	/* From sp up to the frame pointer, plus 1; 0 until it is needed, and -1 if it varies. */
	int32_t frame_size;
};

struct variable {
	uint64_t version;
	uint64_t address;
	place_id place;
};

struct spaces {
	struct names *names;
	struct spaces_config config;
	struct layout_context context;
	struct map by_pid;
	/* The places of a process that has ended may still need its map. */
	struct perf_map **perf_maps;
	size_t perf_map_count;
	/* The places that own_locks.c has made. */
	struct map own_locks;
	place_id stack_name; /* once needed */
	struct space *recent;
	uint64_t doubts;
	size_t sweep_at;
	/* Each address has one slot, which the latest takes over. */
	struct site sites[1 << SITE_CACHE_BITS];
	struct variable variables[1 << VARIABLE_CACHE_BITS];
};

const struct layout *spaces_find_layout(struct spaces *spaces, uint32_t pid);
/* Code with no object is that of the process whose layout was last asked for. */
place_id spaces_add_place(struct spaces *spaces, struct object *object, enum place_kind kind,
			  uint64_t offset, uint64_t address);

/* Never NULL. Valid until the next change to the spaces. */
static inline const struct layout *spaces_layout(struct spaces *spaces, uint32_t pid)
{
	return spaces->recent && spaces->recent->pid == pid ? spaces->recent->layout
							    : spaces_find_layout(spaces, pid);
}

static inline size_t spaces_cache_slot(const struct layout *layout, uint64_t address, int bits)
{
	return (address + (layout->version << 20)) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}
