// SPDX-License-Identifier: GPL-2.0
#include "model/visit.h"

place_id visit_site(const struct scope *scope, const struct cell *cell)
{
	return scope->same_site && cell->site ? scope->same_site(scope->context, cell->site)
					      : cell->site;
}

bool cell_is_active(const struct cell *cell)
{
	return cell->counts[COUNT_ATTEMPTS] || cell->counts[COUNT_ACQUISITIONS] ||
	       cell->counts[COUNT_FAILURES] || cell->counts[COUNT_RELEASES] || cell->hold.count ||
	       (cell->waits && cell->waits->wait.count);
}

static bool is_in_scope(const struct scope *scope, const struct lock *lock, const struct cell *cell)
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
	       (!scope->has_site || visit_site(scope, cell) == scope->site);
}

static void visit_lock(const struct visit *visit, const struct lock *lock)
{
	for (const struct cell *cell = lock ? lock->cells : NULL; cell; cell = cell->next) {
		if (is_in_scope(visit->scope, lock, cell))
			visit->cell(visit->context, lock, cell);
	}
}

static void visit_recent(const struct visit *visit, const struct recent_cell *recent)
{
	if (is_in_scope(visit->scope, recent->lock, &recent->cell))
		visit->cell(visit->context, recent->lock, &recent->cell);
}

void visit_cells(const struct model *model, const struct visit *visit, bool recent)
{
	const struct interval *last = &model->last_interval;
	uint64_t lock_id = visit->scope->lock_id;

	if (recent && lock_id) {
		for (const struct recent_cell *each =
			     interval_first(last, lock_by_id(model, lock_id));
		     each; each = each->next)
			visit_recent(visit, each);
	} else if (recent) {
		for (size_t i = 0; i < last->count; i++)
			visit_recent(visit, &last->cells[i]);
	} else if (lock_id) {
		visit_lock(visit, lock_by_id(model, lock_id));
	} else {
		for (size_t i = 0; i < model->lock_count; i++)
			visit_lock(visit, model->locks[i]);
	}
}
