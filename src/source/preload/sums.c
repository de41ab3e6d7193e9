// SPDX-License-Identifier: GPL-2.0
/* Sends what has been added to the threads' tallies since they were last read. */
#include <string.h>

#include "base/mem.h"
#include "model/stats.h"
#include "source/preload/reader.h"

#define BLOCKS (CHANNEL_TALLIES / SUMS_PER_BLOCK)
#define FIGURES_AT offsetof(struct channel_tally, attempts)

struct sum {
	/* Its figures as sent. `address` and `op` are from its definition. */
	struct channel_tally seen;
	const struct writer *writer;
	const struct channel_tally *tally;
	uint64_t shared;
	place_id name;
	place_id site;
	/* Among the sums of its lock's life, while that lasts. */
	bool is_listed;
	struct sum *previous;
	struct sum *next;
};

struct lock_key {
	uint64_t pid;
	uint64_t address;
};

static struct lock_key key_of(uint32_t pid, uint64_t address, uint64_t shared)
{
	return shared ? (struct lock_key){ 0, shared } : (struct lock_key){ pid, address };
}

static struct sum *sum_at(struct writer *writer, uint64_t serial)
{
	size_t number = serial % CHANNEL_TALLIES;

	if (!writer->sums)
		writer->sums = mem_alloc(BLOCKS, sizeof(struct sum *));

	struct sum **block = &writer->sums[number / SUMS_PER_BLOCK];

	if (!*block)
		*block = mem_alloc(SUMS_PER_BLOCK, sizeof(**block));
	return &(*block)[number % SUMS_PER_BLOCK];
}

static uint64_t first_live(const struct writer *writer)
{
	return sub_or_zero(writer->defined, CHANNEL_LIVE_TALLIES);
}

static uint64_t take_growth(uint32_t *seen, uint32_t now)
{
	uint64_t growth = sub_or_zero(now, *seen);

	*seen = now;
	return growth;
}

/* A tally knows its extremes of all time; for newer holds alone, their buckets bound them. */
static void take_holds(struct channel_tally *seen, const struct channel_tally *now,
		       struct times *hold)
{
	unsigned int first = now->range * TALLY_RANGE_STEP;
	uint64_t low = 0, high = 0;

	for (unsigned int at = 0;
	     at < TALLY_BUCKETS && first + at + 1 < tally_bucket_of(UINT64_MAX); at++) {
		uint64_t count = sub_or_zero(now->buckets[at], seen->buckets[at]);

		if (!count)
			continue;

		uint64_t start = tally_bucket_start_ns(first + at);

		if (!hold->count)
			low = start;
		high = tally_bucket_start_ns(first + at + 1) - 1;
		hold->count += count;
		times_add_to_bucket(hold, bucket_of(start + (high - start) / 2), count);
	}
	memcpy(seen->buckets, now->buckets, sizeof(seen->buckets));
	if (!hold->count)
		return;
	hold->total_ns = sub_or_zero(now->total_ns, seen->total_ns);
	hold->min_ns = MIN(MAX(now->min_ns, low), high);
	hold->max_ns = MAX(MIN(now->max_ns, high), hold->min_ns);
	seen->total_ns = now->total_ns;
	seen->min_ns = now->min_ns;
	seen->max_ns = now->max_ns;
}

/* In the opposite order to the thread's writes, so that no hold is seen without its time. */
static void copy_figures(struct channel_tally *to, const struct channel_tally *from)
{
	memcpy(to->buckets, from->buckets, sizeof(to->buckets));
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	to->range = LOAD(from->range);
	to->max_ns = LOAD(from->max_ns);
	to->min_ns = LOAD(from->min_ns);
	to->total_ns = LOAD(from->total_ns);
	to->releases = LOAD(from->releases);
	to->failures = LOAD(from->failures);
	to->acquisitions = LOAD(from->acquisitions);
	to->attempts = LOAD(from->attempts);
}

static void flush(struct preload *preload, struct sum *sum)
{
	struct channel_tally *seen = &sum->seen;
	struct channel_tally now;
	struct stats sums = { 0 };

	if (!memcmp((const char *)seen + FIGURES_AT, (const char *)sum->tally + FIGURES_AT,
		    sizeof(now) - FIGURES_AT))
		return;
	copy_figures(&now, sum->tally);
	sums.attempts = take_growth(&seen->attempts, now.attempts);
	sums.tries = op_table[seen->op].is_try ? sums.attempts : 0;
	sums.acquisitions = take_growth(&seen->acquisitions, now.acquisitions);
	sums.failures = take_growth(&seen->failures, now.failures);
	sums.releases = take_growth(&seen->releases, now.releases);
	take_holds(seen, &now, &sums.hold);
	sums.releases += sums.hold.count;

	struct event event = translate_event(preload, sum->writer, EVENT_SUMMARY);

	event.op = seen->op;
	event.lock = (struct lock_event){ .address = seen->address,
					  .shared = sum->shared,
					  .sums = &sums,
					  .name = sum->name,
					  .site = sum->site };
	if (sums.attempts || sums.acquisitions || sums.failures || sums.releases || sums.hold.count)
		stream_emit(preload->producer.stream, &event);
	stats_clear(&sums);
}

static void unlist(struct preload *preload, struct sum *sum)
{
	struct lock_key key = key_of(sum->writer->pid, sum->seen.address, sum->shared);

	if (!sum->is_listed)
		return;
	sum->is_listed = false;
	if (sum->next)
		sum->next->previous = sum->previous;
	if (sum->previous)
		sum->previous->next = sum->next;
	else if (sum->next)
		map_put(&preload->sums, key.pid, key.address, sum->next);
	else
		map_remove(&preload->sums, key.pid, key.address);
}

void sums_define(struct preload *preload, struct writer *writer, const struct event *summary)
{
	struct lock_key key = key_of(writer->pid, summary->lock.address, summary->lock.shared);
	const struct sum *last = map_get(&preload->sums, key.pid, key.address);

	/* Another library has taken the address. */
	if (last && last->name && summary->lock.name && last->name != summary->lock.name)
		sums_end_life(preload, summary);
	if (writer->defined >= CHANNEL_LIVE_TALLIES) {
		struct sum *oldest = sum_at(writer, first_live(writer));

		flush(preload, oldest);
		unlist(preload, oldest);
	}

	struct sum *sum = sum_at(writer, writer->defined);

	*sum = (struct sum){
		.seen = { .address = summary->lock.address,
			  .op = summary->op,
			  .min_ns = UINT64_MAX },
		.writer = writer,
		.tally = &writer->body->tallies[writer->defined % CHANNEL_TALLIES],
		.shared = summary->lock.shared,
		.name = summary->lock.name,
		.site = summary->lock.site,
		.is_listed = true,
		.next = map_get(&preload->sums, key.pid, key.address),
	};
	if (sum->next)
		sum->next->previous = sum;
	map_put(&preload->sums, key.pid, key.address, sum);
	writer->defined++;
	/* The thread may have made its last call before this tally was known. */
	writer->swept_activity = UNKNOWN;
	STORE(writer->slot->retired, first_live(writer));
}

bool sums_sweep(struct preload *preload, struct writer *writer, bool all)
{
	uint64_t activity = LOAD(writer->slot->activity);

	if (activity == writer->swept_activity && !LOAD(writer->slot->hold_count) && !all)
		return false;
	writer->swept_activity = activity;
	for (uint64_t serial = first_live(writer); serial < writer->defined; serial++)
		flush(preload, sum_at(writer, serial));
	return true;
}

void sums_end_life(struct preload *preload, const struct event *end)
{
	struct lock_key key = key_of(end->pid, end->lock.address, end->lock.shared);
	struct sum *sum = map_remove(&preload->sums, key.pid, key.address);

	/* Oldest first: a lock without an init call is named after where it was first taken. */
	while (sum && sum->next)
		sum = sum->next;
	for (; sum; sum = sum->previous) {
		sum->is_listed = false;
		flush(preload, sum);
	}
}

void sums_forget(struct preload *preload, struct writer *writer)
{
	for (uint64_t serial = first_live(writer); serial < writer->defined; serial++)
		unlist(preload, sum_at(writer, serial));
	for (size_t block = 0; writer->sums && block < BLOCKS; block++)
		free(writer->sums[block]);
	free(writer->sums);
}
