/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Keeps the breakpoints in each process on kernels before 6.12. Those swap the inherited events of
 * two tasks at a switch (see perf.c), and then one task's exit can take the breakpoints out of a
 * process that lives on. An event that is not inherited stays with its thread, so each process
 * gets one such "keeper" for each probe event as soon as it is born.
 *
 * Every function but keepers_create() takes NULL, for a kernel that needs none. An int is 0 or a
 * negative errno, and nothing is printed.
 */
#pragma once

#include "source/kernel/perf.h"

struct keepers;

/*
 * Starts a thread for each ring of `births`, which alone reads it and gives keepers to the
 * processes that it tells of. It reports its failure. Call keepers_destroy() either way.
 */
int keepers_create(const struct perf_rings *births, struct keepers **result);
void keepers_destroy(struct keepers *keepers);
/* Adds a probe event to those that keepers_open() opens. */
void keepers_add_event(struct keepers *keepers, int id);
/* Opens a process's keepers on this thread, unless another one has them. */
int keepers_open(struct keepers *keepers, uint32_t pid, uint32_t tid);
/* Since when a process has had keepers; now if it has none, and 0 if it needs none. */
uint64_t keepers_since_ns(struct keepers *keepers, uint32_t pid);
/* A thread has exited. `heir` is one that is left in its process, or 0. */
int keepers_pass_on(struct keepers *keepers, uint32_t pid, uint32_t tid, uint32_t heir);
