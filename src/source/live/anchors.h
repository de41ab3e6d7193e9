/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Where the kernel trades events between tasks (see perf.c), one task's exit can take the
 * breakpoints out of a process that lives on. An event that is not inherited stays with its thread
 * and keeps them in, so there each process gets one for each probe event as soon as it is born.
 *
 * Every function but anchors_create() takes NULL, for a kernel that needs no anchors. An int is 0
 * or a negative errno, and nothing is printed.
 */
#pragma once

#include "source/live/perf.h"

struct anchors;

/*
 * Starts a thread for each ring of `births`, which alone reads it and anchors the processes that it
 * tells of. Call anchors_destroy() either way.
 */
int anchors_create(const struct perf_rings *births, struct anchors **result);
void anchors_destroy(struct anchors *anchors);

/* Adds a probe event to those that anchors_hold() opens. */
void anchors_add_event(struct anchors *anchors, int id);
/* Anchors a process by this thread, unless another one does that. */
int anchors_hold(struct anchors *anchors, uint32_t pid, uint32_t tid);
/* Since when a process has been anchored; now if it is not, and 0 if it need not be. */
uint64_t anchors_since_ns(struct anchors *anchors, uint32_t pid);
/* A thread has exited. `heir` is one that is left in its process, or 0. */
int anchors_pass_on(struct anchors *anchors, uint32_t pid, uint32_t tid, uint32_t heir);
