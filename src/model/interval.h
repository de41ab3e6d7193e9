/* SPDX-License-Identifier: GPL-2.0 */
/* The figures of one refresh of the screen. */
#pragma once

#include "model/cell.h"

/* One interval's part of the cells that changed in it. */
struct interval {
	struct recent_cell {
		struct lock *lock;
		/* NULL once that has been folded. */
		struct cell *original;
		/* The lock's next one, once interval_link() has run. */
		const struct recent_cell *next;
		struct cell cell;
	} * cells;
	size_t count;
};

/* The cell's part in this interval, or NULL if intervals are not kept. */
struct cell *cell_recent(struct model *model, struct lock *lock, struct cell *cell);
/* Chains each lock's cells, in an interval that takes no more. */
void interval_link(struct interval *interval);
/* The start of that chain, or NULL. `lock` may be NULL. */
const struct recent_cell *interval_first(const struct interval *interval, const struct lock *lock);
/* Merges the cells that folding has made equal. Only an open interval is pointed to. */
void interval_compact(struct model *model, struct interval *interval, bool is_open);
void interval_clear(struct model *model, struct interval *interval);
