// SPDX-License-Identifier: GPL-2.0
/*
 * The in-kernel filter records each call's entry once, with what it can send of the stack. Without
 * it, an entry is recorded twice. A plain record goes with the lock events, and one with a copy of
 * the stack goes to rings of its own, so that a flood of those costs no count. The second is the
 * one that is classified; the first stands in for it where it may be lost.
 */
#include "source/futex/futex.h"

#include "base/mem.h"
#include "source/futex/waits.h"

#define BLOCKED_SEARCH_NS NS_PER_S

struct futex_producer {
	struct producer producer;
	struct futex_config config;
	struct recorder *recorder;
	struct futex_waits waits;
	struct recalled_argument recalled[RECALLED_ARGUMENTS];
	char *filter;
	/* Of each task's struct call_records. */
	size_t slot;
};

/* The records so far of the futex call that a task is in. */
struct call_records {
	bool has_plain;
	bool has_stack;
	bool is_classified;
	bool sleeps;
};

enum {
	SYSCALL_NUMBER,
	SYSCALL_VALUES,
};

static struct futex_producer *futex_of(struct producer *producer)
{
	return container_of(producer, struct futex_producer, producer);
}

static struct stream_task *begin_event(const struct trace_fields *fields,
				       const struct tep_record *record, struct event *head)
{
	struct futex_producer *futex = fields->owner;

	if (futex->config.only_probed && !futex->producer.stream->has_dropped_probes) {
		const struct stream_task *task =
			task_table_get(&futex->producer.stream->tasks, record_tid(fields, record));

		if (!task || !task->process->is_probed)
			return NULL;
	}
	return recorder_begin_event(futex->recorder, fields, record, head);
}

static void emit_block(struct stream *stream, struct stream_task *task, struct event event,
		       const struct futex_call *call)
{
	task->is_blocked =
		task->reports_blocks && call->kind == CALL_FUTEX && futex_op_waits(call->op);
	event.kind = EVENT_BLOCK;
	event.lock.address = call->address;
	/* A defined lock may sleep on any word. */
	if (task->defined.definition && !task->defined.is_left &&
	    task->defined.event.kind == EVENT_CALL && !task->call.op)
		event.lock.address = task->defined.event.lock.address;
	else if (task->call.op && call->address == task->inner_mutex)
		event.lock.address = task->call.mutex;
	if (task->is_blocked)
		stream_emit(stream, &event);
}

static void emit_stack(struct stream *stream, struct event event, enum stack_reason reason,
		       stack_id stack)
{
	event.kind = EVENT_STACK;
	event.stack.id = stack;
	event.stack.reason = reason;
	if (stack)
		stream_emit(stream, &event);
}

static void classify(struct futex_producer *futex, struct stream_task *task,
		     const struct event *head, struct futex_call *call)
{
	struct stream *stream = futex->producer.stream;
	bool sends_stack = futex->config.want_stacks && task->reports_blocks && !call->lacks_stack;

	task->has_locked = true;
	call->sample = stream_task_sample(stream, task, &call->sample);
	if (futex_op_waits(call->op)) {
		stack_id counted = futex_waits_sleep(&futex->waits, head, call);

		emit_stack(stream, *head, STACK_AT_WAIT, sends_stack ? counted : 0);
	} else if (futex_op_wakes(call->op)) {
		if (sends_stack)
			emit_stack(stream, *head, STACK_AT_WAKE,
				   spaces_unwind(stream->spaces, task->pid, &call->sample, false,
						 NULL));
		futex_waits_wake(&futex->waits, head, call);
	}
}

/* An exception or a longjmp leaves a defined function by no exit, and later sleeps are not its own.
 */
static void check_defined_call(struct defined_call *call, const struct stack_sample *sample)
{
	uint64_t pushed = call->definition ? defined_call_pushed(call, sample) : UNKNOWN;

	call->is_left |= pushed != UNKNOWN && pushed != call->return_address;
}

TRACE_HANDLER(sys_enter_handler)
{
	const struct trace_fields *fields = context;
	const struct ring_entry *entry = record_entry(record);
	struct futex_producer *futex = fields->owner;
	bool is_plain = entry->stream != LOST_STACKS;
	struct futex_call call = { .lacks_stack = !entry->has_stack, .recalled = futex->recalled };
	uint64_t args[SYSCALL_ARGS], words[FUTEX_WORDS_MAX];
	struct event head = { 0 };
	struct stream_task *task = begin_event(fields, record, &head);

	if (!task || fields->at[SYSCALL_VALUES].size != sizeof(args))
		return 0;

	struct call_records *records = task_state(task, futex->slot);

	/* A second record of one kind is of the next call, and the exit between them was lost. */
	if (entry->is_filtered || (is_plain ? records->has_plain : records->has_stack))
		*records = (struct call_records){ 0 };
	*(is_plain ? &records->has_plain : &records->has_stack) = true;
	/* A 32-bit task has no sample, and other numbers for its system calls. */
	if (!is_plain && !entry->has_stack) {
		records->is_classified = true;
		return 0;
	}
	if (entry->has_stack) {
		call.sample = entry->stack;
		check_defined_call(&task->defined, &entry->stack);
	}
	memcpy(args, (const char *)record->data + fields->at[SYSCALL_VALUES].offset, sizeof(args));
	if (!futex_syscall_decode(task->tid, trace_number(fields, record, SYSCALL_NUMBER), args,
				  words, &call))
		return 0;
	if (entry->is_filtered && (call.kind == CALL_FILE || call.kind == CALL_FILE_RANGE)) {
		call.device = args[FILTER_DEVICE_ARGUMENT];
		call.inode = args[FILTER_INODE_ARGUMENT];
	}
	records->sleeps = futex_op_waits(call.op);
	if (is_plain)
		emit_block(futex->producer.stream, task, head, &call);
	if (!records->is_classified &&
	    (!is_plain || entry->is_filtered || recorder_may_lack_stack(futex->recorder, record))) {
		records->is_classified = true;
		classify(futex, task, &head, &call);
	}
	return 0;
}

TRACE_HANDLER(sys_exit_handler)
{
	const struct trace_fields *fields = context;
	struct futex_producer *futex = fields->owner;
	struct stream *stream = futex->producer.stream;
	struct event event = { 0 };
	struct stream_task *task = begin_event(fields, record, &event);

	if (!task)
		return 0;

	struct call_records *records = task_state(task, futex->slot);

	if (records->sleeps && !records->is_classified)
		futex_waits_miss(&futex->waits, &event);
	*records = (struct call_records){ 0 };
	futex_waits_exit(&futex->waits, &event,
			 (int64_t)trace_number(fields, record, SYSCALL_VALUES));
	event.kind = EVENT_UNBLOCK;
	if (task->is_blocked)
		stream_emit(stream, &event);
	task->is_blocked = false;
	return 0;
}

/* One pair of events serves all the calls, where those of each call would need descriptors each. */
static const struct tracepoint sys_enter = {
	"raw_syscalls", "sys_enter", sys_enter_handler, { "id", "args" }
};
static const struct tracepoint sys_exit = {
	"raw_syscalls", "sys_exit", sys_exit_handler, { "id", "ret" }
};

/* This comes after the start, so that the end of each wait that it finds is recorded. */
static void find_blocked(struct futex_producer *futex)
{
	const struct producer *producer = &futex->producer;
	const struct targets *targets = &futex->recorder->targets;
	uint64_t start_ns = producer->stream->source.info.start_ns;

	for (size_t i = 0; i < targets->count; i++) {
		struct choice choice = targets->choices[i];
		const struct stream_process *process =
			map_get(&producer->stream->tasks.processes, choice.pid, 0);

		if (clock_now_ns() > start_ns + BLOCKED_SEARCH_NS) {
			log_notice(
				"too many threads to check them all for waits that began before the start; name a process with -p");
			return;
		}
		if (process && (process->is_probed || !futex->config.only_probed))
			futex_find_blocked(&futex->waits, choice.pid, choice.tid, start_ns);
	}
}

static void futex_start(struct producer *producer)
{
	struct futex_producer *futex = futex_of(producer);
	struct filter *filter = futex->recorder->events.filter;

	find_blocked(futex);
	if (!filter)
		return;
	map_for_each(slot, &futex->waits.waiters)
		filter_keep_wakes(filter, ((const struct waiter *)slot->value)->call_address);
	filter_drop_wakes(filter);
}

static bool futex_end_round(struct producer *producer)
{
	if (!producer->stream->stop_ns)
		owners_look(&futex_of(producer)->waits, stream_now_ns(producer->stream));
	return false;
}

static void futex_forget_task(struct producer *producer, struct stream_task *task)
{
	futex_waits_forget(&futex_of(producer)->waits, task->tid);
}

static void futex_on_gap(struct producer *producer, const struct event *loss)
{
	futex_waits_gap(&futex_of(producer)->waits, loss);
}

static void futex_on_drop(struct producer *producer)
{
	futex_waits_take_over(&futex_of(producer)->waits);
}

static stack_id futex_stack_now(struct producer *producer, uint32_t pid, uint32_t tid)
{
	return futex_blocked_stack(&futex_of(producer)->waits, pid, tid);
}

static void futex_destroy(struct producer *producer)
{
	struct futex_producer *futex = futex_of(producer);

	futex_waits_clear(&futex->waits);
	free(futex->filter);
	free(futex);
}

static const struct producer_ops futex_ops = {
	.start = futex_start,
	.end_round = futex_end_round,
	.on_exit = futex_forget_task,
	.on_exec = futex_forget_task,
	.on_gap = futex_on_gap,
	.on_drop = futex_on_drop,
	.blocked_stack = futex_stack_now,
	.destroy = futex_destroy,
};

static bool use_filter(struct futex_producer *futex)
{
	struct recorder *recorder = futex->recorder;

	recorder_add_filter_handler(recorder, FILTER_SYS_ENTER, &sys_enter, futex);
	recorder_add_filter_handler(recorder, FILTER_SYS_EXIT, &sys_exit, futex);
	for (const struct watched_syscall *each = watched_syscalls; each->number >= 0; each++)
		filter_watch_call(recorder->events.filter, each->number, each->call);
	return true;
}

/* Returns false if this kernel has no events for system calls. */
static bool use_perf_events(struct futex_producer *futex)
{
	struct recorder *recorder = futex->recorder;
	int exit_id = recorder_add_handler(recorder, NULL, &sys_exit, futex);
	int enter_id = recorder_add_handler(recorder, NULL, &sys_enter, futex);

	if (exit_id <= 0 || enter_id <= 0) {
		task_events_add_spec(&recorder->events, (struct perf_spec){ 0 });
		return false;
	}
	futex->filter = futex_syscall_filter();
	task_events_add_spec(&recorder->events, (struct perf_spec){ exit_id, futex->filter });
	task_events_add_spec(&recorder->events, (struct perf_spec){ enter_id, futex->filter });
	task_events_add_spec(&recorder->events,
			     (struct perf_spec){ enter_id, futex->filter,
						 recorder_stack_bytes(recorder), RINGS_STACKS });
	return true;
}

void futex_producer_add(struct recorder *recorder, const struct futex_config *config)
{
	struct stream *stream = recorder->producer.stream;
	struct futex_producer *futex = mem_alloc(1, sizeof(*futex));

	*futex = (struct futex_producer){
		.config = *config,
		.recorder = recorder,
		.slot = task_table_reserve(&stream->tasks, sizeof(struct call_records)),
	};
	stream_add_producer(stream, &futex->producer, &futex_ops);
	futex_waits_init(&futex->waits, stream, config->types, config->interposer);
	stream->source.info.has_sleeps =
		recorder->events.filter ? use_filter(futex) : use_perf_events(futex);
}
