/* SPDX-License-Identifier: GPL-2.0 */
/* Snapshots of the statistics. Every level is summed from the same counters, so the levels add up.
 */
#pragma once

#include "model/model.h"

enum table_by {
	BY_LOCK,
	BY_PROCESS,
	BY_TASK,
	BY_CALLER,
	BY_BLAME,
	BY_CLASS,
	BY_OTHER,  /* the other waits; of a scope it heeds only `recent` and `merge_sites` */
	BY_SYSTEM, /* always exactly one row */
	BY_COUNT,
};

enum table_mode {
	MODE_ANY,
	MODE_READ,  /* of rwlocks */
	MODE_WRITE, /* of rwlocks */
};

enum lock_set {
	LOCKS_ALL,
	LOCKS_COUNTED,
	LOCKS_UNCOUNTED,
};

/* One lock of a class. The one before it lies `back` places earlier; with 0 there is none. */
struct class_member {
	uint64_t lock_id;
	size_t back;
};

/* Which operations to sum. Zeroed, it takes all of the whole run. */
struct scope {
	/* Cheap: visits only that lock's counters. Every other scope visits them all. */
	uint64_t lock_id;
	const struct lock_class *class;
	/* The last of that class's locks, which spares the visit to all others; or NULL. */
	const struct class_member *members;
	uint64_t process_id;
	uint64_t task_id;
	/* With has_site: a site as rows give it. */
	place_id site;
	bool has_site;
	enum table_mode mode;
	enum lock_set locks;
	/* Only the last interval; needs model_config.keep_recent. */
	bool recent;
	/* Merges the sites that have the same function and line, in whatever process. */
	bool merge_sites;
};

/* A BY_BLAME row is one of these. Together they add up to the total wait. */
enum blame_kind {
	BLAME_SITE,    /* site is 0 where the acquisition was not seen */
	BLAME_HANDOFF, /* nobody held the lock, and the waiter did not have it yet */
};

/* The sleeps at one site that are no known lock waits. Valid as long as the model. */
struct other_info {
	place_id site;
	/* The variable that they all slept on, or 0. */
	place_id name;
	/* That of the longest. */
	stack_id stack;
	/* The site that ended the most of them, or 0, and one of its stacks. */
	place_id waker_site;
	stack_id waker_stack;
	uint8_t type; /* enum lock_type, unless folded */
	/* It stands for all the sites that there was no room for. */
	bool folded;
};

struct row {
	/* For BY_BLAME, the site's own operations. */
	struct stats stats;
	/* Others' wait while this row's tasks or sites held the lock. For BY_LOCK, see stats.wait.
	 */
	uint64_t caused_wait_ns;
	union {
		/* For BY_CLASS. */
		struct {
			const struct lock_class *class;
			uint32_t lock_count;
			/* In table.members, counted from 1. */
			uint32_t last_member;
		};
		/* For BY_OTHER. repeated_ns is the total wait, less each thread's longest sleep. */
		struct {
			const struct other_info *other;
			uint64_t repeated_ns;
		};
	};
	/* Each is set if all of the row's operations have the same one, else NULL. */
	const struct lock_info *lock;
	const struct process_info *process;
	const struct task_info *task;
	/* Set for BY_CALLER and BY_BLAME. */
	place_id site;
	uint8_t blame; /* enum blame_kind */
	/* False if only waits were seen: then all but contended and wait is unknown, not zero. */
	bool counted;
	/* Some of its waits are for uncounted locks, so they bear no ratio to its counts. */
	bool has_uncounted;
};

/* Starts zeroed. Building into it again reuses its memory. Rows are in a repeatable order. */
struct table {
	enum table_by by;
	struct row *rows;
	size_t count;
	size_t capacity;
	struct class_member *members;
	size_t member_count;
};

/* Without `with_hist` it is faster, and rows have no percentiles or buckets. */
void table_build(struct table *table, const struct model *model, enum table_by by,
		 const struct scope *scope, bool with_hist);
void table_clear(struct table *table);
/* `base`, narrowed to the operations of one row of a table. Zero its `members` to keep it longer
 * than the table. */
struct scope table_row_scope(const struct table *table, const struct row *row,
			     const struct scope *base);

/* Wait time by call chain. Without a stack, `stack` is 0 and the site is all there is. */
struct chain {
	const struct lock_info *lock;
	const struct process_info *process;
	place_id site;
	stack_id stack;
	uint8_t blame; /* enum blame_kind */
	/* Waits; by blame, the waits that the chain had a part in. */
	uint64_t count;
	uint64_t wait_ns;
};

/*
 * The waiters' chains, or with `by_blame` the holders' (taken at their release) and the hand-offs.
 * Either adds up to the scope's total. Equal chains may repeat. The caller frees *chains.
 * scope->recent is ignored.
 */
size_t chains_build(const struct model *model, const struct scope *scope, bool by_blame,
		    struct chain **chains);
