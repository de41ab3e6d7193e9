// SPDX-License-Identifier: GPL-2.0
#include "base/mem.h"
#include "model/state.h"

struct process *process_create(struct model *model, uint32_t pid)
{
	struct process *process = mem_alloc(1, sizeof(*process));

	process->info = (struct process_info){ .id = ++model->last_id, .pid = pid };
	process->image = process->info.id;
	LIST_INSERT_HEAD(&model->processes, process, link);
	model->bytes += sizeof(*process) + BLOCK_OVERHEAD;
	return process;
}

/* Frees it if it has no task left. */
static void process_release(struct model *model, struct process *process)
{
	if (process->task_count)
		return;
	if (map_get(&model->pids, process->info.pid, 0) == process)
		map_remove(&model->pids, process->info.pid, 0);
	LIST_REMOVE(process, link);
	model->bytes -= sizeof(*process) + BLOCK_OVERHEAD;
	free(process);
}

static struct process *process_of(struct model *model, uint32_t pid)
{
	struct process *process = map_get(&model->pids, pid, 0);

	if (!process) {
		process = process_create(model, pid);
		map_put(&model->pids, pid, 0, process);
	}
	return process;
}

struct task *task_create(struct model *model, struct process *process, uint32_t tid)
{
	struct task *task = mem_alloc(1, sizeof(*task));

	task->info = (struct task_info){
		.id = ++model->last_id, .pid = process->info.pid, .tid = tid, .migrations = UNKNOWN
	};
	task->process = process;
	task->prio = PRIO_UNKNOWN;
	process->task_count++;
	LIST_INSERT_HEAD(&model->tasks, task, link);
	model->bytes += TASK_BYTES;
	return task;
}

void task_destroy(struct model *model, struct task *task)
{
	struct process *process = task->process;

	if (process->other_task == task)
		process->other_task = NULL;
	record_keep(model, &task->nested, NULL);
	LIST_REMOVE(task, link);
	model->bytes -= TASK_BYTES;
	free(task);
	process->task_count--;
	process_release(model, process);
}

struct actor task_actor(const struct task *task)
{
	if (!task)
		return (struct actor){ .prio = PRIO_UNKNOWN };
	return (struct actor){ task->info.pid, task->info.tid, task->info.comm, task->prio };
}

static struct thread *thread_create(struct model *model, uint32_t pid, uint32_t tid)
{
	struct process *process = process_of(model, pid);
	struct thread *thread = mem_alloc(1, sizeof(*thread));

	thread->task = task_create(model, process, tid);
	thread->task->thread = thread;
	thread->scheduled.cause = CAUSE_UNKNOWN;
	LIST_INSERT_HEAD(&process->threads, thread, link);
	map_put(&model->threads, tid, 0, thread);
	model->bytes += sizeof(*thread) + BLOCK_OVERHEAD;
	return thread;
}

/* Its holds go on: another thread may unlock them, or wait for them for ever. */
static void thread_orphan_holds(struct model *model, struct thread *thread)
{
	while (!LIST_EMPTY(&thread->holds)) {
		struct hold *hold = LIST_FIRST(&thread->holds);

		queue_charge_fully(model, hold);
		LIST_REMOVE(hold, owner_link);
		LIST_INSERT_HEAD(&model->orphans, hold, owner_link);
	}
}

/* Only locks in shared memory outlive their address space. */
static void process_drop_private_holds(struct model *model, const struct process *process)
{
	for (struct hold *hold = LIST_FIRST(&model->orphans), *next; hold; hold = next) {
		next = LIST_NEXT(hold, owner_link);
		if (!hold->lock->info.shared && hold->lock->info.pid == process->info.pid)
			hold_abandon(model, hold);
	}
}

static void thread_end(struct model *model, struct thread *thread)
{
	struct task *task = thread->task;
	struct process *process = task->process;

	calls_abandon(model, thread);
	thread_orphan_holds(model, thread);
	cpu_forget_thread(thread);
	timeline_clear(model, &thread->timeline);
	LIST_REMOVE(thread, link);
	map_remove(&model->threads, task->info.tid, 0);
	model->last_thread = NULL;
	model->bytes -= sizeof(*thread) + BLOCK_OVERHEAD;
	free(thread);
	task->thread = NULL;
	process->leader_exited |= task->info.tid == task->info.pid;
	if (process->leader_exited && LIST_EMPTY(&process->threads))
		process_drop_private_holds(model, process);
	if (!task->used)
		task_destroy(model, task);
}

/* Ends all of a process's threads but `survivor`. With none, the process itself may be freed. */
static void process_end_threads(struct model *model, struct process *process,
				const struct thread *survivor)
{
	for (struct thread *thread = LIST_FIRST(&process->threads), *next; thread; thread = next) {
		next = LIST_NEXT(thread, link);
		if (thread != survivor)
			thread_end(model, thread);
	}
}

void threads_destroy(struct model *model)
{
	/* No task is freed on the way, so no process is either. */
	for (struct task *task = LIST_FIRST(&model->tasks); task; task = LIST_NEXT(task, link))
		task->used = true;
	for (struct process *process = LIST_FIRST(&model->processes); process;
	     process = LIST_NEXT(process, link))
		process_end_threads(model, process, NULL);
	holds_abandon(model, &model->orphans);
}

static void thread_move(struct model *model, struct thread *thread, struct process *process)
{
	struct task *task = thread->task;
	struct process *old = task->process;

	LIST_REMOVE(thread, link);
	LIST_INSERT_HEAD(&process->threads, thread, link);
	task->process = process;
	task->info.pid = process->info.pid;
	process->task_count++;
	old->task_count--;
	process_release(model, old);
}

struct thread *thread_look_up(struct model *model, uint32_t pid, uint32_t tid)
{
	struct thread *thread = map_get(&model->threads, tid, 0);

	if (thread && pid && thread->is_hearsay) {
		thread->is_hearsay = false;
		thread_move(model, thread, process_of(model, pid));
	}
	/* The tid has been reused, and the end of its last owner was lost. */
	if (thread && pid && thread->task->info.pid != pid) {
		text_id comm = thread->task->info.pid ? 0 : thread->task->info.comm;

		thread_end(model, thread);
		thread = thread_create(model, pid, tid);
		thread->task->info.comm = comm;
	}
	model->last_thread = thread ? thread : thread_create(model, pid, tid);
	return model->last_thread;
}

struct task *task_of_owner(struct model *model, const struct lock *lock, uint32_t tid)
{
	if (!tid)
		return NULL;

	struct thread *thread = map_get(&model->threads, tid, 0);

	if (!thread) {
		thread = thread_create(model, lock->info.shared ? 0 : lock->info.pid, tid);
		thread->is_hearsay = true;
	}
	return thread->task;
}

static void task_set_comm(struct task *task, text_id comm)
{
	struct process *process = task->process;

	if (!comm)
		return;
	task->info.comm = comm;
	if (process->info.pid && (task->info.tid == process->info.pid || !process->info.comm))
		process->info.comm = comm;
}

void task_on_fork(struct model *model, const struct event *event)
{
	struct thread *old = map_get(&model->threads, event->tid, 0);

	if (old && old->task->used)
		thread_end(model, old);

	struct process *process =
		event->pid == event->tid ? map_get(&model->pids, event->pid, 0) : NULL;

	if (process && (process->used || process->leader_exited)) {
		map_remove(&model->pids, event->pid, 0);
		process->leader_exited = true;
		process_end_threads(model, process, NULL);
	}

	text_id comm = model_task_comm(model, event->task.parent_tid);
	struct thread *thread = thread_of(model, event);

	task_set_comm(thread->task, event->task.comm ? event->task.comm : comm);
	thread->seen_ns = thread->seen_ns ?: event->time_ns;
	if (event->pid == event->tid && !model->doubtful)
		fork_copy_holds(model, thread, event);
}

void task_on_exec(struct model *model, const struct event *event)
{
	struct thread *thread = thread_of(model, event);
	struct process *process = thread->task->process;

	task_set_comm(thread->task, event->task.comm);
	/* The unknown process stands for many. */
	if (!process->info.pid)
		return;
	process_end_threads(model, process, thread);
	calls_abandon(model, thread);
	thread_orphan_holds(model, thread);
	process_drop_private_holds(model, process);
	process->leader_exited = false;
	process->forker_tid = 0;
	process->image = ++model->last_id;
}

void task_on_comm(struct model *model, const struct event *event)
{
	task_set_comm(thread_of(model, event)->task, event->task.comm);
}

void task_on_exit(struct model *model, const struct event *event)
{
	struct thread *thread = map_get(&model->threads, event->tid, 0);

	/* A main thread's end bears on its process's holds, even if it never took a lock. */
	if (!thread && event->tid == event->pid && map_get(&model->pids, event->pid, 0))
		thread = thread_of(model, event);
	if (thread)
		thread_end(model, thread);
}
