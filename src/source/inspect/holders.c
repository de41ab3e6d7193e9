// SPDX-License-Identifier: GPL-2.0
/* Who is in the way of a thread that waits now. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/mem.h"
#include "source/futex/proc_locks.h"
#include "source/inspect/sight.h"

/* A thread's id and its robust list are both this near the start of its descriptor. */
#define DESCRIPTOR_REACH 1024
/* Since glibc 2.43 a join sleeps on one of a few states, and no longer on the thread's id. */
#define JOIN_STATE_MAX 3

static struct actor actor_of(struct names *names, const struct task_status *status, uint32_t tid)
{
	return (struct actor){ status->pid, tid,
			       names_add_text(names, status->comm, sizeof(status->comm)),
			       PRIO_UNKNOWN };
}

struct actor sight_actor(const struct inspector *inspector, const struct sight *sight)
{
	return actor_of(inspector->names, &sight->status, sight->tid);
}

uint32_t sight_owner(const struct sight *sight)
{
	if (sight->state != THREAD_WAITING || !sight->sleep.names_owner)
		return 0;
	return glibc_named_owner(sight->lock.type, sight->words);
}

/* The kernel knows each thread's robust list, whose head lies in the descriptor. */
struct sight *sight_of_descriptor(const struct process_sight *process, uint64_t address)
{
	for (size_t i = 0; i < process->count; i++) {
		struct sight *sight = process->threads[i];
		uintptr_t head = 0;
		size_t size;

		if (!sight->descriptor)
			sight->descriptor =
				syscall(SYS_get_robust_list, sight->tid, &head, &size) || !head
					? UNKNOWN
					: head;
		if (sight->descriptor != UNKNOWN &&
		    sight->descriptor - address + DESCRIPTOR_REACH < 2 * DESCRIPTOR_REACH)
			return sight;
	}
	return NULL;
}

static bool is_same_namespace(uint32_t tid, uint32_t other_tid)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/ns/pid", tid);
	AUTO_FREE char *other_path = mem_printf("/proc/%u/ns/pid", other_tid);
	struct stat one, other;

	return !stat(path, &one) && !stat(other_path, &other) && one.st_ino == other.st_ino;
}

/* The thread, in any process, that the waiter's PID namespace knows by this id. */
static bool find_thread(const struct inspector *inspector, const struct sight *waiter,
			uint32_t inner_tid, struct actor *found)
{
	AUTO_FREE struct task_entry *tasks = NULL;
	struct task_status status;

	if (waiter->status.inner_tid == waiter->tid) {
		if (!tasks_read_status(inner_tid, inner_tid, &status))
			return false;
		*found = actor_of(inspector->names, &status, inner_tid);
		return true;
	}
	for (ssize_t left = tasks_list(0, &tasks); left > 0; left--) {
		const struct task_entry *task = &tasks[left - 1];

		if (is_same_namespace(waiter->tid, task->tid) &&
		    tasks_read_status(task->pid, task->tid, &status) &&
		    status.inner_tid == inner_tid) {
			*found = actor_of(inspector->names, &status, task->tid);
			return true;
		}
	}
	return false;
}

static bool has_forked(struct actor thread, uint32_t child_pid)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/task/%u/children", thread.pid, thread.tid);
	AUTO_FCLOSE FILE *children = fopen(path, "re");
	AUTO_FREE char *word = NULL;
	size_t size = 0;

	while (children && getdelim(&word, &size, ' ', children) > 0) {
		if (strtoul(word, NULL, 10) == child_pid)
			return true;
	}
	return false;
}

static bool is_fork(uint32_t pid)
{
	struct task_entry task = { 0 };

	tasks_peek(pid, pid, &task);
	return task.is_fork;
}

struct holder holder_outside(const struct inspector *inspector, const struct sight *waiter,
			     uint32_t inner_tid)
{
	const struct process_sight *process = waiter->process;
	const struct sight *main_thread = map_get(&inspector->sights, process->pid, 0);
	bool is_nested = waiter->status.inner_tid != waiter->tid;
	struct holder holder = { { process->pid, is_nested ? 0 : inner_tid, 0, PRIO_UNKNOWN },
				 .state = HOLDER_EXITED };
	struct actor found;

	if (!is_fork(process->pid))
		return holder;

	/* The thread that forked lives on as the child's first, and may yet unlock. */
	bool may_be_main = inner_tid && main_thread && main_thread->look == inspector->look &&
			   main_thread->lock.id != waiter->lock.id;
	bool is_found = inner_tid && find_thread(inspector, waiter, inner_tid, &found);
	bool is_in_parent = is_found && found.pid == waiter->status.parent_pid;

	if (!is_in_parent && inner_tid >= waiter->status.inner_pid)
		return holder;
	if (is_in_parent && may_be_main && has_forked(found, process->pid))
		return (struct holder){ sight_actor(inspector, main_thread) };
	holder.state = HOLDER_FORKED;
	holder.task.pid = 0;
	if (is_found)
		holder.task = found;
	/* Only in the parent does the kernel still know which thread forked. */
	if (may_be_main && !is_in_parent)
		holder.evidence = EVIDENCE_LIKELY;
	return holder;
}

static void add_owner(const struct inspector *inspector, const struct sight *waiter, uint32_t owner,
		      struct seen_thread *thread)
{
	const struct sight *sight = map_get(&waiter->process->by_inner_tid, owner, 0);
	struct holder holder = { { .prio = PRIO_UNKNOWN } };

	if (sight) {
		holder.task = sight_actor(inspector, sight);
	} else if (!waiter->lock.shared) {
		if (!waiter->process->is_whole && owner != waiter->first_owner)
			return;
		holder = holder_outside(inspector, waiter, owner);
	} else if (!find_thread(inspector, waiter, owner, &holder.task)) {
		holder.task.tid = waiter->status.inner_tid == waiter->tid ? owner : 0;
		holder.state = HOLDER_EXITED;
	}
	hang_add_holder(thread, holder);
}

static void add_joined(const struct inspector *inspector, const struct sight *waiter,
		       struct seen_thread *thread)
{
	const struct process_sight *process = waiter->process;
	const struct sight *joined =
		waiter->call.value > JOIN_STATE_MAX
			? map_get(&process->by_inner_tid, waiter->call.value, 0)
			: sight_of_descriptor(process, waiter->call.address);

	if (joined)
		hang_add_holder(thread,
				(struct holder){ sight_actor(inspector, joined), HOLDER_JOINED });
}

static void add_file_holder(const struct inspector *inspector, const struct sight *waiter,
			    struct seen_thread *thread)
{
	AUTO_FREE char *link = mem_printf("/proc/%u/fd/%d", waiter->tid, (int)waiter->call.address);
	struct task_status status;
	struct stat file;
	uint32_t pid =
		stat(link, &file) ? 0 : proc_locks_blocker(file.st_ino, waiter->process->pid);

	if (pid && tasks_read_status(pid, pid, &status))
		hang_add_holder(thread, (struct holder){ actor_of(inspector->names, &status, pid),
							 tasks_count(pid) > 1 ? HOLDER_PROCESS
									      : HOLDER_OWNER });
}

/* One writer at a time waits for the readers to leave. Other writers, and new readers, wait for it.
 */
static bool add_queued_writer(const struct inspector *inspector, const struct sight *waiter,
			      struct seen_thread *thread)
{
	for (size_t i = 0; i < waiter->process->count; i++) {
		const struct sight *other = waiter->process->threads[i];

		if (other->state != THREAD_WAITING || other->lock.id != waiter->lock.id ||
		    other->sleep.offset != GLIBC_RWLOCK_PHASE || op_table[other->sleep.op].is_read)
			continue;
		hang_add_holder(thread, (struct holder){ sight_actor(inspector, other),
							 HOLDER_QUEUED_WRITER });
		return true;
	}
	return false;
}

/* The first word counts the readers that hold the lock, and those that wait for a write to end. */
static void add_readers(const struct inspector *inspector, const struct sight *waiter,
			struct seen_thread *thread)
{
	uint32_t word = waiter->words[GLIBC_RWLOCK_WORD];

	if (word & GLIBC_RWLOCK_WRITE_PHASE)
		return;
	thread->readers = word >> GLIBC_RWLOCK_READER_SHIFT;
	if (op_table[waiter->sleep.op].is_read)
		add_queued_writer(inspector, waiter, thread);
	else if (waiter->is_still && inspector->look > 1)
		readers_find(inspector, waiter, thread);
}

/* glibc then sleeps for ever on a zero in its own frame. */
static bool is_refused(const struct sight *waiter)
{
	return waiter->lock.type == LOCK_MUTEX && waiter->sleep.names_owner &&
	       !futex_op_locks_pi(waiter->call.op) && !waiter->call.value &&
	       waiter->call.address - waiter->call.sample.sp < DESCRIPTOR_REACH;
}

static void find_holders(const struct inspector *inspector, const struct sight *waiter,
			 struct seen_thread *thread)
{
	if (waiter->lock.type == LOCK_FILE)
		add_file_holder(inspector, waiter, thread);
	else if (waiter->lock.type == LOCK_JOIN)
		add_joined(inspector, waiter, thread);
	else if (is_refused(waiter))
		thread->is_refused = true;
	else if (sight_owner(waiter))
		add_owner(inspector, waiter, sight_owner(waiter), thread);
	else if (waiter->lock.type == LOCK_RWLOCK && waiter->sleep.names_owner)
		add_readers(inspector, waiter, thread);
	else if (waits_inside_libc(inspector, waiter))
		libc_lock_find_holder(inspector, waiter, thread);
}

void holders_destroy(void *found)
{
	free(((struct seen_thread *)found)->holders);
	free(found);
}

/* The answer is the same for all who wait for a lock in the same way, and can be dear. */
void holders_find(struct inspector *inspector, const struct sight *waiter,
		  struct seen_thread *thread)
{
	uint64_t way = (uint64_t)(waiter->lock.type == LOCK_FILE ? waiter->process->pid
								 : sight_owner(waiter))
			       << 32 |
		       inspector->look << 16 | waiter->sleep.op << 1 | waiter->is_still;
	struct seen_thread *found = map_get(&inspector->holders, waiter->lock.id, way);

	if (!found) {
		found = mem_alloc(1, sizeof(*found));
		find_holders(inspector, waiter, found);
		map_put(&inspector->holders, waiter->lock.id, way, found);
	}
	thread->readers = found->readers;
	thread->is_refused = found->is_refused;
	for (size_t i = 0; i < found->holder_count; i++) {
		/* A thread that has only just ended may have let go of the lock since it was read.
		 */
		if (found->holders[i].state == HOLDER_ALIVE || thread->is_confirmed)
			hang_add_holder(thread, found->holders[i]);
	}
}
