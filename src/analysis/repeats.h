/* SPDX-License-Identifier: GPL-2.0 */
/* The hits of a run that goes on after each, summed by what they have in common. */
#pragma once

#include "analysis/explain.h"
#include "base/map.h"

#define PATTERNS_MAX 256

/* Hits with one trigger, class of lock, verdict, and line at which the main holder took it. */
struct hit_pattern {
	/* From 1, in the order of their first hits. The one past PATTERNS_MAX takes all others. */
	uint32_t number;
	enum trigger trigger;
	enum verdict verdict;
	const struct lock_class *class;
	place_id holder_site;
	/* Such hits have patterns of their own. */
	bool is_caused_by_splat;
	uint64_t count;
	uint64_t total_ns;
	uint64_t max_ns;
};

/* Starts zeroed, and is valid as long as the model. */
struct repeats {
	struct hit_pattern *patterns;
	size_t count;
	uint64_t hit_count;
	/* Each pattern's number. */
	struct map numbers;
};

/* Also sets the hit's `pattern` and `occurrence`. */
void repeats_add(struct repeats *repeats, const struct model *model, struct explanation *hit);
/* A copy of the patterns, most time first. The caller frees it. */
struct hit_pattern *repeats_rank(const struct repeats *repeats);
void repeats_clear(struct repeats *repeats);

static inline bool pattern_is_folded(const struct hit_pattern *pattern)
{
	return pattern->number > PATTERNS_MAX;
}

/* Whether an earlier hit has said what this one would. Each deadlock is news. */
static inline bool hit_is_repeat(const struct explanation *hit)
{
	return hit->occurrence > 1 && !hit->cycle_length;
}
