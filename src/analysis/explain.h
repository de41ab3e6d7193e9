/* SPDX-License-Identifier: GPL-2.0 */
/* Why one wait or hold took so long. */
#pragma once

#include "model/record.h"

enum trigger {
	TRIGGER_WAIT,
	TRIGGER_HOLD,
	TRIGGER_DEADLOCK,
	TRIGGER_WORST,
};

enum verdict {
	VERDICT_NONE,
	VERDICT_IO, /* the holder does I/O under the lock */
	VERDICT_SLEEP,
	VERDICT_LONG_SECTION,
	VERDICT_PREEMPTED, /* by culprit, by many tasks, or else it waited for an idle CPU */
	VERDICT_INVERSION, /* culprit outranks the holder, and the waiter outranks both */
	VERDICT_INTERRUPTED,
	VERDICT_CONVOY, /* see record->overtaken and queue_length */
	VERDICT_STARVED_WRITER,
	VERDICT_QUEUED_WRITER, /* culprit, a queued writer, holds readers back */
	VERDICT_HOLDER_EXITED,
	VERDICT_HOLDER_FORKED, /* it was left behind at a fork */
	VERDICT_SLOW_HANDOFF,  /* the lock was free, but the waiter did not get a CPU */
	VERDICT_NESTED,	       /* the holder waited for another lock, for no known reason */
	VERDICT_DEADLOCK,
	VERDICT_MIXED, /* the causes are known, and none of them leads */
	VERDICT_HOLDER_STOPPED,
	VERDICT_ALL_ASLEEP, /* every thread waits for another to wake it */
	VERDICT_COUNT,
};

/* Of several in one cycle, the later one says more. */
enum deadlock_kind {
	DEADLOCK_LOCKS,
	DEADLOCK_JOIN,
	DEADLOCK_QUEUED_WRITER,
	DEADLOCK_HANDLER,
	/* These two have no known cycle. */
	DEADLOCK_NOBODY_LEFT,
	DEADLOCK_REFUSED,
};

/* One task of a deadlock. The next link's task holds `wants`; after the last comes the first. */
struct cycle_link {
	struct actor task;
	place_id site;
	stack_id stack;
	struct lock_info wants;
	/* What it holds that the link before it wants, and where it took that. */
	struct lock_info holds;
	place_id holds_site;
	/* If it has that for reading: how many read holds of it are known. Else 0. */
	uint32_t reader_count;
};

struct diagnosis;

/* It owns all that it points to, and outlives the model. */
struct explanation {
	enum trigger trigger;
	/* 0 if none was passed. */
	uint64_t threshold_ns;
	struct record *record;
	/* The wait is as it was last seen, and its task may be anywhere by now. */
	bool is_out_of_sight;
	/* Adds up to record->duration_ns. */
	uint64_t breakdown_ns[CAUSE_COUNT];

	enum verdict verdict;
	/*
	 * The wait and the holder that the verdict is about: `record` and its first holder, or a
	 * nested one where the chain of locks leads there. verdict_holder may be NULL.
	 */
	const struct record *verdict_record;
	const struct holding *verdict_holder;
	struct actor culprit;
	/* The time went to many tasks that wanted the same CPUs, and not to one culprit. */
	bool is_oversubscribed;
	/* For a hit: how long splat itself had a holder's CPU, and whether that made it a hit. */
	uint64_t splat_ns;
	bool is_caused_by_splat;

	/* It comes from a look at the threads (see hang.h), and not from events. */
	bool is_from_look;
	enum deadlock_kind deadlock_kind;
	struct cycle_link *cycle;
	size_t cycle_length;

	/* For TRIGGER_WORST. Take the lock's main holders and waiters from tables scoped to it. */
	uint64_t held_ns; /* may be UNKNOWN */
	uint32_t deepest_queue;
	/* From explain_worst(): why the lock was waited for over the whole run. Else NULL. */
	struct diagnosis *diagnosis;

	/* In a run that goes on: the number of its pattern, and how many hits that has had. */
	uint32_t pattern;
	uint64_t occurrence;

	/* Each CPU's task at the stop; empty unless asked for. */
	struct cpu_task *cpus;
	size_t cpu_count;
};

/* Takes over `record`, and finds the breakdown and the verdict. */
struct explanation *explanation_create(enum trigger trigger, struct record *record);
void explanation_destroy(struct explanation *explanation);

/*
 * Explains a lock's longest wait; for lock_id 0, that of the lock with the most total wait. Returns
 * NULL if nobody waited.
 */
struct explanation *explain_worst(const struct model *model, uint64_t lock_id);
