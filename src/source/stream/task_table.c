// SPDX-License-Identifier: GPL-2.0
#include "source/stream/task_table.h"

#include <string.h>

#include "base/mem.h"
#include "source/stream/stream.h"

const struct proc_ops real_proc = {
	.peek = tasks_peek,
	.list = tasks_list,
	.list_ids = tasks_list_ids,
	.count = tasks_count,
	.exists = tasks_exists,
};

size_t task_table_reserve(struct task_table *table, size_t bytes)
{
	size_t slot = table->reserved_bytes;

	table->reserved_bytes += roundup(bytes, sizeof(uint64_t));
	return slot;
}

void task_table_clear(struct task_table *table)
{
	map_clear(&table->tasks, free);
	map_clear(&table->processes, free);
}

static struct stream_task *add_task(struct task_table *table, const struct event *head)
{
	struct stream_process *process = map_get(&table->processes, head->pid, 0);
	struct stream_task *task = mem_alloc(1, sizeof(*task) + table->reserved_bytes);

	if (!process) {
		process = mem_alloc(1, sizeof(*process));
		process->pid = head->pid;
		map_put(&table->processes, head->pid, 0, process);
	}
	*task = (struct stream_task){ .pid = head->pid,
				      .tid = head->tid,
				      .process = process,
				      .next = process->tasks,
				      .is_followed = true,
				      .known_ns = head->time_ns };
	if (task->next)
		task->next->prev = task;
	process->tasks = task;
	map_put(&table->tasks, head->tid, 0, task);
	return task;
}

static void emit_change(struct stream *stream, struct stream_task *task, const struct event *head,
			enum event_kind kind)
{
	struct event event = task_event(task, head->time_ns, head->cpu);

	event.kind = kind;
	event.task.comm = kind == EVENT_EXIT ? 0 : task->comm;
	task->is_announced = stream_has_started(stream);
	stream_emit(stream, &event);
}

void stream_end_task(struct stream *stream, struct stream_task *task, const struct event *head)
{
	struct stream_process *process = task->process;

	stream_notify(stream, on_exit, task);
	/* The main thread's exit ends the process's holds, even if it never locked. */
	if (task->is_announced || task->tid == task->pid)
		emit_change(stream, task, head, EVENT_EXIT);
	*(task->prev ? &task->prev->next : &process->tasks) = task->next;
	if (task->next)
		task->next->prev = task->prev;
	free(map_remove(&stream->tasks.tasks, task->tid, 0));
	if (process->tasks)
		return;
	spaces_exit(stream->spaces, process->pid);
	free(map_remove(&stream->tasks.processes, process->pid, 0));
}

struct stream_task *stream_get_task(struct stream *stream, const struct event *head)
{
	struct stream_task *task = task_table_get(&stream->tasks, head->tid);

	if (task && task->pid == head->pid)
		return task;
	if (task)
		stream_end_task(stream, task, head);
	return add_task(&stream->tasks, head);
}

bool stream_read_comm(struct stream *stream, struct stream_task *task)
{
	struct task_entry entry;
	bool is_alive = stream->tasks.proc->peek(task->pid, task->tid, &entry);

	if (is_alive)
		task->comm = names_add_text(stream->names, entry.comm, sizeof(entry.comm));
	else
		stream_mark_gone(stream, task);
	return is_alive;
}

void stream_announce_task(struct stream *stream, struct stream_task *task, const struct event *head)
{
	if (!task->is_announced && task->comm)
		emit_change(stream, task, head, EVENT_COMM);
	task->is_announced = stream_has_started(stream);
}

void stream_rename_task(struct stream *stream, struct stream_task *task, const struct event *head,
			text_id comm)
{
	task->comm = comm;
	emit_change(stream, task, head, EVENT_COMM);
}

struct stream_task *stream_fork_task(struct stream *stream, struct stream_task *parent,
				     const struct event *head)
{
	struct stream_task *child = task_table_get(&stream->tasks, head->tid);

	/*
	 * The child may be known already, from /proc or from a second record of this fork. But a
	 * task that has locked before the fork is an earlier owner of the id.
	 */
	if (child && child->has_locked && child->known_ns < head->time_ns && child != parent)
		stream_end_task(stream, child, head);
	child = stream_get_task(stream, head);
	if (!parent)
		return child;

	struct event event = task_event(child, head->time_ns, head->cpu);

	spaces_fork(stream->spaces, parent->pid, child->pid);
	stream_announce_task(stream, parent, head);
	child->process->is_probed |= parent->process->is_probed;
	child->comm = parent->comm;
	child->is_announced = stream_has_started(stream);
	event.kind = EVENT_FORK;
	event.task.parent_pid = parent->pid;
	event.task.parent_tid = parent->tid;
	stream_emit(stream, &event);
	return child;
}

/* A thread that calls exec takes over its process's id, and its own vanishes without an exit. */
void stream_exec_task(struct stream *stream, struct stream_task *task, const struct event *head,
		      text_id comm)
{
	for (struct stream_task *other = task->process->tasks, *next; other; other = next) {
		next = other->next;
		if (other != task)
			stream_end_task(stream, other, head);
	}
	stream_notify(stream, on_exec, task);
	spaces_exec(stream->spaces, task->pid);
	task->process->is_probed = false;
	task->call.op = OP_NONE;
	task->defined.definition = NULL;
	task->is_blocked = false;
	task->comm = comm;
	emit_change(stream, task, head, EVENT_EXEC);
}

void stream_mark_gone(struct stream *stream, struct stream_task *task)
{
	task->gone_ns = task->gone_ns ?: clock_now_ns();
	stream->tasks.expiry_ns = MIN(stream->tasks.expiry_ns ?: UNKNOWN, task->gone_ns);
}

void stream_expire_tasks(struct stream *stream)
{
	AUTO_FREE struct stream_task **gone = NULL;
	size_t count = 0;

	if (!stream->tasks.expiry_ns || stream->tasks.expiry_ns > stream->merge.now_ns)
		return;
	stream->tasks.expiry_ns = 0;
	map_for_each(slot, &stream->tasks.tasks) {
		struct stream_task *task = slot->value;

		if (task->gone_ns > stream->merge.now_ns) {
			stream_mark_gone(stream, task);
		} else if (task->gone_ns) {
			gone = mem_grow(gone, count, sizeof(struct stream_task *));
			gone[count++] = task;
		}
	}
	for (size_t i = 0; i < count; i++)
		stream_end_task(stream, gone[i], &(struct event){ stream_now_ns(stream) });
}

void stream_poll_tasks(struct stream *stream)
{
	bool is_stale = stream->tasks.is_stale;

	if (!is_stale && !stream->tasks.needs_polling)
		return;
	stream->tasks.is_stale = false;
	map_for_each(slot, &stream->tasks.tasks) {
		struct stream_task *task = slot->value;
		text_id before = task->comm;

		if ((is_stale || task->needs_polling) && stream_read_comm(stream, task) &&
		    task->comm != before && task->is_announced)
			emit_change(stream, task, &(struct event){ stream_now_ns(stream) },
				    EVENT_COMM);
	}
}

static uint32_t inner_tid_of(struct stream_task *task)
{
	if (!task->inner_tid)
		task->inner_tid = tasks_inner_tid(task->pid, task->tid) ?: UINT32_MAX;
	return task->inner_tid;
}

uint32_t task_outer_tid(const struct task_table *table, const struct stream_task *task,
			uint32_t inner_tid)
{
	struct stream_process *process = task->process;
	struct stream_task *first = process->tasks;

	/* A recording does not tell, so there it has to be a thread of the same process. */
	if (!table->proc) {
		const struct stream_task *owner = task_table_get(table, inner_tid);

		return owner && owner->pid == task->pid ? inner_tid : 0;
	}
	if (process->pid_namespace == NAMESPACE_UNKNOWN && inner_tid_of(first) != UINT32_MAX)
		process->pid_namespace =
			first->inner_tid == first->tid ? NAMESPACE_SAME : NAMESPACE_NESTED;
	if (process->pid_namespace == NAMESPACE_SAME)
		return inner_tid;
	for (struct stream_task *other = first; other; other = other->next) {
		if (inner_tid_of(other) == inner_tid)
			return other->tid;
	}
	return 0;
}

struct stack_sample stream_task_sample(const struct stream *stream, const struct stream_task *task,
				       const struct stack_sample *sample)
{
	struct stack_sample whole = *sample;

	if (task->call.op && task->call.return_address &&
	    task->call.gaps == stream->gaps[LOST_LOCKS]) {
		whole.patched_sp = task->call.sp;
		whole.patched_return = task->call.return_address;
	}
	return whole;
}

uint64_t defined_call_pushed(const struct defined_call *call, const struct stack_sample *sample)
{
	uint64_t pushed = UNKNOWN, at = call->sp - sample->sp;

	if (arch_host->call_bytes && call->return_address && at < sample->size &&
	    sample->size - at >= sizeof(pushed))
		memcpy(&pushed, (const char *)sample->bytes + at, sizeof(pushed));
	return pushed;
}
