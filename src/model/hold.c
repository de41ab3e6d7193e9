// SPDX-License-Identifier: GPL-2.0
#include "base/mem.h"
#include "model/state.h"

static struct hold_list *owner_list(struct model *model, struct task *task)
{
	return task && task->thread ? &task->thread->holds : &model->orphans;
}

struct hold *hold_add(struct model *model, struct lock *lock, struct task *task, bool is_read)
{
	struct hold *hold = LIST_FIRST(&model->spare_holds);

	if (hold)
		LIST_REMOVE(hold, owner_link);
	else
		hold = mem_alloc(1, sizeof(*hold));
	*hold = (struct hold){ .lock = lock, .task = task, .depth = 1, .is_read = is_read };
	if (task)
		task->used = true;
	if (LIST_EMPTY(&lock->holds))
		lock->held_since_ns = model->now_ns;
	hold->entered_ns = lock->charged_ns;
	if (lock->ledger) {
		hold->entered_clock = lock->ledger->now.clock;
		hold->entered_weight = lock->ledger->weight;
	}
	lock->has_unnamed_hold |= !task;
	lock->hold_count++;
	lock->users++;
	LIST_INSERT_HEAD(&lock->holds, hold, lock_link);

	struct hold_list *owned = owner_list(model, task);

	LIST_INSERT_HEAD(owned, hold, owner_link);
	return hold;
}

void hold_add_unknown(struct model *model, struct lock *lock, bool is_read)
{
	if (TAILQ_EMPTY(&lock->queue) || !LIST_EMPTY(&lock->holds))
		return;
	queue_charge(model, lock);
	hold_add(model, lock, NULL, is_read);
}

void hold_remove(struct model *model, struct hold *hold)
{
	struct lock *lock = hold->lock;

	if (lock->ledger)
		ledger_enter(model, hold, lock->charged_ns);
	if (!hold->task)
		lock->has_unnamed_hold = false;
	lock->hold_count--;
	lock->users--;
	LIST_REMOVE(hold, lock_link);
	LIST_REMOVE(hold, owner_link);
	LIST_INSERT_HEAD(&model->spare_holds, hold, owner_link);
	if (!lock->ledger)
		return;
	/* A holder that is alone is entered at every charge. */
	if (lock->hold_count == 1)
		ledger_enter(model, LIST_FIRST(&lock->holds), lock->charged_ns);
	ledger_tidy(model, lock);
}

void hold_abandon(struct model *model, struct hold *hold)
{
	model->quality.unpaired += hold->cell && hold->start_ns;
	queue_charge(model, hold->lock);
	hold_remove(model, hold);
}

void holds_abandon(struct model *model, struct hold_list *holds)
{
	while (!LIST_EMPTY(holds))
		hold_abandon(model, LIST_FIRST(holds));
}

struct hold *hold_of(const struct lock *lock, const struct task *task)
{
	struct hold *hold = LIST_FIRST(&lock->holds);

	bool has_thread = task && task->thread;
	struct hold *own = has_thread ? LIST_FIRST(&task->thread->holds) : NULL;

	if (!task && !lock->has_unnamed_hold)
		return NULL;
	/* A lock may have many readers and a thread many locks, so the shorter list decides. */
	for (; hold && (own || !has_thread); hold = LIST_NEXT(hold, lock_link)) {
		if (hold->task == task)
			return hold;
		if (own && own->lock == lock)
			return own;
		own = own ? LIST_NEXT(own, owner_link) : NULL;
	}
	return NULL;
}

void holds_displace(struct model *model, struct lock *lock, bool is_read)
{
	/* Readers never share the lock with a writer, so the first hold tells of all. */
	while (!LIST_EMPTY(&lock->holds) && !(is_read && LIST_FIRST(&lock->holds)->is_read))
		hold_abandon(model, LIST_FIRST(&lock->holds));
}

bool hold_is_unsure(const struct hold *hold)
{
	uint64_t released_ns = hold->lock->strangely_released_ns;

	return hold->is_read && released_ns && hold->start_ns <= released_ns;
}

void holds_check(struct model *model, const struct call *call)
{
	struct lock *lock = call->lock;
	const struct hold *newest = LIST_FIRST(&lock->holds);

	if (!newest || call->state == CALL_DOUBTFUL)
		return;
	/* The lock's memory has been written over, or another task has unlocked it. */
	if (((call->flags & EVENT_LOCK_FREE) && newest->start_ns < call->thread->seen_ns) ||
	    (newest->task && newest->task->is_left_behind && !(call->flags & EVENT_LOCK_TAKEN) &&
	     call->retake == RETAKE_NONE)) {
		holds_displace(model, lock, false);
		return;
	}
	if (!lock->strangely_released_ns || op_table[call->op].is_read || op_table[call->op].is_try)
		return;

	/* A task that still read would not ask to write. */
	struct hold *own = hold_of(lock, call->thread->task);

	if (own && hold_is_unsure(own))
		hold_abandon(model, own);
}

struct hold *hold_reentered(const struct call *call)
{
	struct hold *hold = call->flags & EVENT_MUTEX_RECURSIVE
				    ? hold_of(call->lock, call->thread->task)
				    : NULL;

	return hold && !hold->is_read ? hold : NULL;
}

void hold_on_acquired(struct model *model, const struct call *call)
{
	const struct probe_cost *cost = &model->config.stream.cost;
	struct lock *lock = call->lock;
	struct thread *thread = call->thread;
	bool is_read = op_table[call->op].is_read;
	bool recursive = call->flags & EVENT_MUTEX_RECURSIVE;
	struct hold *hold = hold_reentered(call);

	if (hold && call->state != CALL_DOUBTFUL) {
		hold->depth++;
		return;
	}
	queue_charge(model, lock);
	holds_displace(model, lock, is_read);
	lock->taken++;
	lock->written += !is_read;
	if (call->state == CALL_DOUBTFUL) {
		/* After a gap the return may be another call's, so it names no holder. */
		hold_add_unknown(model, lock, is_read);
		return;
	}
	hold = hold_add(model, lock, thread->task, is_read);
	hold->site = call->site;
	hold->cell = call->cell;
	/* The outermost acquisition came before tracing did. */
	if (recursive && (call->flags & EVENT_LOCK_TAKEN) &&
	    call->owner == thread->task->info.tid) {
		hold->depth = 2;
		return;
	}
	hold->start_ns = model->now_ns;
	hold->start_probes_ns =
		thread->probes_ns - (call->flags & EVENT_CHEAP ? cost->event_ns : cost->hold_ns);
}

void hold_report(struct model *model, const struct hold *hold, uint64_t end_ns,
		 uint64_t duration_ns, stack_id stack)
{
	if (!model->config.on_span)
		return;

	struct span span = {
		.lock = &hold->lock->info,
		.task = &hold->task->info,
		.start_ns = hold->start_ns,
		.end_ns = end_ns,
		.duration_ns = duration_ns,
		.site = hold->site,
		.stack = stack,
		.is_hold = true,
		.is_read = hold->is_read,
	};

	model->span = (struct span_source){ .hold = hold };
	model->config.on_span(model->config.context, &span);
}

void lock_note_release(struct model *model, struct lock *lock, const struct thread *thread,
		       const struct event *event)
{
	const struct task_info *task = &thread->task->info;

	lock->released_ns = model->now_ns;
	lock->releaser = (struct waker){ task->pid, task->tid, task->comm, event->lock.site,
					 event->lock.stack };
	if (!model->doubtful)
		lock->sure_at = model->gaps;
}

uint64_t hold_duration_ns(const struct model *model, const struct hold *hold, bool at_own_unlock)
{
	const struct probe_cost *cost = &model->config.stream.cost;
	const struct thread *thread = hold->task && !hold->lock->sparse ? hold->task->thread : NULL;
	uint64_t probes_ns = thread ? thread->probes_ns - hold->start_probes_ns : cost->hold_ns;

	return sub_or_zero(model->now_ns,
			   hold->start_ns + sub_or_zero(probes_ns, thread && at_own_unlock
									   ? cost->event_ns
									   : 0));
}

/* The hold that an unlock by this thread ends. A plain mutex may be unlocked by any thread. */
static struct hold *hold_to_release(const struct lock *lock, const struct thread *thread,
				    const struct event *event)
{
	struct hold *own = hold_of(lock, thread->task);
	struct hold *first = LIST_FIRST(&lock->holds);

	if (own || !first)
		return own;
	if (first->is_read)
		return hold_of(lock, NULL);
	/* An unlock that comes late is older than the next holder's acquisition. */
	return first->start_ns > event->time_ns ? NULL : first;
}

/* A release has shown that the lock was held since it was last charged, and was not free. */
static void charge_unseen_hold(struct model *model, struct lock *lock)
{
	if (!LIST_EMPTY(&lock->holds))
		return;

	struct hold *hold = hold_add(model, lock, NULL, false);

	queue_charge(model, lock);
	hold_remove(model, hold);
}

/* Whether the unlock fails with EPERM. */
static bool is_refused(const struct hold *hold, const struct thread *thread,
		       const struct event *event)
{
	if (!(event->flags & EVENT_MUTEX_CHECKED) || (hold && hold->task == thread->task))
		return false;
	if (hold && hold->task)
		return true;
	return !(event->flags & EVENT_LOCK_TAKEN) ||
	       (event->lock.owner && event->lock.owner != event->tid);
}

/* Changes the lock's state, and describes the release for release_count(). */
static void release_take(struct model *model, struct lock *lock, struct thread *thread,
			 struct hold *hold, const struct event *event, struct release *release)
{
	release->end_ns = model->now_ns;
	release->duration_ns = 0;
	release->selected = lock->selected && event_is_selected(model, event);
	release->is_inner = false;
	release->is_inherited = lock->is_inherited && !(hold && hold->start_ns);
	lock->is_inherited = false;
	thread->signalled_id = 0;
	thread->released_cell = NULL;
	if (!hold) {
		bool is_read = lock->info.type == LOCK_RWLOCK && event->lock.owner != event->tid;

		release->hold =
			(struct hold){ .lock = lock, .task = thread->task, .is_read = is_read };
		if (is_read && !release->is_inherited)
			lock->strangely_released_ns = model->now_ns;
		order_on_unseen_hold(model, thread);
		charge_unseen_hold(model, lock);
		lock_note_release(model, lock, thread, event);
		return;
	}
	if (hold->depth > 1) {
		hold->depth--;
		release->hold = *hold;
		release->is_inner = true;
		return;
	}
	queue_charge_fully(model, hold);
	lock->passed_around |= hold->start_ns && hold->task != thread->task;
	if (lock->order_node)
		lock->order_node->is_passed_around = lock->passed_around;
	if (!hold->task)
		order_on_unseen_hold(model, thread);
	release->hold = *hold;
	hold_remove(model, hold);
	lock_note_release(model, lock, thread, event);
	if (model->doubtful || !release->hold.start_ns) {
		release->hold.start_ns = 0;
		return;
	}
	release->duration_ns =
		hold_duration_ns(model, &release->hold, release->hold.task == thread->task);
	if (release->hold.cell && LIST_EMPTY(&lock->holds))
		lock->held_ns += lock->held_since_ns == release->hold.start_ns
					 ? release->duration_ns
					 : model->now_ns - lock->held_since_ns;
	thread->released_cell = release->hold.cell;
	thread->released_weight = release->hold.weight;
	thread->released_hits = thread->hits;
}

static void release_count(struct model *model, struct thread *thread, const struct release *release)
{
	const struct hold *hold = &release->hold;
	struct lock *lock = hold->lock;

	if (release->selected) {
		bool own_cell = hold->cell && hold->task == thread->task;
		struct cell *cell =
			own_cell ? hold->cell
				 : cell_use(model, lock, thread->task, hold->site, hold->is_read);

		cell_count(model, lock, cell, COUNT_RELEASES);
		model->quality.unpaired +=
			!release->is_inner && !release->is_inherited && !hold->start_ns;
	}
	if (release->is_inner || !hold->start_ns || !hold->cell)
		return;
	cell_add_hold(model, lock, hold->cell, release->duration_ns);
	hold_report(model, hold, release->end_ns, release->duration_ns, 0);
}

/* Where one function does both, only a spinlock that is held, or may be, is being unlocked. */
static bool is_spin_init(const struct model *model, const struct lock *lock)
{
	if (model->doubtful)
		return !lock;
	return !lock || (!lock->users && lock->sure_at == model->gaps);
}

void hold_on_release(struct model *model, struct thread *thread, const struct event *event)
{
	struct lock_ref ref = lock_ref_of(event);

	if (event->op == OP_SPIN_UNLOCK_OR_INIT &&
	    is_spin_init(model, lock_find(model, thread, &ref))) {
		lock_on_init(model, thread, &ref);
		return;
	}
	/* A lock is named by where it was first taken, not released. */
	ref.site = lock_type_has_holder(ref.type) ? 0 : ref.site;

	struct lock *lock = lock_use(model, thread, &ref);

	if (!lock)
		return;
	if (!lock_type_has_holder(ref.type)) {
		lock_note_release(model, lock, thread, event);
		thread->released_cell = NULL;
		thread->released_hits = thread->hits;
		thread->signalled_id = lock->info.id;
		if (lock->selected && event_is_selected(model, event))
			cell_count(model, lock,
				   cell_use(model, lock, thread->task, ref.site, false),
				   COUNT_RELEASES);
		return;
	}

	struct hold *hold = hold_to_release(lock, thread, event);

	if (is_refused(hold, thread, event))
		return;

	struct release release;

	release_take(model, lock, thread, hold, event, &release);
	release_count(model, thread, &release);
}

void hold_release_for_wait(struct model *model, struct call *retake, const struct event *event)
{
	struct hold *hold = hold_to_release(retake->lock, retake->thread, event);

	if (is_refused(hold, retake->thread, event))
		return;
	release_take(model, retake->lock, retake->thread, hold, event, &retake->release);
	retake->retake = RETAKE_RELEASING;
}

void hold_settle_release(struct model *model, struct call *retake)
{
	if (retake->retake != RETAKE_RELEASING)
		return;
	retake->retake = RETAKE_DORMANT;
	release_count(model, retake->thread, &retake->release);
}

void hold_undo_release(struct model *model, struct call *retake)
{
	const struct hold *was = &retake->release.hold;
	struct lock *lock = retake->lock;

	if (retake->retake != RETAKE_RELEASING)
		return;
	retake->retake = RETAKE_DORMANT;
	if (retake->release.is_inner) {
		struct hold *hold = hold_of(lock, was->task);

		if (hold)
			hold->depth++;
		return;
	}
	if (!LIST_EMPTY(&lock->holds))
		return;

	struct hold *hold = hold_add(model, lock, was->task, false);

	hold->cell = was->cell;
	hold->site = was->site;
	hold->start_ns = was->start_ns;
	hold->start_probes_ns = was->start_probes_ns;
}
