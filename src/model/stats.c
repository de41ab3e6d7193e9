// SPDX-License-Identifier: GPL-2.0
#include "model/stats.h"

#include <string.h>

#include "base/bucket.h"
#include "base/mem.h"

/* A word is a key above a count. Linear buckets' keys follow the logarithmic ones. */
#define KEY_SHIFT 48
#define COUNT_MASK ((UINT64_C(1) << KEY_SHIFT) - 1)
#define LINEAR_KEY BUCKET_COUNT

static const uint64_t *hist_words(const struct hist *hist)
{
	return hist->used > 1 ? hist->words : &hist->only;
}

static unsigned int word_key(uint64_t word)
{
	return (unsigned int)(word >> KEY_SHIFT);
}

static void hist_insert(struct hist *hist, size_t at, uint64_t word)
{
	if (!hist->used) {
		*hist = (struct hist){ .only = word, .used = 1 };
		return;
	}
	if (hist->used == 1)
		hist->words = mem_copy(&hist->only, 1, sizeof(word));
	hist->words = mem_grow(hist->words, hist->used, sizeof(word));
	memmove(&hist->words[at + 1], &hist->words[at], (hist->used - at) * sizeof(word));
	hist->words[at] = word;
	hist->used++;
}

static void hist_add(struct hist *hist, unsigned int key, uint64_t count)
{
	uint64_t *words = hist->used > 1 ? hist->words : &hist->only;
	size_t at = key - hist->skew;

	if (at < hist->used && word_key(words[at]) == key) {
		words[at] += count;
		return;
	}
	at = 0;
	/* Finds the last key that is not above ours, with no branch that depends on the data. */
	for (size_t left = hist->used; left > 1; left -= left / 2)
		at += word_key(words[at + left / 2]) <= key ? left / 2 : 0;
	if (hist->used && word_key(words[at]) == key) {
		hist->skew = key - (uint32_t)at;
		words[at] += count;
		return;
	}
	at += hist->used && word_key(words[at]) < key;
	hist_insert(hist, at, (uint64_t)key << KEY_SHIFT | count);
}

void times_add(struct times *times, uint64_t ns, const struct linear_scale *linear)
{
	times->min_ns = times->count ? MIN(times->min_ns, ns) : ns;
	times->max_ns = MAX(times->max_ns, ns);
	times->count++;
	times->total_ns += ns;
	hist_add(&times->hist, bucket_of(ns), 1);
	if (linear && linear->width_ns)
		hist_add(&times->hist,
			 LINEAR_KEY + (unsigned int)MIN(ns / linear->width_ns, linear->entries), 1);
}

void times_add_to_bucket(struct times *times, unsigned int bucket, uint64_t count)
{
	if (count && bucket < BUCKET_COUNT)
		hist_add(&times->hist, bucket, count & COUNT_MASK);
}

void times_merge(struct times *into, const struct times *from, bool with_hist)
{
	if (!from->count)
		return;
	into->min_ns = into->count ? MIN(into->min_ns, from->min_ns) : from->min_ns;
	into->max_ns = MAX(into->max_ns, from->max_ns);
	into->count += from->count;
	into->total_ns += from->total_ns;
	if (!with_hist)
		return;

	const uint64_t *words = hist_words(&from->hist);

	for (size_t i = 0; i < from->hist.used; i++)
		hist_add(&into->hist, word_key(words[i]), words[i] & COUNT_MASK);
}

void times_clear(struct times *times)
{
	if (times->hist.used > 1)
		free(times->hist.words);
	*times = (struct times){ 0 };
}

uint64_t times_min_ns(const struct times *times)
{
	return times->count ? times->min_ns : UNKNOWN;
}

uint64_t times_avg_ns(const struct times *times)
{
	return times->count ? times->total_ns / times->count : UNKNOWN;
}

uint64_t times_max_ns(const struct times *times)
{
	return times->count ? times->max_ns : UNKNOWN;
}

uint64_t times_percentile_ns(const struct times *times, unsigned int percent)
{
	const uint64_t *words = hist_words(&times->hist);
	uint64_t rank = (times->count * percent + 99) / 100;
	uint64_t seen = 0;

	if (!times->hist.used)
		return UNKNOWN;
	if (rank <= 1 || rank >= times->count)
		return rank <= 1 ? times->min_ns : times->max_ns;
	for (size_t i = 0; i < times->hist.used && word_key(words[i]) < LINEAR_KEY; i++) {
		seen += words[i] & COUNT_MASK;
		if (seen < rank)
			continue;

		uint64_t start_ns = bucket_start_ns(word_key(words[i]));
		uint64_t middle_ns =
			start_ns + (bucket_start_ns(word_key(words[i]) + 1) - start_ns) / 2;

		return MIN(MAX(middle_ns, times->min_ns), times->max_ns);
	}
	return UNKNOWN;
}

static struct bucket power_bucket(unsigned int key)
{
	uint64_t start_ns = bucket_start_ns(key);

	if (!start_ns)
		return (struct bucket){ 0, 1 };

	uint64_t from_ns = UINT64_C(1) << (63 - __builtin_clzll(start_ns));

	return (struct bucket){ from_ns, from_ns >> 63 ? UNKNOWN : from_ns * 2 };
}

static struct bucket linear_bucket(unsigned int index, const struct linear_scale *linear)
{
	uint64_t from_ns = index * linear->width_ns;

	return (struct bucket){ from_ns,
				index < linear->entries ? from_ns + linear->width_ns : UNKNOWN };
}

size_t times_buckets(const struct times *times, const struct linear_scale *linear,
		     struct bucket **buckets)
{
	const uint64_t *words = hist_words(&times->hist);
	bool is_linear = linear && linear->width_ns;
	struct bucket *out = mem_alloc(times->hist.used, sizeof(*out));
	size_t count = 0;

	for (size_t i = 0; i < times->hist.used; i++) {
		unsigned int key = word_key(words[i]);

		if (is_linear != (key >= LINEAR_KEY))
			continue;

		struct bucket bucket =
			is_linear ? linear_bucket(key - LINEAR_KEY, linear) : power_bucket(key);

		if (!count || out[count - 1].from_ns != bucket.from_ns)
			out[count++] = bucket;
		out[count - 1].count += words[i] & COUNT_MASK;
	}
	*buckets = out;
	return count;
}

void stats_merge(struct stats *into, const struct stats *from, bool with_hist)
{
	into->attempts += from->attempts;
	into->tries += from->tries;
	into->acquisitions += from->acquisitions;
	into->failures += from->failures;
	into->releases += from->releases;
	into->contended += from->contended;
	times_merge(&into->wait, &from->wait, with_hist);
	times_merge(&into->hold, &from->hold, with_hist);
}

void stats_clear(struct stats *stats)
{
	times_clear(&stats->wait);
	times_clear(&stats->hold);
	*stats = (struct stats){ 0 };
}
