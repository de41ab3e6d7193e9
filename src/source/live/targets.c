// SPDX-License-Identifier: GPL-2.0
#include "source/live/targets.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>

#include "base/io.h"
#include "base/log.h"
#include "base/mem.h"
#include "probe/library.h"
#include "source/live/census.h"
#include "source/live/libraries.h"
#include "source/live/lineage.h"
#include "source/live/taps.h"
#include "symbols/tasks.h"

/* The kernel cuts a task's name to this length. */
#define COMM_LENGTH 15
/* Looking for newcomers may take this fraction of splat's time. */
#define RESCAN_SHARE 200
/* Attaching to newcomers pauses after this long, for the rings, -d and Ctrl-C. */
#define NEWCOMERS_NS (200 * NS_PER_MS)

static void choose(struct targets *targets, uint32_t pid, uint32_t tid)
{
	targets->choices = mem_grow(targets->choices, targets->count, sizeof(*targets->choices));
	targets->choices[targets->count++] = (struct choice){ pid, tid };
}

static bool is_traceable(const struct task_entry *task)
{
	return !task->is_kernel && task->state != 'Z' && task->state != 'X';
}

static bool process_is_named(uint32_t pid, const char *name)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/comm", pid);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	char comm[COMM_LENGTH + 2];
	ssize_t size = fd < 0 ? 0 : read(fd, comm, sizeof(comm));
	size_t length = strnlen(name, COMM_LENGTH);

	return size == (ssize_t)length + 1 && !memcmp(comm, name, length);
}

/* Every process, or those with a name. It runs every second, so it reads as little as it can. */
static void choose_processes(struct targets *targets, const char *name)
{
	AUTO_CLOSEDIR DIR *proc = opendir("/proc");

	for (const struct dirent *entry; proc && (entry = readdir(proc));) {
		uint32_t pid = (uint32_t)strtoul(entry->d_name, NULL, 10);

		if (pid && pid != (uint32_t)getpid() && (!name || process_is_named(pid, name)))
			choose(targets, pid, 0);
	}
}

static void choose_threads(struct targets *targets, const char *name)
{
	AUTO_FREE struct task_entry *tasks = NULL;
	ssize_t count = tasks_list(0, &tasks);

	for (ssize_t i = 0; i < count; i++) {
		if (tasks[i].pid != (uint32_t)getpid() &&
		    !strncmp(tasks[i].comm, name, COMM_LENGTH))
			choose(targets, tasks[i].pid, tasks[i].tid);
	}
}

static void choose_members(struct targets *targets, const char *cgroup)
{
	AUTO_FREE char *path = mem_printf("%s/cgroup.procs", cgroup);
	AUTO_FCLOSE FILE *members = fopen(path, "re");
	AUTO_CLOSEDIR DIR *dir = opendir(cgroup);

	for (char line[32]; members && fgets(line, sizeof(line), members);) {
		uint32_t pid = (uint32_t)strtoul(line, NULL, 10);

		if (pid && pid != (uint32_t)getpid())
			choose(targets, pid, 0);
	}
	for (const struct dirent *entry; dir && (entry = readdir(dir));) {
		if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") ||
		    !strcmp(entry->d_name, ".."))
			continue;

		AUTO_FREE char *child = mem_printf("%s/%s", cgroup, entry->d_name);

		choose_members(targets, child);
	}
}

static int find_cgroup(struct targets *targets, const char *name)
{
	static const char *const roots[] = { "", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/",
					     "/sys/fs/cgroup/systemd/" };

	for (size_t i = name[0] != '/'; i < ARRAY_SIZE(roots); i++) {
		AUTO_FREE char *members = mem_printf("%s%s/cgroup.procs", roots[i], name);

		if (!access(members, R_OK)) {
			targets->cgroup = mem_printf("%s%s", roots[i], name);
			choose_members(targets, targets->cgroup);
			return 0;
		}
	}
	return log_error(
		-ENOENT,
		"no cgroup %s; give a directory under /sys/fs/cgroup, as /proc/PID/cgroup shows it",
		name);
}

static int find_name(struct targets *targets, const char *name)
{
	size_t before = targets->count;

	choose_processes(targets, name);
	targets->by_thread = targets->count == before;
	if (targets->by_thread)
		choose_threads(targets, name);
	if (targets->count == before)
		return log_error(-ESRCH,
				 "no process or thread is named '%s'; see 'ps -eLo pid,tid,comm'",
				 name);
	return 0;
}

/* Adds a part to the heading. What does not fit is cut. */
static PRINTF_LIKE(2, 3) void describe(struct live *live, const char *format, ...)
{
	char *text = live->source.info.target;
	size_t used = strlen(text);
	va_list args;

	va_start(args, format);
	vsnprintf(text + used, sizeof(live->source.info.target) - used, format, args);
	va_end(args);
}

static const char *comma(const struct live *live)
{
	return live->source.info.target[0] ? ", " : "";
}

static int find_id(struct live *live, uint32_t id, bool one_thread)
{
	const char *noun = one_thread ? "thread" : "process";
	AUTO_FREE struct task_entry *tasks = NULL;
	ssize_t count = id ? tasks_list(id, &tasks) : 0;
	const struct task_entry *named = NULL;
	bool runs = false;

	for (ssize_t i = 0; i < count; i++) {
		if (tasks[i].tid == id)
			named = &tasks[i];
		if (tasks[i].tid == id || !one_thread)
			runs |= is_traceable(&tasks[i]);
	}
	if (!named)
		return log_error(-ESRCH, "no such %s: %u; see 'ps -eLo pid,tid,comm'", noun, id);
	if (named->is_kernel)
		return log_error(
			-EINVAL,
			"%s (%u) is a kernel thread and has no user-space locks; try 'perf lock'",
			named->comm, id);
	if (!runs)
		return log_error(-ESRCH, "%s %u has exited; name one that runs", noun, id);
	if (named->pid == live->own_pid)
		return log_error(-EINVAL, "%s %u is this splat itself; name another", noun, id);
	choose(live->targets, named->pid, one_thread ? id : 0);
	describe(live, "%s%s (%s%u)", comma(live), named->comm, one_thread ? "thread " : "",
		 one_thread ? id : named->pid);
	return 0;
}

int targets_find(struct live *live)
{
	const struct target *target = &live->config.target;
	struct targets *targets = live->targets = mem_alloc(1, sizeof(*targets));
	int error = 0;

	if (live->system_wide) {
		choose_processes(targets, NULL);
		describe(live, "the whole system");
	}
	if (target->command_pid)
		describe(live, "%.100s (%u)",
			 command_shell_string(target->command_argv) ?: target->command_argv[0],
			 target->command_pid);
	for (size_t i = 0; !error && i < target->pid_count; i++)
		error = find_id(live, target->pids[i], false);
	for (size_t i = 0; !error && i < target->tid_count; i++)
		error = find_id(live, target->tids[i], true);
	if (!error && target->comm) {
		error = find_name(targets, target->comm);
		describe(live, "%stasks named %s", comma(live), target->comm);
	}
	if (!error && target->cgroup) {
		error = find_cgroup(targets, target->cgroup);
		describe(live, "%scgroup %s", comma(live), target->cgroup);
	}
	return error;
}

void targets_destroy(struct targets *targets)
{
	if (!targets)
		return;
	free(targets->choices);
	free(targets->cgroup);
	free(targets);
}

static int attach_thread(struct live *live, struct choice choice, uint32_t tid, const char *comm)
{
	struct live_task *task = roster_add(live, choice.pid, tid, comm);

	task->is_followed = !choice.tid;
	return lineage_attach(live, task);
}

static int attach_listed(struct live *live, struct choice choice)
{
	AUTO_FREE struct task_entry *tasks = NULL;
	ssize_t count = tasks_list(choice.pid, &tasks);
	int error = (int)MIN(count, 0);

	for (ssize_t i = 0; !error && i < count; i++) {
		if (is_traceable(&tasks[i]) && !roster_get(&live->roster, tasks[i].tid) &&
		    (!choice.tid || tasks[i].tid == choice.tid))
			error = attach_thread(live, choice, tasks[i].tid, tasks[i].comm);
	}
	return error;
}

static int attach_choice(struct live *live, struct choice choice)
{
	int error = attach_listed(live, choice);

	if (error || choice.pid == live->config.target.command_pid)
		return error;
	/* By the time of its first event, the process may be gone. */
	spaces_read_proc(live->spaces, choice.pid);
	/* The listing may have had only a main thread that has exited. */
	if (!choice.tid && tasks_count(choice.pid) > 1)
		census_demand(live, choice.pid);
	return census_take(live);
}

/* Forks and exits are recorded before the listing, so that no task falls between the two. */
static int attach_everything(struct live *live)
{
	AUTO_FREE struct task_entry *tasks = NULL;
	int error = taps_open(live, NULL, 0);

	if (error)
		return perf_report(&live->perf, error, "the whole system");

	ssize_t count = tasks_list(0, &tasks);

	for (ssize_t i = 0; i < count; i++) {
		if (is_traceable(&tasks[i]))
			roster_add(live, tasks[i].pid, tasks[i].tid, tasks[i].comm);
	}
	return 0;
}

static int attach_or_report(struct live *live, struct choice choice)
{
	int error = attach_choice(live, choice);
	AUTO_FREE char *what = mem_printf("process %u", choice.pid);

	return error ? perf_report(&live->perf, error, what) : 0;
}

int targets_attach(struct live *live)
{
	uint32_t command_pid = live->config.target.command_pid;
	int error = 0;

	if (live->system_wide)
		return attach_everything(live);
	if (command_pid)
		error = attach_or_report(live, (struct choice){ .pid = command_pid });
	/* After a signal the run ends as it starts. */
	for (size_t i = 0; !error && i < live->targets->count && !io_is_told_to_stop(); i++)
		error = attach_or_report(live, live->targets->choices[i]);
	if (error)
		return error;
	error = census_take_last(live);
	return error ? perf_report(&live->perf, error, "a new thread") : 0;
}

static bool is_watched(const struct live *live, struct choice choice)
{
	return choice.tid ? roster_get(&live->roster, choice.tid) != NULL
			  : map_get(&live->roster.processes, choice.pid, 0) != NULL;
}

static bool is_alive(struct choice choice)
{
	struct task_entry task;

	return (tasks_peek(choice.pid, choice.tid ?: choice.pid, &task) && is_traceable(&task)) ||
	       (!choice.tid && tasks_count(choice.pid) > 1);
}

static void notice_newcomer(struct live *live, struct choice choice)
{
	const struct live_task *task = roster_get(&live->roster, choice.tid ?: choice.pid);

	if (!task || !task->since_ns || task->gone_ns || live->targets->has_newcomers)
		return;
	live->targets->has_newcomers = true;
	live_notice_missed(
		live,
		"now tracing %u too; splat misses the first seconds of a newcomer that is no child of a target",
		task->tid);
}

static void attach_newcomer(struct live *live, struct choice choice)
{
	/* A target's child may be in /proc before the stream has got to its fork. */
	live_catch_up(live);
	if (is_watched(live, choice))
		return;
	live->newcomer_pid = choice.pid;
	libraries_take_process(live, choice.pid);
	taps_complain(live, choice.pid, attach_choice(live, choice));
	notice_newcomer(live, choice);
	live->newcomer_pid = 0;
}

/* Returns false if some are left for the next round. */
static bool attach_newcomers(struct live *live, const struct targets *found)
{
	uint64_t end_ns = clock_now_ns() + NEWCOMERS_NS;

	for (size_t i = 0; i < found->count; i++) {
		if (is_watched(live, found->choices[i]) || !is_alive(found->choices[i]))
			continue;
		if (clock_now_ns() >= end_ns)
			return false;
		attach_newcomer(live, found->choices[i]);
	}
	return true;
}

bool targets_rescan(struct live *live)
{
	struct targets *targets = live->targets;
	const char *name = live->config.target.comm;
	struct targets found = { 0 };
	uint64_t begin_ns = clock_now_ns();

	if (live->system_wide || begin_ns < targets->rescan_ns)
		return true;
	map_for_each(slot, &live->roster.processes) {
		const struct live_process *process = slot->value;

		if (!process->tasks->is_followed)
			spaces_read_proc(live->spaces, process->pid);
	}
	if (name)
		(targets->by_thread ? choose_threads : choose_processes)(&found, name);
	if (targets->cgroup)
		choose_members(&found, targets->cgroup);
	targets->rescan_ns =
		begin_ns + MIN((clock_now_ns() - begin_ns) * RESCAN_SHARE, 5 * NS_PER_S);

	bool is_done = attach_newcomers(live, &found);

	free(found.choices);
	if (!is_done)
		targets->rescan_ns = 0;
	return is_done;
}

bool targets_are_gone(const struct live *live)
{
	const struct target *target = &live->config.target;

	return !live->system_wide && !target->command_pid && !target->comm && !target->cgroup &&
	       !live->roster.tasks.count;
}
