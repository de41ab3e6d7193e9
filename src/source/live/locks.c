// SPDX-License-Identifier: GPL-2.0
#include "source/live/locks.h"

#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "base/mem.h"
#include "probe/record.h"
#include "source/live/calibration.h"
#include "source/live/taps.h"

#define DEFAULT_STACK_BYTES 8192
/* A record's size must fit 16 bits. */
#define MAX_STACK_BYTES 65024
/* Enough for the few small frames between a caller and the lock function. */
#define WRAPPER_STACK_BYTES 512

enum call_field {
	CALL_PROBE,
	CALL_ARG,
	CALL_SP,
	CALL_LOCK,
	CALL_CALLER,
	CALL_CALLER2,
	CALL_WORD,
	CALL_OWNER,
	CALL_KIND,
};

enum futex_field {
	FUTEX_ADDRESS,
	FUTEX_OPERATION,
	FUTEX_VALUE,
	FUTEX_TIMEOUT,
};

/* Fills in the head of an event. Returns NULL if the record is to be ignored. */
static struct live_task *begin_event(struct live *live, const struct decoded *decoded,
				     struct event *event)
{
	const struct ring_entry *entry = decoded->entry;

	if (entry->time_ns < live->source.info.start_ns)
		return NULL;

	struct live_task *task = roster_meet(live, entry, decoded->tid);

	if (!task || entry->time_ns < task->since_ns)
		return NULL;
	if (!task->pid) {
		live_count_lost(live, LOST_LOCKS, 1);
		return NULL;
	}
	roster_announce(live, task, entry);
	event->time_ns = entry->time_ns;
	event->pid = task->pid;
	event->tid = task->tid;
	event->cpu = entry->cpu;
	return task;
}

/* Most of a machine's threads sleep for other reasons than the locks that are traced. */
static struct live_task *begin_if_locking(struct live *live, const struct decoded *decoded,
					  struct event *event)
{
	if (live->system_wide) {
		const struct live_task *task = roster_get(&live->roster, decoded->tid);

		if (!task || !task->has_locked)
			return NULL;
	}
	return begin_event(live, decoded, event);
}

static struct live_task *begin_probe(struct live *live, const struct decoded *decoded,
				     struct probe_record *record, struct event *event)
{
	bool is_calibration = record->probe & PROBE_CALIBRATION;

	record->probe &= ~PROBE_CALIBRATION;
	if (live->engine != ENGINE_UPROBE || !probe_record_decode(record, event))
		return NULL;
	if (is_calibration) {
		if (live->calibration && decoded->tid == live->own_pid)
			calibration_add(live->calibration, event, decoded->entry->time_ns);
		return NULL;
	}
	live->governor.window_events++;
	return begin_event(live, decoded, event);
}

/* A probe inside a function has the function's own frame on top of the stack. */
static struct stack_sample without_frame(struct stack_sample sample, size_t frame_bytes)
{
	const char *bytes = (const char *)sample.bytes + frame_bytes;

	sample.sp += frame_bytes;
	sample.size -= frame_bytes;
	sample.bytes = bytes;
	/* No caller's frame pointer is below its stack: the function has saved it there. */
	if (frame_bytes && sample.bp == sample.sp - sizeof(sample.bp))
		memcpy(&sample.bp, bytes - sizeof(sample.bp), sizeof(sample.bp));
	return sample;
}

static place_id find_site(struct live *live, const struct ring_entry *entry, uint32_t pid,
			  const struct probe_record *record)
{
	const uint64_t words[] = { record->caller, 0, record->caller2 };
	size_t frame_bytes = probe_frame_bytes(record->probe);
	struct stack_sample at_entry = {
		.sp = record->sp + frame_bytes, .bp = UNKNOWN, .bytes = words, .size = sizeof(words)
	};

	if (entry->has_stack && entry->stack.size >= frame_bytes + sizeof(words))
		at_entry = without_frame(entry->stack, frame_bytes);
	return spaces_caller(live->spaces, pid, &at_entry);
}

static void describe_call(struct live *live, const struct ring_entry *entry, struct live_task *task,
			  const struct probe_record *record, struct event *event)
{
	struct lock_event *lock = &event->lock;
	enum op_action action = op_table[event->op].action;

	spaces_lock(live->spaces, task->pid, lock->address, &lock->name, &lock->shared);
	if (lock->mutex)
		spaces_lock(live->spaces, task->pid, lock->mutex, &lock->mutex_name,
			    &lock->mutex_shared);
	if (action == ACTION_ACQUIRE || action == ACTION_INIT ||
	    event->op == OP_SPIN_UNLOCK_OR_INIT)
		lock->site = find_site(live, entry, task->pid, record);
	if (lock->owner)
		lock->owner = roster_outer_tid(task, lock->owner);
	task->has_locked = true;
	task->call.sp = lock->sp;
	task->call.gaps = live->gaps[LOST_LOCKS];
	task->call.return_address =
		action == ACTION_ACQUIRE && !(event->flags & EVENT_SPIN_TRY) ? record->caller : 0;
}

static void take_probe(struct live *live, const struct decoded *decoded,
		       struct probe_record *record)
{
	struct event event = { 0 };
	struct live_task *task = begin_probe(live, decoded, record, &event);

	if (!task)
		return;
	probe_record_mark_cost(&live->source.info.cost, &event);
	if (event.kind == EVENT_CALL)
		describe_call(live, decoded->entry, task, record, &event);
	else if (event.lock.sp == task->call.sp)
		task->call.return_address = 0;
	live_emit(live, &event);
}

static void take_call(struct live *live, const struct decoded *decoded)
{
	const uint64_t *values = decoded->values;
	struct probe_record record = {
		.probe = (uint16_t)values[CALL_PROBE],
		.lock = values[CALL_LOCK],
		.arg = values[CALL_ARG],
		.sp = values[CALL_SP],
		.caller = values[CALL_CALLER],
		.caller2 = values[CALL_CALLER2],
		.word = (uint32_t)values[CALL_WORD],
		.owner = (uint32_t)values[CALL_OWNER],
		.kind = (uint32_t)values[CALL_KIND],
	};

	take_probe(live, decoded, &record);
}

static void take_return(struct live *live, const struct decoded *decoded)
{
	struct probe_record record = {
		.probe = (uint16_t)decoded->values[CALL_PROBE],
		.arg = decoded->values[CALL_ARG],
		.sp = decoded->values[CALL_SP],
	};

	take_probe(live, decoded, &record);
}

void locks_take_stack(struct live *live, const struct decoded *decoded, enum stack_reason reason)
{
	struct event event = { .kind = EVENT_STACK, .stack.reason = reason };
	struct stack_sample sample = decoded->entry->stack;

	/* A task still leaves the CPU after its exit, and must not be taken for a new one. */
	if (!decoded->entry->has_stack || !roster_get(&live->roster, decoded->tid))
		return;

	const struct live_task *task = begin_if_locking(live, decoded, &event);

	if (!task)
		return;
	if (task->call.return_address && task->call.gaps == live->gaps[LOST_LOCKS]) {
		sample.patched_sp = task->call.sp;
		sample.patched_return = task->call.return_address;
	}
	event.stack.id =
		spaces_unwind(live->spaces, task->pid, &sample, reason == STACK_AT_SWITCH, NULL);
	if (event.stack.id)
		live_emit(live, &event);
}

static void feed_futex_engine(struct live *live, const struct decoded *decoded)
{
	struct event head = { 0 };
	struct futex_call call = {
		.address = decoded->values[FUTEX_ADDRESS],
		.op = (uint32_t)decoded->values[FUTEX_OPERATION],
		.value = (uint32_t)decoded->values[FUTEX_VALUE],
		.has_timeout = decoded->values[FUTEX_TIMEOUT],
		.sample = decoded->entry->stack,
	};
	struct live_task *task =
		decoded->entry->has_stack ? begin_event(live, decoded, &head) : NULL;

	if (!task)
		return;
	task->has_locked = true;
	futex_engine_enter(live->futex, &head, &call);
}

static void take_block(struct live *live, const struct decoded *decoded, bool waits)
{
	struct event event = { .kind = EVENT_BLOCK,
			       .lock.address = decoded->values[FUTEX_ADDRESS] };
	struct live_task *task = begin_if_locking(live, decoded, &event);

	if (!task)
		return;
	task->is_blocked = waits;
	if (waits)
		live_emit(live, &event);
}

static void take_futex_entry(struct live *live, const struct decoded *decoded)
{
	bool waits = futex_op_waits((uint32_t)decoded->values[FUTEX_OPERATION]);

	if (decoded->entry->stream == LOST_STACKS) {
		if (live->engine == ENGINE_UPROBE)
			locks_take_stack(live, decoded, waits ? STACK_AT_WAIT : STACK_AT_WAKE);
	} else if (live->engine == ENGINE_FUTEX) {
		feed_futex_engine(live, decoded);
	} else {
		take_block(live, decoded, waits);
	}
}

static void take_futex_exit(struct live *live, const struct decoded *decoded)
{
	struct event event = { 0 };
	struct live_task *task = begin_if_locking(live, decoded, &event);

	if (task && live->engine == ENGINE_FUTEX) {
		futex_engine_exit(live->futex, &event, (int64_t)decoded->values[0]);
	} else if (task && task->is_blocked) {
		task->is_blocked = false;
		event.kind = EVENT_UNBLOCK;
		live_emit(live, &event);
	}
}

static const struct trace_format call_format = {
	PROBE_CALL_EVENT,
	take_call,
	{ "probe", "arg", "sp", "lock", "caller", "caller2", "word", "owner", "kind" },
};
static const struct trace_format return_format = {
	PROBE_RETURN_EVENT,
	take_return,
	{ "probe", "arg", "sp" },
};
static const struct trace_format futex_entry_format = {
	"sys_enter_futex",
	take_futex_entry,
	{ "uaddr", "op", "val", "utime" },
};
static const struct trace_format futex_exit_format = {
	"sys_exit_futex",
	take_futex_exit,
	{ "ret" },
};

uint32_t locks_stack_bytes(const struct live *live)
{
	size_t bytes = live->config.stack_bytes ?: DEFAULT_STACK_BYTES;

	return (uint32_t)roundup(MIN(bytes, MAX_STACK_BYTES), sizeof(uint64_t));
}

uint32_t locks_ring_stack_bytes(const struct live *live)
{
	bool is_governed = live->system_wide && live->config.max_overhead > 0;

	return live->engine == ENGINE_FUTEX || is_governed ? locks_stack_bytes(live)
							   : WRAPPER_STACK_BYTES;
}

void locks_add_spec(struct live *live, struct perf_spec spec)
{
	live->specs = mem_grow(live->specs, live->spec_count, sizeof(spec));
	live->specs[live->spec_count++] = spec;
}

static struct perf_spec futex_entry_spec(const struct live *live, enum ring_purpose rings,
					 bool with_stack)
{
	return (struct perf_spec){
		.id = live->futex_entry_id,
		.filter = futex_event_filter,
		.stack_bytes = with_stack ? locks_stack_bytes(live) : 0,
		.rings = rings,
	};
}

/* The side band rides on the futex call's exit, which saves a descriptor per thread and CPU. */
int locks_add_futex(struct live *live)
{
	int exit_id = formats_add(live->formats, "syscalls", &futex_exit_format);
	bool is_futex = live->engine == ENGINE_FUTEX;
	struct stream_info *info = &live->source.info;

	live->futex_entry_id = formats_add(live->formats, "syscalls", &futex_entry_format);
	info->has_blocks = exit_id > 0 && live->futex_entry_id > 0;
	if (!info->has_blocks && is_futex)
		return log_error(
			-ENOENT,
			"this kernel has no events for system calls (CONFIG_FTRACE_SYSCALLS); use --engine uprobe or preload");
	locks_add_spec(live, (struct perf_spec){ .id = MAX(exit_id, 0), .side_band = true });
	if (!info->has_blocks)
		return 0;
	locks_add_spec(live, futex_entry_spec(live, RINGS_LOCKS, is_futex));
	if (live->config.want_stacks && !is_futex)
		locks_add_spec(live, futex_entry_spec(live, RINGS_STACKS, true));
	info->has_stacks = live->config.want_stacks || is_futex;
	return 0;
}

static int add_probe_event(struct live *live, const char *group, const struct trace_format *format,
			   uint32_t stack_bytes)
{
	int id = formats_add(live->formats, group, format);

	if (id < 0)
		return log_error(id, "cannot read the format of %s/%s; run 'splat doctor'", group,
				 format->name);
	if (!live_probes_in_instance(live)) {
		locks_add_spec(live, (struct perf_spec){ .id = id,
							 .stack_bytes = stack_bytes,
							 .is_probe = true });
		anchors_add_event(live->anchors, id);
		return 0;
	}

	int error = instance_enable(live->instance, group, format->name);

	if (error == -EINTR)
		return log_error(error,
				 "cannot enable %s/%s: perf is recording it; end that recording",
				 group, format->name);
	if (error)
		return log_error(error, "cannot enable %s/%s: %s; use --engine futex", group,
				 format->name, strerror(-error));
	return 0;
}

int locks_add_probes(struct live *live, const struct probe_group *group)
{
	int error = add_probe_event(live, group->name, &call_format,
				    live->has_wrappers ? WRAPPER_STACK_BYTES : 0);

	if (!error && group->has_returns)
		error = add_probe_event(live, group->name, &return_format, 0);
	if (live_probes_in_instance(live)) {
		live->groups = mem_grow(live->groups, live->group_count, sizeof(*group));
		live->groups[live->group_count++] = *group;
	}
	return error;
}

int locks_drop_to_futex(struct live *live)
{
	struct perf_spec spec = futex_entry_spec(live, RINGS_LOCKS, true);
	int error = live->source.info.has_blocks ? taps_replace(live, &spec) : -ENOENT;

	if (error)
		return error;
	taps_drop_probes(live);
	if (!live->group_count)
		return 0;

	char **systems = mem_alloc(live->group_count + 1, sizeof(*systems));

	for (size_t i = 0; i < live->group_count; i++)
		systems[i] = mem_strdup(live->groups[i].name);
	instance_disable_systems(live->instance, systems);
	return 0;
}
