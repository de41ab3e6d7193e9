/* SPDX-License-Identifier: GPL-2.0 */
/* Finds the tasks that the user asked for. Each int is 0, or a negative errno after reporting it.
 */
#pragma once

#include "source/live/state.h"

/* A process, or with `tid` only that thread of it. */
struct choice {
	uint32_t pid;
	uint32_t tid;
};

struct targets {
	/* What was there at the start; for the whole system, every process. */
	struct choice *choices;
	size_t count;
	/* The directory of --cgroup. */
	char *cgroup;
	/* --comm names threads, as no process has the name. */
	bool by_thread;
	bool has_newcomers;
	uint64_t rescan_ns;
};

/* Sets live->targets and info.target. Changes nothing in the kernel. */
int targets_find(struct live *live);
void targets_destroy(struct targets *targets);
/* Opens the events on them, but leaves them to be connected. */
int targets_attach(struct live *live);
/*
 * Attaches to newcomers, and catches up with mappings that single threads do not report. Returns
 * false if it should be called again soon.
 */
bool targets_rescan(struct live *live);
/* Whether all targets are gone and no more can come. */
bool targets_are_gone(const struct live *live);
