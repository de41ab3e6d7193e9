// SPDX-License-Identifier: GPL-2.0
#include <errno.h>

#include "locks/libc_layout.h"
#include "model/state.h"

/* Deeper than signal handlers nest: more calls than this have been left without a return. */
#define CALL_DEPTH_MAX 8

static void note_hit(struct model *model, struct thread *thread, const struct event *event)
{
	struct task_info *info = &thread->task->info;
	uint32_t cost_ns = event->kind == EVENT_RETURN && !(event->flags & EVENT_CHEAP)
				   ? model->return_cost_ns
				   : model->config.stream.cost.event_ns;

	thread->hits++;
	thread->probes_ns += cost_ns;
	model->probes_ns += cost_ns;
	if (info->migrations == UNKNOWN)
		info->migrations = 0;
	else if (event->cpu != thread->cpu && event->time_ns >= model->config.count_from_ns)
		info->migrations++;
	thread->cpu = event->cpu;
	if (model->config.stream.has_sched && thread->scheduled.cause != CAUSE_RUNNING)
		cpu_note_running(model, thread, event->cpu);
}

/* Whether only the lock's other users can tell that the call waits: no EVENT_BLOCK need come. */
static bool waits_silently(const struct model *model, const struct call *call)
{
	if (op_table[call->op].is_try || (call->flags & EVENT_SPIN_TRY))
		return false;
	return !model->config.stream.has_blocks || (call->flags & EVENT_MAY_SPIN);
}

static bool is_kept_out(const struct call *call)
{
	const struct hold *hold = LIST_FIRST(&call->lock->holds);

	if (!hold)
		return false;
	if (op_table[call->op].is_read)
		return !hold->is_read;
	return hold->task != call->thread->task || !(call->flags & EVENT_MUTEX_CHECKED);
}

/* Whether another call has perhaps got the lock, and has not returned yet. */
static bool holder_may_be_queued(const struct model *model, const struct call *call)
{
	if (!call->owner)
		return TAILQ_FIRST(&call->lock->queue) != call || TAILQ_NEXT(call, queue_link);

	const struct thread *owner = map_get(&model->threads, call->owner, 0);

	if (!owner)
		return false;
	thread_for_each_call(other, owner) {
		if (other != call && other->queued && other->lock == call->lock)
			return true;
	}
	return false;
}

/*
 * The call found the lock taken and the model knows of no holder. Either a probe is a moment ahead
 * of or behind its operation, or the acquisition was not seen: then the lock names its holder.
 */
static void assume_holder(struct model *model, const struct call *call)
{
	struct lock *lock = call->lock;

	if (!LIST_EMPTY(&lock->holds) || !(call->flags & EVENT_LOCK_TAKEN) ||
	    lock->released_ns >= call->start_ns)
		return;
	if (call->owner ? call->owner == lock->releaser.tid && lock->sure_at == model->gaps
			: lock->released_ns && lock->sure_at == model->gaps)
		return;
	if (holder_may_be_queued(model, call))
		return;

	bool readers = lock->info.type == LOCK_RWLOCK && !call->owner;

	if (fork_is_stranger(model, lock, call->owner))
		fork_hold_by_stranger(model, lock, call->thread, call->owner);
	else
		hold_add(model, lock, task_of_owner(model, lock, call->owner), readers);
}

static void call_wait(struct model *model, struct call *call)
{
	if (call->state != CALL_TRYING || !call->lock)
		return;
	if (call->queued)
		assume_holder(model, call);
	wait_begin(model, call);
}

static void attempt_begin(struct model *model, struct call *call, const struct event *event)
{
	const struct op_info *op = &op_table[call->op];
	struct lock *lock = call->lock;

	if (!lock)
		return;
	lock->sparse = false;
	holds_check(model, call);
	call->taken_before = lock->taken;
	call->written_before = lock->written;
	if (lock->selected && event_is_selected(model, event)) {
		call->cell = cell_use(model, lock, call->thread->task, call->site, op->is_read);
		cell_count(model, lock, call->cell, COUNT_ATTEMPTS);
		if (op->is_try)
			cell_count(model, lock, call->cell, COUNT_TRIES);
	}
	if (op->is_try || call->state == CALL_DOUBTFUL || !lock_type_has_holder(op->type))
		return;
	if (model->config.check_order && !LIST_EMPTY(&call->thread->holds) &&
	    order_applies_to(call->op))
		order_on_call(model, call);
	queue_join(call);
	if (!waits_silently(model, call))
		return;
	assume_holder(model, call);
	if (is_kept_out(call)) {
		wait_begin(model, call);
		call_set_waiting(call, CALL_ASLEEP, model->now_ns);
	}
}

/* A condition wait has woken and goes for its mutex. */
static void retake_begin(struct model *model, struct call *retake, const struct event *event)
{
	hold_settle_release(model, retake);
	retake->retake = RETAKE_BEGUN;
	retake->start_ns = model->now_ns;
	retake->owner = 0;
	retake->flags &= (uint16_t)~EVENT_LOCK_TAKEN;
	/* It begins anew, so a gap during the sleep does not matter if it is surely the same call.
	 */
	if (model->doubtful)
		retake->state = CALL_DOUBTFUL;
	else if (event->kind == EVENT_BLOCK)
		retake->state = CALL_TRYING;
	retake->outer->end_ns = model->now_ns;
	if (!retake->outer->waker.tid)
		wait_note_waker(retake->outer);
	call_set_waiting(retake->outer, CALL_AWAKE, 0);
	attempt_begin(model, retake, event);
}

static bool got_lock(const struct call *call, int32_t result)
{
	return result == 0 || result == EOWNERDEAD || (call->op == OP_BARRIER_WAIT && result == -1);
}

/* For a call that waits silently: whether it must have waited, now that it is over. */
static bool must_have_waited(const struct call *call, int32_t result)
{
	const struct lock *lock = call->lock;

	if (!got_lock(call, result))
		return result == ETIMEDOUT;
	switch (op_table[call->op].type) {
	case LOCK_COND:
		return true;
	case LOCK_SEM:
		return call->flags & EVENT_LOCK_TAKEN;
	case LOCK_BARRIER:
		return result == 0;
	default:
		return op_table[call->op].is_read ? lock->written != call->written_before
						  : lock->taken != call->taken_before;
	}
}

/* Ends the thread's innermost call. */
static void attempt_end(struct model *model, struct thread *thread, int32_t result)
{
	struct call *call = thread->calls;
	bool acquired = got_lock(call, result);

	if (model->doubtful)
		call_doubt(model, call);
	if (!call->lock) {
		call_pop(model, thread->calls);
		return;
	}
	if (call->cell && call->sight != SEEN_UNDER_WAY)
		cell_count(model, call->lock, call->cell,
			   acquired ? COUNT_ACQUISITIONS : COUNT_FAILURES);
	model->quality.unpaired += call_is_unpaired(call);
	if (call->state == CALL_TRYING && waits_silently(model, call) &&
	    must_have_waited(call, result))
		wait_begin(model, call);
	call->result = result;
	/* A call that is refused at once has not waited, nor has one by the lock's own holder. */
	if (call_is_waiting(call) && result != EDEADLK && result != EINVAL &&
	    !(acquired && hold_reentered(call)))
		wait_end(model, call, acquired);
	queue_leave(model, call);
	if (acquired && lock_type_has_holder(call->lock->info.type))
		hold_on_acquired(model, call);
	call_pop(model, thread->calls);
}

static void condition_end(struct model *model, struct thread *thread, const struct event *event)
{
	struct call *retake = thread->calls;
	int32_t result = event->lock.result;

	if (call_is_dormant(retake) && (result == EINVAL || result == EPERM)) {
		hold_undo_release(model, retake);
		call_pop(model, thread->calls);
	} else {
		if (call_is_dormant(retake))
			retake_begin(model, retake, event);
		attempt_end(model, thread, result == ETIMEDOUT ? 0 : result);
	}
	attempt_end(model, thread, result);
}

static void condition_begin(struct model *model, struct thread *thread, const struct event *event)
{
	const struct lock_event *args = &event->lock;
	struct lock_ref ref = { LOCK_MUTEX, args->mutex, args->mutex_shared, args->mutex_name,
				args->site };
	struct call *retake = call_push(model, thread, lock_use(model, thread, &ref), event);

	retake->op = OP_MUTEX_LOCK;
	retake->address = args->mutex;
	retake->retake = RETAKE_DORMANT;
	hold_release_for_wait(model, retake, event);
}

/*
 * A cancelled condition wait takes its mutex back and never returns; the thread's clean-up then
 * unlocks it. When it got the mutex is not known, so the hold has no duration.
 */
static void condition_cancelled(struct model *model, struct thread *thread,
				const struct event *event)
{
	struct call *retake = thread->calls;

	if (call_is_dormant(retake))
		retake_begin(model, retake, event);
	call_doubt(model, retake);
	attempt_end(model, thread, 0);
	call_abandon(model, thread->calls);
}

/* Drops the calls that a longjmp has left: those that are not above the new one on the stack. */
static void drop_dead_calls(struct model *model, struct thread *thread, const struct event *event)
{
	unsigned int depth = 0;

	if (thread->calls->retake != RETAKE_NONE && event->op == OP_MUTEX_UNLOCK &&
	    thread->calls->address == event->lock.address)
		condition_cancelled(model, thread, event);
	for (struct call *call = thread->calls; call; call = call->outer) {
		call_set_waiting(call, CALL_AWAKE, 0);
		depth++;
	}
	/*
	 * A signal handler on a stack of its own may run above them. So a call is given up only for
	 * one from the very same frame, or when they pile up; until then it is not asleep, and
	 * harms nothing.
	 */
	for (const struct call *call = thread->calls; call; call = call->outer) {
		if (call->sp != event->lock.sp && call->sight == SEEN_WHOLE &&
		    (depth < CALL_DEPTH_MAX || call->outer))
			continue;

		const struct call *survivor = call->outer;

		while (survivor && survivor->sp == call->sp)
			survivor = survivor->outer;
		while (thread->calls != survivor)
			call_abandon(model, thread->calls);
		return;
	}
}

static void on_try(struct model *model, struct thread *thread, const struct event *event)
{
	struct call *call = thread->calls;

	call->flags |= EVENT_SPIN_TRY;
	if (!(event->flags & EVENT_LOCK_TAKEN)) {
		call->flags |= EVENT_CHEAP;
		attempt_end(model, thread, 0);
		return;
	}
	call_wait(model, call);
	call_set_waiting(call, CALL_ASLEEP, model->now_ns);
}

/* A spinlock is tried until it is had; a mutex once, but maybe after a probe at its call's start.
 */
static bool continues_call(const struct thread *thread, const struct event *event)
{
	const struct call *call = thread->calls;

	if (!(event->flags & EVENT_SPIN_TRY) || !call || call->sight != SEEN_WHOLE ||
	    call->retake != RETAKE_NONE || call->op != event->op || call->sp != event->lock.sp ||
	    call->address != event->lock.address)
		return false;
	return call->op == OP_SPIN_LOCK || !(call->flags & EVENT_SPIN_TRY);
}

static void on_acquire(struct model *model, struct thread *thread, const struct event *event)
{
	struct lock_ref ref = lock_ref_of(event);

	attempt_begin(model, call_push(model, thread, lock_use(model, thread, &ref), event), event);
	if (ref.type == LOCK_COND)
		condition_begin(model, thread, event);
	else if (event->flags & EVENT_SPIN_TRY)
		on_try(model, thread, event);
}

void call_on_call(struct model *model, const struct event *event)
{
	struct thread *thread = thread_of(model, event);
	enum op_action action = op_table[event->op].action;
	struct lock_ref ref = lock_ref_of(event);

	if (!(event->flags & EVENT_COSTLESS))
		note_hit(model, thread, event);
	if (continues_call(thread, event)) {
		on_try(model, thread, event);
		return;
	}
	if (thread->calls && action != ACTION_INIT && action != ACTION_DESTROY)
		drop_dead_calls(model, thread, event);
	if (action == ACTION_ACQUIRE)
		on_acquire(model, thread, event);
	else if (action == ACTION_RELEASE)
		hold_on_release(model, thread, event);
	else if (action == ACTION_INIT)
		lock_on_init(model, thread, &ref);
	else if (event->op == OP_FREE)
		order_on_free(model, thread, &event->lock);
	else if (action == ACTION_DESTROY)
		lock_on_destroy(model, thread, &ref);
	thread->seen_ns = event->time_ns;
}

void call_on_return(struct model *model, const struct event *event)
{
	struct thread *thread = thread_of(model, event);
	const struct call *call = thread->calls;

	note_hit(model, thread, event);
	while (call && call->sp != event->lock.sp && call->sight != SEEN_UNDER_WAY)
		call = call->outer;
	if (!call) {
		model->quality.unpaired +=
			!(event->flags & EVENT_SHARED_EXIT) && event_is_selected(model, event);
		return;
	}
	while (thread->calls != call)
		call_abandon(model, thread->calls);
	thread->calls->flags |= event->flags & EVENT_CHEAP;
	if (call->retake != RETAKE_NONE)
		condition_end(model, thread, event);
	else
		attempt_end(model, thread, event->lock.result);
}

static bool blocks_on(const struct call *call, uint64_t word)
{
	return word - call->address < glibc_layouts[op_table[call->op].type].futex_reach;
}

void call_on_block(struct model *model, const struct event *event)
{
	struct thread *thread = map_get(&model->threads, event->tid, 0);
	struct call *call = thread ? thread->calls : NULL;

	while (call && !blocks_on(call, event->lock.address))
		call = call->outer;
	if (!call)
		return;
	hold_settle_release(model, thread->calls);
	if (call_is_dormant(call))
		retake_begin(model, call, event);
	if (model->doubtful)
		call_doubt(model, call);
	call_wait(model, call);
	call_set_waiting(call, CALL_ASLEEP, model->now_ns);
	timeline_update(model, thread);
}

void call_on_unblock(struct model *model, const struct event *event)
{
	struct thread *thread = map_get(&model->threads, event->tid, 0);

	for (struct call *call = thread ? thread->calls : NULL; call; call = call->outer) {
		if (call->state == CALL_ASLEEP)
			wait_note_waker(call);
		call_set_waiting(call, CALL_AWAKE, model->now_ns);
	}
	/* No return is traced for a call that began before the probes were in place. */
	if (thread)
		sparse_end_unseen_wait(model, thread, event);
}

static void on_wait_stack(struct thread *thread, stack_id stack)
{
	for (struct call *call = thread->calls; call; call = call->outer) {
		call->stack = stack;
		if (call->retake == RETAKE_NONE)
			break;
	}
	timeline_set_stack(thread, CAUSE_LOCK, stack);
}

static void on_wake_stack(struct model *model, struct thread *thread, stack_id stack)
{
	struct lock *signalled =
		thread->signalled_id ? lock_by_id(model, thread->signalled_id) : NULL;

	if (thread->released_cell)
		cell_add_holding_stack(model, thread->released_cell, stack,
				       thread->released_weight);
	if (signalled && signalled->releaser.tid == thread->task->info.tid)
		signalled->releaser.stack = stack;
	thread->released_cell = NULL;
	thread->signalled_id = 0;
}

void call_on_stack(struct model *model, const struct event *event)
{
	struct thread *thread = map_get(&model->threads, event->tid, 0);

	if (!thread || !event->stack.id)
		return;
	if (event->flags & EVENT_UNCOUNTED) {
		if (thread->uncounted_wait)
			thread->uncounted_wait->stack = event->stack.id;
	} else if (event->stack.reason == STACK_AT_WAIT) {
		on_wait_stack(thread, event->stack.id);
	} else if (event->stack.reason == STACK_AT_SWITCH) {
		cpu_on_switch_stack(thread, event->stack.id);
	} else if (thread->released_hits == thread->hits) {
		on_wake_stack(model, thread, event->stack.id);
	}
}
