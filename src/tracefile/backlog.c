// SPDX-License-Identifier: GPL-2.0
#include "tracefile/backlog.h"

#include <errno.h>
#include <string.h>

#include "base/mem.h"

#define MAX_TASKS 32768
#define MAX_KEPT 32768
#define MAX_KEPT_OF_TASK 64
/* A call, its block, its stack and its return. */
#define OPERATION_EVENTS 4

struct kept_event {
	struct event event;
	uint64_t sequence;
};

/* The events of a task's holds, then from `pending` on those of the call that it is in. */
struct kept_task {
	uint32_t pid;
	text_id comm;
	struct kept_event *events;
	size_t capacity;
	size_t count;
	size_t pending;
	/* When its last wait ended. */
	uint64_t waited_ns;
};

static void task_destroy(void *pointer)
{
	struct kept_task *task = pointer;

	free(task->events);
	free(task);
}

void backlog_clear(struct backlog *backlog)
{
	map_clear(&backlog->tasks, task_destroy);
	backlog->kept = 0;
}

static struct kept_task *find_task(struct backlog *backlog, const struct event *event)
{
	struct kept_task *task = map_get(&backlog->tasks, event->tid, 0);

	if (!task) {
		/* Only where exits go missing. */
		if (backlog->tasks.count >= MAX_TASKS)
			backlog_clear(backlog);
		task = mem_alloc(1, sizeof(*task));
		map_put(&backlog->tasks, event->tid, 0, task);
	}
	task->pid = event->pid;
	return task;
}

static void keep(struct backlog *backlog, struct kept_task *task, const struct event *event)
{
	if (task->count == task->capacity) {
		task->capacity += OPERATION_EVENTS;
		task->events = mem_resize(task->events, task->capacity, sizeof(*task->events));
	}
	task->events[task->count++] = (struct kept_event){ *event, backlog->sequence++ };
	backlog->kept++;
}

static void forget(struct backlog *backlog, struct kept_task *task, size_t from, size_t to)
{
	if (to < task->count)
		memmove(&task->events[from], &task->events[to],
			(task->count - to) * sizeof(*task->events));
	task->count -= to - from;
	task->pending -= MIN(to, task->pending) - MIN(from, task->pending);
	backlog->kept -= to - from;
}

static const struct event *pending_call(const struct kept_task *task)
{
	return task->pending < task->count ? &task->events[task->pending].event : NULL;
}

static void forget_pending(struct backlog *backlog, struct kept_task *task)
{
	forget(backlog, task, task->pending, task->count);
}

static void forget_operations(struct backlog *backlog)
{
	map_for_each(slot, &backlog->tasks) {
		struct kept_task *task = slot->value;

		forget(backlog, task, 0, task->count);
	}
}

/* The lock that a task holds once this call has succeeded, or 0. */
static uint64_t lock_taken_by(const struct event *call)
{
	if (op_table[call->op].type == LOCK_COND)
		return call->lock.mutex;
	return lock_type_has_holder(op_table[call->op].type) ? call->lock.address : 0;
}

static bool forget_hold(struct backlog *backlog, struct kept_task *task, uint64_t address)
{
	size_t end = task->pending;

	for (size_t at = end; at--;) {
		const struct event *event = &task->events[at].event;

		if (event->kind != EVENT_CALL)
			continue;
		if (lock_taken_by(event) == address) {
			forget(backlog, task, at, end);
			return true;
		}
		end = at;
	}
	return false;
}

static size_t release_slot(uint64_t address)
{
	return address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BACKLOG_RELEASE_BITS);
}

static void release(struct backlog *backlog, struct kept_task *task, uint64_t address,
		    uint64_t time_ns)
{
	backlog->released_ns[release_slot(address)] = time_ns;
	if (!address || forget_hold(backlog, task, address) || !backlog->kept)
		return;
	/* One thread may unlock what another locked. */
	map_for_each(slot, &backlog->tasks) {
		struct kept_task *other = slot->value;

		if (other->pid == task->pid && forget_hold(backlog, other, address))
			return;
	}
}

static void begin(struct backlog *backlog, struct kept_task *task, const struct event *event)
{
	forget_pending(backlog, task);
	if (event->time_ns > backlog->lost_until_ns && backlog->kept < MAX_KEPT &&
	    task->count + OPERATION_EVENTS <= MAX_KEPT_OF_TASK)
		keep(backlog, task, event);
}

/* The first failed try is kept while the task waits; one that succeeds is a hold by itself. */
static void add_spin_try(struct backlog *backlog, struct kept_task *task, const struct event *event)
{
	const struct event *call = pending_call(task);
	bool failed = event->flags & EVENT_LOCK_TAKEN;

	if (!failed && call)
		task->waited_ns = event->time_ns;
	if (!failed || !call || call->lock.address != event->lock.address)
		begin(backlog, task, event);
	if (!failed)
		task->pending = task->count;
}

static void add_call(struct backlog *backlog, struct kept_task *task, const struct event *event)
{
	const struct op_info *op = &op_table[event->op];

	if (event->flags & EVENT_SPIN_TRY) {
		add_spin_try(backlog, task, event);
	} else if (op->action == ACTION_ACQUIRE) {
		if (op->type == LOCK_COND)
			release(backlog, task, event->lock.mutex, event->time_ns);
		begin(backlog, task, event);
	} else if (op->action == ACTION_RELEASE && lock_type_has_holder(op->type)) {
		release(backlog, task, event->lock.address, event->time_ns);
	} else {
		forget_hold(backlog, task, event->lock.address);
	}
}

static void add_return(struct backlog *backlog, struct kept_task *task, const struct event *event)
{
	const struct event *call = pending_call(task);

	if (!call || (call->kind == EVENT_CALL && call->lock.sp != event->lock.sp))
		return;

	int32_t result = event->lock.result;
	bool got_it = !result || result == EOWNERDEAD ||
		      (result == ETIMEDOUT && op_table[call->op].type == LOCK_COND);

	if (!op_table[call->op].is_try &&
	    ((call->flags & EVENT_LOCK_TAKEN) || task->count > task->pending + 1))
		task->waited_ns = event->time_ns;
	if (call->kind == EVENT_CALL && got_it && lock_taken_by(call)) {
		keep(backlog, task, event);
		task->pending = task->count;
	} else {
		forget_pending(backlog, task);
	}
}

/* The first block and the first stack of a call say that it waits, and where. */
static void add_detail(struct backlog *backlog, struct kept_task *task, const struct event *event)
{
	if (!pending_call(task) ||
	    (event->kind == EVENT_STACK && event->stack.reason != STACK_AT_WAIT))
		return;
	for (size_t at = task->pending; at < task->count; at++) {
		if (task->events[at].event.kind == event->kind)
			return;
	}
	keep(backlog, task, event);
}

static void add_lock_event(struct backlog *backlog, const struct event *event)
{
	struct kept_task *task = find_task(backlog, event);
	const struct event *call = pending_call(task);

	/* A wait for an uncounted lock inside a call leaves that call as it is. */
	if ((event->flags & EVENT_UNCOUNTED) && call &&
	    !(call->flags & (EVENT_UNCOUNTED | EVENT_UNDER_WAY)))
		return;
	if (event->kind == EVENT_CALL)
		add_call(backlog, task, event);
	else if (event->kind == EVENT_RETURN)
		add_return(backlog, task, event);
	else if (event->kind == EVENT_BLOCK || event->kind == EVENT_STACK)
		add_detail(backlog, task, event);
	else if (event->kind == EVENT_WAIT)
		begin(backlog, task, event);
	else if (event->kind == EVENT_WAIT_END ||
		 (event->kind == EVENT_UNBLOCK && call && (call->flags & EVENT_UNDER_WAY)))
		forget_pending(backlog, task);
}

static void add_task_event(struct backlog *backlog, const struct event *event)
{
	struct kept_task *task = find_task(backlog, event);

	if (event->kind == EVENT_EXEC || event->kind == EVENT_EXIT)
		forget(backlog, task, 0, task->count);
	if (event->kind == EVENT_EXIT) {
		task_destroy(map_remove(&backlog->tasks, event->tid, 0));
	} else if (event->kind != EVENT_FORK) {
		task->comm = event->task.comm;
	} else if (!task->comm) {
		const struct kept_task *parent =
			map_get(&backlog->tasks, event->task.parent_tid, 0);

		task->comm = parent ? parent->comm : 0;
	}
}

void backlog_add(struct backlog *backlog, const struct event *event)
{
	if (event_is_about(event, SUBJECT_LOCK)) {
		add_lock_event(backlog, event);
	} else if (event_is_about(event, SUBJECT_TASK)) {
		add_task_event(backlog, event);
	} else if (event->kind == EVENT_ENGINE) {
		forget_operations(backlog);
	} else if (event->kind == EVENT_LOST && event->lost.stream == LOST_LOCKS &&
		   event->lost.until_ns) {
		forget_operations(backlog);
		backlog->lost_until_ns = MAX(backlog->lost_until_ns, event->lost.until_ns);
	}
}

static uint64_t first_hold_ns(const struct kept_task *task)
{
	size_t last = 0;

	while (last + 1 < task->pending && task->events[last + 1].event.kind != EVENT_CALL)
		last++;
	return task->events[last].event.time_ns;
}

uint64_t backlog_inner_wait_ns(const struct backlog *backlog)
{
	uint64_t last_ns = 0;

	map_for_each(slot, &backlog->tasks) {
		const struct kept_task *task = slot->value;

		/* The wait that won its first hold is kept with that. */
		if (task->pending && task->waited_ns > first_hold_ns(task))
			last_ns = MAX(last_ns, task->waited_ns);
	}
	return last_ns;
}

/* The holder that a call found may have gone since, and nothing that is kept would say so. */
static struct kept_event without_stale_owner(const struct backlog *backlog, struct kept_event kept)
{
	struct event *call = &kept.event;

	if (call->kind == EVENT_CALL &&
	    backlog->released_ns[release_slot(call->lock.address)] > call->time_ns)
		call->lock.owner = 0;
	return kept;
}

static int compare_sequence(const void *a, const void *b)
{
	const struct kept_event *left = a;
	const struct kept_event *right = b;

	return (left->sequence > right->sequence) - (left->sequence < right->sequence);
}

static size_t sorted_operations(const struct backlog *backlog, unsigned int types,
				struct kept_event *sorted)
{
	size_t count = 0;

	map_for_each(slot, &backlog->tasks) {
		const struct kept_task *task = slot->value;

		for (size_t i = 0; i < task->count; i++) {
			enum lock_type type = op_table[task->events[i].event.op].type;

			if (i == task->pending && !(types & LOCK_TYPE_BIT(type)))
				break;
			sorted[count++] = without_stale_owner(backlog, task->events[i]);
		}
	}
	qsort(sorted, count, sizeof(*sorted), compare_sequence);
	return count;
}

size_t backlog_events(const struct backlog *backlog, unsigned int types, uint64_t next_ns,
		      struct event **events)
{
	AUTO_FREE struct kept_event *sorted = mem_alloc(backlog->kept, sizeof(*sorted));
	size_t operations = sorted_operations(backlog, types, sorted);
	uint64_t first_ns = operations ? MIN(sorted[0].event.time_ns, next_ns) : next_ns;
	size_t count = 0;

	*events = mem_alloc(backlog->tasks.count + operations, sizeof(**events));
	map_for_each(slot, &backlog->tasks) {
		const struct kept_task *task = slot->value;

		if (task->comm)
			(*events)[count++] = (struct event){ .time_ns = first_ns,
							     .pid = task->pid,
							     .tid = (uint32_t)slot->a,
							     .kind = EVENT_COMM,
							     .task.comm = task->comm };
	}
	for (size_t i = 0; i < operations; i++)
		(*events)[count++] = sorted[i].event;
	return count;
}
