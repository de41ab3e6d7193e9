// SPDX-License-Identifier: GPL-2.0
/*
 * Charging each waiter at each change of holder would cost as much as the queue is long. Instead,
 * the calls in a queue cut time into stretches, each from one call's start to the next one's, and
 * a call keeps only its own stretch's shares. Its wait is that stretch and all later ones; when it
 * leaves, the call before it takes the stretch over.
 */
#include "base/mem.h"
#include "model/state.h"

/* Past these counts, new shares lose first their detail and then their task, never their site. */
#define SHARES_DETAILED 192
#define SHARES_BY_TASK 1024

static struct share *shares_find(const struct shares *shares, const struct share *like)
{
	for (uint32_t i = shares->count; i-- > 0;) {
		struct share *share = &shares->items[i];

		if ((share->task == like->task ||
		     (shares->count >= SHARES_BY_TASK && share->task && like->task)) &&
		    share->site == like->site && share->is_read == like->is_read &&
		    activity_equal(&share->activity, &like->activity))
			return share;
	}
	return NULL;
}

static void shares_add(struct shares *shares, struct share share)
{
	if (!share.ns)
		return;

	struct share *same = shares_find(shares, &share);

	if (!same && shares->count >= SHARES_DETAILED) {
		share.activity =
			(struct activity){ .cause = share.activity.cause, .prio = PRIO_UNKNOWN };
		same = shares_find(shares, &share);
	}
	if (same) {
		same->ns += share.ns;
		return;
	}
	if (shares->count == shares->capacity) {
		shares->capacity = shares->capacity ? shares->capacity * 2 : 4;
		shares->items = mem_resize(shares->items, shares->capacity, sizeof(share));
	}
	shares->items[shares->count++] = share;
}

static void shares_merge(struct shares *into, const struct shares *from)
{
	for (uint32_t i = 0; i < from->count; i++)
		shares_add(into, from->items[i]);
}

void shares_add_stretch(struct shares *shares, const struct hold *hold, uint64_t from_ns,
			uint64_t to_ns, uint64_t total_ns)
{
	const struct thread *thread = hold->task ? hold->task->thread : NULL;
	struct share share = { .task = hold->task, .site = hold->site, .is_read = hold->is_read };
	uint64_t length_ns = to_ns - from_ns;
	uint64_t left_ns = total_ns;

	for (uint64_t n = thread ? thread->timeline.end : 0;
	     thread && n > thread->timeline.first && to_ns > from_ns;) {
		const struct phase *phase = timeline_phase(&thread->timeline, --n);

		if (phase->start_ns >= to_ns)
			continue;
		to_ns = MAX(phase->start_ns, from_ns);

		uint64_t earlier_ns = total_ns == length_ns
					      ? to_ns - from_ns
					      : (uint64_t)((unsigned __int128)(to_ns - from_ns) *
							   total_ns / length_ns);

		share.activity = phase->activity;
		share.ns = left_ns - earlier_ns;
		left_ns = earlier_ns;
		shares_add(shares, share);
	}
	share.activity = (struct activity){ .cause = CAUSE_UNKNOWN };
	share.ns = left_ns;
	shares_add(shares, share);
}

void queue_join(struct call *call)
{
	call->queued = true;
	TAILQ_INSERT_TAIL(&call->lock->queue, call, queue_link);
}

void queue_leave(struct call *call)
{
	if (!call->queued)
		return;

	struct call *before = TAILQ_PREV(call, call_queue, queue_link);

	if (before)
		shares_merge(&before->shares, &call->shares);
	TAILQ_REMOVE(&call->lock->queue, call, queue_link);
	call->queued = false;
}

/* Where the part of a call's wait begins that no holder has been charged for. */
static uint64_t uncharged_from_ns(const struct call *call, uint64_t to_ns)
{
	return MIN(MAX(call->start_ns, call->lock->charged_ns), to_ns);
}

/* Readers share equally, and their parts add up to the whole. */
static uint64_t sharer_part_ns(uint64_t whole_ns, uint32_t place, uint32_t sharers)
{
	return (whole_ns + place) / sharers;
}

void queue_charge_hold(struct model *model, struct hold *hold, uint32_t place, uint32_t sharers)
{
	const struct lock *lock = hold->lock;
	uint64_t to_ns = model->now_ns;

	for (struct call *call = TAILQ_LAST(&lock->queue, call_queue);
	     call && to_ns > lock->charged_ns; call = TAILQ_PREV(call, call_queue, queue_link)) {
		uint64_t from_ns = uncharged_from_ns(call, to_ns);
		uint64_t part_ns = sharer_part_ns(to_ns - from_ns, place, sharers);

		shares_add_stretch(&call->shares, hold, from_ns, to_ns, part_ns);
		hold->weight += part_ns * MAX(lock->waiting, 1U);
		to_ns = from_ns;
	}
}

static uint32_t count_holds(const struct lock *lock)
{
	uint32_t count = 0;

	for (const struct hold *hold = LIST_FIRST(&lock->holds); hold;
	     hold = LIST_NEXT(hold, lock_link))
		count++;
	return count;
}

void queue_charge_holds(struct model *model, struct lock *lock)
{
	uint32_t sharers = count_holds(lock);
	uint32_t place = 0;

	for (struct hold *hold = LIST_FIRST(&lock->holds); hold; hold = LIST_NEXT(hold, lock_link))
		queue_charge_hold(model, hold, place++, sharers);
}

/* Takes the probes' cost, which the hand-off was too short to bear, from the largest shares. */
static void shares_cut(struct shares *shares, uint64_t excess_ns)
{
	while (excess_ns) {
		struct share *largest = &shares->items[0];

		for (uint32_t i = 1; i < shares->count; i++) {
			if (shares->items[i].ns > largest->ns)
				largest = &shares->items[i];
		}

		uint64_t cut_ns = MIN(largest->ns, excess_ns);

		largest->ns -= cut_ns;
		excess_ns -= cut_ns;
	}
}

/* Adds what queue_charge() would give to a call and the later ones, and charges nothing. */
static void shares_add_uncharged(struct shares *shares, const struct call *call, uint64_t to_ns)
{
	const struct lock *lock = call->lock;
	uint64_t from_ns = uncharged_from_ns(call, to_ns);
	uint32_t sharers = count_holds(lock);
	uint32_t place = 0;

	for (const struct hold *hold = LIST_FIRST(&lock->holds); hold;
	     hold = LIST_NEXT(hold, lock_link))
		shares_add_stretch(shares, hold, from_ns, to_ns,
				   sharer_part_ns(to_ns - from_ns, place++, sharers));
}

uint64_t queue_gather(const struct model *model, const struct call *call, uint64_t duration_ns,
		      bool acquired, struct shares *shares)
{
	struct share unknown = { .activity.cause = CAUSE_UNKNOWN };
	const struct lock *lock = call->lock;
	uint64_t sum_ns = 0;

	shares->count = 0;
	if (!call->queued)
		unknown.ns = duration_ns;
	/* Time with no known holder stays uncharged: a release may yet claim it for the others. */
	else if (LIST_EMPTY(&lock->holds) && lock->sparse && !(lock->handed_over && acquired))
		unknown.ns = model->now_ns - uncharged_from_ns(call, model->now_ns);
	for (const struct call *later = call; call->queued && later;
	     later = TAILQ_NEXT(later, queue_link))
		shares_merge(shares, &later->shares);
	if (call->queued && lock->charged_ns < model->now_ns)
		shares_add_uncharged(shares, call, model->now_ns);
	shares_add(shares, unknown);
	for (uint32_t i = 0; i < shares->count; i++)
		sum_ns += shares->items[i].ns;
	shares_cut(shares, sub_or_zero(sum_ns, duration_ns));
	return sub_or_zero(duration_ns, sum_ns);
}
