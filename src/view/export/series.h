/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The model's figures under a bounded set of lasting labels. Locks come and go and rows fold, so a
 * series is not a sum of rows: it grows by what its locks have gained since the last update.
 */
#pragma once

#include "base/map.h"
#include "view/view.h"

/* Histogram buckets end below powers of four nanoseconds, from 1 us to 17 s; then one for all. */
#define SERIES_BUCKETS 14

static inline uint64_t series_bucket_end_ns(unsigned int bucket)
{
	return UINT64_C(1024) << (2 * bucket);
}

enum series_figure {
	FIGURE_ATTEMPTS,
	FIGURE_TRIES,
	FIGURE_ACQUISITIONS,
	FIGURE_FAILURES,
	FIGURE_RELEASES,
	FIGURE_CONTENDED,
	/* Each is the total nanoseconds, followed by the count in each bucket alone. */
	FIGURE_WAIT,
	FIGURE_HOLD = FIGURE_WAIT + 1 + SERIES_BUCKETS,
	FIGURE_COUNT = FIGURE_HOLD + 1 + SERIES_BUCKETS,
};

struct figures {
	uint64_t of[FIGURE_COUNT];
};

struct series {
	/* Escaped, without the braces. */
	char *labels;
	struct figures figures;
	/* As in struct row. */
	bool counted;
};

/* Starts zeroed. After an update, the first series is the one for all other locks. */
struct series_set {
	struct series *series;
	size_t count;
	/* By the id of a lock, and for the system: the figures at the last update. */
	struct map locks;
	struct figures total;
	/* The label that every series has: `run="NAME"`, escaped, or empty. */
	char *run_label;
};

/* `name` may be NULL. Call it once, before the first update. */
void series_name_run(struct series_set *set, const char *name);
/* Gives labels to new locks while there are at most `limit`, to those with most wait first. */
void series_update(struct series_set *set, const struct snapshot *snapshot, size_t limit);
void series_clear(struct series_set *set);
