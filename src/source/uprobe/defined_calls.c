// SPDX-License-Identifier: GPL-2.0
#include "source/uprobe/defined_calls.h"

#include <errno.h>
#include <string.h>

#include "base/mem.h"
#include "source/futex/peek.h"
#include "source/stream/lock_names.h"
#include "source/uprobe/libc_calls.h"

/* A lock of the C library that lies this far into a defined lock may be a member of it. */
#define LOCK_REACH 256
#define INNER_HOLDS_MAX 65536
/* A call is checked once it has lasted this long, and then as often. */
#define LOOK_EVERY_NS (20 * NS_PER_MS)
#define LOOK_BUDGET_NS NS_PER_MS
/* A function may save its link register this far into its caller's frame, as on POWER. */
#define LINK_REACH 24

static void send_end(struct stream *stream, struct stream_task *task, struct event event,
		     int32_t result, uint16_t flags)
{
	bool is_wait = task->defined.event.kind == EVENT_WAIT;

	event.kind = is_wait ? EVENT_WAIT_END : EVENT_RETURN;
	event.op = is_wait ? OP_NONE : task->defined.event.op;
	event.flags = is_wait ? EVENT_UNCOUNTED | EVENT_PROBED | flags : 0;
	event.lock = (struct lock_event){ .sp = is_wait ? 0 : task->defined.sp, .result = result };
	task->defined.definition = NULL;
	if (task->defined.event.kind != EVENT_OTHER_WAIT)
		stream_emit(stream, &event);
}

/* The call was left by no exit, so it took no lock, and nothing tells how long it lasted. */
static void abandon(struct stream *stream, struct stream_task *task, const struct event *head)
{
	send_end(stream, task, *head, task->defined.event.kind == EVENT_WAIT ? EINTR : EINVAL,
		 EVENT_UNDER_WAY);
}

static stack_id stack_of_caller(struct stream *stream, uint32_t pid,
				const struct stack_sample *sample)
{
	struct stack stack = names_stack(
		stream->names, sample ? spaces_unwind(stream->spaces, pid, sample, true, NULL) : 0);

	if (stack.count < 2)
		return 0;
	return names_add_outer_stack(stream->names, stack, 1);
}

/* Where a call at its entry will return to, or 0. */
static uint64_t return_address_of(const struct stack_sample *sample)
{
	uint64_t address = sample ? sample->link : 0;

	if (sample && arch_host->call_bytes && sample->size >= sizeof(address))
		memcpy(&address, sample->bytes, sizeof(address));
	return address;
}

static place_id site_of_call(struct stream *stream, uint32_t pid, const struct stack_sample *sample)
{
	uint64_t caller = return_address_of(sample);

	return caller ? caller_at_probe(stream->spaces, pid, *sample, caller, arch_host->call_bytes)
		      : 0;
}

static void begin_wait(struct stream *stream, const struct defined_entry *entry,
		       struct event *event)
{
	const struct definition *definition = entry->definition;
	struct lock_event *lock = &event->lock;
	place_id variable = lock->name;

	event->kind = EVENT_WAIT;
	event->flags = EVENT_UNCOUNTED | EVENT_PROBED;
	stream_name_defined_lock(stream, definition,
				 stack_of_caller(stream, event->pid, entry->sample), lock);
	if (variable && !definition->name)
		lock->name = variable;
	/* With no address to tell them apart, all processes' locks of this name count as one. */
	if (!lock->address && !definition->name)
		lock->shared = lock->name;
	stream_emit(stream, event);
}

static void begin_call(const struct defined_calls *calls, const struct defined_entry *entry,
		       struct event *event)
{
	struct stream *stream = calls->stream;
	const struct definition *definition = entry->definition;
	bool acquires = definition->kind == DEFINE_ACQUIRE;

	event->kind = EVENT_CALL;
	event->flags = acquires ? EVENT_MAY_SPIN : 0;
	/* If its holder gets it again, it is recursive. */
	if (acquires && !definition->is_read)
		event->flags |= EVENT_MUTEX_RECURSIVE;
	event->lock.sp = entry->sp;
	if (definition->name || !event->lock.address)
		event->lock.name =
			stream_lock_name(stream, definition->name ?: definition->section);
	if (acquires)
		event->lock.site = site_of_call(stream, event->pid, entry->sample);
	stream_emit(stream, event);
	if (!acquires || !calls->want_stacks)
		return;

	struct event stack = { event->time_ns, event->pid, event->tid, event->cpu, EVENT_STACK };

	stack.stack.id = stack_of_caller(stream, event->pid, entry->sample);
	stack.stack.reason = STACK_AT_WAIT;
	if (stack.stack.id)
		stream_emit(stream, &stack);
}

static enum op op_of(const struct definition *definition)
{
	if (definition->kind == DEFINE_RELEASE)
		return op_of_release(definition->type);
	return definition->success == SUCCESS_ALWAYS
		       ? op_of_acquire(definition->type, definition->is_read)
		       : op_of_try(definition->type, definition->is_read);
}

/* Releases have no exit probes. One that another makes for the same lock comes next, from no
 * higher. */
static bool is_inner_release(const struct defined_call *call, const struct defined_entry *entry)
{
	return call->event.kind == EVENT_CALL &&
	       op_table[call->event.op].action == ACTION_RELEASE && entry->site != call->site &&
	       entry->sp <= call->sp && entry->lock == call->event.lock.address;
}

/* To the model, that is an exit which belongs to no call. */
void defined_calls_charge(struct defined_calls *calls, const struct stream_task *task,
			  const struct event *hit)
{
	struct event event = task_event(task, hit->time_ns, hit->cpu);

	event.kind = EVENT_RETURN;
	event.op = task->defined.event.op;
	event.flags = EVENT_SHARED_EXIT | (hit->kind == EVENT_RETURN ? 0 : EVENT_CHEAP);
	/* After a release it would part the release from the stack of its wake. */
	if (task->defined.definition && task->defined.event.kind == EVENT_CALL)
		stream_emit(calls->stream, &event);
}

/* Whether the open call makes this one, and was not left by an exception or a longjmp before it. */
static bool is_inner_call(const struct defined_call *call, const struct defined_entry *entry)
{
	const struct stack_sample *sample = call->return_address ? entry->sample : NULL;
	uint64_t pushed = sample ? defined_call_pushed(call, sample) : UNKNOWN;

	/* A tail jump leaves the stack pointer and the return address as they were. */
	if (entry->sp >= call->sp)
		return entry->sp == call->sp && entry->site != call->site &&
		       (!sample || return_address_of(sample) == call->return_address);
	if (pushed == UNKNOWN)
		return entry->site != call->site || entry->lock != call->event.lock.address;
	return pushed == call->return_address;
}

void defined_calls_enter(struct defined_calls *calls, struct stream_task *task,
			 const struct event *head, const struct defined_entry *entry)
{
	const struct definition *definition = entry->definition;
	struct defined_call *call = &task->defined;
	struct event event = *head;

	if (call->definition && is_inner_call(call, entry))
		return;
	if (call->definition)
		abandon(calls->stream, task, head);
	/* Some slow paths also serve waits that are for no lock. */
	if ((definition->argument && !entry->lock) ||
	    (definition->kind == DEFINE_RELEASE && is_inner_release(call, entry)))
		return;
	event.op = op_of(definition);
	event.lock.address = definition->argument ? entry->lock : 0;
	if (event.lock.address)
		spaces_lock(calls->stream->spaces, task->pid, event.lock.address, &event.lock.name,
			    &event.lock.shared);
	task->has_locked = true;
	task->reports_blocks |= definition->kind != DEFINE_SLOW;
	if (entry->is_for_no_lock)
		event.kind = EVENT_OTHER_WAIT;
	else if (definition->kind == DEFINE_SLOW)
		begin_wait(calls->stream, entry, &event);
	else
		begin_call(calls, entry, &event);
	*call = (struct defined_call){ definition->kind == DEFINE_RELEASE ? NULL : definition,
				       event,
				       entry->sp,
				       return_address_of(entry->sample),
				       entry->site,
				       .ip = entry->sample ? entry->sample->ip : 0,
				       .is_releasing = definition->kind == DEFINE_RELEASE };
}

static bool has_succeeded(const struct definition *definition, uint64_t result)
{
	/* A bool leaves the register's other bytes undefined. */
	if (definition->success == SUCCESS_TRUE)
		return (uint8_t)result;
	return definition->success == SUCCESS_ALWAYS || !(uint32_t)result;
}

void defined_calls_exit(struct defined_calls *calls, struct stream_task *task,
			const struct event *head, uint64_t sp, uint64_t result)
{
	const struct defined_call *call = &task->defined;

	if (call->definition && sp == call->sp)
		send_end(calls->stream, task, *head,
			 has_succeeded(call->definition, result) ? 0 : EBUSY, 0);
	else if (call->definition && sp > call->sp)
		abandon(calls->stream, task, head);
}

/* Whether the task is in a defined acquire or release of a lock that may have this one in it. */
static bool is_inner_lock(const struct defined_call *call, uint64_t address)
{
	return (call->definition || call->is_releasing) && call->event.kind == EVENT_CALL &&
	       address - call->event.lock.address < LOCK_REACH;
}

static void note_inner_call(struct defined_calls *calls, struct stream_task *task,
			    const struct event *event)
{
	struct defined_call *call = &task->defined;
	uint64_t address = event->lock.address;

	if (op_table[event->op].action == ACTION_RELEASE &&
	    lock_type_has_holder(op_table[event->op].type)) {
		call->is_releasing = false;
		free(map_remove(&calls->inner_holds, task->tid, address));
	} else if (op_table[event->op].type == LOCK_MUTEX &&
		   op_table[call->event.op].type == LOCK_MUTEX &&
		   calls->inner_holds.count < INNER_HOLDS_MAX) {
		free(map_remove(&calls->inner_holds, task->tid, address));
		map_put(&calls->inner_holds, task->tid, address,
			mem_copy(&call->event.lock.address, 1, sizeof(uint64_t)));
	}
}

/* A condition wait or an inlined release on the mutex inside a lock lets go of that lock. */
static void pass_to_outer_lock(struct defined_calls *calls, struct stream_task *task,
			       struct event *event)
{
	struct lock_event *lock = &event->lock;

	if (lock->mutex) {
		const uint64_t *outer = map_get(&calls->inner_holds, task->tid, lock->mutex);

		task->inner_mutex = outer ? lock->mutex : 0;
		lock->mutex = outer ? *outer : lock->mutex;
		return;
	}

	AUTO_FREE uint64_t *outer = map_remove(&calls->inner_holds, task->tid, lock->address);

	if (outer && event->op == OP_MUTEX_UNLOCK)
		lock->address = *outer;
}

bool defined_calls_hide(struct defined_calls *calls, struct stream_task *task, struct event *event)
{
	struct defined_call *call = &task->defined;
	const struct lock_event *lock = &event->lock;
	enum op_action action = op_table[event->op].action;

	if (call->definition && (call->is_left || lock->sp > call->sp))
		abandon(calls->stream, task, event);
	if (event->kind == EVENT_RETURN)
		return lock->sp == task->hidden_sp;
	task->hidden_sp = task->inner_mutex = 0;
	call->is_releasing &= lock->sp <= call->sp;
	if (action != ACTION_INIT && action != ACTION_DESTROY &&
	    is_inner_lock(call, lock->mutex ?: lock->address)) {
		task->hidden_sp = lock->sp;
		note_inner_call(calls, task, event);
	} else if (calls->inner_holds.count) {
		pass_to_outer_lock(calls, task, event);
	}
	return task->hidden_sp;
}

static const char *file_at(struct stream *stream, uint32_t pid, uint64_t address)
{
	return spaces_object(stream->names, spaces_return_place(stream->spaces, pid, address))
		       ?: "";
}

/*
 * No defined function jumps into another file. So if the task sleeps in one, the function has made
 * a call, and must have saved its link register first.
 */
static bool lacks_saved_link(struct stream *stream, const struct stream_task *task,
			     const struct stack_sample *sleep)
{
	const struct defined_call *call = &task->defined;
	uint64_t words[PEEK_STACK_BYTES / sizeof(uint64_t)];
	size_t size = call->sp + LINK_REACH - sleep->sp;

	if (!sleep->ip || size > sizeof(words) ||
	    !strcmp(file_at(stream, task->pid, sleep->ip), file_at(stream, task->pid, call->ip)) ||
	    peek_memory(task->tid, sleep->sp, words, size) != size)
		return false;
	for (size_t i = 0; i < size / sizeof(*words); i++)
		if (!((words[i] ^ call->return_address) & arch_host->address_mask))
			return false;
	return true;
}

/* Later calls may have gone deeper than this one, but then they have overwritten what it pushed. */
static bool has_left(struct stream *stream, const struct stream_task *task)
{
	const struct defined_call *call = &task->defined;
	struct stack_sample sleep = peek_registers(task->pid, task->tid);
	uint64_t pushed;

	if (sleep.sp > call->sp)
		return true;
	if (!call->return_address)
		return false;
	if (!arch_host->call_bytes)
		return lacks_saved_link(stream, task, &sleep);
	return peek_memory(task->tid, call->sp, &pushed, sizeof(pushed)) == sizeof(pushed) &&
	       pushed != call->return_address;
}

/* /proc is ahead of the stream, so the call is ended only if it is still open at that moment. */
static void check_task(struct stream *stream, struct stream_task *task, bool may_look)
{
	struct defined_call *call = &task->defined;
	uint64_t now_ns = stream_now_ns(stream);

	if (call->is_left || (call->left_ns && now_ns >= call->left_ns)) {
		struct event head = task_event(task, now_ns, call->event.cpu);

		abandon(stream, task, &head);
	} else if (may_look && !call->left_ns &&
		   now_ns >= MAX(call->event.time_ns, call->looked_ns) + LOOK_EVERY_NS) {
		call->looked_ns = now_ns;
		if (has_left(stream, task))
			call->left_ns = clock_now_ns();
	}
}

void defined_calls_check(struct defined_calls *calls)
{
	struct stream *stream = calls->stream;
	uint64_t now_ns = clock_now_ns();

	if (now_ns < calls->next_look_ns)
		return;
	calls->next_look_ns = now_ns + LOOK_EVERY_NS / 2;
	map_for_each(slot, &stream->tasks.tasks) {
		struct stream_task *task = slot->value;

		if (task->defined.definition)
			check_task(stream, task, clock_now_ns() < now_ns + LOOK_BUDGET_NS);
	}
}

void defined_calls_clear(struct defined_calls *calls)
{
	map_clear(&calls->inner_holds, free);
}
