/* SPDX-License-Identifier: GPL-2.0 */
/* The holders' shares of one wait or hold. */
#pragma once

#include "base/map.h"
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

/* Starts zeroed. */
struct shares {
	struct share *items;
	uint32_t count;
	uint32_t capacity;
	/* Once there are many: each item's number plus one, by its share_hash(). */
	struct map index;
};

/* Both ignore `ns`. */
bool share_is_like(const struct share *a, const struct share *b);
uint64_t share_hash(const struct share *share);

/*
 * Tells `take` what a holder did from from_ns to to_ns, the latest first, in shares that are scaled
 * to add up to total_ns.
 */
void shares_of_hold(const struct hold *hold, uint64_t from_ns, uint64_t to_ns, uint64_t total_ns,
		    void (*take)(void *context, const struct share *share), void *context);

void shares_add(struct shares *shares, const struct share *share);
/* Adds all that shares_of_hold() gives. */
void shares_add_hold(struct shares *shares, const struct hold *hold, uint64_t from_ns,
		     uint64_t to_ns, uint64_t total_ns);
/* Makes them add up to total_ns, by changing the largest. */
void shares_fit(struct shares *shares, uint64_t total_ns);
/* Leaves none, and keeps their memory. */
void shares_empty(struct shares *shares);
void shares_clear(struct shares *shares);
