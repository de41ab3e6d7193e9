// SPDX-License-Identifier: GPL-2.0
#include "model/state.h"

/* A writer that is queued ahead of a reader while only readers hold the lock. */
static const struct task *queued_writer(const struct call *reader)
{
	const struct hold *hold = LIST_FIRST(&reader->lock->holds);

	if (!op_table[reader->op].is_read || !reader->queued || (hold && !hold->is_read))
		return NULL;
	for (const struct call *call = TAILQ_FIRST(&reader->lock->queue); call != reader;
	     call = TAILQ_NEXT(call, queue_link)) {
		if (call_is_waiting(call) && !op_table[call->op].is_read)
			return call->thread->task;
	}
	return NULL;
}

/* Whether the task that the call waits for will be known only when it lets go. */
static bool waits_for_unseen_holder(const struct call *call)
{
	return (call->sight == SEEN_WAITING ||
		(call->sight == SEEN_UNDER_WAY && (call->flags & EVENT_UNCOUNTED))) &&
	       lock_type_has_holder(call->lock->info.type);
}

void wait_begin(struct model *model, struct call *call)
{
	struct lock *lock = call->lock;

	call->state = CALL_AWAKE;
	call->queued_writer = task_actor(queued_writer(call));
	call->queue_length = lock->waiting++;
	if (call->cell) {
		lock->deepest_queue = MAX(lock->deepest_queue, lock->waiting);
		model->quality.has_waiter = true;
	}
	model->waiting += lock_type_has_holder(lock->info.type);
	model->waiting_sparse += waits_for_unseen_holder(call);
	timeline_update(model, call->thread);
}

void wait_note_waker(struct call *call)
{
	const struct lock *lock = call->lock;

	if (lock && !lock_type_has_holder(lock->info.type) && lock->released_ns >= call->start_ns)
		call->waker = lock->releaser;
}

void wait_leave(struct model *model, struct call *call)
{
	if (!call_is_waiting(call))
		return;
	call->state = CALL_TRYING;
	call->lock->waiting--;
	model->waiting -= lock_type_has_holder(call->lock->info.type);
	model->waiting_sparse -= waits_for_unseen_holder(call);
	timeline_update(model, call->thread);
}

/* What the probes at its two ends add to a wait. */
static uint32_t ends_cost_ns(const struct model *model, const struct call *call)
{
	const struct stream_info *stream = &model->config.stream;

	/* Such a wait is seen without the probes whose cost was measured. */
	if (call->flags & (EVENT_UNCOUNTED | EVENT_UNDER_WAY))
		return 0;
	return call->flags & EVENT_SPIN_TRY ? stream->cost.event_ns : stream->cost.call_ns;
}

uint64_t wait_duration_ns(const struct model *model, const struct call *call)
{
	uint64_t end_ns = call->end_ns ? call->end_ns : model->now_ns;

	return sub_or_zero(end_ns, call->start_ns + ends_cost_ns(model, call));
}

static void wait_count(struct model *model, const struct call *call, uint64_t duration_ns,
		       bool acquired)
{
	struct wait_sum sum = { duration_ns, model->gathered_handoff_ns, 0, call->stack, acquired };
	struct lock *lock = call->lock;

	model->waits_ended++;
	for (uint32_t i = 0; i < model->gathered.count; i++) {
		const struct share *share = &model->gathered.items[i];

		if (!share->task)
			sum.unblamed_ns += share->ns;
		else if (share->ns)
			cell_add_caused(
				model, lock,
				cell_use(model, lock, share->task, share->site, share->is_read),
				share->ns);
	}
	cell_add_wait(model, lock, call->cell, &sum);
	if (!lock->worst || duration_ns > lock->worst->duration_ns)
		record_keep(model, &lock->worst, record_of_wait(model, call, acquired));
}

static void wait_report(struct model *model, const struct call *call, uint64_t duration_ns,
			bool acquired)
{
	const struct lock *lock = call->lock;
	struct span span = {
		.lock = &lock->info,
		.task = &call->thread->task->info,
		.start_ns = call->start_ns,
		.end_ns = call->end_ns ? call->end_ns : model->now_ns,
		.duration_ns = duration_ns,
		.site = call->site,
		.stack = call->stack,
		.is_read = op_table[call->op].is_read,
		.failed = !acquired,
	};

	if (acquired && lock->released_ns >= span.start_ns && lock->released_ns <= span.end_ns) {
		span.waker_pid = lock->releaser.pid;
		span.waker_tid = lock->releaser.tid;
		span.woken_ns = lock->released_ns;
	}
	model->span = (struct span_source){ .call = call };
	model->config.on_span(model->config.context, &span);
}

/* Whether this wait is a better answer than the one kept to "why did the task hold its lock?". */
static bool is_worth_nesting(const struct model *model, const struct call *call,
			     uint64_t duration_ns)
{
	const struct record *kept = call->thread->task->nested;
	const struct hold *hold = LIST_FIRST(&call->thread->holds);
	/* Where holds are not seen, any task may be a holder as long as some other task waits. */
	bool may_hold = (hold && !(call->sight != SEEN_WHOLE && hold->lock->sparse)) ||
			model->waiting_sparse > (size_t)waits_for_unseen_holder(call);

	if (!call->queued || !may_hold)
		return false;
	if (!kept || duration_ns > kept->duration_ns)
		return true;

	uint64_t kept_end_ns = kept->start_ns + kept->duration_ns;

	return kept_end_ns < (hold && hold->start_ns
				      ? hold->start_ns
				      : sub_or_zero(call->start_ns, kept->duration_ns));
}

void wait_end(struct model *model, struct call *call, bool acquired)
{
	uint64_t duration_ns = wait_duration_ns(model, call);

	if (!call->waker.tid && !call->end_ns)
		wait_note_waker(call);
	if (call->queued && !LIST_EMPTY(&call->lock->holds))
		queue_charge(model, call->lock);
	model->gathered_handoff_ns =
		queue_gather(model, call, duration_ns, acquired, &model->gathered);
	if (is_worth_nesting(model, call, duration_ns))
		record_keep(model, &call->thread->task->nested,
			    record_of_wait(model, call, acquired));
	if (!call->cell || call->sight == SEEN_UNDER_WAY)
		return;
	wait_count(model, call, duration_ns, acquired);
	if (model->config.on_span)
		wait_report(model, call, duration_ns, acquired);
}
