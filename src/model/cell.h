/* SPDX-License-Identifier: GPL-2.0 */
/* The counters in which every figure is kept. */
#pragma once

#include "model/record.h"

struct lock;

enum counter {
	COUNT_ATTEMPTS,
	COUNT_TRIES,
	COUNT_ACQUISITIONS,
	COUNT_FAILURES,
	COUNT_RELEASES,
	COUNTER_COUNT,
};

struct stack_sum {
	stack_id stack;
	uint64_t count;
	uint64_t ns;
};

/* By rising id. Stack 0 stands for all that did not fit. */
struct stack_sums {
	struct stack_sum *sums;
	uint32_t count;
};

/* The part of a cell that only contention needs. */
struct cell_waits {
	uint64_t contended;
	struct times wait;
	/* Of that wait: how much had no holder, and how much a holder that is not known. */
	uint64_t handoff_ns;
	uint64_t handoff_count;
	uint64_t unblamed_ns;
	uint64_t unblamed_count;
	/*
	 * The time from the last release to the end of each wait, times the waiters then; and the
	 * part of that for which the task was ready to run, and its CPU was busy.
	 */
	uint64_t turn_ns;
	uint64_t queued_turn_ns;
	struct stack_sums waiting_stacks;
	/* Others' wait while this cell's task held the lock, and in how many waits. */
	uint64_t caused_ns;
	uint64_t caused_count;
	uint64_t last_blamed; /* model.waits_ended then */
	/* What the task did meanwhile, as far as that is known. */
	struct part *causes;
	uint32_t cause_count;
	/* The time of the parts that have lost their detail since one last got a place. */
	uint64_t refused_ns;
	/* Weights by which caused_ns is shared out among the stacks at release. */
	struct stack_sums holding_stacks;
	stack_id last_holding_stack;
};

/*
 * The counters of one lock, task, site and mode. Every figure is kept once, here, and every level
 * is a sum of cells.
 */
struct cell {
	struct task *task;
	struct cell *next;
	struct cell_waits *waits;
	place_id site;
	/* Where its part in this interval may be, see struct interval. */
	uint32_t recent : 30;
	uint32_t is_read : 1;
	/* An engine that sees every operation counted here. */
	uint32_t counted : 1;
	uint64_t counts[COUNTER_COUNT];
	struct times hold;
};

/* Tells a lock's cells apart. */
uint64_t cell_key(const struct task *task, place_id site, bool is_read);
struct cell *cell_find(const struct model *model, const struct lock *lock, const struct task *task,
		       place_id site, bool is_read);
struct cell *cell_use(struct model *model, struct lock *lock, struct task *task, place_id site,
		      bool is_read);
/* One finished wait, as its own cell counts it. */
struct wait_sum {
	uint64_t ns;
	uint64_t handoff_ns;
	uint64_t unblamed_ns;
	uint64_t turn_ns;
	uint64_t queued_turn_ns;
	stack_id stack;
	bool acquired;
};

void cell_add_hold(struct model *model, struct lock *lock, struct cell *cell, uint64_t ns);
void cell_add_wait(struct model *model, struct lock *lock, struct cell *cell,
		   const struct wait_sum *wait);
/* `count` is the number of waits that the cell had no part in before. part->ns may wrap below 0. */
void cell_add_caused(struct model *model, struct lock *lock, struct cell *cell,
		     const struct part *part, uint64_t count);
/* Likewise for a part of the one wait that has just ended. */
void cell_add_caused_once(struct model *model, struct lock *lock, struct cell *cell,
			  const struct part *part);
void cell_add_holding_stack(struct model *model, struct cell *cell, stack_id stack,
			    uint64_t weight);
void cell_add_sums(struct model *model, struct lock *lock, struct cell *cell,
		   const struct stats *sums);
void cell_merge(struct model *model, struct cell *into, const struct cell *from);
void cell_clear(struct model *model, struct cell *cell);
/* The caller has taken it off the lock's list. */
void cell_destroy(struct model *model, struct lock *lock, struct cell *cell);
/* A view of the cell: the histograms stay the cell's. */
struct stats cell_stats(const struct cell *cell);
