/* SPDX-License-Identifier: GPL-2.0 */
/* The perf events that are open on the targets, or on every task. */
#pragma once

#include "source/live/state.h"

struct taps *taps_create(void);
/* Closes every event. */
void taps_destroy(struct live *live);

/*
 * Opens the specs from `first` on, on a task or with NULL on all tasks. Before the start, only the
 * side band is recorded until taps_connect(). These two return 0 or a negative errno (-ESRCH: the
 * task is gone) and print nothing.
 */
int taps_open(struct live *live, const struct live_task *task, size_t first);
int taps_connect(struct live *live);
/* Opens one more event on all tasks, and stops the others that record that trace event. */
int taps_replace(struct live *live, const struct perf_spec *spec);
/* Stops the probes that are open on all tasks, and frees their processes of them. */
void taps_drop_probes(struct live *live);
/* Says, once, that a newcomer cannot be traced. */
void taps_complain(struct live *live, uint32_t tid, int error);

/* The task has just left the roster. */
void taps_exit(struct live *live, const struct live_task *task);
/* Keeps the breakpoints in the task's process, on kernels where that takes an anchor. */
void taps_anchor(struct live *live, const struct live_task *task);
void taps_anchor_child(struct live *live, const struct live_task *parent,
		       const struct live_task *child, uint64_t fork_ns);

void taps_stop(struct live *live);
/* Closes the events of tasks that are gone with all their descendants. */
void taps_prune(struct live *live);
uint64_t taps_cpu_ns(const struct live *live);
/* All that the kernel says the events have lost, by ring. */
void taps_losses(const struct live *live, uint64_t lost[RINGS_COUNT]);
