/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The in-kernel filter: BPF programs that send the targets' futex and lock calls, and the
 * scheduler's switches and wake-ups, to rings of their own. It needs no event on any task. Nothing
 * is pinned, so all of it goes with splat's descriptors. Nothing here prints.
 */
#pragma once

#include "source/filter/known_chains.h"
#include "source/kernel/perf.h"
#include "source/stream/stream.h"

struct filter;

struct filter_config {
	const struct cpu_list *cpus;
	/* Of each CPU's ring, roughly, and of each copy of a stack. */
	size_t ring_bytes;
	uint32_t stack_bytes;
	/* Every process but splat's own is a target. */
	bool is_system;
	bool wants_sched;
};

/*
 * Loads and attaches it, recording nothing yet. Where that cannot be done, returns NULL and points
 * *refusal at the reason.
 */
struct filter *filter_create(const struct filter_config *config, const char **refusal);
void filter_destroy(struct filter *filter);

/* The text of a format file for a kind of record. The caller frees it. */
char *filter_format(enum filter_event event);
void filter_watch_call(struct filter *filter, int number, struct filter_call call);
/* Has a target's switches carry its stack when it sleeps. */
void filter_add_switch_stacks(struct filter *filter);
/* Returns a descriptor that becomes readable as the rings fill, until filter_look_ahead(). */
int filter_join_merge(struct filter *filter, struct merge *merge, merge_handler *handle,
		      void *context);
struct known_chains *filter_chains(struct filter *filter);
/*
 * Learns the chains of known tasks from the copies that still wait in the rings. Naming a chain
 * for the first time can take splat so long that its copies would fill a ring meanwhile.
 */
void filter_look_ahead(struct filter *filter, struct stream *stream);

/* Makes a process a target, or with `tid` only that thread. */
void filter_select(struct filter *filter, uint32_t pid, uint32_t tid);
void filter_start(struct filter *filter);
/* A thread has slept on this word since before the start. */
void filter_keep_wakes(struct filter *filter, uint64_t address);
/* From now on, wakes of other words that no target has slept on are dropped. */
void filter_drop_wakes(struct filter *filter);
/* Takes the programs off the system calls and the scheduler. Any thread may call it, more than
 * once. */
void filter_cut(struct filter *filter);

/* Whether the targets make calls so fast that a pause of half a second would lose some. */
bool filter_is_flooded(const struct filter *filter);
/* How often the kernel has skipped a program, for any task, since it was running on that CPU. */
uint64_t filter_misses(const struct filter *filter);
/* All the CPU time that the selected threads have used; or UNKNOWN. */
uint64_t filter_targets_cpu_ns(struct filter *filter);
/* How much of that the filter has taken, roughly. */
uint64_t filter_cost_ns(const struct filter *filter);
