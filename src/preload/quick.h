/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The usual lock and unlock: a known lock and site, and nobody waits. They use no atomic operation
 * and no system call, and leave anything else to the general functions before they change a thing.
 * Their cost goes with their number of instructions, so no value lives across a call that is rare.
 */
#pragma once

#include "preload/calls.h"

/* Enters the first tracer, if that is all that it takes. */
HOT bool quick_enter(enum op op, const struct call_frame *frame)
{
	if (unlikely(thread.tracers[0].incarnation != incarnation.number) ||
	    unlikely(thread.tracers[0].frame) ||
	    unlikely(!(thread.tracers[0].quick_types & LOCK_TYPE_BIT(type_of(op)))) ||
	    unlikely(tracer_is_closed()))
		return false;
	thread.tracers[0].frame = frame;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	return true;
}

HOT int acquire(enum op op, void *lock, struct deadline deadline, const struct call_frame *frame)
{
	if (deadline.is_timed || unlikely(!quick_enter(op, frame)))
		return acquire_slowly(op, lock, deadline, frame);

	struct tracer *self = &thread.tracers[0];

	/* With thousands of locks these are cache misses, which had better not come one by one. */
	__builtin_prefetch(lock, 1);
	if (unlikely(!--self->calls_until_timing))
		return acquire_with_timing(op, lock);
	/* Out of the cache, it pays to overlap one miss and to spare a look-up that must fail. */
	if (unlikely(self->cold_ns > COLD_LOOK_UP_NS)) {
		__builtin_prefetch(cell_at(channel_cell_of(process.pid, (uintptr_t)lock, false)));
		if (frame->site == self->wrapper_site)
			return acquire_entered(op, lock);
	}

	/* No tally has a wrapper for its site, so a hit shows that this caller is none. */
	struct channel_tally *tally =
		tally_look_up(self, (struct tally_key){ (uintptr_t)lock, frame->site, op });

	if (unlikely(!tally) || (op == OP_MUTEX_LOCK && unlikely(mutex_needs_care(lock))) ||
	    (unlikely(process.settings.check_order) && self->slot->hold_count))
		return acquire_entered(op, lock);
	__builtin_prefetch(tally->buckets, 1);

	int result = acquire_try_plainly(op, lock);

	if (unlikely(result) || unlikely(!hold_has_room(self->slot)) ||
	    (type_of(op) == LOCK_MUTEX && mutex_is_nested(lock)))
		return acquire_after_try(op, lock, tally, result);
	tally_count(tally, &tally->attempts);
	tally->acquisitions++;
	/* The CPU would read the clock early, and so count the library's cache misses as the hold.
	 */
	if (self->cold_ns > COLD_LOOK_UP_NS)
		arch_ticks_fence();
	hold_fill(&self->body->holds[self->slot->hold_count++],
		  (struct tally_key){ (uintptr_t)lock, tally->site, op }, tally_number(self, tally),
		  tally->cell, arch_ticks());
	/* While a thread holds a lock, splat reads its tallies whatever its `activity`. */
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	self->frame = NULL;
	return 0;
}

/* Whether anybody but the tally needs to hear of the release. */
HOT bool quick_is_awaited(const struct channel_hold *hold, uint64_t now)
{
	return unlikely(__atomic_load_n(&cell_at(hold->cell)->listeners, __ATOMIC_RELAXED)) ||
	       unlikely(now - hold->since > process.quick_hold_ticks);
}

HOT int release(enum op op, void *lock, const struct call_frame *frame)
{
	if (unlikely(!quick_enter(op, frame)))
		return release_slowly(op, lock, frame);

	struct tracer *self = &thread.tracers[0];
	uint64_t now = arch_ticks();
	struct channel_slot *slot = self->slot;
	uint32_t count = slot->hold_count;
	struct channel_hold *hold = OPAQUE(&self->body->holds[count] - 1);

	if (unlikely(!count) || unlikely(hold->address != (uintptr_t)lock) ||
	    quick_is_awaited(hold, now) || (op == OP_MUTEX_UNLOCK && mutex_is_nested(lock)))
		return release_entered(op, lock, now);

	struct channel_tally *tally = tally_at(self, hold->tally);
	uint64_t ns = sub_or_zero(now - hold->since, process.settings.hold_cost_ticks) *
			      process.settings.ns_per_tick >>
		      32;

	if (unlikely(tally->address != (uintptr_t)lock) ||
	    unlikely(!tally_has_bucket(tally, tally_bucket_of(ns))))
		return release_entered(op, lock, now);
	tally_add_hold(tally, ns);
	STORE(hold->address, 0);
	slot->hold_count = count - 1;
	/* Read after the removal: splat relies on a hold that it still sees a moment later. */
	if (unlikely(LOAD(hold->watched) == hold->since))
		return release_watched(op, lock, hold);
	tracer_leave(self);
	return real_release(op, lock);
}
