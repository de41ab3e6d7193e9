/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Who held a lock while tasks were queued for it.
 *
 * To charge every waiter at every change of holder would cost as much as the queue is long, and to
 * charge every reader as much as there are readers. So a contended lock has a clock instead, which
 * runs while the lock is held, at one nth of real time under n holders. What a holder did is an
 * entry that covers a range of that clock, and a wait is a range too. The holder's share of the
 * wait is their overlap. Waits that overlap many entries are collected, and settled together.
 */
#pragma once

#include "model/share.h"

/* From `from` up to `to` on a ledger's clock. */
struct clock_range {
	uint64_t from;
	uint64_t to;
};

/* A ledger's running totals at one moment. Only differences count. */
struct ledger_mark {
	uint64_t clock;
	uint64_t held_ns;
	/* The clock times the holders: held_ns, but for rounding. */
	uint64_t shared_ns;
	/* The part of that under a holder who is not known. */
	uint64_t unnamed_ns;
};

struct ledger_entry {
	/* It covers share.ns of the clock, from `from`. */
	struct share share;
	uint64_t from;
	/* The clock when it was written. No wait that began later overlaps it. */
	uint64_t written;
};

/* A finished wait, as far as the lock was not free during it. */
struct ledger_wait {
	struct clock_range range;
	/* At its end, and in no entry. */
	uint64_t unnamed_ns;
	/* What its shares must add up to. */
	uint64_t total_ns;
};

struct ledger {
	struct lock *lock;
	LIST_ENTRY(ledger) link;
	struct ledger_mark now;
	/* The clock times the waiters. */
	uint64_t weight;
	/* Held time that is too short to divide among the holders yet. */
	uint64_t remainder_ns;

	struct ledger_entry *entries;
	size_t count;
	size_t capacity;
	/* The waits that are still to be settled, in the order in which they ended. */
	struct clock_range *waits;
	size_t wait_count;
	/* With this many entries and waits together, it is settled and compacted. */
	size_t limit;
	/* One of those waits is lock->worst, whose record has no holders yet. */
	bool has_worst;
	struct ledger_wait worst;
};

/* Gives the lock its ledger. */
void ledger_open(struct model *model, struct lock *lock);
/* Runs the clock for `ns` of real time, under the lock's present holders. */
void ledger_advance(struct ledger *ledger, uint64_t ns);
/* Writes the entries for the part of a hold that has none yet, and that ended at to_ns. */
void ledger_enter(struct model *model, struct hold *hold, uint64_t to_ns);
/* How many entries and holds ledger_gather() visits for a wait that began at `from`. */
size_t ledger_size_since(const struct ledger *ledger, uint64_t from);
/* Adds the holders' shares of a range. */
void ledger_gather(const struct ledger *ledger, struct clock_range range, struct shares *shares);
/*
 * Takes a wait that ends now, to be blamed on its holders later. `start` is the mark of its start.
 * Returns how much of it has no known holder.
 */
uint64_t ledger_defer(struct model *model, struct ledger *ledger, const struct ledger_mark *start,
		      const struct ledger_wait *wait);
/* Closes the lock's ledger if nothing needs it any more, and else keeps it small. */
void ledger_tidy(struct model *model, struct lock *lock);
void ledgers_destroy(struct model *model);

static inline uint64_t entry_overlap(const struct ledger_entry *entry, struct clock_range range)
{
	return sub_or_zero(MIN(entry->from + entry->share.ns, range.to),
			   MAX(entry->from, range.from));
}

/* settle.c */

/* Blames the deferred waits on their holders' cells. */
void ledger_settle(struct model *model, struct ledger *ledger);
/* Call it before cells are read. It changes no figure, and only brings the cells up to date. */
void ledgers_settle(const struct model *model);
/* Drops and merges entries, so that the waits under way keep their shares. Settle it first. */
void ledger_compact(struct model *model, struct ledger *ledger);
