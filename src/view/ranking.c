// SPDX-License-Identifier: GPL-2.0
#include "view/ranking.h"

#include <string.h>

#include "base/map.h"
#include "base/mem.h"
#include "view/summary.h"

/* Most comparisons are settled by the first keys, without a visit to the row. */
#define CACHED_KEYS 2

struct rank {
	uint64_t keys[CACHED_KEYS];
	const struct row *row;
};

struct row_infos {
	struct lock_info lock;
	struct process_info process;
	struct task_info task;
};

const char *ranking_noun(enum table_by by)
{
	static const char *const nouns[BY_COUNT] = {
		[BY_LOCK] = "lock",	   [BY_PROCESS] = "process", [BY_TASK] = "task",
		[BY_CALLER] = "caller",	   [BY_BLAME] = "holder",    [BY_CLASS] = "class",
		[BY_OTHER] = "other wait", [BY_SYSTEM] = "system",
	};

	return nouns[by];
}

/* "lru_locks[]", or "in cache_new (cache.c:12)"; with its type, if that is an unusual one. */
static char *label_class(struct names *names, const struct lock_class *class)
{
	AUTO_FREE char *site = class->site ? label_site(names, class->site) : NULL;
	AUTO_FREE char *name = site ? mem_printf("in %s", site) : mem_strdup(class->name);

	if (class->type == LOCK_MUTEX)
		return mem_strdup(name);
	return mem_printf("%s [%s]", name, lock_type_names[class->type]);
}

char *ranking_label(const struct ranking *ranking, const struct row *row)
{
	switch (ranking->basis.by) {
	case BY_LOCK:
		return label_lock(ranking->names, row->lock);
	case BY_PROCESS:
		return label_process(ranking->names, row->process);
	case BY_TASK:
		return label_task_info(ranking->names, row->task);
	case BY_BLAME:
		if (row->blame == BLAME_HANDOFF)
			return mem_strdup("hand-off to waiter");
		return label_site(ranking->names, row->site);
	case BY_CALLER:
		return label_site(ranking->names, row->site);
	case BY_CLASS:
		return label_class(ranking->names, row->class);
	case BY_OTHER:
		return summary_other_label(ranking->names, row->other);
	default:
		return mem_strdup("all locks");
	}
}

uint64_t ranking_key(const struct ranking *ranking, const struct row *row)
{
	switch (ranking->basis.by) {
	case BY_LOCK:
		return row->lock->id + 1;
	case BY_PROCESS:
		return row->process->id + 1;
	case BY_TASK:
		return row->task->id + 1;
	case BY_CLASS:
		return (uintptr_t)row->class;
	case BY_OTHER:
		return ((uint64_t)row->other->type << 32 | row->site) + 1;
	default:
		return ((uint64_t)row->blame << 32 | row->site) + 1;
	}
}

/* Smaller comes first. The unknown comes last. */
static uint64_t sort_key(const struct ranking *ranking, size_t nth, const struct row *row)
{
	enum column_id id = ranking->sort.columns[nth];
	uint64_t value = column_value(id, row, &ranking->basis);

	return value == UNKNOWN || column_table[id].kind >= KIND_ID ? value : UNKNOWN - 1 - value;
}

static int compare_labels(const struct ranking *ranking, const struct row *a, const struct row *b)
{
	return strcmp(ranking->labels[a - ranking->table.rows],
		      ranking->labels[b - ranking->table.rows]);
}

static bool comes_before(const struct ranking *ranking, const struct rank *a, const struct rank *b)
{
	for (size_t i = 0; i < ranking->sort.count; i++) {
		uint64_t left = i < CACHED_KEYS ? a->keys[i] : sort_key(ranking, i, a->row);
		uint64_t right = i < CACHED_KEYS ? b->keys[i] : sort_key(ranking, i, b->row);

		if (left != right)
			return left < right;

		int order = ranking->sort.columns[i] == COLUMN_NAME
				    ? compare_labels(ranking, a->row, b->row)
				    : 0;

		if (order)
			return order < 0;
	}
	return a->row < b->row;
}

static void swap_ranks(struct rank *a, struct rank *b)
{
	struct rank kept = *a;

	*a = *b;
	*b = kept;
}

/* Splits [low, high) around one of its rows, and returns that row's place. */
static size_t partition(struct ranking *ranking, size_t low, size_t high)
{
	struct rank *ranks = ranking->ranks;
	/* Scattered, so that no order of the rows makes it slow. */
	uint64_t pick = (low * 31 + high) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
	size_t split = low;

	swap_ranks(&ranks[low + pick % (high - low)], &ranks[high - 1]);
	for (size_t i = low; i < high - 1; i++)
		if (comes_before(ranking, &ranks[i], &ranks[high - 1]))
			swap_ranks(&ranks[i], &ranks[split++]);
	swap_ranks(&ranks[split], &ranks[high - 1]);
	return split;
}

/* A quicksort of [low, high) that skips whatever lies outside [from, to). */
static void sort_window(struct ranking *ranking, size_t low, size_t high, size_t from, size_t to)
{
	while (high - low > 1 && low < to && high > from) {
		size_t split = partition(ranking, low, high);

		if (split - low < high - split) {
			sort_window(ranking, low, split, from, to);
			low = split + 1;
		} else {
			sort_window(ranking, split + 1, high, from, to);
			high = split;
		}
	}
}

size_t ranking_order(struct ranking *ranking, size_t from, size_t count)
{
	count = MIN(count, sub_or_zero(ranking->count, from));
	if (count)
		sort_window(ranking, 0, ranking->count, from, from + count);
	return count;
}

const struct row *ranking_row(const struct ranking *ranking, size_t place)
{
	return ranking->ranks[place].row;
}

size_t ranking_find(const struct ranking *ranking, uint64_t key)
{
	size_t found = 0;
	size_t place = 0;

	while (found < ranking->count && ranking_key(ranking, ranking->ranks[found].row) != key)
		found++;
	if (found == ranking->count)
		return SIZE_MAX;
	for (size_t i = 0; i < ranking->count; i++)
		place += comes_before(ranking, &ranking->ranks[i], &ranking->ranks[found]);
	return place;
}

static struct column_list sort_with_ties(const struct query *query)
{
	struct column_list sort = query->sort;

	if (query->by == BY_BLAME)
		columns_add(&sort, COLUMN_CAUSED);
	if (query->by == BY_OTHER)
		columns_add(&sort, COLUMN_REPEATED);
	columns_add(&sort, COLUMN_WAIT_TOTAL);
	columns_add(&sort, COLUMN_HOLD_TOTAL);
	columns_add(&sort, COLUMN_ACQUISITIONS);
	return sort;
}

static bool label_matches(const struct ranking *ranking, const struct row *row, const char *filter)
{
	AUTO_FREE char *label = ranking_label(ranking, row);

	return strcasestr(label, filter) != NULL;
}

/* Many locks share few names, so `answers` keeps one answer for each name. */
static bool row_matches(const struct ranking *ranking, const struct row *row, const char *filter,
			struct map *answers)
{
	static const bool no_yes[] = { false, true };
	const struct lock_info *lock = row->lock;

	if (ranking->basis.by != BY_LOCK || lock->folded || (!lock->name && !lock->origin))
		return label_matches(ranking, row, filter);

	const bool *answer = map_get(answers, lock->name, lock->origin);

	if (!answer) {
		answer = &no_yes[label_matches(ranking, row, filter)];
		map_put(answers, lock->name, lock->origin, (void *)answer);
	}
	return *answer;
}

static void sum_rows(struct ranking *ranking)
{
	const struct table *table = &ranking->table;
	struct row *total = &ranking->total;

	*total = (struct row){ .counted = !table->count && table->by != BY_OTHER };
	ranking->several_processes = false;
	for (size_t i = 0; i < table->count; i++) {
		const struct row *row = &table->rows[i];

		stats_merge(&total->stats, &row->stats, false);
		total->caused_wait_ns += row->caused_wait_ns;
		if (table->by == BY_OTHER)
			total->repeated_ns += row->repeated_ns;
		total->counted |= row->counted;
		total->has_uncounted |= row->has_uncounted;
		ranking->several_processes |= row->process != table->rows[0].process;
	}
	ranking->basis.total_wait_ns =
		table->by == BY_BLAME ? total->caused_wait_ns : total->stats.wait.total_ns;
}

static void drop_labels(struct ranking *ranking)
{
	for (size_t i = 0; ranking->labels && i < ranking->table.count; i++)
		free(ranking->labels[i]);
	free(ranking->labels);
	ranking->labels = NULL;
}

void ranking_rearrange(struct ranking *ranking, const struct query *query)
{
	const struct table *table = &ranking->table;
	const char *filter = query->filter;
	struct map answers = { 0 };

	drop_labels(ranking);
	ranking->sort = sort_with_ties(query);
	ranking->ranks = mem_resize(ranking->ranks, table->count, sizeof(*ranking->ranks));
	ranking->count = 0;
	if (columns_have(&ranking->sort, COLUMN_NAME))
		ranking->labels = mem_alloc(table->count, sizeof(*ranking->labels));
	for (size_t i = 0; i < table->count; i++) {
		const struct row *row = &table->rows[i];

		if (table->by == BY_BLAME && !row->caused_wait_ns)
			continue;
		if (filter && *filter && !row_matches(ranking, row, filter, &answers))
			continue;
		if (ranking->labels)
			ranking->labels[i] = ranking_label(ranking, row);
		ranking->ranks[ranking->count++] =
			(struct rank){ { sort_key(ranking, 0, row), sort_key(ranking, 1, row) },
				       row };
	}
	map_clear(&answers, NULL);
}

static void freeze(struct ranking *ranking)
{
	ranking->infos = mem_alloc(ranking->table.count, sizeof(*ranking->infos));
	for (size_t i = 0; i < ranking->table.count; i++) {
		struct row *row = &ranking->table.rows[i];
		struct row_infos *copy = &ranking->infos[i];

		if (row->lock)
			row->lock = memcpy(&copy->lock, row->lock, sizeof(copy->lock));
		if (row->process)
			row->process = memcpy(&copy->process, row->process, sizeof(copy->process));
		if (row->task)
			row->task = memcpy(&copy->task, row->task, sizeof(copy->task));
	}
}

static void drop_copies(struct ranking *ranking)
{
	drop_labels(ranking);
	free(ranking->infos);
	ranking->infos = NULL;
}

void ranking_build(struct ranking *ranking, const struct snapshot *snapshot,
		   const struct query *query)
{
	drop_copies(ranking);
	ranking->model = snapshot->model;
	ranking->names = snapshot->names;
	ranking->scope = query->scope;
	ranking->scope.merge_sites = true;
	ranking->basis = (struct basis){ .by = query->by,
					 .mixed_periods = snapshot->status->futex_from_ns != 0 };
	/* One lock's histograms are cheap to fetch later. Any other row's cost a whole pass. */
	ranking->has_hist = columns_need_hist(&query->sort) || query->by == BY_OTHER ||
			    (query->wants_hist && (query->by != BY_LOCK || query->frozen));
	table_build(&ranking->table, ranking->model, query->by, &ranking->scope, ranking->has_hist);
	sum_rows(ranking);
	ranking_rearrange(ranking, query);
	if (query->frozen)
		freeze(ranking);
}

void ranking_clear(struct ranking *ranking)
{
	drop_copies(ranking);
	table_clear(&ranking->table);
	table_clear(&ranking->scratch);
	free(ranking->ranks);
	*ranking = (struct ranking){ 0 };
}

struct scope ranking_row_scope(const struct ranking *ranking, const struct row *row)
{
	return table_row_scope(&ranking->table, row, &ranking->scope);
}

struct row ranking_detail(struct ranking *ranking, const struct row *row, enum table_mode mode)
{
	struct row detail = *row;

	if (ranking->has_hist && mode == MODE_ANY)
		return detail;

	struct scope scope = ranking_row_scope(ranking, row);

	scope.mode = mode;
	table_build(&ranking->scratch, ranking->model, BY_SYSTEM, &scope, true);
	detail.stats = ranking->scratch.rows[0].stats;
	return detail;
}
