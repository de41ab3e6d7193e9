// SPDX-License-Identifier: GPL-2.0
#include "base/mem.h"
#include "model/state.h"

#define PHASES_MIN 16
/* A few seconds of a thread that takes every timer interrupt. */
#define PHASES_MAX 8192
#define ALL_TIMELINES_MAX_BYTES (16U << 20)
/* A thread's latest holds, which are kept charged when its phases are about to be overwritten. */
#define HOLDS_KEPT_CHARGED 8

bool activity_equal(const struct activity *a, const struct activity *b)
{
	return a->cause == b->cause && a->stack == b->stack && a->number == b->number &&
	       a->name == b->name && a->prio == b->prio;
}

bool activity_has_detail(const struct activity *activity)
{
	return activity->stack || activity->name ||
	       (activity->number && activity->number != NUMBER_OTHERS);
}

void activity_drop_detail(struct activity *activity)
{
	bool has_number = activity->cause == CAUSE_PREEMPTED || activity->cause == CAUSE_IRQ ||
			  activity->cause == CAUSE_SOFTIRQ;

	*activity = (struct activity){
		.cause = activity->cause,
		.number = has_number ? NUMBER_OTHERS : 0,
		.prio = activity->cause == CAUSE_PREEMPTED ? PRIO_UNKNOWN : 0,
	};
}

static void timeline_grow(struct model *model, struct timeline *timeline)
{
	struct timeline old = *timeline;

	timeline->capacity = old.capacity ? old.capacity * 2 : PHASES_MIN;
	timeline->phases = mem_alloc(timeline->capacity, sizeof(struct phase));
	for (uint64_t n = old.first; n < old.end; n++)
		*timeline_phase(timeline, n) = *timeline_phase(&old, n);
	free(old.phases);
	model->timeline_bytes += (timeline->capacity - old.capacity) * sizeof(struct phase);
}

/* Whether a wait or hold that is going on may come to need the oldest phase. */
static bool oldest_is_needed(const struct model *model, const struct thread *thread)
{
	const struct timeline *timeline = &thread->timeline;
	const struct hold *hold = LIST_FIRST(&thread->holds);

	if (!model->config.stream.has_sched)
		return false;
	/* Any thread may turn out to be the holder. */
	if (model->waiting_sparse)
		return true;
	for (unsigned int i = 0; hold && i < HOLDS_KEPT_CHARGED;
	     i++, hold = LIST_NEXT(hold, owner_link)) {
		if (hold->start_ns < timeline_phase(timeline, timeline->first + 1)->start_ns)
			return true;
	}
	return false;
}

static void timeline_drop_oldest(struct model *model, struct thread *thread)
{
	struct timeline *timeline = &thread->timeline;
	uint64_t kept_from_ns = timeline_phase(timeline, timeline->first + 1)->start_ns;
	const struct hold *hold = LIST_FIRST(&thread->holds);

	for (unsigned int i = 0; hold && i < HOLDS_KEPT_CHARGED;
	     i++, hold = LIST_NEXT(hold, owner_link)) {
		if (hold->lock->charged_ns < kept_from_ns)
			queue_charge(model, hold->lock);
	}
	timeline->first++;
}

static void charge_reads(struct model *model, struct thread *thread)
{
	struct hold *hold = LIST_FIRST(&thread->holds);

	for (unsigned int i = 0; hold && i < HOLDS_KEPT_CHARGED;
	     i++, hold = LIST_NEXT(hold, owner_link)) {
		if (hold->is_read)
			queue_charge_reader(model, hold);
	}
}

void timeline_add(struct model *model, struct thread *thread, uint64_t start_ns,
		  const struct activity *activity)
{
	struct timeline *timeline = &thread->timeline;

	if (timeline->end > timeline->first) {
		const struct phase *last = timeline_phase(timeline, timeline->end - 1);

		if (activity_equal(&last->activity, activity))
			return;
		start_ns = MAX(start_ns, last->start_ns);
	} else if (activity->cause == CAUSE_UNKNOWN) {
		return;
	}
	charge_reads(model, thread);
	if (timeline->end - timeline->first == timeline->capacity) {
		bool has_room = timeline->capacity < PHASES_MAX &&
				model->timeline_bytes < ALL_TIMELINES_MAX_BYTES;

		if (!timeline->capacity || (has_room && oldest_is_needed(model, thread)))
			timeline_grow(model, timeline);
		else
			timeline_drop_oldest(model, thread);
	}
	*timeline_phase(timeline, timeline->end++) = (struct phase){ start_ns, *activity };
}

static uint32_t lock_number(const struct lock *lock)
{
	return lock->info.id < NUMBER_OTHERS ? (uint32_t)lock->info.id : 0;
}

void timeline_update(struct model *model, struct thread *thread)
{
	const struct call *call = call_waiting(thread);
	struct activity activity = thread->scheduled;

	if (call && call->queued)
		activity = (struct activity){ CAUSE_LOCK, call->stack, lock_number(call->lock) };
	else if (thread->interrupts[IRQ_HARD].cause != CAUSE_RUNNING)
		activity = thread->interrupts[IRQ_HARD];
	else if (thread->interrupts[IRQ_SOFT].cause != CAUSE_RUNNING)
		activity = thread->interrupts[IRQ_SOFT];
	timeline_add(model, thread, model->now_ns, &activity);
}

void timeline_set_stack(struct thread *thread, enum cause cause, stack_id stack)
{
	const struct timeline *timeline = &thread->timeline;

	if (timeline->end == timeline->first)
		return;

	struct activity *last = &timeline_phase(timeline, timeline->end - 1)->activity;

	if (last->cause == cause)
		last->stack = stack;
}

void timeline_clear(struct model *model, struct timeline *timeline)
{
	model->timeline_bytes -= timeline->capacity * sizeof(struct phase);
	free(timeline->phases);
	*timeline = (struct timeline){ 0 };
}
