/* SPDX-License-Identifier: GPL-2.0 */
/* Walks the cells of a scope; for src/model/ only. */
#pragma once

#include "model/state.h"
#include "model/table.h"

struct cell_walk {
	const struct scope *scope;
	void (*cell)(void *context, const struct lock *lock, const struct cell *cell);
	void *context;
	/* Even the last interval's cells must come lock by lock. */
	bool by_lock;
};

/* Cells with nothing in them are left out. Unless `recent`, they come lock by lock. */
void cells_walk(const struct model *model, const struct cell_walk *walk, bool recent);
/* A site as the scope merges sites. */
place_id cell_walk_site(const struct model *model, const struct scope *scope, place_id site);
/* Whether it has operations of its own, and not only blame. */
bool cell_is_active(const struct cell *cell);
