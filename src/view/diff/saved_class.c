// SPDX-License-Identifier: GPL-2.0
/* Sums of classes, as far as the figures of a document allow. */
#include <string.h>

#include "base/mem.h"
#include "view/diff/saved_run.h"

static uint64_t sum(uint64_t a, uint64_t b)
{
	return a == UNKNOWN || b == UNKNOWN ? UNKNOWN : a + b;
}

static uint64_t quotient(uint64_t total, uint64_t count)
{
	return total == UNKNOWN || count == UNKNOWN || !count ? UNKNOWN : total / count;
}

/* The figures of the waits or of the holds. */
struct group {
	enum column_id count, total, min, avg, max, percentiles[3];
};

static void merge_group(uint64_t *into, const uint64_t *from, const struct group *group)
{
	if (!from[group->count])
		return;

	bool was_empty = !into[group->count];

	into[group->count] = sum(into[group->count], from[group->count]);
	into[group->total] = sum(into[group->total], from[group->total]);
	into[group->avg] = quotient(into[group->total], into[group->count]);
	into[group->min] = MIN(into[group->min], from[group->min]);
	into[group->max] = was_empty ? from[group->max] : MAX(into[group->max], from[group->max]);
	if (into[group->count] == UNKNOWN)
		into[group->min] = UNKNOWN;
	/* Percentiles cannot be added. */
	for (size_t i = 0; i < ARRAY_SIZE(group->percentiles); i++)
		into[group->percentiles[i]] = was_empty ? from[group->percentiles[i]] : UNKNOWN;
}

static void merge_figures(uint64_t *into, const uint64_t *from)
{
	static const enum column_id counts[] = { COLUMN_ATTEMPTS,     COLUMN_TRIES,
						 COLUMN_ACQUISITIONS, COLUMN_FAILURES,
						 COLUMN_RELEASES,     COLUMN_CONTENDED };
	/* clang-format off */
	static const struct group groups[] = {
		{ COLUMN_WAIT_COUNT, COLUMN_WAIT_TOTAL, COLUMN_WAIT_MIN, COLUMN_WAIT_AVG,
		  COLUMN_WAIT_MAX, { COLUMN_WAIT_P50, COLUMN_WAIT_P90, COLUMN_WAIT_P99 } },
		{ COLUMN_HOLD_COUNT, COLUMN_HOLD_TOTAL, COLUMN_HOLD_MIN, COLUMN_HOLD_AVG,
		  COLUMN_HOLD_MAX, { COLUMN_HOLD_P50, COLUMN_HOLD_P90, COLUMN_HOLD_P99 } },
	};
	/* clang-format on */
	/* Where counts and waits do not cover the same operations, this figure is unknown. */
	bool has_ratio = (into[COLUMN_WAIT_AVG_ALL] != UNKNOWN || !into[COLUMN_ACQUISITIONS]) &&
			 (from[COLUMN_WAIT_AVG_ALL] != UNKNOWN || !from[COLUMN_ACQUISITIONS]);

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		into[counts[i]] = sum(into[counts[i]], from[counts[i]]);
	for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
		merge_group(into, from, &groups[i]);
	into[COLUMN_WAIT_AVG_ALL] =
		has_ratio ? quotient(into[COLUMN_WAIT_TOTAL], into[COLUMN_ACQUISITIONS]) : UNKNOWN;
}

static void merge_blame(struct saved_class *into, const struct saved_blame *from)
{
	for (size_t i = 0; i < into->blame_count; i++) {
		struct saved_blame *own = &into->blame[i];

		if (own->site && from->site ? !strcmp(own->site, from->site)
					    : own->site == from->site) {
			own->ns += from->ns;
			return;
		}
	}
	into->blame = mem_grow(into->blame, into->blame_count, sizeof(*into->blame));
	into->blame[into->blame_count++] =
		(struct saved_blame){ from->site ? mem_strdup(from->site) : NULL, from->ns };
}

void saved_class_merge(struct saved_class *into, const struct saved_class *from)
{
	if (into->key) {
		merge_figures(into->figures, from->figures);
	} else {
		into->key = mem_strdup(from->key);
		into->name = mem_strdup(from->name);
		into->type = from->type ? mem_strdup(from->type) : NULL;
		memcpy(into->figures, from->figures, sizeof(into->figures));
	}
	if (!into->caller && from->caller)
		into->caller = mem_strdup(from->caller);
	into->lock_count += from->lock_count;
	for (size_t i = 0; i < from->blame_count; i++)
		merge_blame(into, &from->blame[i]);
}

void saved_class_clear(struct saved_class *class)
{
	for (size_t i = 0; i < class->blame_count; i++)
		free(class->blame[i].site);
	free(class->blame);
	free(class->key);
	free(class->name);
	free(class->type);
	free(class->caller);
	*class = (struct saved_class){ 0 };
}
