// SPDX-License-Identifier: GPL-2.0
#include "model/under_way.h"

#include "base/heap.h"
#include "base/mem.h"
#include "model/state.h"

/* A recursive mutex that is held more often than this seems to be released too early. */
#define DEPTH_MAX 64

/* Events with equal times keep the order in which they are added. */
static void add(struct heap *events, const struct event *event)
{
	heap_push(events, (struct heap_entry){ event->time_ns, events->count,
					       mem_copy(event, 1, sizeof(*event)) });
}

static struct event event_of(const struct thread *thread, enum event_kind kind, uint64_t time_ns)
{
	const struct task_info *task = &thread->task->info;

	return (struct event){ time_ns, task->pid, task->tid, thread->cpu, kind };
}

static struct lock_event lock_event_of(const struct lock *lock, uint64_t address, place_id site)
{
	return (struct lock_event){ .address = address,
				    .shared = lock->info.shared ? lock->key[1] : 0,
				    .name = lock->info.name,
				    .site = site };
}

static enum op op_that_took(const struct hold *hold)
{
	for (enum op op = 0; op < OP_COUNT; op++) {
		const struct op_info *info = &op_table[op];

		if (info->action == ACTION_ACQUIRE && info->type == hold->lock->info.type &&
		    info->is_read == hold->is_read && !info->is_try && !info->is_timed)
			return op;
	}
	return OP_NONE;
}

/* A try that succeeds is a whole acquisition, and cannot be taken for a wait. */
static void add_hold(struct heap *events, const struct thread *thread, const struct hold *hold)
{
	struct event event = event_of(thread, EVENT_CALL, hold->start_ns);

	if (!hold->start_ns || hold->lock->sparse)
		return;
	event.op = op_that_took(hold);
	event.flags = EVENT_SPIN_TRY | (hold->depth > 1 ? EVENT_MUTEX_RECURSIVE : 0);
	event.lock = lock_event_of(hold->lock, hold->lock->info.address, hold->site);
	for (uint32_t depth = 0; depth < MIN(hold->depth, DEPTH_MAX); depth++)
		add(events, &event);
}

static void add_sleep(struct heap *events, const struct call *call)
{
	struct event block = event_of(call->thread, EVENT_BLOCK, call->start_ns);
	struct event stack = event_of(call->thread, EVENT_STACK, call->start_ns);

	block.lock.address = call->address;
	stack.stack.id = call->stack;
	stack.stack.reason = STACK_AT_WAIT;
	if (call_is_waiting(call))
		add(events, &block);
	if (call->stack)
		add(events, &stack);
}

/* `retake` is the second half of a condition wait, or NULL. */
static void add_call(struct heap *events, const struct call *call, const struct call *retake)
{
	bool is_whole = call->sight == SEEN_WHOLE;
	struct event event =
		event_of(call->thread, is_whole ? EVENT_CALL : EVENT_WAIT, call->start_ns);

	event.op = call->op;
	/* Had the last try succeeded, the call would be over. */
	event.flags = call->flags | (call->flags & EVENT_SPIN_TRY ? EVENT_LOCK_TAKEN : 0);
	event.lock = lock_event_of(call->lock, call->address, call->site);
	/* The holder that it found may have gone since, and no event here would say so. */
	event.lock.owner = call->lock->released_ns > call->start_ns ? 0 : call->owner;
	event.lock.sp = call->sp;
	event.lock.stack = is_whole ? 0 : call->stack;
	if (retake) {
		struct lock_event mutex = lock_event_of(retake->lock, retake->address, 0);

		event.lock.mutex = mutex.address;
		event.lock.mutex_shared = mutex.shared;
		event.lock.mutex_name = mutex.name;
	}
	add(events, &event);
	if (is_whole)
		add_sleep(events, call);
	if (retake && retake->retake == RETAKE_BEGUN)
		add_sleep(events, retake);
}

static bool is_wanted(const struct call *call, unsigned int types)
{
	return call && call->lock && call->state != CALL_DOUBTFUL && !call_is_dormant(call) &&
	       (types & LOCK_TYPE_BIT(call->lock->info.type));
}

static void add_operations(struct heap *events, const struct thread *thread, unsigned int types)
{
	const struct call *retake = NULL;

	for (const struct hold *hold = LIST_FIRST(&thread->holds); hold;
	     hold = LIST_NEXT(hold, owner_link))
		add_hold(events, thread, hold);
	thread_for_each_call(call, thread) {
		if (!call->retake && call->lock &&
		    (is_wanted(call, types) || is_wanted(retake, types)))
			add_call(events, call, retake);
		retake = call->retake && call->lock ? call : NULL;
	}
}

size_t under_way_events(const struct model *model, unsigned int types, uint64_t next_ns,
			struct event **events)
{
	struct heap operations = { 0 };
	size_t count = 0;

	map_for_each(slot, &model->threads)
		add_operations(&operations, slot->value, types);

	uint64_t first_ns = operations.count ? MIN(operations.entries->key, next_ns) : next_ns;

	*events = mem_alloc(model->threads.count + operations.count, sizeof(**events));
	map_for_each(slot, &model->threads) {
		const struct thread *thread = slot->value;

		if (!thread->task->info.comm)
			continue;
		(*events)[count] = event_of(thread, EVENT_COMM, first_ns);
		(*events)[count++].task.comm = thread->task->info.comm;
	}
	while (operations.count) {
		AUTO_FREE struct event *event = heap_pop(&operations);

		(*events)[count++] = *event;
	}
	heap_clear(&operations);
	return count;
}

bool under_way_is_waiting(const struct model *model, uint32_t tid)
{
	const struct thread *thread = map_get(&model->threads, tid, 0);

	return thread && call_waiting(thread);
}
