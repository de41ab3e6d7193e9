/* SPDX-License-Identifier: GPL-2.0 */
/* Why a lock or a class was waited for, over the whole run. */
#pragma once

#include "analysis/explain.h"
#include "model/breakdown.h"

/* It owns all that it points to, and outlives the model. */
struct diagnosis {
	/* Its `worst` is NULL. */
	struct breakdown breakdown;
	/* VERDICT_NONE if the wait is slight, or most of it has no known cause. */
	enum verdict verdict;
	/* What the verdict rests on; CAUSE_UNKNOWN if that is no one cause. */
	enum cause cause;
	/* As in struct explanation. */
	struct actor culprit;
	bool is_oversubscribed;
	/* Holders' and woken waiters' time in run queues, if only together they are much; or 0. */
	uint64_t run_queue_ns;
	/* The longest wait, where the verdict is one that names the tasks of a wait; or NULL. */
	struct explanation *example;
	/*
	 * Where holders mostly wait for one other lock: that lock, and its own diagnosis if that
	 * has a verdict. `verdict` is then the last one's in the chain.
	 */
	struct lock_info inner_lock; /* its id is 0 if there is none */
	struct diagnosis *inner;
};

/* `scope` is one lock's or one class's. Never NULL. */
struct diagnosis *diagnosis_create(const struct model *model, const struct scope *scope);
void diagnosis_destroy(struct diagnosis *diagnosis);
/* The end of its chain of locks, which may be itself. */
const struct diagnosis *diagnosis_root(const struct diagnosis *diagnosis);

static inline void cleanup_diagnosis(struct diagnosis **diagnosis)
{
	diagnosis_destroy(*diagnosis);
}

#define AUTO_DIAGNOSIS CLEANUP(cleanup_diagnosis)
