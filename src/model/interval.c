// SPDX-License-Identifier: GPL-2.0
#include "base/mem.h"
#include "model/state.h"

#define RECENT_MASK 0x3fffffff

struct cell *cell_recent(struct model *model, struct lock *lock, struct cell *cell)
{
	struct interval *interval = &model->this_interval;

	if (!model->config.keep_recent)
		return NULL;
	if (cell->recent >= interval->count || interval->cells[cell->recent].original != cell) {
		interval->cells =
			mem_grow(interval->cells, interval->count, sizeof(struct recent_cell));
		cell->recent = interval->count & RECENT_MASK;
		interval->cells[interval->count++] = (struct recent_cell){
			.lock = lock,
			.original = cell,
			.cell = { .task = cell->task, .site = cell->site, .is_read = cell->is_read }
		};
	}
	interval->cells[cell->recent].cell.counted = cell->counted;
	return &interval->cells[cell->recent].cell;
}

const struct recent_cell *interval_first(const struct interval *interval, const struct lock *lock)
{
	if (!lock || lock->first_recent >= interval->count)
		return NULL;

	const struct recent_cell *recent = &interval->cells[lock->first_recent];

	return recent->lock == lock ? recent : NULL;
}

void interval_link(struct interval *interval)
{
	for (size_t i = interval->count; i--;) {
		struct recent_cell *recent = &interval->cells[i];
		const struct recent_cell *first = interval_first(interval, recent->lock);

		/* A number left from an earlier interval may name a cell not yet reached. */
		recent->next = first && first > recent ? first : NULL;
		recent->lock->first_recent = (uint32_t)i;
	}
}

void interval_compact(struct model *model, struct interval *interval, bool is_open)
{
	struct map folded = { 0 };
	size_t kept = 0;

	for (size_t i = 0; i < interval->count; i++) {
		struct recent_cell recent = interval->cells[i];
		uint64_t key = cell_key(recent.cell.task, recent.cell.site, recent.cell.is_read);
		struct cell *same =
			recent.original ? NULL : map_get(&folded, recent.lock->info.id, key);

		if (same) {
			cell_merge(model, same, &recent.cell);
			cell_clear(model, &recent.cell);
			continue;
		}
		if (!recent.original)
			map_put(&folded, recent.lock->info.id, key, &interval->cells[kept].cell);
		else if (is_open)
			recent.original->recent = kept & RECENT_MASK;
		interval->cells[kept++] = recent;
	}
	map_clear(&folded, NULL);
	/* With the room that mem_grow() takes for granted. */
	if (kept < interval->count)
		interval->cells = mem_resize(interval->cells, 2 * kept, sizeof(struct recent_cell));
	interval->count = kept;
}

void interval_clear(struct model *model, struct interval *interval)
{
	for (size_t i = 0; i < interval->count; i++)
		cell_clear(model, &interval->cells[i].cell);
	free(interval->cells);
	*interval = (struct interval){ 0 };
}
