// SPDX-License-Identifier: GPL-2.0
#include "model/state.h"

/* Further mutexes still name their holders once they are waited for, but not where they took them.
 */
#define COPIED_HOLDS_MAX 64

static struct task *leave_behind(struct model *model, struct process *child, uint32_t tid)
{
	struct task *task = task_create(model, child, tid);

	task->info.comm = model_task_comm(model, tid);
	task->is_left_behind = true;
	return task;
}

/* Returns how many more may be copied. */
static unsigned int copy_holds_of(struct model *model, const struct thread *thread,
				  const struct thread *child, unsigned int room)
{
	struct task *holder = NULL;

	for (const struct hold *hold = LIST_FIRST(&thread->holds); hold && room;
	     hold = LIST_NEXT(hold, owner_link), room--) {
		if (hold->lock->info.shared || !lock_is_counted(model, hold->lock) ||
		    hold->lock->sparse)
			continue;
		if (thread->task->info.tid == child->task->process->forker_tid) {
			lock_inherit(model, child, hold->lock)->is_inherited = true;
			continue;
		}
		holder =
			holder ?: leave_behind(model, child->task->process, thread->task->info.tid);
		hold_add(model, lock_inherit(model, child, hold->lock), holder, hold->is_read)
			->site = hold->site;
	}
	return room;
}

void fork_copy_holds(struct model *model, struct thread *child, const struct event *event)
{
	const struct process *parent = map_get(&model->pids, event->task.parent_pid, 0);
	struct process *process = child->task->process;
	unsigned int room = COPIED_HOLDS_MAX;

	if (process->forker_tid || !event->task.parent_tid || parent == process)
		return;
	process->forker_tid = event->task.parent_tid;
	if (!parent || !parent->info.pid)
		return;
	for (const struct thread *thread = LIST_FIRST(&parent->threads); thread && room;
	     thread = LIST_NEXT(thread, link))
		room = copy_holds_of(model, thread, child, room);
}

bool fork_is_stranger(const struct model *model, const struct lock *lock, uint32_t tid)
{
	if (!tid || lock->info.shared || !lock->info.pid)
		return false;

	const struct thread *thread = map_get(&model->threads, tid, 0);
	const struct process *process = map_get(&model->pids, lock->info.pid, 0);

	if (!thread)
		return process && process->forker_tid == tid;
	return thread->task->info.pid && thread->task->info.pid != lock->info.pid &&
	       !thread->is_hearsay;
}

void fork_hold_by_stranger(struct model *model, struct lock *lock, const struct thread *user,
			   uint32_t tid)
{
	struct process *process = user->task->process;

	if (!LIST_EMPTY(&lock->holds))
		return;
	hold_add(model, lock,
		 tid == process->forker_tid ? task_of_owner(model, lock, process->info.pid)
					    : leave_behind(model, process, tid),
		 false);
	lock->has_unwatched_hold = true;
}
