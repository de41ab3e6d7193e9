/* SPDX-License-Identifier: GPL-2.0 */
/* Turns events into the state of tasks, locks and CPUs, and into statistics. */
#pragma once

#include <sched.h>

#include "model/event.h"
#include "model/grouping.h"
#include "model/stats.h"

/*
 * The three structs below name things. A pointer to one is valid until the next call that changes
 * the model; `id` is never reused and is what to keep. `folded` marks the one "other" row into
 * which the least important rows go at the memory cap.
 */
struct process_info {
	uint64_t id;
	uint32_t pid; /* 0 for the unknown process, and for the folded one */
	text_id comm;
	bool folded;
};

struct task_info {
	uint64_t id;
	uint32_t pid;
	uint32_t tid; /* 0 if unknown or folded */
	text_id comm;
	bool folded;
	/* Changes of CPU between its lock operations; UNKNOWN if the engine cannot tell. */
	uint64_t migrations;
};

/* One life of a lock. */
struct lock_info {
	uint64_t id;
	/* In the process that used it first. */
	uint64_t address;
	uint32_t pid;
	place_id name;
	/* Where it was initialised, or else first taken. */
	place_id origin;
	uint8_t type; /* enum lock_type */
	bool shared;
	bool on_stack;
	bool folded;
	/* It has been seen only by its waits, so its counts and holds are unknown. */
	bool uncounted;
};

/* A wait or a hold that has just ended and was counted. */
struct span {
	const struct lock_info *lock;
	const struct task_info *task;
	/* As observed. duration_ns is their distance less the probes' cost. */
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t duration_ns;
	place_id site;
	stack_id stack;
	bool is_hold;
	bool is_read;
	/* A wait that did not get the lock. */
	bool failed;
	/* For a wait: the last release during it, or zeros. */
	uint32_t waker_pid;
	uint32_t waker_tid;
	uint64_t woken_ns;
};

struct model_config {
	struct stream_info stream;
	unsigned int types;
	/* Count only operations that began on these CPUs; NULL for all. Must outlive the model. */
	const cpu_set_t *cpus;
	struct linear_scale linear;
	/* Operations that begin earlier only set up state. */
	uint64_t count_from_ns;
	/* Rows fold when the model and one table of it would outgrow this; 0 for no cap. */
	size_t max_bytes;
	/* Also keep the figures of the last interval, see model_end_interval(). */
	bool keep_recent;
	/* Do not sum what the holders were doing: no breakdown will be asked for. */
	bool skip_causes;
	/* See lock_order.h. */
	bool check_order;
	/* The model takes it over. With NULL, all sites differ and all locks are one class. */
	struct grouping *grouping;

	/* Each hook may be NULL, and gets `context`. */
	void *context;
	/* Asked once in each lock's life: whether to count it. */
	bool (*wants_lock)(void *context, const struct lock_info *lock);
	/* Whether to count a wait from here. It is asked often, and either id may be 0. */
	bool (*wants_wait)(void *context, place_id site, stack_id stack);
	/* Must not change the model. May call record_of_span(). */
	void (*on_span)(void *context, const struct span *span);
};

#define UNSEEN_NOTES_MAX 4

struct quality {
	uint64_t events;
	/* Those of `events` that are the kernel's doings, on the whole machine. */
	uint64_t kernel_events;
	/* Only `lost` makes counts too low; the other two cost call chains and parts of the
	 * analysis. */
	uint64_t lost;
	uint64_t lost_stacks;
	uint64_t lost_kernel_events;
	/* Sleeps that could not be classified. Any of them may have been a lock wait. */
	uint64_t lost_sleeps;
	uint64_t unordered;
	uint64_t unpaired;
	uint64_t evicted;
	/* Operations may be missing that `lost` does not count. */
	bool is_incomplete;
	/* What the user is told of locks that may be in use and cannot be seen. Ends early with 0.
	 */
	text_id unseen[UNSEEN_NOTES_MAX];
	/* Some task began to wait, whether or not that gave a duration. */
	bool has_waiter;
	/* What the probes slowed their tasks by, in total: an estimate. UNKNOWN if not measured. */
	uint64_t probes_ns;
};

struct model;

struct model *model_create(const struct model_config *config);
void model_destroy(struct model *model);

void model_feed(struct model *model, const struct event *event);
/* Says that no event before now_ns is still to come. */
void model_advance(struct model *model, uint64_t now_ns);
/* Ends the stream: operations still under way count as unpaired. Their state stays readable. */
void model_finish(struct model *model, uint64_t now_ns);
/* Starts the statistics again from zero; who holds and waits for what is kept. */
void model_reset(struct model *model);
/* What was counted since the last call becomes "the last interval". */
void model_end_interval(struct model *model);

const struct model_config *model_config(const struct model *model);
struct quality model_quality(const struct model *model);
uint64_t model_now_ns(const struct model *model);
/* How often a loss of events or a change of engine has voided all that was under way. */
uint32_t model_gaps(const struct model *model);
/* How many tasks are waiting for a lock that passes the filters. Visits every thread. */
size_t model_waiters(const struct model *model);
/* NULL if there is no such lock any more. */
const struct lock_info *model_find_lock(const struct model *model, uint64_t id);
/* Never NULL. For a lock that is gone, or the folded one, lock_class_other. */
const struct lock_class *model_lock_class(const struct model *model, uint64_t id);
bool model_has_task(const struct model *model, uint32_t tid);
/* The latest name of a live task, or 0. */
text_id model_task_comm(const struct model *model, uint32_t tid);
