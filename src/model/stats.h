/* SPDX-License-Identifier: GPL-2.0 */
/* The figures of one row, at any level. A zeroed struct is an empty one. */
#pragma once

#include "base/base.h"

/* Equal-width buckets, kept beside the logarithmic ones when asked for. Off if width_ns is 0. */
struct linear_scale {
	uint64_t width_ns;
	/* Bucket number `entries` takes all longer times. At most LINEAR_ENTRIES_MAX. */
	uint32_t entries;
};

#define LINEAR_ENTRIES_MAX 60000

/* A sparse histogram: sorted words of bucket and count. */
struct hist {
	union {
		uint64_t only; /* while used <= 1 */
		uint64_t *words;
	};
	uint32_t used;
	/* Key less index, at the last search. A busy histogram has few gaps, so it mostly holds. */
	uint32_t skew;
};

struct times {
	uint64_t count;
	uint64_t total_ns;
	/* Meaningless while count is 0; read them through the functions below. */
	uint64_t min_ns;
	uint64_t max_ns;
	struct hist hist;
};

struct stats {
	uint64_t attempts;
	uint64_t tries;
	uint64_t acquisitions;
	uint64_t failures;
	uint64_t releases;
	uint64_t contended;
	struct times wait;
	struct times hold;
};

struct bucket {
	uint64_t from_ns;
	/* Exclusive. UNKNOWN for the last bucket of a linear scale. */
	uint64_t to_ns;
	uint64_t count;
};

void times_add(struct times *times, uint64_t ns, const struct linear_scale *linear);
/* Adds to a bucket of base/bucket.h alone; the caller keeps count, total, minimum and maximum. */
void times_add_to_bucket(struct times *times, unsigned int bucket, uint64_t count);
void times_merge(struct times *into, const struct times *from, bool with_hist);
void times_clear(struct times *times);

/* Each is UNKNOWN if there are no times. A percentile is also UNKNOWN without the histogram. */
uint64_t times_min_ns(const struct times *times);
uint64_t times_avg_ns(const struct times *times);
uint64_t times_max_ns(const struct times *times);
uint64_t times_percentile_ns(const struct times *times, unsigned int percent);

/*
 * The buckets that are not empty, shortest first: those of `linear`, which must be the scale that
 * the times were added with, or powers of two if it is NULL or off. The caller frees *buckets.
 */
size_t times_buckets(const struct times *times, const struct linear_scale *linear,
		     struct bucket **buckets);

void stats_merge(struct stats *into, const struct stats *from, bool with_hist);
/* Frees the histograms and leaves an empty struct. */
void stats_clear(struct stats *stats);
