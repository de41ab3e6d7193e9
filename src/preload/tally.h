/* SPDX-License-Identifier: GPL-2.0 */
/* A thread's sums, and the locks that it holds. What an uncontended call needs is inline. */
#pragma once

#include "preload/tracer.h"

#define TALLY_SET_SHIFT 50
#define TALLY_TAG_SHIFT 34

struct tally_key {
	uint64_t address;
	uint64_t site;
	/* Whole words, because copying a struct that was written in pieces stalls the CPU. */
	uint64_t op;
	/* 0 for the tally that took the last hold, or else one more than the range of one. */
	uint64_t range;
};

/* Keys with a range go to the other sets in the plain key's cache line, which has been loaded. */
HOT uint64_t tally_hash(struct tally_key key)
{
	uint64_t hash = channel_hash(key.address + (key.site << 20 | key.site >> 44) + key.op);

	if (key.range)
		hash ^= (1 + key.range % 3) << TALLY_SET_SHIFT | key.range << TALLY_TAG_SHIFT;
	return hash;
}

HOT uint32_t *tally_set(const struct tracer *self, uint64_t hash)
{
	return self->body->index[(hash >> TALLY_SET_SHIFT) % CHANNEL_INDEX_SETS];
}

HOT uint16_t tally_tag(uint64_t hash)
{
	return (uint16_t)(hash >> TALLY_TAG_SHIFT);
}

HOT bool tally_is_of_this_life(const struct channel_tally *tally)
{
	return tally->life == LOAD(cell_at(tally->cell)->life);
}

HOT bool tally_matches(const struct channel_tally *tally, struct tally_key key)
{
	return tally->address == key.address && tally->site == key.site && tally->op == key.op &&
	       (!key.range || tally->range == key.range - 1) && tally_is_of_this_life(tally);
}

HOT struct channel_tally *tally_at(const struct tracer *self, uint16_t number)
{
	return OPAQUE(&self->body->tallies[number]);
}

/* CHANNEL_TALLIES for the scrap tally. */
HOT uint16_t tally_number(const struct tracer *self, const struct channel_tally *tally)
{
	return (uint16_t)(tally - self->body->tallies);
}

HOT struct channel_tally *tally_look_up(const struct tracer *self, struct tally_key key)
{
	uint64_t hash = tally_hash(key);
	const uint32_t *set = tally_set(self, hash);

	for (int way = 0; way < CHANNEL_INDEX_WAYS; way++) {
		struct channel_tally *tally = tally_at(self, (uint16_t)set[way]);

		if (likely(set[way] >> 16 == tally_tag(hash)) && likely(tally_matches(tally, key)))
			return tally;
	}
	return NULL;
}

/*
 * Defines the tally if need be, which reads the lock and may end any other tally. Never NULL: if
 * the counts cannot be kept, that is reported and they go to a scrap tally.
 */
struct channel_tally *tally_find(struct tracer *self, struct tally_key key);

/* A tally ends before any of its counters can wrap. */
HOT void tally_count(struct channel_tally *tally, uint32_t *counter)
{
	if (unlikely(++*counter > INT32_MAX))
		tally->address = 0;
}

HOT uint64_t hold_ns(uint64_t since, uint64_t now)
{
	return channel_ticks_to_ns(&process.settings,
				   sub_or_zero(now, since + process.settings.hold_cost_ticks));
}

HOT struct tally_key tally_key_of(const struct channel_hold *hold)
{
	return (struct tally_key){ hold->address, hold->site, hold->op };
}

HOT bool tally_has_bucket(const struct channel_tally *tally, unsigned int bucket)
{
	return bucket - tally->range * TALLY_RANGE_STEP < TALLY_BUCKETS;
}

/* Like tally_find(), for a hold whose time falls into `bucket`. */
struct channel_tally *tally_for_hold(struct tracer *self, struct channel_hold *hold,
				     unsigned int bucket);

/* Before the real unlock, after which another thread may end the lock's life. */
HOT void tally_add_hold(struct channel_tally *tally, uint64_t ns)
{
	unsigned int bucket = tally_bucket_of(ns);

	tally->total_ns += ns;
	if (unlikely(ns < tally->min_ns))
		tally->min_ns = ns;
	if (unlikely(ns > tally->max_ns))
		tally->max_ns = ns;

	/* splat takes the number of holds from the buckets, so they change last. */
	uint16_t *count =
		&tally->buckets[(bucket - tally->range * TALLY_RANGE_STEP) % TALLY_BUCKETS];
	uint16_t more = *count + 1;

	STORE(*count, more);
	if (unlikely(more == UINT16_MAX))
		tally->address = 0;
}

static inline uint16_t lock_flags(uint64_t address, bool shareable)
{
	return (shareable ? RECORD_SHAREABLE : 0) |
	       (range_has(thread.stack, address) ? RECORD_ON_STACK : 0);
}

/* Whether the next hold goes on top. */
HOT bool hold_has_room(const struct channel_slot *slot)
{
	return !slot->has_free_holds && slot->hold_count < CHANNEL_HOLDS;
}

HOT void hold_fill(struct channel_hold *hold, struct tally_key key, uint16_t tally, uint16_t cell,
		   uint64_t since)
{
	hold = OPAQUE(hold);
	__atomic_thread_fence(__ATOMIC_RELEASE);
	hold->site = key.site;
	hold->op = key.op;
	hold->tally = tally;
	hold->cell = cell;
	hold->since = since;
	STORE(hold->address, key.address);
}

/*
 * Notes that the thread holds a lock from now on. Entries never move, as others read them. NULL if
 * the table is full, which counts as a loss.
 */
struct channel_hold *hold_add(struct tracer *self, struct tally_key key, uint16_t tally,
			      uint16_t cell);

HOT struct channel_hold *hold_find(const struct channel_slot *slot, struct channel_body *body,
				   uint64_t address)
{
	for (uint32_t at = slot->hold_count; at--;)
		if (likely(LOAD(body->holds[at].address) == address))
			return &body->holds[at];
	return NULL;
}

HOT void hold_remove(struct tracer *self, struct channel_hold *hold)
{
	struct channel_slot *slot = self->slot;
	uint32_t count = slot->hold_count;

	STORE(hold->address, 0);
	if (likely(hold + 1 == &self->body->holds[count]))
		count--;
	else
		slot->has_free_holds = true;
	while (unlikely(count && !self->body->holds[count - 1].address))
		count--;
	slot->hold_count = count;
	if (!count)
		slot->has_free_holds = false;
}

/*
 * Copies the next hold that a thread of the process has on the lock; only `owner`'s, unless that is
 * 0. `at` starts at 0. Returns the thread's tid, or 0 at the end.
 */
uint32_t hold_find_next(uint32_t *at, uint64_t address, uint32_t owner, struct channel_hold *copy);
/* Takes a hold away from another thread of the process. Returns that thread's tid, or 0. */
uint32_t hold_steal(uint64_t address, uint32_t owner, struct channel_hold *stolen);
