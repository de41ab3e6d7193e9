/* SPDX-License-Identifier: GPL-2.0 */
/* Finds the tasks that the user asked for. Changes nothing in the kernel. */
#pragma once

#include "symbols/tasks.h"

/* With nothing set, the whole system. */
struct target {
	/* A child of splat that has not called exec yet, and the words that it will run. */
	uint32_t command_pid;
	char *const *command_argv;
	const uint32_t *pids;
	size_t pid_count;
	const uint32_t *tids;
	size_t tid_count;
	const char *comm;
	const char *cgroup;
	/* Also the descendants that those processes have already. */
	bool with_children;
};

/* A process, or with `tid` only that thread of it. */
struct choice {
	uint32_t pid;
	uint32_t tid;
};

struct targets {
	/* What was there at the start, but for the command; for the whole system, every process. */
	struct choice *choices;
	size_t count;
	/* The descendants that exist and were not asked for. */
	size_t left_out;
	uint32_t command_pid;
	bool is_system;
	/* --comm, and whether it names threads because no process has the name. */
	const char *comm;
	bool by_thread;
	/* The directory of --cgroup. */
	char *cgroup;
	/* As stream_info.target. */
	char heading[128];
};

/* Returns 0, or a negative errno after reporting it. Call targets_clear() either way. */
int targets_find(struct targets *targets, const struct target *target);
void targets_notice_left_out(const struct targets *targets);
/* Adds the descendants of the chosen processes that are not chosen yet. Returns how many. */
size_t targets_add_descendants(struct targets *targets);
/* Fills `found` with what has the name, or is in the cgroup, by now. */
void targets_find_again(const struct targets *targets, struct targets *found);
void targets_clear(struct targets *targets);

static inline bool task_is_traceable(const struct task_entry *task)
{
	return !task->is_kernel && task->state != 'Z' && task->state != 'X';
}
