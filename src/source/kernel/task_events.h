/* SPDX-License-Identifier: GPL-2.0 */
/* The perf events that are open on the targets, or on every task. */
#pragma once

#include "base/urgent.h"
#include "source/attach/attach.h"
#include "source/filter/filter.h"
#include "source/kernel/keepers.h"

/*
 * Zeroed but for the first three members and the mutex, it has no events. Other threads may disable
 * the events, close the probes and read the counts.
 */
struct task_events {
	struct stream *stream;
	struct perf *perf;
	/* Its events begin at its exec. */
	uint32_t command_pid;

	pthread_mutex_t mutex;

	/* NULL unless the in-kernel filter is in use. With it, only probes need events on tasks. */
	struct filter *filter;
	/* What is opened on each target. Without the filter, the first carries the side band. */
	struct perf_spec *specs;
	size_t spec_count;
	/* NULL unless this kernel needs them. */
	struct keepers *keepers;

	/* The rest is private. */
	struct attachment *attachments;
	size_t count;
	uint64_t closed_cpu_ns;
	/* Until then, some task that can swap events with another had no keepers. */
	uint64_t unkept_until_ns;
	bool has_closed_probes;
	bool has_told_unkept;
	bool has_told_failure;
};

/* Their context is a struct task_events. open_events() takes a NULL task for every task. */
extern const struct attach_ops task_events_ops;

/* Closes every event. Safe to call twice. */
void task_events_clear(struct task_events *events);
void task_events_add_spec(struct task_events *events, struct perf_spec spec);
/* For use with the filter: records the whole machine's side band. Returns 0 or a negative errno. */
int task_events_open_side_band(struct task_events *events);
/* Before the start only the side band is recorded, until this. Returns 0 or a negative errno. */
int task_events_connect(struct task_events *events);
void task_events_disable(struct task_events *events);
/* Whether each thread of the targets needs events of its own. */
bool task_events_need_threads(struct task_events *events);
/*
 * Closes the probes' events, which takes the breakpoints out of the targets for good. With the
 * filter, no event is then left on any task.
 */
void task_events_close_probes(struct task_events *events);
/* Closes the events of tasks that are gone with all their descendants. */
void task_events_prune(struct task_events *events);

/* These three see to the keepers. */
void task_events_on_fork(struct task_events *events, const struct stream_task *parent,
			 const struct stream_task *child, uint64_t fork_ns);
void task_events_on_exec(struct task_events *events, const struct stream_task *task);
void task_events_on_exit(struct task_events *events, const struct stream_task *task);

uint64_t task_events_cpu_ns(struct task_events *events);
/* Of the probes that are open now. */
uint64_t task_events_probe_hits(struct task_events *events);
/* All that the kernel says the events have lost, by ring. */
void task_events_losses(struct task_events *events, uint64_t lost[RINGS_COUNT]);
