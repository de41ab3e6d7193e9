// SPDX-License-Identifier: GPL-2.0
#include "source/kernel/targets.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>

#include "base/log.h"
#include "base/map.h"
#include "base/mem.h"
#include "probe/library.h"
#include "symbols/tasks.h"

/* The kernel cuts a task's name to this length. */
#define COMM_LENGTH 15

static void choose(struct targets *targets, uint32_t pid, uint32_t tid)
{
	targets->choices = mem_grow(targets->choices, targets->count, sizeof(*targets->choices));
	targets->choices[targets->count++] = (struct choice){ pid, tid };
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
static PRINTF_LIKE(2, 3) void describe(struct targets *targets, const char *format, ...)
{
	char *text = targets->heading;
	size_t used = strlen(text);
	va_list args;

	va_start(args, format);
	vsnprintf(text + used, sizeof(targets->heading) - used, format, args);
	va_end(args);
}

static const char *comma(const struct targets *targets)
{
	return targets->heading[0] ? ", " : "";
}

static int find_id(struct targets *targets, uint32_t id, bool one_thread)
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
			runs |= task_is_traceable(&tasks[i]);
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
	if (named->pid == (uint32_t)getpid())
		return log_error(-EINVAL, "%s %u is this splat itself; name another", noun, id);
	choose(targets, named->pid, one_thread ? id : 0);
	describe(targets, "%s%s (%s%u)", comma(targets), named->comm, one_thread ? "thread " : "",
		 one_thread ? id : named->pid);
	return 0;
}

size_t targets_add_descendants(struct targets *targets)
{
	AUTO_FREE struct process_entry *processes = NULL;
	size_t count = tasks_list_processes(&processes);
	size_t first = targets->count;
	struct map chosen = { 0 };

	for (size_t i = 0; i < targets->count; i++) {
		if (!targets->choices[i].tid)
			map_put(&chosen, targets->choices[i].pid, 0, targets);
	}
	/* PIDs wrap, so a child may be listed before its parent. */
	for (size_t before = SIZE_MAX; before != targets->count;) {
		before = targets->count;
		for (size_t i = 0; i < count; i++) {
			uint32_t pid = processes[i].pid;

			if (pid == (uint32_t)getpid() || map_get(&chosen, pid, 0) ||
			    !map_get(&chosen, processes[i].parent_pid, 0))
				continue;
			map_put(&chosen, pid, 0, targets);
			choose(targets, pid, 0);
		}
	}
	map_clear(&chosen, NULL);
	return targets->count - first;
}

static void consider_descendants(struct targets *targets, bool are_wanted)
{
	size_t count = targets_add_descendants(targets);

	if (are_wanted && count)
		describe(targets, " and %zu descendant%s", count, count == 1 ? "" : "s");
	targets->left_out = are_wanted ? 0 : count;
	targets->count -= targets->left_out;
}

void targets_notice_left_out(const struct targets *targets)
{
	size_t count = targets->left_out;

	if (count)
		log_notice(
			"leaving out %zu process%s that the target has started; --children adds %s",
			count, count == 1 ? "" : "es", count == 1 ? "it" : "them");
}

int targets_find(struct targets *targets, const struct target *target)
{
	int error = 0;

	*targets = (struct targets){ .comm = target->comm, .command_pid = target->command_pid };
	targets->is_system = !target->command_pid && !target->pid_count && !target->tid_count &&
			     !target->comm && !target->cgroup;
	if (targets->is_system) {
		choose_processes(targets, NULL);
		describe(targets, "the whole system");
	}
	if (target->command_pid)
		describe(targets, "%.100s (%u)",
			 command_shell_string(target->command_argv) ?: target->command_argv[0],
			 target->command_pid);
	for (size_t i = 0; !error && i < target->pid_count; i++)
		error = find_id(targets, target->pids[i], false);
	for (size_t i = 0; !error && i < target->tid_count; i++)
		error = find_id(targets, target->tids[i], true);
	if (!error && target->comm) {
		error = find_name(targets, target->comm);
		describe(targets, "%stasks named %s", comma(targets), target->comm);
	}
	if (!error && target->cgroup) {
		error = find_cgroup(targets, target->cgroup);
		describe(targets, "%scgroup %s", comma(targets), target->cgroup);
	}
	if (!error && (target->with_children || target->pid_count))
		consider_descendants(targets, target->with_children);
	return error;
}

void targets_find_again(const struct targets *targets, struct targets *found)
{
	*found = (struct targets){ 0 };
	if (targets->comm)
		(targets->by_thread ? choose_threads : choose_processes)(found, targets->comm);
	if (targets->cgroup)
		choose_members(found, targets->cgroup);
}

void targets_clear(struct targets *targets)
{
	free(targets->choices);
	free(targets->cgroup);
	*targets = (struct targets){ 0 };
}
