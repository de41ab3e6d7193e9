// SPDX-License-Identifier: GPL-2.0
#include "source/live/roster.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/log.h"
#include "base/mem.h"
#include "source/live/libraries.h"
#include "source/live/lineage.h"
#include "source/live/taps.h"
#include "symbols/tasks.h"

#define COMM_BYTES 16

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

/* perf gives 0 for a task outside splat's PID namespace, and -1 for one that is being reaped. */
static bool is_visible(uint32_t id)
{
	return id && id != UINT32_MAX;
}

void roster_clear(struct roster *roster)
{
	map_clear(&roster->tasks, free);
	map_clear(&roster->processes, free);
}

static struct live_task *add_task(struct roster *roster, uint32_t pid, uint32_t tid,
				  uint64_t now_ns)
{
	struct live_process *process = map_get(&roster->processes, pid, 0);
	struct live_task *task = mem_alloc(1, sizeof(*task));

	if (!process) {
		process = mem_alloc(1, sizeof(*process));
		process->pid = pid;
		map_put(&roster->processes, pid, 0, process);
	}
	*task = (struct live_task){ .pid = pid,
				    .tid = tid,
				    .process = process,
				    .next = process->tasks,
				    .is_followed = true,
				    .known_ns = now_ns };
	if (task->next)
		task->next->prev = task;
	process->tasks = task;
	map_put(&roster->tasks, tid, 0, task);
	return task;
}

static struct event task_event(enum event_kind kind, const struct live_task *task,
			       const struct ring_entry *entry)
{
	return (struct event){ .time_ns = entry->time_ns,
			       .pid = task->pid,
			       .tid = task->tid,
			       .cpu = entry->cpu,
			       .kind = kind };
}

static void end_task(struct live *live, struct live_task *task, const struct ring_entry *entry)
{
	struct live_process *process = task->process;
	struct event event = task_event(EVENT_EXIT, task, entry);

	/* The main thread's exit ends the process's holds, even if it never locked. */
	if (task->is_announced || task->tid == task->pid)
		live_emit(live, &event);
	*(task->prev ? &task->prev->next : &process->tasks) = task->next;
	if (task->next)
		task->next->prev = task->prev;
	map_remove(&live->roster.tasks, task->tid, 0);
	taps_exit(live, task);
	free(task);
	if (process->tasks)
		return;
	spaces_exit(live->spaces, process->pid);
	free(map_remove(&live->roster.processes, process->pid, 0));
}

/* Whether the thread runs on, neither gone nor on its way out. If so, gives its name. */
static bool peek_task(struct live *live, const struct live_task *task, text_id *comm)
{
	struct task_entry entry;

	if (!tasks_peek(task->pid, task->tid, &entry))
		return false;
	*comm = names_add_text(live->names, entry.comm, COMM_BYTES);
	return true;
}

struct live_task *roster_add(struct live *live, uint32_t pid, uint32_t tid, const char *comm)
{
	struct live_task *task = roster_get(&live->roster, tid);

	if (task)
		return task;
	task = add_task(&live->roster, pid, tid, clock_now_ns());
	if (comm)
		task->comm = names_add_text(live->names, comm, COMM_BYTES);
	else
		peek_task(live, task, &task->comm);
	return task;
}

void roster_mark_gone(struct roster *roster, struct live_task *task)
{
	task->gone_ns = task->gone_ns ?: clock_now_ns();
	roster->expiry_ns = roster->expiry_ns ?: task->gone_ns;
}

static uint32_t look_up_pid(uint32_t tid)
{
	AUTO_FREE struct task_entry *tasks = NULL;

	return tasks_list(tid, &tasks) > 0 ? tasks[0].pid : 0;
}

/* A known thread of another process is an earlier owner of the id, whose exit was lost. */
static struct live_task *get_current(struct live *live, const struct ring_entry *entry,
				     uint32_t pid, uint32_t tid)
{
	struct live_task *task = roster_get(&live->roster, tid);

	if (!task || task->pid == pid)
		return task;
	end_task(live, task, entry);
	return NULL;
}

static struct live_task *get_or_add(struct live *live, const struct ring_entry *entry, uint32_t pid,
				    uint32_t tid)
{
	struct live_task *task = get_current(live, entry, pid, tid);

	if (task)
		return task;
	task = add_task(&live->roster, pid, tid, entry->time_ns);
	if (!peek_task(live, task, &task->comm))
		roster_mark_gone(&live->roster, task);
	/* It was born amid its parent's attach, with only the side band. */
	if (!live_has_started(live) || map_get(&live->uncounted, pid, 0))
		lineage_take_child(live, NULL, task, entry->time_ns);
	return task;
}

struct live_task *roster_meet(struct live *live, const struct ring_entry *entry, uint32_t tid)
{
	struct live_task *task = NULL;

	if (!entry->has_task)
		task = roster_get(&live->roster, tid)
			       ?: get_or_add(live, entry, look_up_pid(tid), tid);
	else if (is_visible(entry->pid) && is_visible(tid))
		task = get_or_add(live, entry, entry->pid, tid);
	return task && task->pid != live->own_pid ? task : NULL;
}

void roster_announce(struct live *live, struct live_task *task, const struct ring_entry *entry)
{
	if (task->is_announced)
		return;

	struct event event = task_event(EVENT_COMM, task, entry);

	event.task.comm = task->comm;
	task->is_announced = live->sink;
	live_emit(live, &event);
}

static uint32_t inner_tid_of(struct live_task *task)
{
	if (!task->inner_tid)
		task->inner_tid = tasks_inner_tid(task->pid, task->tid) ?: UINT32_MAX;
	return task->inner_tid;
}

uint32_t roster_outer_tid(const struct live_task *task, uint32_t inner_tid)
{
	struct live_process *process = task->process;

	if (process->nesting == NESTING_UNKNOWN && inner_tid_of(process->tasks) != UINT32_MAX)
		process->nesting = process->tasks->inner_tid == process->tasks->tid
					   ? NESTING_NONE
					   : NESTING_NESTED;
	if (process->nesting == NESTING_NONE)
		return inner_tid;
	for (struct live_task *other = process->tasks; other; other = other->next) {
		if (inner_tid_of(other) == inner_tid)
			return other->tid;
	}
	return 0;
}

/* The task may be known already: from /proc, which is ahead of the stream, or from a twin record.
 */
static struct live_task *add_child(struct live *live, const struct ring_entry *entry,
				   const struct task_record *record)
{
	struct live_task *child = get_current(live, entry, record->pid, record->tid);

	if (child && child->has_locked && child->known_ns < entry->time_ns) {
		end_task(live, child, entry);
		child = NULL;
	}
	return child ?: add_task(&live->roster, record->pid, record->tid, entry->time_ns);
}

static void take_fork(struct live *live, const struct ring_entry *entry)
{
	const struct task_record *record = entry->data;
	struct live_task *parent = roster_meet(live, entry, record->parent_tid);

	if (!is_visible(record->pid) || record->tid == record->parent_tid ||
	    (parent && !parent->is_followed))
		return;

	struct live_task *child = add_child(live, entry, record);
	struct event event = task_event(EVENT_FORK, child, entry);

	if (!parent)
		return;
	spaces_fork(live->spaces, parent->pid, child->pid);
	taps_anchor_child(live, parent, child, entry->time_ns);
	lineage_take_child(live, parent, child, entry->time_ns);
	roster_announce(live, parent, entry);
	child->comm = parent->comm;
	child->is_announced = live->sink;
	event.task.parent_pid = parent->pid;
	event.task.parent_tid = parent->tid;
	live_emit(live, &event);
}

/*
 * The kernel ends a task's events, as if it had exited, when it runs a program with more rights.
 * That is just before it maps the program. An exec that fails at that point looks the same, but
 * asking /proc instead would miss a program that is soon over.
 */
static void notice_if_dropped(struct live *live, const struct live_task *task)
{
	if (task->exec.is_unmapped && task->exec.gaps == live->gaps[LOST_LOCKS])
		live_notice_missed(
			live,
			"%s (%u) is a setuid or otherwise privileged program, which the kernel stops following, unless it failed to start; attach to it with -p",
			names_text(live->names, task->comm) ?: "?", task->pid);
}

static void take_exit(struct live *live, const struct ring_entry *entry)
{
	const struct task_record *record = entry->data;
	struct live_task *task = roster_get(&live->roster, record->tid);

	if (!task)
		return;
	if (!live->system_wide)
		notice_if_dropped(live, task);
	end_task(live, task, entry);
}

/* A thread that calls exec takes over its process's id, and its own vanishes without an exit. */
static void take_exec(struct live *live, struct live_task *task, const struct ring_entry *entry)
{
	for (struct live_task *other = task->process->tasks, *next; other; other = next) {
		next = other->next;
		if (other != task)
			end_task(live, other, entry);
	}
	spaces_exec(live->spaces, task->pid);
	task->call.return_address = 0;
	task->is_blocked = false;
	task->exec.is_unmapped = true;
	task->exec.gaps = live->gaps[LOST_LOCKS];
	taps_anchor(live, task);
}

static void take_comm(struct live *live, const struct ring_entry *entry)
{
	const struct comm_record *record = entry->data;
	bool is_exec = record->header.misc & PERF_RECORD_MISC_COMM_EXEC;
	struct live_task *task = is_exec ? roster_meet(live, entry, record->tid)
					 : roster_get(&live->roster, record->tid);

	if (!task)
		return;

	struct event event = task_event(is_exec ? EVENT_EXEC : EVENT_COMM, task, entry);

	if (is_exec)
		take_exec(live, task, entry);
	event.task.comm = task->comm = names_add_text(live->names, record->comm, COMM_BYTES);
	task->is_announced = live->sink;
	live_emit(live, &event);
}

static void take_mmap(struct live *live, const struct ring_entry *entry)
{
	const struct mmap_record *record = entry->data;
	struct live_task *task = roster_meet(live, entry, record->tid);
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
	task->exec.is_unmapped = false;
	spaces_map(live->spaces, task->pid, &mapping);
	libraries_take_mapping(live, task->pid, &mapping);
}

void roster_take_side_band(struct live *live, const struct ring_entry *entry)
{
	switch (((const struct perf_event_header *)entry->data)->type) {
	case PERF_RECORD_FORK:
		take_fork(live, entry);
		break;
	case PERF_RECORD_EXIT:
		take_exit(live, entry);
		break;
	case PERF_RECORD_COMM:
		take_comm(live, entry);
		break;
	case PERF_RECORD_MMAP2:
		take_mmap(live, entry);
		break;
	case PERF_RECORD_SWITCH:
		lineage_take_switch(live, entry);
		break;
	default:
		break;
	}
}

static void check_task(struct live *live, struct live_task *task)
{
	text_id comm;

	if (!peek_task(live, task, &comm)) {
		roster_mark_gone(&live->roster, task);
	} else if (comm != task->comm) {
		task->comm = comm;
		if (task->is_announced) {
			task->is_announced = false;
			roster_announce(live, task, &(struct ring_entry){ live_stream_ns(live) });
		}
	}
}

void roster_sweep(struct live *live)
{
	bool is_in_doubt = live->roster.is_in_doubt;

	if (!is_in_doubt && !live->roster.has_unheard)
		return;
	live->roster.is_in_doubt = false;
	map_for_each(slot, &live->roster.tasks) {
		struct live_task *task = slot->value;

		if (is_in_doubt || task->is_unheard)
			check_task(live, task);
	}
}

void roster_expire(struct live *live)
{
	AUTO_FREE struct live_task **gone = NULL;
	size_t count = 0;

	if (!live->roster.expiry_ns || live->roster.expiry_ns > live->merge.now_ns)
		return;
	live->roster.expiry_ns = 0;
	map_for_each(slot, &live->roster.tasks) {
		struct live_task *task = slot->value;

		if (task->gone_ns > live->merge.now_ns)
			roster_mark_gone(&live->roster, task);
		if (!task->gone_ns || task->gone_ns > live->merge.now_ns)
			continue;
		gone = mem_grow(gone, count, sizeof(struct live_task *));
		gone[count++] = task;
	}
	for (size_t i = 0; i < count; i++)
		end_task(live, gone[i], &(struct ring_entry){ live_stream_ns(live) });
}
