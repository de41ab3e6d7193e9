// SPDX-License-Identifier: GPL-2.0
/* Keeps the stream's tasks and mappings current from perf's records of forks, exits and mmap(). */
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/mem.h"
#include "source/kernel/recorder.h"

struct comm_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	char comm[];
};

struct mmap_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t start, length, file_offset;
	uint32_t major, minor;
	uint64_t inode, generation;
	uint32_t protection, flags;
	char path[];
};

/* Whether a task has mapped nothing since its exec, and how many gaps there were before that. */
struct exec_state {
	bool is_unmapped;
	uint64_t gaps;
};

size_t side_band_reserve(struct task_table *tasks)
{
	return task_table_reserve(tasks, sizeof(struct exec_state));
}

/* perf gives 0 for a task outside splat's PID namespace, and -1 for one that is being reaped. */
static bool is_visible(uint32_t id)
{
	return id && id != UINT32_MAX;
}

static struct event head_of(const struct ring_entry *entry, uint32_t pid, uint32_t tid)
{
	return (struct event){ entry->input.time_ns, pid, tid, entry->cpu };
}

static uint32_t look_up_pid(uint32_t tid)
{
	AUTO_FREE struct task_entry *tasks = NULL;

	return tasks_list(tid, &tasks) > 0 ? tasks[0].pid : 0;
}

/* The task that wrote an entry, looked up in /proc if it is new. NULL if it is none of ours. */
static struct stream_task *find_task(struct recorder *recorder, const struct ring_entry *entry,
				     uint32_t tid)
{
	struct stream *stream = recorder->producer.stream;
	struct stream_task *task = task_table_get(&stream->tasks, tid);

	if (entry->has_task && (!is_visible(entry->pid) || !is_visible(tid)))
		return NULL;
	if (!task || (entry->has_task && task->pid != entry->pid)) {
		struct event head =
			head_of(entry, entry->has_task ? entry->pid : look_up_pid(tid), tid);

		task = stream_get_task(stream, &head);
		stream_read_comm(stream, task);
		if (recorder->attach)
			attach_on_birth(recorder->attach, NULL, task, head.time_ns);
	}
	return task->pid != recorder->own_pid ? task : NULL;
}

static void teach_filter(struct recorder *recorder, const struct stream_task *task,
			 const struct ring_entry *entry)
{
	struct stream *stream = recorder->producer.stream;
	struct stack_sample sample = stream_task_sample(stream, task, &entry->stack);

	known_chains_learn(filter_chains(recorder->events.filter), stream->spaces, task->pid,
			   &sample);
}

struct stream_task *recorder_begin_event(struct recorder *recorder,
					 const struct trace_fields *fields,
					 const struct tep_record *record, struct event *event)
{
	struct stream *stream = recorder->producer.stream;

	if (record->ts < stream->source.info.start_ns)
		return NULL;

	struct stream_task *task =
		find_task(recorder, record_entry(record), record_tid(fields, record));

	if (!task || record->ts < task->since_ns)
		return NULL;
	if (!task->pid) {
		stream_lose(stream, LOST_LOCKS, 1, 0);
		return NULL;
	}
	if (record_entry(record)->is_filtered && record_entry(record)->has_stack)
		teach_filter(recorder, task, record_entry(record));
	event->time_ns = record->ts;
	event->pid = task->pid;
	event->tid = task->tid;
	event->cpu = (uint16_t)record->cpu;
	stream_announce_task(stream, task, event);
	return task;
}

static void take_fork(struct recorder *recorder, const struct ring_entry *entry)
{
	const struct task_record *record = entry->data;
	struct stream_task *parent = find_task(recorder, entry, record->parent_tid);
	struct event head = head_of(entry, record->pid, record->tid);

	if (!is_visible(record->pid) || record->tid == record->parent_tid ||
	    (parent && !parent->is_followed))
		return;

	struct stream_task *child = stream_fork_task(recorder->producer.stream, parent, &head);

	if (!parent || !recorder->attach)
		return;
	task_events_on_fork(&recorder->events, parent, child, head.time_ns);
	attach_on_birth(recorder->attach, parent, child, head.time_ns);
}

/*
 * The kernel ends a task's events, as if it had exited, when it runs a program with more rights.
 * That is just before it maps the program. An exec that fails at that point looks the same, but
 * asking /proc instead would miss a program that is soon over.
 */
static void take_exit(struct recorder *recorder, const struct ring_entry *entry)
{
	const struct task_record *record = entry->data;
	struct stream *stream = recorder->producer.stream;
	struct stream_task *task = task_table_get(&stream->tasks, record->tid);

	if (!task)
		return;

	struct exec_state *exec = task_state(task, recorder->exec_slot);
	struct event head = head_of(entry, task->pid, task->tid);
	bool is_privileged =
		recorder->attach && exec->is_unmapped && exec->gaps == stream->gaps[LOST_LOCKS];

	/* The filter follows it all the same, and its true exit is recorded too. */
	if (is_privileged && !task_events_need_threads(&recorder->events)) {
		exec->is_unmapped = false;
		task->needs_polling = stream->tasks.needs_polling = true;
		return;
	}
	if (is_privileged)
		stream_notice_missed(
			stream,
			"%s (%u) is a setuid or otherwise privileged program, which the kernel stops following, unless it failed to start; attach to it with -p",
			names_text(stream->names, task->comm) ?: "?", task->pid);
	stream_end_task(stream, task, &head);
}

static void take_comm(struct recorder *recorder, const struct ring_entry *entry)
{
	const struct comm_record *record = entry->data;
	struct stream *stream = recorder->producer.stream;
	bool is_exec = record->header.misc & PERF_RECORD_MISC_COMM_EXEC;
	struct stream_task *task = is_exec ? find_task(recorder, entry, record->tid)
					   : task_table_get(&stream->tasks, record->tid);

	if (!task)
		return;

	struct event head = head_of(entry, task->pid, task->tid);
	text_id comm = names_add_text(stream->names, record->comm, TASK_COMM_BYTES);

	if (!is_exec) {
		stream_rename_task(stream, task, &head, comm);
		return;
	}
	stream_exec_task(stream, task, &head, comm);
	*(struct exec_state *)task_state(task, recorder->exec_slot) =
		(struct exec_state){ true, stream->gaps[LOST_LOCKS] };
	task_events_on_exec(&recorder->events, task);
}

static void take_mmap(struct recorder *recorder, const struct ring_entry *entry)
{
	const struct mmap_record *record = entry->data;
	struct stream *stream = recorder->producer.stream;
	struct stream_task *task = find_task(recorder, entry, record->tid);
	struct mapping mapping = {
		.start = record->start,
		.end = record->start + record->length,
		.file_offset = record->inode ? record->file_offset : 0,
		.path = record->path,
		.device = makedev(record->major, record->minor),
		.inode = record->inode,
		.executable = record->protection & PROT_EXEC,
		.shared = record->flags & MAP_SHARED,
	};

	if (!task)
		return;
	((struct exec_state *)task_state(task, recorder->exec_slot))->is_unmapped = false;
	spaces_map(stream->spaces, task->pid, &mapping);
	stream_notify(stream, on_mapping, task->pid, &mapping);
}

static void take_switch(struct recorder *recorder, const struct ring_entry *entry)
{
	const struct ring_stamp *stamp = (const void *)((const char *)entry->data + entry->size);
	struct stream_task *task = task_table_get(&recorder->producer.stream->tasks, entry->tid);

	if (task && recorder->attach)
		attach_on_marker(recorder->attach, task, stamp->id);
}

/* Beside the filter the side band is the whole machine's, and begins before the targets are known.
 */
static bool is_of_target(const struct recorder *recorder, const struct ring_entry *entry)
{
	const struct task_table *tasks = &recorder->producer.stream->tasks;
	const struct task_record *record = entry->data;
	const struct stream_process *process = map_get(&tasks->processes, entry->pid, 0);
	const struct stream_task *task = task_table_get(tasks, entry->tid);

	if (!recorder->events.filter || recorder->targets.is_system ||
	    record->header.type == PERF_RECORD_EXIT || record->header.type == PERF_RECORD_SWITCH)
		return true;
	if (!process || (!task && !process->tasks->is_followed))
		return false;
	/* Listing a process takes a while, and may miss a thread that is made meanwhile. */
	return !task || entry->input.time_ns >= task->known_ns ||
	       (record->header.type == PERF_RECORD_FORK && record->pid == entry->pid);
}

void recorder_take_side_band(struct recorder *recorder, const struct ring_entry *entry)
{
	static void (*const handlers[])(struct recorder *, const struct ring_entry *) = {
		[PERF_RECORD_FORK] = take_fork,	    [PERF_RECORD_EXIT] = take_exit,
		[PERF_RECORD_COMM] = take_comm,	    [PERF_RECORD_MMAP2] = take_mmap,
		[PERF_RECORD_SWITCH] = take_switch,
	};
	uint32_t type = ((const struct perf_event_header *)entry->data)->type;

	if (type < ARRAY_SIZE(handlers) && handlers[type] && is_of_target(recorder, entry))
		handlers[type](recorder, entry);
}
