// SPDX-License-Identifier: GPL-2.0
/*
 * Ties the writers to the stream's tasks. The kernel's side band, where there is one, keeps that
 * table. The tasks that it has not announced are added, named and ended here.
 */
#include <sys/resource.h>

#include "base/mem.h"
#include "source/preload/reader.h"

#define LOOK_PERIOD_NS (50 * NS_PER_MS)

struct traced_task {
	struct writer *writers[CHANNEL_LEVELS];
	/* It was added here, so nobody else will end it. */
	bool is_own;
	uint64_t next_look_ns;
};

static struct preload *preload_of(struct producer *producer)
{
	return container_of(producer, struct preload, producer);
}

static struct traced_task *state_of(const struct preload *preload, struct stream_task *task)
{
	return task_state(task, preload->task_slot);
}

static struct event head_of(const struct preload *preload, uint32_t pid, uint32_t tid)
{
	return (struct event){ stream_now_ns(preload->producer.stream), pid, tid };
}

static struct stream_task *find_task(const struct preload *preload, uint32_t pid, uint32_t tid)
{
	struct stream_task *task = task_table_get(&preload->producer.stream->tasks, tid);

	return task && task->pid == pid ? task : NULL;
}

/* The thread that a new task is said to come from: the first, if that lives. Or NULL. */
static struct stream_task *find_parent(const struct preload *preload, uint32_t pid)
{
	const struct stream_process *process =
		map_get(&preload->producer.stream->tasks.processes, pid, 0);

	return process ? find_task(preload, pid, pid) ?: process->tasks : NULL;
}

static struct stream_task *add_task(struct preload *preload, uint32_t parent_pid, uint32_t pid,
				    uint32_t tid)
{
	struct stream *stream = preload->producer.stream;
	struct event head = head_of(preload, pid, tid);
	struct stream_task *parent = find_parent(preload, parent_pid);
	struct stream_task *task =
		stream_fork_task(stream, parent && parent->tid != tid ? parent : NULL, &head);
	struct task_entry entry;

	state_of(preload, task)->is_own = true;
	/* It may have its name from another thread than that parent. */
	if (tasks_peek(pid, tid, &entry))
		task->comm = names_add_text(stream->names, entry.comm, sizeof(entry.comm));
	if (task->comm)
		stream_rename_task(stream, task, &head, task->comm);
	return task;
}

static struct stream_task *get_task(struct preload *preload, uint32_t pid, uint32_t tid)
{
	return find_task(preload, pid, tid) ?: add_task(preload, pid, pid, tid);
}

static uint64_t children_cpu_ns(void)
{
	struct rusage usage = { 0 };

	getrusage(RUSAGE_CHILDREN, &usage);
	return (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_S +
	       (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * NS_PER_US;
}

void lives_begin(struct preload *preload)
{
	preload->task_slot =
		task_table_reserve(&preload->producer.stream->tasks, sizeof(struct traced_task));
	preload->children_cpu_ns = children_cpu_ns();
}

static struct traced_process *get_process(struct preload *preload, uint32_t pid)
{
	struct traced_process *process = map_get(&preload->processes, pid, 0);

	if (!process) {
		process = mem_alloc(1, sizeof(*process));
		process->users = 1;
		map_put(&preload->processes, pid, 0, process);
	}
	return process;
}

void lives_put_process(void *value)
{
	struct traced_process *process = value;

	if (!process || --process->users)
		return;
	map_clear(&process->sites, NULL);
	map_clear(&process->orphans, free);
	free(process);
}

void lives_follow(struct preload *preload, uint32_t pid)
{
	get_task(preload, pid, pid);
	get_process(preload, pid)->cpu_ns = *preload->command ? 0 : tasks_cpu_time_ns(pid);
}

void lives_start_process(struct preload *preload, const struct writer *writer,
			 const struct channel_record *record, text_id comm)
{
	struct stream_task *task = find_task(preload, writer->pid, writer->pid);
	struct event head = head_of(preload, writer->pid, writer->pid);
	bool is_exec = record->flags & RECORD_EXEC;

	if (task && !state_of(preload, task)->is_own)
		return;
	if (!task || !is_exec)
		task = add_task(preload, (uint32_t)record->value, writer->pid, writer->pid);
	if (is_exec)
		stream_exec_task(preload->producer.stream, task, &head, comm);
}

void lives_join(struct preload *preload, struct writer *writer)
{
	struct stream_task *task = get_task(preload, writer->pid, writer->tid);
	struct event head = head_of(preload, writer->pid, writer->tid);

	preload->has_heard = true;
	writer->process = get_process(preload, writer->pid);
	writer->process->users++;
	state_of(preload, task)->writers[writer->level] = writer;
	task->has_locked = true;
	/* A process seems to be gone for a moment when another thread than its first calls exec. */
	if (state_of(preload, task)->is_own)
		task->gone_ns = 0;
	stream_announce_task(preload->producer.stream, task, &head);
}

void lives_rename(struct preload *preload, const struct writer *writer, uint32_t tid, text_id comm)
{
	struct stream *stream = preload->producer.stream;
	struct event head = head_of(preload, writer->pid, tid);

	if (stream->has_side_band || !tid || tid > INT32_MAX ||
	    task_table_get(&stream->tasks, tid) != find_task(preload, writer->pid, tid))
		return;
	stream_rename_task(stream, get_task(preload, writer->pid, tid), &head, comm);
}

static void retire(struct preload *preload, struct writer *writer)
{
	if (!writer->is_retired)
		watch_holds(preload, writer, true);
	writer->is_retired = true;
}

static bool has_writers(const struct traced_task *state)
{
	for (int level = 0; level < CHANNEL_LEVELS; level++)
		if (state->writers[level])
			return true;
	return false;
}

void lives_leave(struct preload *preload, struct writer *writer)
{
	struct stream_task *task = find_task(preload, writer->pid, writer->tid);
	struct traced_task *state = task ? state_of(preload, task) : NULL;
	struct event head = head_of(preload, writer->pid, writer->tid);

	sums_sweep(preload, writer, true);
	retire(preload, writer);
	if (!state || state->writers[writer->level] != writer)
		return;
	state->writers[writer->level] = NULL;
	state->next_look_ns = preload->next_tend_ns = 0;
	/* For the first thread only /proc can tell an exit from an exec. */
	if (state->is_own && task->tid != task->pid && !has_writers(state))
		stream_end_task(preload->producer.stream, task, &head);
}

static void retire_task(struct preload *preload, struct stream_task *task)
{
	struct traced_task *state = state_of(preload, task);

	for (int level = 0; level < CHANNEL_LEVELS; level++) {
		struct writer *writer = state->writers[level];

		if (!writer)
			continue;
		sums_sweep(preload, writer, true);
		retire(preload, writer);
		state->writers[level] = NULL;
	}
}

static void update_process_cpu(struct preload *preload, uint32_t pid)
{
	struct traced_process *process = map_get(&preload->processes, pid, 0);
	uint64_t ns = process ? tasks_cpu_time_ns(pid) : UNKNOWN;

	if (ns == UNKNOWN || ns < process->cpu_ns)
		return;
	preload->cpu_ns += ns - process->cpu_ns;
	process->cpu_ns = ns;
}

void lives_on_exit(struct producer *producer, struct stream_task *task)
{
	struct preload *preload = preload_of(producer);

	retire_task(preload, task);
	if (!task->prev && !task->next)
		lives_put_process(map_remove(&preload->processes, task->pid, 0));
}

/* When another thread than the first calls exec, it changes its id and so is never marked dead. */
void lives_on_exec(struct producer *producer, struct stream_task *task)
{
	struct preload *preload = preload_of(producer);
	struct traced_process *old = map_remove(&preload->processes, task->pid, 0);

	retire_task(preload, task);
	if (!old)
		return;
	for (uint32_t at = 0; old->users > 1 && at < preload->slots_used; at++) {
		struct writer *writer = preload_writer(preload, at);

		if (writer && writer->process == old)
			writer->is_dead = true;
	}
	get_process(preload, task->pid)->cpu_ns = old->cpu_ns;
	lives_put_process(old);
}

void lives_tend(struct preload *preload)
{
	struct stream *stream = preload->producer.stream;
	uint64_t now_ns = clock_now_ns();

	if (now_ns < preload->next_tend_ns)
		return;
	preload->next_tend_ns = now_ns + LOOK_PERIOD_NS / 10;
	map_for_each(slot, &stream->tasks.tasks) {
		struct stream_task *task = slot->value;
		struct traced_task *state = state_of(preload, task);
		struct task_entry entry;

		if (!state->is_own || task->gone_ns || now_ns < state->next_look_ns ||
		    has_writers(state))
			continue;
		state->next_look_ns = now_ns + LOOK_PERIOD_NS;
		if (!tasks_peek(task->pid, task->tid, &entry)) {
			update_process_cpu(preload, task->pid);
			stream_mark_gone(stream, task);
		}
	}
}

/* Looking misses the ends of short processes; the command's total, once it is reaped, has them. */
void lives_update_cpu_time(struct preload *preload)
{
	struct stream *stream = preload->producer.stream;

	if (stream->has_side_band)
		return;

	uint64_t reaped_ns = children_cpu_ns() - preload->children_cpu_ns;

	map_for_each(slot, &preload->processes)
		update_process_cpu(preload, (uint32_t)slot->a);
	stream->source.target_cpu_ns = MAX(preload->cpu_ns, reaped_ns) ?: UNKNOWN;
}
