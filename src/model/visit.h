/* SPDX-License-Identifier: GPL-2.0 */
/* Walks the cells of a scope; for src/model/ only. */
#pragma once

#include "model/state.h"
#include "model/table.h"

struct visit {
	const struct scope *scope;
	void (*cell)(void *context, const struct lock *lock, const struct cell *cell);
	void *context;
};

/* Cells with nothing in them are left out. Unless `recent`, they come lock by lock. */
void visit_cells(const struct model *model, const struct visit *visit, bool recent);
/* The cell's site as the scope merges sites. */
place_id visit_site(const struct scope *scope, const struct cell *cell);
/* Whether it has operations of its own, and not only blame. */
bool cell_is_active(const struct cell *cell);
