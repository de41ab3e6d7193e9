// SPDX-License-Identifier: GPL-2.0
#include "model/state.h"

void queue_join(struct call *call)
{
	call->queued = true;
	call->is_marked = false;
	TAILQ_INSERT_TAIL(&call->lock->queue, call, queue_link);
}

void queue_leave(struct model *model, struct call *call)
{
	if (!call->queued)
		return;
	TAILQ_REMOVE(&call->lock->queue, call, queue_link);
	call->queued = false;
	call->is_marked = false;
	if (call->lock->ledger)
		ledger_tidy(model, call->lock);
}

/* Where the part of a call's wait begins that no holder has been charged for. */
static uint64_t uncharged_from_ns(const struct call *call, uint64_t to_ns)
{
	return MIN(MAX(call->start_ns, call->lock->charged_ns), to_ns);
}

/* The calls that have joined since the last charge are the last of the queue. */
static struct call *first_unmarked(const struct lock *lock)
{
	struct call *first = NULL;

	for (struct call *call = TAILQ_LAST(&lock->queue, call_queue); call && !call->is_marked;
	     call = TAILQ_PREV(call, call_queue, queue_link))
		first = call;
	return first;
}

void queue_charge_holds(struct model *model, struct lock *lock)
{
	uint64_t now_ns = model->now_ns;
	uint64_t from_ns = uncharged_from_ns(TAILQ_FIRST(&lock->queue), now_ns);
	uint64_t at_ns = from_ns;

	if (from_ns == now_ns)
		return;
	if (!lock->ledger)
		ledger_open(model, lock);
	for (struct call *call = first_unmarked(lock); call; call = TAILQ_NEXT(call, queue_link)) {
		uint64_t start_ns = MAX(at_ns, MIN(call->start_ns, now_ns));

		ledger_advance(lock->ledger, start_ns - at_ns);
		at_ns = start_ns;
		call->mark = lock->ledger->now;
		call->is_marked = true;
	}
	ledger_advance(lock->ledger, now_ns - at_ns);
	lock->charged_ns = now_ns;
	/* Each of several readers is entered only when it leaves, or does something else. */
	if (lock->hold_count == 1) {
		LIST_FIRST(&lock->holds)->entered_ns = from_ns;
		ledger_enter(model, LIST_FIRST(&lock->holds), now_ns);
	}
	ledger_tidy(model, lock);
}

void queue_charge_fully(struct model *model, struct hold *hold)
{
	queue_charge(model, hold->lock);
	if (hold->lock->ledger)
		ledger_enter(model, hold, model->now_ns);
}

void queue_charge_reader(struct model *model, struct hold *hold)
{
	if (hold->lock->hold_count > 1)
		queue_charge_fully(model, hold);
	hold->entered_ns = model->now_ns;
}

/* Whether the lock is known to have been free since it was last charged. It has no known holder. */
static bool was_free(const struct model *model, const struct call *call, enum wait_outcome outcome)
{
	const struct lock *lock = call->lock;

	/* Where acquisitions are not seen, only this one shows that nobody else came first. */
	if (lock->sparse)
		return lock->handed_over && outcome == WAIT_ACQUIRED;
	if (!lock->released_ns || lock->sure_at != model->gaps)
		return false;
	if (outcome == WAIT_ACQUIRED)
		return true;
	if (outcome == WAIT_FAILED)
		return lock->released_ns >= call->start_ns;
	/* A task sleeps on only if someone has the lock, such as a reader from before the attach.
	 */
	return call->state == CALL_AWAKE || call->thread->scheduled.cause == CAUSE_PREEMPTED;
}

/* Time with no known holder stays uncharged, since a release may yet claim it for the others. */
static uint64_t unnamed_tail_ns(const struct model *model, const struct call *call,
				enum wait_outcome outcome)
{
	if (call->lock->hold_count || was_free(model, call, outcome))
		return 0;
	return model->now_ns - uncharged_from_ns(call, model->now_ns);
}

struct ledger_wait queue_wait(const struct model *model, const struct call *call,
			      uint64_t duration_ns, enum wait_outcome outcome)
{
	const struct ledger_mark *now = &call->lock->ledger->now;
	uint64_t tail_ns = unnamed_tail_ns(model, call, outcome);

	/* The probes' cost comes off the hand-off first. */
	return (struct ledger_wait){ { call->mark.clock, now->clock },
				     tail_ns,
				     MIN(now->held_ns - call->mark.held_ns + tail_ns,
					 duration_ns) };
}

size_t queue_gather_size(const struct call *call)
{
	return call->is_marked ? ledger_size_since(call->lock->ledger, call->mark.clock) : 0;
}

/* Adds what queue_charge() would give to a call, and returns how much that is. */
static uint64_t add_uncharged(struct shares *shares, const struct call *call, uint64_t to_ns)
{
	const struct lock *lock = call->lock;
	uint64_t from_ns = uncharged_from_ns(call, to_ns);
	uint32_t place = 0;

	if (from_ns == to_ns || !lock->hold_count)
		return 0;
	/* Readers share equally, and their parts add up to the whole. */
	for (const struct hold *hold = LIST_FIRST(&lock->holds); hold;
	     hold = LIST_NEXT(hold, lock_link))
		shares_add_hold(shares, hold, from_ns, to_ns,
				(to_ns - from_ns + place++) / lock->hold_count);
	return to_ns - from_ns;
}

uint64_t queue_gather(const struct model *model, const struct call *call, uint64_t duration_ns,
		      enum wait_outcome outcome, struct shares *shares)
{
	struct share unnamed = { .activity.cause = CAUSE_UNKNOWN };
	const struct ledger *ledger = call->lock->ledger;

	shares_empty(shares);
	unnamed.ns = call->queued ? unnamed_tail_ns(model, call, outcome) : duration_ns;

	uint64_t held_ns = unnamed.ns;

	if (call->is_marked) {
		ledger_gather(ledger, (struct clock_range){ call->mark.clock, ledger->now.clock },
			      shares);
		held_ns += ledger->now.held_ns - call->mark.held_ns;
	}
	if (call->queued)
		held_ns += add_uncharged(shares, call, model->now_ns);
	shares_add(shares, &unnamed);
	shares_fit(shares, MIN(held_ns, duration_ns));
	return sub_or_zero(duration_ns, held_ns);
}
