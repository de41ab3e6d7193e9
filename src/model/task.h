/* SPDX-License-Identifier: GPL-2.0 */
/* The lives of processes, tasks and threads. */
#pragma once

#include <sys/queue.h>

#include "model/hold.h"
#include "model/timeline.h"

struct process {
	struct process_info info;
	LIST_ENTRY(process) link;
	LIST_HEAD(, thread) threads;
	/* What its folded tasks become. */
	struct task *other_task;
	/* New at each exec, and part of its locks' keys. */
	uint64_t image;
	uint32_t task_count;
	/* The parent's thread that its first one is a copy of, or 0. */
	uint32_t forker_tid;
	bool leader_exited;
	bool used;
	/* Only while folding. */
	bool victim;
	uint32_t victim_count;
};

struct task {
	struct task_info info;
	LIST_ENTRY(task) link;
	struct process *process;
	/* NULL once it has ended. */
	struct thread *thread;
	/* A long recent wait, which may explain why others waited for this task. */
	struct record *nested;
	int32_t prio;
	/* It took part in a lock operation, so cells and shares may point to it. */
	bool used;
	/* It never ran in this process: see fork.h. */
	bool is_left_behind;
	uint32_t cell_count;
	/* Only while folding. */
	bool pinned;
	bool victim;
	struct weight {
		uint64_t wait_ns;
		uint64_t operations;
	} weight;
};

struct thread {
	struct task *task;
	LIST_ENTRY(thread) link;
	/* Innermost first; more than one in a signal handler or a condition wait. */
	struct call *calls;
	/* Its wait for an uncounted lock. That begins and ends whatever calls are under way. */
	struct call *uncounted_wait;
	struct hold_list holds;
	/* How many probes it has hit, and what they cost it. */
	uint64_t hits;
	uint64_t probes_ns;
	/* Its birth or its last lock call, or 0. What its next call tells was read after this. */
	uint64_t seen_ns;
	/* The serial of its first nesting since the model had so many gaps, or 0. */
	uint64_t first_nesting;
	uint32_t nesting_gaps;
	uint16_t cpu;
	/* A lock has named it as its holder, and it has had no event: its process is a guess. */
	bool is_hearsay;

	/* Its last release, which a stack taken at the wake-up belongs to. */
	struct cell *released_cell;
	uint64_t released_weight;
	uint64_t released_hits;
	/* The id of the condition or semaphore that this release signalled, or 0. */
	uint64_t signalled_id;

	struct timeline timeline;
	struct activity scheduled;
	/* By enum irq_kind; CAUSE_RUNNING while there is none. */
	struct activity interrupts[2];
	/* A stack that came just before its EVENT_SWITCH. */
	stack_id switch_stack;
	/* While it is ready to run, and is told who runs instead: the CPU that it waits for. */
	struct cpu *ready_on;
	LIST_ENTRY(thread) ready_link;
	/* When it last waited for a CPU that was busy. The end is UNKNOWN while it does. */
	uint64_t queued_from_ns;
	uint64_t queued_until_ns;
};

struct thread *thread_look_up(struct model *model, uint32_t pid, uint32_t tid);

void task_on_fork(struct model *model, const struct event *event);
void task_on_exec(struct model *model, const struct event *event);
void task_on_comm(struct model *model, const struct event *event);
void task_on_exit(struct model *model, const struct event *event);
/* The holder that a lock names, or NULL for 0. It need not be a task that splat traces. */
struct task *task_of_owner(struct model *model, const struct lock *lock, uint32_t tid);
struct task *task_create(struct model *model, struct process *process, uint32_t tid);
void task_destroy(struct model *model, struct task *task);
struct process *process_create(struct model *model, uint32_t pid);
void threads_destroy(struct model *model);
/* `task` may be NULL. */
struct actor task_actor(const struct task *task);
