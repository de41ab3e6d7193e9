/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The usual lock and unlock: a known lock and site, and nobody waits. They use no atomic operation
 * and no system call, and leave anything else to the general functions before they change a thing.
 */
#pragma once

#include "preload/calls.h"
#include "preload/order.h"

/* Enters the first tracer, if that is all that it takes. */
HOT bool quick_enter(enum op op, const struct call_frame *frame)
{
	if (unlikely(thread.tracers[0].incarnation != incarnation.number ||
		     thread.tracers[0].frame ||
		     !(thread.tracers[0].summed_types & LOCK_TYPE_BIT(type_of(op))) ||
		     tracer_is_closed()))
		return false;
	thread.tracers[0].frame = frame;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	return true;
}

HOT int quick_leave(int result)
{
	tracer_leave(&thread.tracers[0]);
	return result;
}

HOT int quick_acquire(enum op op, void *lock, const struct call_frame *frame)
{
	struct tracer *self = &thread.tracers[0];
	struct tally_key key = { (uintptr_t)lock, frame->site, op };

	/* With thousands of locks these are cache misses, which had better not come one by one. */
	__builtin_prefetch(lock);
	__builtin_prefetch(cell_at(channel_cell_of(process.pid, key.address, false)));

	struct channel_tally *tally = tally_look_up(self, key);

	/* No tally has a wrapper for its site, so a hit shows that this caller is none. */
	if (unlikely(!tally)) {
		key.site = site_of_call(self);
		tally = tally_find(self, key);
	}
	__builtin_prefetch(tally->buckets, 1);
	tally_count(tally, &tally->attempts);
	order_check(self, key, tally->cell);

	int result = acquire_try(op, lock);

	if (unlikely(result))
		return acquire_after_try(key, tally, result);
	tally->acquisitions++;
	if (type_of(op) != LOCK_MUTEX || !mutex_is_nested(lock))
		hold_add(self, key, (uint16_t)(tally - self->body->tallies), tally->cell);
	return 0;
}

HOT int acquire(enum op op, void *lock, struct deadline deadline, const struct call_frame *frame)
{
	if (likely(!deadline.is_timed && quick_enter(op, frame)))
		return quick_leave(quick_acquire(op, lock, frame));
	return acquire_slowly(op, lock, deadline, frame);
}

/* The tally for a hold's bucket: that of its attempt, or the one that this entry used last. */
HOT struct channel_tally *quick_tally(struct channel_hold *hold, unsigned int bucket)
{
	struct channel_tally *tally = tally_at(&thread.tracers[0], hold->tally);

	if (!tally_has_bucket(tally, bucket))
		tally = tally_at(&thread.tracers[0], hold->last_tally);
	if (likely(tally->address == hold->address && tally->site == hold->site &&
		   (tally->op & ~TALLY_EXTRA) == hold->op && tally_is_of_this_life(tally) &&
		   tally_has_bucket(tally, bucket)))
		return tally;
	return tally_for_hold(&thread.tracers[0], hold, bucket);
}

/* Whether anybody but the tally needs to hear of the release. */
HOT bool quick_is_awaited(const struct channel_hold *hold, uint64_t now)
{
	const struct channel_cell *cell = cell_at(hold->cell);

	return LOAD(cell->waiters) || LOAD(cell->sleepers) ||
	       now - hold->since > process.settings.hold_threshold_ticks;
}

HOT int release(enum op op, void *lock, const struct call_frame *frame)
{
	if (unlikely(!quick_enter(op, frame)))
		return release_slowly(op, lock, frame, 0);

	struct tracer *self = &thread.tracers[0];
	uint64_t now = ticks_now();
	struct channel_hold *hold = hold_find(self->slot, self->body, (uintptr_t)lock);

	if (unlikely(!hold || quick_is_awaited(hold, now) ||
		     (op == OP_MUTEX_UNLOCK && mutex_is_nested(lock)))) {
		quick_leave(0);
		return release_slowly(op, lock, frame, now);
	}

	uint64_t ns = hold_ns(hold->since, now);

	tally_add_hold(quick_tally(hold, bucket_of(ns)), ns);
	hold_remove(self, hold);
	/* Read after the removal: splat relies on a hold that it still sees a moment later. */
	if (unlikely(LOAD(hold->watched) == hold->since))
		return quick_leave(release_watched(op, lock, hold));
	return quick_leave(real_release(op, lock));
}
