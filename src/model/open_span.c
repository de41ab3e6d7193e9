// SPDX-License-Identifier: GPL-2.0
#include "base/mem.h"
#include "model/state.h"

/*
 * A waiter that has come out of its futex call goes back in, or returns, within this time. One that
 * does neither is in a signal handler, or has left the call by longjmp.
 */
#define AWAKE_MAX_NS (20 * NS_PER_MS)

struct open_spans {
	struct open_span *items;
	size_t count;
	uint64_t lock_id;
};

static void add(struct open_spans *spans, struct open_span span)
{
	if (spans->lock_id && span.lock->id != spans->lock_id)
		return;
	spans->items = mem_grow(spans->items, spans->count, sizeof(span));
	spans->items[spans->count++] = span;
}

static void add_holds(struct open_spans *spans, const struct hold_list *holds)
{
	for (const struct hold *hold = LIST_FIRST(holds); hold;
	     hold = LIST_NEXT(hold, owner_link)) {
		bool forked = hold->task && hold->task->is_left_behind;

		add(spans,
		    (struct open_span){
			    .lock = &hold->lock->info,
			    .task = task_actor(hold->task),
			    .site = hold->site,
			    .since_ns = hold->start_ns,
			    .holder_count = hold->lock->hold_count,
			    .is_hold = true,
			    .exited = hold->task && !hold->task->thread && !forked,
			    .forked = forked,
			    .is_unsure = hold_is_unsure(hold),
			    .is_read = hold->is_read,
			    .selected = hold->cell || (hold->lock->sparse && hold->lock->selected),
			    .state = hold,
		    });
	}
}

static bool is_still_waiting(const struct model *model, const struct call *call)
{
	const struct lock *lock = call->lock;

	if (call->state == CALL_AWAKE)
		return model->now_ns <= call->changed_ns + AWAKE_MAX_NS;
	/* No event tells when a wait that began before the probes ends; any release may end it. */
	return call->sight != SEEN_UNDER_WAY || lock->sparse ||
	       lock->released_ns <= call->changed_ns;
}

static void add_wait(struct open_spans *spans, const struct model *model,
		     const struct thread *thread)
{
	const struct call *call = call_waiting(thread);

	if (!call || call->end_ns || !is_still_waiting(model, call))
		return;
	add(spans, (struct open_span){
			   .lock = &call->lock->info,
			   .task = task_actor(thread->task),
			   .site = call->site,
			   .stack = call->stack,
			   .since_ns = call->start_ns,
			   .is_read = op_table[call->op].is_read,
			   .is_timed = op_table[call->op].is_timed,
			   .is_awake = call->state == CALL_AWAKE,
			   .is_relock = hold_of(call->lock, thread->task),
			   .passed_around = call->lock->passed_around,
			   .selected = call->cell && wait_is_wanted(model, call->site, call->stack),
			   .state = call,
		   });
}

size_t open_spans_list(const struct model *model, uint64_t lock_id, struct open_span **spans)
{
	struct open_spans found = { .lock_id = lock_id };

	map_for_each(slot, &model->threads) {
		const struct thread *thread = slot->value;

		add_holds(&found, &thread->holds);
		add_wait(&found, model, thread);
	}
	add_holds(&found, &model->orphans);
	*spans = found.items;
	return found.count;
}

static uint64_t held_ns(const struct model *model, const struct lock *lock)
{
	uint64_t total_ns = 0;
	bool has_readers = false;

	if (!lock_is_counted(model, lock) || !lock_type_has_holder(lock->info.type))
		return UNKNOWN;
	for (const struct cell *cell = lock->cells; cell; cell = cell->next) {
		total_ns += cell->hold.total_ns;
		has_readers |= cell->is_read;
	}
	/* Readers overlap, so their holds' sum says nothing. */
	if (has_readers)
		return lock->sparse ? UNKNOWN : lock->held_ns;
	return total_ns;
}

struct lock_history record_lock_history(const struct model *model, uint64_t lock_id)
{
	const struct lock *lock = lock_by_id(model, lock_id);

	if (!lock)
		return (struct lock_history){ .held_ns = UNKNOWN };
	ledgers_settle(model);
	return (struct lock_history){ lock->worst, lock->deepest_queue, held_ns(model, lock) };
}
