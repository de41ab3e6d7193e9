/* SPDX-License-Identifier: GPL-2.0 */
/* Who kept whom waiting. */
#pragma once

#include "model/hold.h"
#include "model/record.h"

/* Time for which one holder, doing one thing, kept a waiter out. */
struct share {
	/* NULL if not known. */
	struct task *task;
	uint64_t ns;
	place_id site;
	bool is_read;
	struct activity activity;
};

struct shares {
	struct share *items;
	uint32_t count;
	uint32_t capacity;
};

void queue_join(struct call *call);
void queue_leave(struct call *call);
void queue_charge_holds(struct model *model, struct lock *lock);

/* Charges the time since lock->charged_ns to a hold that is number `place` of `sharers`. */
void queue_charge_hold(struct model *model, struct hold *hold, uint32_t place, uint32_t sharers);
/*
 * Fills `shares` with a call's, cut to duration_ns, and returns the rest: the hand-off. Where
 * acquisitions are not seen, only `acquired` shows that nobody else took the lock first. It charges
 * nothing: a holder's site may be known only at its release.
 */
uint64_t queue_gather(const struct model *model, const struct call *call, uint64_t duration_ns,
		      bool acquired, struct shares *shares);
/* Adds what a holder did in a stretch of time, scaled to add up to total_ns. */
void shares_add_stretch(struct shares *shares, const struct hold *hold, uint64_t from_ns,
			uint64_t to_ns, uint64_t total_ns);
