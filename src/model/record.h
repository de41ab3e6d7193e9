/* SPDX-License-Identifier: GPL-2.0 */
/* What the model knows of single waits and holds, past or under way: the analysis's evidence. */
#pragma once

#include "model/model.h"

/* What a holder was doing. */
enum cause {
	CAUSE_RUNNING,
	CAUSE_SLEEPING,
	CAUSE_IO,
	CAUSE_LOCK,
	CAUSE_PREEMPTED,
	CAUSE_IRQ,
	CAUSE_SOFTIRQ,
	CAUSE_NMI,
	CAUSE_HANDOFF, /* there was no holder */
	CAUSE_UNKNOWN,
	CAUSE_COUNT,
};

#define PRIO_UNKNOWN INT32_MIN

/* A task as it was then. tid is 0 if it is not known. */
struct actor {
	uint32_t pid;
	uint32_t tid;
	text_id comm;
	int32_t prio; /* the kernel's: below 100 is real-time, 120 is nice 0 */
};

/* The task that released a lock, or signalled a condition or semaphore. tid is 0 if not known. */
struct waker {
	uint32_t pid;
	uint32_t tid;
	text_id comm;
	place_id site;
	stack_id stack;
};

/* For activity.number: tasks or interrupts that are not known one by one. */
#define NUMBER_OTHERS UINT32_MAX

/* One thing that a holder did. */
struct activity {
	enum cause cause;
	/* SLEEPING, IO, LOCK: where. */
	stack_id stack;
	/*
	 * PREEMPTED: by whom; tid 0 if it waited for an idle CPU to wake. IRQ, SOFTIRQ: the number.
	 * LOCK: that lock's id, or 0.
	 */
	uint32_t number;
	/* PREEMPTED: that task's name. IRQ, SOFTIRQ, NMI: its name. */
	text_id name;
	/* PREEMPTED: that task's priority. */
	int32_t prio;
};

bool activity_equal(const struct activity *a, const struct activity *b);
bool activity_has_detail(const struct activity *activity);
/* Leaves only the cause. */
void activity_drop_detail(struct activity *activity);

struct part {
	struct activity activity;
	uint64_t ns;
};

/* Puts the longest first. */
void parts_sort(struct part *parts, size_t count);

struct record;

/* A task's hold from one site, as far as it fell into the recorded time. */
struct holding {
	struct actor task;
	place_id site;
	/* At its release, or 0. */
	stack_id stack;
	bool is_read;
	/* It ended with the lock held. */
	bool exited;
	/* It is a thread of the parent, and held the lock when this process was forked. */
	bool forked;
	uint64_t ns;
	/* Longest first; they add up to ns. */
	struct part *parts;
	size_t part_count;
	/* Its longest wait for another lock meanwhile, or NULL. */
	struct record *nested;
};

/* A wait or a hold. It owns all that it points to, and outlives the model. */
struct record {
	struct lock_info lock;
	struct actor task;
	place_id site;
	stack_id stack;
	bool is_hold;
	bool is_read;
	bool finished;
	bool failed;
	/* It began before tracing did, so duration_ns is a lower bound. */
	bool began_unseen;
	/* Holders were seen only as they let go, so their sites are those of the releases. */
	bool sites_are_releases;
	uint64_t start_ns;
	uint64_t duration_ns;
	/* Longest first. With handoff_ns they add up to duration_ns. A hold has one: itself. */
	struct holding *holdings;
	size_t holding_count;
	uint64_t handoff_ns;
	/* How often others took the lock meanwhile, and how many waited when this one began to. */
	uint64_t overtaken;
	uint32_t queue_length;
	/* For a reader: a writer that was queued before it while only readers held the lock. */
	struct actor queued_writer;
	/* For a finished wait for a lock without holders. */
	struct waker waker;
};

void record_destroy(struct record *record);
struct record *record_copy(const struct record *record);

/* Only inside the on_span hook. The caller destroys the result. */
struct record *record_of_span(const struct model *model, const struct span *span);

/* A task that holds a lock or waits for one right now. */
struct open_span {
	const struct lock_info *lock;
	struct actor task;
	place_id site;
	stack_id stack;
	/* Zero for a hold whose start was not seen. */
	uint64_t since_ns;
	/* For a hold: how many the lock has, this one among them. */
	uint32_t holder_count;
	bool is_hold;
	bool is_read;
	/* A wait that gives up by itself. */
	bool is_timed;
	/* A wait whose task is back from the kernel, and may have left the call unseen. */
	bool is_awake;
	/* A wait for a lock that the task holds itself. */
	bool is_relock;
	/* The program lets other tasks than the holder unlock this lock. */
	bool passed_around;
	/* A hold whose task has ended. */
	bool exited;
	/* As in struct holding. */
	bool forked;
	/* A read hold that another task may have released. */
	bool is_unsure;
	/* The lock passes the filters. */
	bool selected;
	/* The model's own. It is valid until the model changes. */
	const void *state;
};

/*
 * Every holder and every task known to be waiting: of one lock, or of all if lock_id is 0. Nothing
 * that a loss of events has put in doubt is among them. The caller frees *spans.
 */
size_t open_spans_list(const struct model *model, uint64_t lock_id, struct open_span **spans);
/* The unfinished wait or hold behind an open span, up to now. The caller destroys the result. */
struct record *record_of_open_span(const struct model *model, const struct open_span *span);

/* More about one lock than its statistics. */
struct lock_history {
	/* Its longest wait, or NULL. Belongs to the model. */
	const struct record *worst;
	uint32_t deepest_queue;
	/* How long at least one task held it; UNKNOWN if its holds are not seen. */
	uint64_t held_ns;
};

struct lock_history record_lock_history(const struct model *model, uint64_t lock_id);

/* What a CPU is running. */
struct cpu_task {
	uint32_t cpu;
	struct actor task; /* tid 0 is idle */
	text_id work;	   /* a kworker's function, or 0 */
};

/* The CPUs whose task is known, in order. The caller frees *tasks. */
size_t record_cpu_tasks(const struct model *model, struct cpu_task **tasks);
