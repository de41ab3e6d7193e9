// SPDX-License-Identifier: GPL-2.0
#include <errno.h>

#include "model/state.h"

static struct lock *sparse_lock(struct model *model, struct thread *thread,
				const struct event *event)
{
	struct lock_ref ref = lock_ref_of(event);
	struct lock *lock = lock_use(model, thread, &ref);
	bool found_at_attach = event->kind == EVENT_OWNER || (event->flags & EVENT_UNDER_WAY);

	if (lock && (!found_at_attach || ref.uncounted)) {
		lock->has_unwatched_hold |= !lock->sparse;
		lock->sparse = true;
	}
	return lock;
}

static void note_event(struct model *model, struct thread *thread, const struct event *event)
{
	if (event->kind == EVENT_WAIT_END && (event->flags & EVENT_PROBED))
		model->probes_ns += model->return_cost_ns;
	else if (!(event->flags & EVENT_UNCOUNTED) || (event->flags & EVENT_PROBED))
		model->probes_ns += model->config.stream.cost.event_ns;
	if (model->config.stream.has_sched && thread->scheduled.cause != CAUSE_RUNNING)
		cpu_note_running(model, thread, event->cpu);
}

void sparse_on_wait(struct model *model, const struct event *event)
{
	struct thread *thread = thread_of(model, event);
	bool unseen = event->flags & EVENT_UNDER_WAY;
	bool uncounted = event->flags & EVENT_UNCOUNTED;

	if (op_table[event->op].action != ACTION_ACQUIRE ||
	    (unseen && (thread->calls || thread->uncounted_wait)))
		return;
	if (!unseen)
		note_event(model, thread, event);
	/* A signal handler or the loader may wait for an uncounted lock inside a counted call. */
	if (uncounted && thread->uncounted_wait)
		call_abandon(model, thread->uncounted_wait);
	while (thread->calls && (!uncounted || thread->calls->sight == SEEN_UNDER_WAY))
		call_abandon(model, thread->calls);

	struct lock *lock = sparse_lock(model, thread, event);
	struct call *call = call_push(model, thread, lock, event);

	call->sight = unseen ? SEEN_UNDER_WAY : SEEN_WAITING;
	if (unseen && uncounted && event->lock.since_ns)
		call->start_ns = MIN(event->lock.since_ns, model->now_ns);
	if (!lock)
		return;
	if (lock->selected && event_is_selected(model, event) &&
	    wait_is_wanted(model, call->site, call->stack))
		call->cell =
			cell_use(model, lock, thread->task, call->site, op_table[call->op].is_read);
	if (call->state == CALL_DOUBTFUL)
		return;
	if (lock_type_has_holder(lock->info.type))
		queue_join(call);
	if (call->queued && fork_is_stranger(model, lock, call->owner))
		fork_hold_by_stranger(model, lock, thread, call->owner);
	call->taken_before = lock->taken;
	/* Whoever it waits for has taken the lock since the last hand-over. */
	lock->handed_over = false;
	wait_begin(model, call);
	call_set_waiting(call, CALL_ASLEEP, model->now_ns);
}

/* With nobody waiting, a release goes unseen, unless the engine knows the hold from its start. */
static void forget_holders(struct model *model, struct lock *lock)
{
	if (!lock->has_unwatched_hold)
		return;
	lock->has_unwatched_hold = false;
	for (struct hold *hold = LIST_FIRST(&lock->holds), *next; hold; hold = next) {
		next = LIST_NEXT(hold, lock_link);
		if (!hold->is_watched)
			hold_remove(model, hold);
	}
}

static void end_wait(struct model *model, struct call *call, const struct event *event)
{
	struct lock *lock = call->lock;
	int32_t result = event->lock.result;
	bool acquired = result == 0 || result == EOWNERDEAD;

	note_event(model, call->thread, event);
	if (model->doubtful || (event->flags & EVENT_UNDER_WAY))
		call_doubt(model, call);
	model->quality.unpaired += call_is_unpaired(call);
	call->result = result;
	if (call_is_waiting(call) && result != EDEADLK && result != EINVAL)
		wait_end(model, call, acquired);

	bool is_read = op_table[call->op].is_read;

	call_pop(model, call);
	if (lock && !lock->sparse && acquired)
		hold_add_unknown(model, lock, is_read);
	if (!lock || !lock->sparse)
		return;
	if (acquired) {
		/* No release was seen, so the others' time until now is no hand-off. */
		if (!lock->handed_over && !lock->hold_count && !TAILQ_EMPTY(&lock->queue))
			hold_add(model, lock, NULL, false);
		queue_charge(model, lock);
		holds_displace(model, lock, is_read);
		lock->handed_over = false;
	}
	if (TAILQ_EMPTY(&lock->queue))
		forget_holders(model, lock);
}

void sparse_on_wait_end(struct model *model, const struct event *event)
{
	struct thread *thread = thread_of(model, event);
	bool uncounted = event->flags & EVENT_UNCOUNTED;
	struct call *call = uncounted ? thread->uncounted_wait : thread->calls;

	if (!call && thread->calls && thread->calls->sight == SEEN_UNDER_WAY)
		call = thread->calls;
	if (call && call->sight != SEEN_WHOLE)
		end_wait(model, call, event);
	else
		model->quality.unpaired += event_is_selected(model, event);
}

void sparse_end_unseen_wait(struct model *model, struct thread *thread, const struct event *event)
{
	struct call *call = thread->calls ?: thread->uncounted_wait;

	if (call && call->sight == SEEN_UNDER_WAY)
		end_wait(model, call, event);
}

/* The task has held the lock since since_ns, or for all the time that nobody else has claimed. */
static struct hold *claim(struct model *model, struct lock *lock, struct thread *thread,
			  const struct event *event, bool is_read)
{
	struct hold *hold = hold_of(lock, thread->task);
	uint64_t since_ns = MIN(event->lock.since_ns, model->now_ns);

	if (!hold) {
		struct hold *other = LIST_FIRST(&lock->holds);

		if (other && !(is_read && other->is_read))
			holds_displace(model, lock, is_read);
		if (LIST_EMPTY(&lock->holds))
			lock->charged_ns = MAX(lock->charged_ns, since_ns);
		hold = hold_add(model, lock, thread->task, is_read);
	}
	if (lock->sparse) {
		hold->start_ns = since_ns ? since_ns : hold->start_ns;
		hold->site = event->lock.site ? event->lock.site : hold->site;
	}
	return hold;
}

void sparse_on_handover(struct model *model, const struct event *event)
{
	struct thread *thread = thread_of(model, event);
	struct lock *lock = sparse_lock(model, thread, event);

	note_event(model, thread, event);
	if (!lock)
		return;
	if (model->doubtful) {
		if (hold_of(lock, thread->task))
			hold_abandon(model, hold_of(lock, thread->task));
		return;
	}
	lock_note_release(model, lock, thread, event);
	if (!lock_type_has_holder(lock->info.type))
		return;
	if (!event->lock.since_ns && lock_is_counted(model, lock))
		order_on_unseen_hold(model, thread);

	struct hold *hold = claim(model, lock, thread, event, event->flags & EVENT_READER);
	bool selected = lock->selected && event_is_selected(model, event);

	queue_charge_fully(model, hold);
	if (selected && hold->weight && event->lock.stack)
		cell_add_holding_stack(
			model, cell_use(model, lock, thread->task, hold->site, hold->is_read),
			event->lock.stack, hold->weight);
	if (selected && hold->start_ns)
		hold_report(model, hold, model->now_ns, model->now_ns - hold->start_ns,
			    event->lock.stack);
	hold_remove(model, hold);
	lock->taken++;
	lock->handed_over = true;
}

void sparse_on_owner(struct model *model, const struct event *event)
{
	struct thread *thread = thread_of(model, event);
	struct lock *lock = sparse_lock(model, thread, event);

	if (!lock || model->doubtful || !lock_type_has_holder(lock->info.type))
		return;
	/* What the probes have seen since is newer than what was read from the process. */
	if (!lock->sparse && (lock->released_ns || !LIST_EMPTY(&lock->holds)))
		return;
	if (event->lock.owner && event->lock.owner != event->tid) {
		fork_hold_by_stranger(model, lock, thread, event->lock.owner);
		return;
	}

	struct hold *hold = claim(model, lock, thread, event, op_table[event->op].is_read);

	hold->is_watched |= event->lock.since_ns != 0;
	lock->has_unwatched_hold |= !hold->is_watched;
	lock->handed_over = false;
}

void sparse_on_summary(struct model *model, const struct event *event)
{
	const struct stats *sums = event->lock.sums;

	if (!sums) {
		model->probes_ns += event->lock.cost_ns;
		return;
	}

	struct thread *thread = thread_of(model, event);
	struct lock *lock = sparse_lock(model, thread, event);

	model->probes_ns += sums->attempts * model->config.stream.cost.summed_ns;
	if (!lock || !lock->selected || event->time_ns < model->config.count_from_ns)
		return;
	cell_add_sums(
		model, lock,
		cell_use(model, lock, thread->task, event->lock.site, op_table[event->op].is_read),
		sums);
}
