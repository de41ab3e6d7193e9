/* SPDX-License-Identifier: GPL-2.0 */
/* All the wait for a lock or a class, split by what the holders were doing. */
#pragma once

#include "model/record.h"
#include "model/table.h"

struct breakdown {
	uint64_t wait_count;
	uint64_t total_ns;
	/* They add up to total_ns. */
	uint64_t cause_ns[CAUSE_COUNT];
	/*
	 * Where the holders blocked, and who preempted or interrupted them; longest first. Each
	 * cause's parts add up to its figure. Hand-off and unknown time have none.
	 */
	struct part *parts;
	size_t part_count;
	/* The part of total_ns under readers. */
	uint64_t read_ns;
	/* The holders that each wait had, summed over the waits. */
	uint64_t holder_count;
	/*
	 * An estimate of the hand-off during which the next holder was awake, and its CPU was busy
	 * with another task. UNKNOWN without the scheduler's events.
	 */
	uint64_t queued_handoff_ns;
	/* The longest wait that is on record, or NULL. Valid until the model changes. */
	const struct record *worst;
};

/* `scope` must take whole locks: one, a class, or all. Its `recent` is ignored. */
void breakdown_build(struct breakdown *breakdown, const struct model *model,
		     const struct scope *scope);
void breakdown_clear(struct breakdown *breakdown);
