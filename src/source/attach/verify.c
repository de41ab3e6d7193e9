// SPDX-License-Identifier: GPL-2.0
/*
 * Attaches to a process's threads, and verifies that none was overlooked. A thread that had no
 * events yet made its children with no record, and no listing is whole while threads come and go.
 * So splat goes on until it knows as many threads as the kernel counts at one instant.
 */
#include "base/io.h"
#include "base/mem.h"
#include "source/attach/inherit.h"

/* How long splat keeps trying: before the start, and when it also has to obey Ctrl-C. */
#define PATIENCE_NS (2 * NS_PER_S)
#define LATE_PATIENCE_NS (300 * NS_PER_MS)
/* One slow step is no reason to give up. */
#define LEAST_TRIES 4
/* Longer than a fork is kept from its CPU on a busy machine. Slower ones are dealt with later. */
#define FORK_WAIT_NS (50 * NS_PER_MS)
#define FORK_POLL_US 500
/* Attaching to newcomers pauses after this long, for the rings, -d and Ctrl-C. */
#define NEWCOMERS_NS (200 * NS_PER_MS)

/* With `comm` NULL, asks /proc. */
static int attach_thread(struct attach *attach, struct choice choice, uint32_t tid,
			 const char *comm)
{
	struct stream *stream = attach->stream;
	struct stream_task *task =
		stream_get_task(stream, &(struct event){ clock_now_ns(), choice.pid, tid });

	if (comm)
		task->comm = names_add_text(stream->names, comm, TASK_COMM_BYTES);
	else
		stream_read_comm(stream, task);
	task->is_followed = !choice.tid;
	return inherit_attach(attach, task);
}

/*
 * The threads that were alive from before_ns until now, and that have their events or will never
 * run again. The kernel counts a thread for a while after its exit, and a main thread to the end.
 */
static size_t count_known(const struct task_table *tasks, uint32_t pid, uint64_t before_ns)
{
	const struct stream_process *process = map_get(&tasks->processes, pid, 0);
	size_t count = 0;

	for (const struct stream_task *task = process ? process->tasks : NULL; task;
	     task = task->next) {
		if (task->known_ns < before_ns)
			count += !task->gone_ns || tasks->proc->exists(pid, task->tid);
	}
	return count;
}

static bool knows_all_threads(struct attach *attach, uint32_t pid)
{
	struct stream *stream = attach->stream;
	uint64_t before_ns = clock_now_ns();
	size_t threads = stream->tasks.proc->count(pid);

	if (!stream_catch_up(stream) || attach->unattached_count || stream->tasks.is_stale)
		return false;
	return count_known(&stream->tasks, pid, before_ns) >= threads;
}

/* Such a thread may soon make the next one and exit, so this takes the quickest listing. */
static int attach_overlooked(struct attach *attach, uint32_t pid)
{
	struct stream *stream = attach->stream;
	AUTO_FREE uint32_t *tids = NULL;
	int error = 0;

	stream_expire_tasks(stream);
	for (size_t left = stream->tasks.proc->list_ids(pid, &tids); !error && left > 0; left--) {
		uint32_t tid = tids[left - 1];

		if (task_table_get(&stream->tasks, tid))
			continue;
		/* Its fork may have been recorded since the last look. */
		stream_catch_up(stream);
		if (!task_table_get(&stream->tasks, tid))
			error = attach_thread(attach, (struct choice){ pid }, tid, NULL);
		if (stream_has_started(stream))
			attach->ops->report(attach->context, tid, error);
	}
	return error;
}

static uint32_t first_unverified(const struct attach *attach)
{
	map_for_each(slot, &attach->unverified)
		return (uint32_t)slot->a;
	return 0;
}

static void give_up(struct attach *attach, uint32_t pid)
{
	map_clear(&attach->unverified, NULL);
	if (!pid || attach->has_told_churn)
		return;
	attach->has_told_churn = true;
	stream_notice_missed(
		attach->stream,
		"the threads of process %u come and go faster than splat can attach to them, so some may be missed; run it as splat's command instead",
		pid);
}

static int verify(struct attach *attach)
{
	struct stream *stream = attach->stream;
	bool has_started = stream_has_started(stream);
	uint64_t end_ns = clock_now_ns() + (has_started ? LATE_PATIENCE_NS : PATIENCE_NS);
	int error = 0;

	for (unsigned int tries = 0; !error;) {
		bool is_level = stream_catch_up(stream);

		stream_poll_tasks(stream);

		bool has_attached = inherit_attach_unconfirmed(attach);
		uint32_t pid = first_unverified(attach);

		/* Behind a backlog nothing can be counted, and later rounds go on. */
		if ((!has_attached && !pid) || (!is_level && has_started) || io_is_told_to_stop())
			return 0;
		if (!has_attached && knows_all_threads(attach, pid)) {
			map_remove(&attach->unverified, pid, 0);
		} else if (++tries > LEAST_TRIES && clock_now_ns() >= end_ns) {
			give_up(attach, pid);
			return 0;
		} else if (!has_attached) {
			error = attach_overlooked(attach, pid);
		}
	}
	map_clear(&attach->unverified, NULL);
	return error;
}

int attach_choice(struct attach *attach, struct choice choice)
{
	struct stream *stream = attach->stream;
	AUTO_FREE struct task_entry *tasks = NULL;

	if (attach->ops->select)
		attach->ops->select(attach->context, choice);

	ssize_t count = stream->tasks.proc->list(choice.pid, &tasks);
	int error = (int)MIN(count, 0);

	for (ssize_t i = 0; !error && i < count; i++) {
		if (task_is_traceable(&tasks[i]) && !task_table_get(&stream->tasks, tasks[i].tid) &&
		    (!choice.tid || tasks[i].tid == choice.tid))
			error = attach_thread(attach, choice, tasks[i].tid, tasks[i].comm);
	}
	if (error || choice.pid == attach->command_pid)
		return error;
	/* By the time of its first event, the process may be gone. */
	spaces_read_proc(stream->spaces, choice.pid);
	/* The listing may have had only a main thread that has exited. */
	if (!choice.tid && inherit_is_needed(attach) && stream->tasks.proc->count(choice.pid) > 1)
		map_put(&attach->unverified, choice.pid, 0, attach);
	return verify(attach);
}

int attach_settle(struct attach *attach)
{
	uint64_t end_ns = clock_now_ns() + FORK_WAIT_NS;

	for (;;) {
		bool may_fork = inherit_check_forks(attach);
		size_t markers = attach->marker_count;
		int error = verify(attach);

		if (error || clock_now_ns() >= end_ns ||
		    (!may_fork && attach->marker_count == markers))
			return error;
		usleep(FORK_POLL_US);
	}
}

void attach_keep_up(struct attach *attach)
{
	if (attach->unattached_count || attach->unverified.count)
		verify(attach);
}

static bool is_traced(const struct task_table *tasks, struct choice choice)
{
	return choice.tid ? task_table_get(tasks, choice.tid)
			  : map_get(&tasks->processes, choice.pid, 0);
}

static bool is_alive(const struct proc_ops *proc, struct choice choice)
{
	struct task_entry task;

	return (proc->peek(choice.pid, choice.tid ?: choice.pid, &task) &&
		task_is_traceable(&task)) ||
	       (!choice.tid && proc->count(choice.pid) > 1);
}

static void attach_newcomer(struct attach *attach, struct choice choice)
{
	struct stream *stream = attach->stream;

	/* A target's child may be in /proc before the stream has got to its fork. */
	stream_catch_up(stream);
	if (is_traced(&stream->tasks, choice))
		return;
	attach->newcomer_pid = choice.pid;
	stream_notify(stream, on_mapping, choice.pid, NULL);
	attach->ops->report(attach->context, choice.pid, attach_choice(attach, choice));
	attach->newcomer_pid = 0;

	const struct stream_task *task = task_table_get(&stream->tasks, choice.tid ?: choice.pid);

	if (!task || !task->since_ns || task->gone_ns || attach->has_told_newcomer)
		return;
	attach->has_told_newcomer = true;
	stream_notice_missed(
		stream,
		"now tracing %u too; splat misses the first seconds of a newcomer that is no child of a target",
		task->tid);
}

bool attach_newcomers(struct attach *attach, const struct choice *choices, size_t count)
{
	const struct task_table *tasks = &attach->stream->tasks;
	uint64_t end_ns = clock_now_ns() + NEWCOMERS_NS;

	for (size_t i = 0; i < count; i++) {
		if (is_traced(tasks, choices[i]) || !is_alive(tasks->proc, choices[i]))
			continue;
		if (clock_now_ns() >= end_ns)
			return false;
		attach_newcomer(attach, choices[i]);
	}
	return true;
}
