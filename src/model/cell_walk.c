// SPDX-License-Identifier: GPL-2.0
#include "model/cell_walk.h"

place_id cell_walk_site(const struct model *model, const struct scope *scope, place_id site)
{
	struct grouping *grouping = model->config.grouping;

	return scope->merge_sites && grouping && site ? grouping->same_line(grouping, site) : site;
}

bool cell_is_active(const struct cell *cell)
{
	return cell->counts[COUNT_ATTEMPTS] || cell->counts[COUNT_ACQUISITIONS] ||
	       cell->counts[COUNT_FAILURES] || cell->counts[COUNT_RELEASES] || cell->hold.count ||
	       (cell->waits && cell->waits->wait.count);
}

static bool is_in_scope(const struct model *model, const struct scope *scope,
			const struct lock *lock, const struct cell *cell)
{
	if (!cell_is_active(cell) && !(cell->waits && cell->waits->caused_ns))
		return false;
	if (scope->locks != LOCKS_ALL && lock->info.uncounted != (scope->locks == LOCKS_UNCOUNTED))
		return false;
	if (scope->mode != MODE_ANY &&
	    (lock->info.type != LOCK_RWLOCK || cell->is_read != (scope->mode == MODE_READ)))
		return false;
	return (!scope->task_id || cell->task->info.id == scope->task_id) &&
	       (!scope->process_id || cell->task->process->info.id == scope->process_id) &&
	       (!scope->has_site || cell_walk_site(model, scope, cell->site) == scope->site);
}

static void walk_cell(const struct model *model, const struct cell_walk *walk,
		      const struct lock *lock, const struct cell *cell)
{
	if (is_in_scope(model, walk->scope, lock, cell))
		walk->cell(walk->context, lock, cell);
}

static void walk_lock(const struct model *model, const struct cell_walk *walk,
		      const struct lock *lock, bool recent)
{
	const struct recent_cell *part =
		recent ? interval_first(&model->last_interval, lock) : NULL;
	const struct cell *cell = recent ? NULL : lock->cells;
	const struct lock_class *class = walk->scope->class;

	if ((part || cell) && class && class_of_lock(model, lock) != class)
		return;
	for (; part; part = part->next)
		walk_cell(model, walk, lock, &part->cell);
	for (; cell; cell = cell->next)
		walk_cell(model, walk, lock, cell);
}

static void walk_members(const struct model *model, const struct cell_walk *walk, bool recent)
{
	for (const struct class_member *member = walk->scope->members;; member -= member->back) {
		const struct lock *lock = lock_by_id(model, member->lock_id);

		if (lock)
			walk_lock(model, walk, lock, recent);
		if (!member->back)
			return;
	}
}

void cells_walk(const struct model *model, const struct cell_walk *walk, bool recent)
{
	const struct interval *last = &model->last_interval;
	const struct scope *scope = walk->scope;
	const struct lock *only = scope->lock_id ? lock_by_id(model, scope->lock_id) : NULL;

	ledgers_settle(model);
	if (scope->lock_id && !only)
		return;
	if (scope->members) {
		walk_members(model, walk, recent);
	} else if (only && !only->info.folded) {
		walk_lock(model, walk, only, recent);
	} else if (recent && !only && !scope->class && !walk->by_lock) {
		for (size_t i = 0; i < last->count; i++)
			walk_cell(model, walk, last->cells[i].lock, &last->cells[i].cell);
	} else {
		for (size_t i = 0; i < model->lock_count; i++) {
			const struct lock *lock = model->locks[i];

			if (!only || lock == only || lock->shown_as == only)
				walk_lock(model, walk, lock, recent);
		}
	}
}
