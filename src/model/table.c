// SPDX-License-Identifier: GPL-2.0
#include "base/mem.h"
#include "model/cell_walk.h"

struct builder {
	const struct model *model;
	struct table *table;
	const struct scope *scope;
	bool with_hist;
	/* Each row's number plus one, by its key. */
	struct map rows;
	/* Cells come lock by lock, so a table of locks needs no map. */
	bool in_order;
	uint64_t last_key;
	size_t last_number;
	/* For BY_CLASS: the lock of the last cell, and its class. */
	const struct lock *last_lock;
	const struct lock_class *class;
};

static struct row *row_append(struct builder *builder)
{
	struct table *table = builder->table;

	if (table->count == table->capacity) {
		table->capacity = table->capacity ? table->capacity * 2 : 4;
		table->rows = mem_resize(table->rows, table->capacity, sizeof(struct row));
	}
	table->rows[table->count] = (struct row){ 0 };
	return &table->rows[table->count++];
}

/* The row for a key, with its lock, process and task narrowed down by one more cell. */
static struct row *row_for(struct builder *builder, uint64_t key, const struct lock *lock,
			   const struct task *task)
{
	struct table *table = builder->table;
	size_t number = table->count && key == builder->last_key ? builder->last_number : 0;
	bool needs_map = !builder->in_order || (lock->info.folded && table->by == BY_LOCK);

	if (lock->shown_as)
		lock = lock->shown_as;
	if (!number && needs_map)
		number = (uintptr_t)map_get(&builder->rows, key, 0);
	if (!number) {
		struct row *row = row_append(builder);

		number = table->count;
		row->lock = &lock->info;
		row->task = &task->info;
		row->process = &task->process->info;
		if (needs_map)
			map_put(&builder->rows, key, 0, (void *)(uintptr_t)number);
	}
	builder->last_key = key;
	builder->last_number = number;

	struct row *row = &table->rows[number - 1];

	row->lock = row->lock == &lock->info ? row->lock : NULL;
	row->task = row->task == &task->info ? row->task : NULL;
	row->process = row->process == &task->process->info ? row->process : NULL;
	return row;
}

static uint64_t key_of(const struct builder *builder, const struct lock *lock,
		       const struct cell *cell)
{
	switch (builder->table->by) {
	case BY_LOCK:
		return (lock->shown_as ?: lock)->info.id;
	case BY_CLASS:
		return (uintptr_t)builder->class;
	case BY_PROCESS:
		return cell->task->process->info.id;
	case BY_TASK:
		return cell->task->info.id;
	case BY_CALLER:
	case BY_BLAME:
		return cell_walk_site(builder->model, builder->scope, cell->site);
	default:
		return 0;
	}
}

/* Wait that no cell is to blame for goes to a row that stands for no task. */
static void add_blameless(struct builder *builder, const struct lock *lock, const struct cell *cell,
			  enum blame_kind kind, uint64_t ns)
{
	if (!ns)
		return;

	struct row *row = row_for(builder, kind == BLAME_HANDOFF ? UNKNOWN : 0, lock, cell->task);

	row->blame = kind;
	row->task = NULL;
	row->caused_wait_ns += ns;
}

static void add_member(struct builder *builder, struct row *row, const struct lock *lock)
{
	struct table *table = builder->table;
	size_t back = row->last_member ? table->member_count + 1 - row->last_member : 0;

	table->members = mem_grow(table->members, table->member_count, sizeof(*table->members));
	table->members[table->member_count++] = (struct class_member){ lock->info.id, back };
	row->last_member = (uint32_t)table->member_count;
	row->class = builder->class;
	row->lock_count += lock->lock_count;
}

static void add_cell(void *context, const struct lock *lock, const struct cell *cell)
{
	struct builder *builder = context;
	enum table_by by = builder->table->by;

	if (by == BY_CALLER && !cell_is_active(cell))
		return;

	bool is_new_lock = lock != builder->last_lock;

	builder->last_lock = lock;
	if (by == BY_CLASS && is_new_lock)
		builder->class = class_of_lock(builder->model, lock);

	uint64_t key = key_of(builder, lock, cell);
	struct row *row = row_for(builder, key, lock, cell->task);
	struct stats stats = cell_stats(cell);

	if (by == BY_CALLER || by == BY_BLAME)
		row->site = (place_id)key;
	if (by == BY_CLASS && is_new_lock)
		add_member(builder, row, lock);
	stats_merge(&row->stats, &stats, builder->with_hist);
	/* What the cell of a counted lock lacks did not happen. */
	row->counted |= cell->counted || lock_is_counted(builder->model, lock);
	row->has_uncounted |= lock->info.uncounted && stats.wait.count;
	if (!cell->waits)
		return;
	row->caused_wait_ns += cell->waits->caused_ns;
	if (by == BY_BLAME) {
		add_blameless(builder, lock, cell, BLAME_HANDOFF, cell->waits->handoff_ns);
		add_blameless(builder, lock, cell, BLAME_SITE, cell->waits->unblamed_ns);
	}
}

/* Of the sites that a row merges, the one with the most wait gives its waker and its stacks. */
static void add_other_site(struct builder *builder, const struct other_site *site)
{
	const struct other_sum *sum = builder->scope->recent ? &site->last_interval : &site->whole;
	place_id merged = cell_walk_site(builder->model, builder->scope, site->info.site);
	struct table *table = builder->table;

	if (!sum->wait.count)
		return;

	size_t number = (uintptr_t)map_get(&builder->rows, merged, site->info.type);

	if (!number) {
		row_append(builder)->site = merged;
		number = table->count;
		map_put(&builder->rows, merged, site->info.type, (void *)(uintptr_t)number);
	}

	struct row *row = &table->rows[number - 1];

	if (sum->wait.total_ns >= row->stats.wait.total_ns)
		row->other = &site->info;
	times_merge(&row->stats.wait, &sum->wait, builder->with_hist);
	row->repeated_ns += sum->repeated_ns;
}

static void drop_innocent(struct table *table)
{
	size_t kept = 0;

	for (size_t i = 0; i < table->count; i++) {
		if (table->rows[i].caused_wait_ns)
			table->rows[kept++] = table->rows[i];
		else
			stats_clear(&table->rows[i].stats);
	}
	table->count = kept;
}

static void table_empty(struct table *table)
{
	for (size_t i = 0; i < table->count; i++)
		stats_clear(&table->rows[i].stats);
	table->count = 0;
	free(table->members);
	table->members = NULL;
	table->member_count = 0;
}

void table_build(struct table *table, const struct model *model, enum table_by by,
		 const struct scope *scope, bool with_hist)
{
	struct builder builder = {
		.model = model,
		.table = table,
		.scope = scope ? scope : &(const struct scope){ 0 },
		.with_hist = with_hist,
	};

	builder.in_order = by == BY_SYSTEM || (by == BY_LOCK && !builder.scope->recent);
	table_empty(table);
	table->by = by;
	for (size_t i = 0; by == BY_OTHER && i < model->others.count; i++)
		add_other_site(&builder, model->others.sites[i]);
	if (by != BY_OTHER)
		cells_walk(model,
			   &(struct cell_walk){ builder.scope, add_cell, &builder, by == BY_CLASS },
			   builder.scope->recent);
	map_clear(&builder.rows, NULL);
	if (by == BY_SYSTEM && !table->count)
		row_append(&builder)->counted =
			model->is_counting && builder.scope->locks != LOCKS_UNCOUNTED;
	if (by == BY_BLAME)
		drop_innocent(table);
}

void table_clear(struct table *table)
{
	table_empty(table);
	free(table->rows);
	*table = (struct table){ 0 };
}

struct scope table_row_scope(const struct table *table, const struct row *row,
			     const struct scope *base)
{
	struct scope scope = base ? *base : (struct scope){ 0 };

	if (row->lock)
		scope.lock_id = row->lock->id;
	if (table->by == BY_CLASS) {
		scope.class = row->class;
		scope.members = &table->members[row->last_member - 1];
	} else if (table->by == BY_PROCESS) {
		scope.process_id = row->process->id;
	} else if (table->by == BY_TASK) {
		scope.task_id = row->task->id;
	} else if (table->by == BY_CALLER || table->by == BY_BLAME) {
		scope.site = row->site;
		scope.has_site = true;
	}
	return scope;
}
