// SPDX-License-Identifier: GPL-2.0
#include "model/state.h"

/* A wait with up to this many holders and phases is blamed at once, and any other is deferred. */
#define GATHER_AT_ONCE 32
/* Deferred waits are gathered for nested records only as long as that adds little to each. */
#define NESTING_WORK_PER_WAIT 4
#define NESTING_WORK_MAX 16384
#define NESTED_HOLDERS_MAX 64

/* A writer that is queued ahead of a reader while only readers hold the lock. */
static const struct task *queued_writer(const struct call *reader)
{
	const struct hold *hold = LIST_FIRST(&reader->lock->holds);
	const struct call *writer = TAILQ_FIRST(&reader->lock->writers);

	if (!op_table[reader->op].is_read || !reader->queued || (hold && !hold->is_read))
		return NULL;
	return writer && writer->start_ns <= reader->start_ns ? writer->thread->task : NULL;
}

static bool is_writer(const struct call *call)
{
	return call->lock->info.type == LOCK_RWLOCK && !op_table[call->op].is_read;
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
	if (is_writer(call))
		TAILQ_INSERT_TAIL(&lock->writers, call, writer_link);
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
	if (is_writer(call))
		TAILQ_REMOVE(&call->lock->writers, call, writer_link);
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

static bool is_worst(const struct lock *lock, uint64_t duration_ns)
{
	return !lock->worst || duration_ns > lock->worst->duration_ns;
}

static void blame_at_once(struct model *model, const struct call *call, enum wait_outcome outcome,
			  struct wait_sum *sum)
{
	struct lock *lock = call->lock;

	sum->handoff_ns = queue_gather(model, call, sum->ns, outcome, &model->gathered);
	model->waits_ended++;
	for (uint32_t i = 0; i < model->gathered.count; i++) {
		const struct share *share = &model->gathered.items[i];

		if (!share->task)
			sum->unblamed_ns += share->ns;
		else if (share->ns)
			cell_add_caused_once(model, lock, share_cell(model, lock, share),
					     &(struct part){ share->activity, share->ns });
	}
	if (!is_worst(lock, sum->ns))
		return;
	record_keep(model, &lock->worst, record_of_wait(model, call, outcome));
	if (lock->ledger)
		lock->ledger->has_worst = false;
}

static void blame_later(struct model *model, const struct call *call, enum wait_outcome outcome,
			struct wait_sum *sum)
{
	struct ledger_wait wait = queue_wait(model, call, sum->ns, outcome);
	struct lock *lock = call->lock;

	sum->handoff_ns = sum->ns - wait.total_ns;
	sum->unblamed_ns = ledger_defer(model, lock->ledger, &call->mark, &wait);
	if (!is_worst(lock, sum->ns))
		return;
	record_keep(model, &lock->worst,
		    record_without_holders(model, call, outcome, sum->handoff_ns));
	lock->ledger->has_worst = true;
	lock->ledger->worst = wait;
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

static struct record *nested_record(struct model *model, const struct call *call,
				    uint64_t duration_ns, enum wait_outcome outcome)
{
	size_t size = queue_gather_size(call);

	if (size <= GATHER_AT_ONCE)
		return record_of_wait(model, call, outcome);
	if (model->nesting_work < NESTING_WORK_MAX) {
		struct record *record = record_of_wait(model, call, outcome);

		model->nesting_work += size;
		if (record->holding_count <= NESTED_HOLDERS_MAX)
			return record;
		record_destroy(record);
	}
	return record_without_holders(
		model, call, outcome,
		duration_ns - queue_wait(model, call, duration_ns, outcome).total_ns);
}

/* Tells a hand-off that waited for a CPU from one that only waited for the wake-up. */
static void measure_turn(const struct model *model, const struct call *call, struct wait_sum *sum)
{
	const struct thread *thread = call->thread;
	const struct lock *lock = call->lock;

	if (!sum->acquired || !call->queued || lock->released_ns < call->start_ns)
		return;
	sum->turn_ns = sub_or_zero(model->now_ns, lock->released_ns) * lock->waiting;
	sum->queued_turn_ns = sub_or_zero(MIN(thread->queued_until_ns, model->now_ns),
					  MAX(thread->queued_from_ns, lock->released_ns)) *
			      lock->waiting;
}

void wait_end(struct model *model, struct call *call, bool acquired)
{
	enum wait_outcome outcome = acquired ? WAIT_ACQUIRED : WAIT_FAILED;
	struct wait_sum sum = { wait_duration_ns(model, call), .stack = call->stack,
				.acquired = acquired };

	if (!call->waker.tid && !call->end_ns)
		wait_note_waker(call);
	if (call->queued && !LIST_EMPTY(&call->lock->holds))
		queue_charge(model, call->lock);
	model->nesting_work = sub_or_zero(model->nesting_work, NESTING_WORK_PER_WAIT);
	if (is_worth_nesting(model, call, sum.ns))
		record_keep(model, &call->thread->task->nested,
			    nested_record(model, call, sum.ns, outcome));
	if (!call->cell || call->sight == SEEN_UNDER_WAY ||
	    !wait_is_wanted(model, call->site, call->stack))
		return;
	if (queue_gather_size(call) <= GATHER_AT_ONCE)
		blame_at_once(model, call, outcome, &sum);
	else
		blame_later(model, call, outcome, &sum);
	measure_turn(model, call, &sum);
	cell_add_wait(model, call->lock, call->cell, &sum);
	if (model->config.on_span)
		wait_report(model, call, sum.ns, acquired);
}
