/* SPDX-License-Identifier: GPL-2.0 */
/* The engines that use the kernel: uprobe and futex. */
#pragma once

#include "probe/exits.h"
#include "source/source.h"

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
};

/* All that it points to must outlive the source. */
struct live_config {
	enum engine engine;
	/* The user left the choice to splat: a libc that uprobes cannot model gets the futex
	 * engine. */
	bool engine_is_auto;
	struct target target;
	const char *const *libs;
	size_t lib_count;
	unsigned int types;
	bool want_stacks;
	bool want_sched;
	enum exit_probes exit_probes;
	/* Of each per-CPU ring, and of each copy of a stack; 0 for the defaults. */
	size_t buffer_bytes;
	size_t stack_bytes;
	/* The share of all CPU time, 0 to 1, past which a system-wide run drops to futex; 0 for
	 * never. */
	double max_overhead;
};

/* Whether this process may use these engines at all. Changes nothing and prints nothing. */
bool live_has_rights(void);

/* Returns 0, or a negative errno after reporting it and undoing everything. */
int live_source_create(const struct live_config *config, struct names *names,
		       struct source **source);
