// SPDX-License-Identifier: GPL-2.0
#include "view/export/series.h"

#include <string.h>

#include "base/mem.h"
#include "base/text.h"
#include "view/export/bytes.h"
#include "view/label.h"

#define OTHER 0
#define LABEL_BYTES 256

struct seen_lock {
	struct figures figures;
	size_t series;
	/* It found all labels given out, so there is no use in asking again. */
	bool refused;
};

static void fill_times(uint64_t *figures, const struct times *times)
{
	AUTO_FREE struct bucket *buckets = NULL;
	size_t count = times->count ? times_buckets(times, NULL, &buckets) : 0;
	unsigned int into = 0;

	figures[0] = times->total_ns;
	for (size_t i = 0; i < count; i++) {
		while (into + 1 < SERIES_BUCKETS && buckets[i].to_ns > series_bucket_end_ns(into))
			into++;
		figures[1 + into] += buckets[i].count;
	}
}

static struct figures figures_of(const struct stats *stats)
{
	struct figures figures = { {
		[FIGURE_ATTEMPTS] = stats->attempts,
		[FIGURE_TRIES] = stats->tries,
		[FIGURE_ACQUISITIONS] = stats->acquisitions,
		[FIGURE_FAILURES] = stats->failures,
		[FIGURE_RELEASES] = stats->releases,
		[FIGURE_CONTENDED] = stats->contended,
	} };

	fill_times(figures.of + FIGURE_WAIT, &stats->wait);
	fill_times(figures.of + FIGURE_HOLD, &stats->hold);
	return figures;
}

static void add_label(struct bytes *labels, const char *key, const char *raw)
{
	char text[LABEL_BYTES];

	if (labels->size)
		bytes_add(labels, ",", 1);
	bytes_add(labels, key, strlen(key));
	bytes_add(labels, "=\"", 2);
	for (const char *at = text_printable(text, sizeof(text), raw); *at; at++) {
		if (*at == '"' || *at == '\\')
			bytes_add(labels, "\\", 1);
		bytes_add(labels, at, 1);
	}
	bytes_add(labels, "\"", 1);
}

static char *make_labels(const struct series_set *set, const char *process, const char *lock,
			 const char *type)
{
	struct bytes labels = { 0 };

	if (*set->run_label)
		bytes_add(&labels, set->run_label, strlen(set->run_label));
	add_label(&labels, "process", process);
	add_label(&labels, "lock", lock);
	add_label(&labels, "type", type);
	bytes_add(&labels, "", 1);
	return labels.data;
}

void series_name_run(struct series_set *set, const char *name)
{
	struct bytes label = { 0 };

	if (name)
		add_label(&label, "run", name);
	bytes_add(&label, "", 1);
	set->run_label = label.data;
}

/* An address differs from run to run, and would fill a store with series that are never reused. */
static char *lasting_name(struct names *names, const struct lock_info *lock)
{
	const struct frame *frame = names_frame(names, lock->name ? lock->name : lock->origin);

	if (!frame || (!frame->function && !frame->object))
		return mem_strdup("unnamed");
	return label_lock(names, lock);
}

static char *labels_of(const struct series_set *set, struct names *names, const struct row *row)
{
	AUTO_FREE char *lock = lasting_name(names, row->lock);
	const char *process = row->process ? names_text(names, row->process->comm) : NULL;

	if (row->lock->shared)
		process = "shared";
	return make_labels(set, process ? process : "unknown", lock,
			   lock_type_names[row->lock->type]);
}

/* Takes over `labels`. */
static size_t series_add(struct series_set *set, char *labels)
{
	set->series = mem_grow(set->series, set->count, sizeof(*set->series));
	set->series[set->count] = (struct series){ .labels = labels };
	return set->count++;
}

/* Half of the labels are kept for locks that are waited for, which may turn up late. */
static void choose_series(struct series_set *set, struct seen_lock *seen, struct names *names,
			  const struct row *row, size_t limit)
{
	char *labels = labels_of(set, names, row);
	size_t room = row->stats.wait.count ? limit : limit / 2;

	for (size_t i = OTHER + 1; i < set->count && seen->series == OTHER; i++) {
		if (!strcmp(set->series[i].labels, labels))
			seen->series = i;
	}
	if (seen->series == OTHER && set->count <= room) {
		seen->series = series_add(set, labels);
		return;
	}
	seen->refused = seen->series == OTHER && set->count > limit;
	free(labels);
}

/* Moves a lock's gain from what is left of the system's to its series. */
static void credit(struct series *series, struct figures *left, const struct figures *before,
		   const struct figures *now)
{
	for (size_t i = 0; i < FIGURE_COUNT; i++) {
		uint64_t gain = MIN(sub_or_zero(now->of[i], before->of[i]), left->of[i]);

		series->figures.of[i] += gain;
		left->of[i] -= gain;
	}
}

static int compare_waits(const void *a, const void *b)
{
	const struct row *left = a, *right = b;

	if (left->stats.wait.total_ns != right->stats.wait.total_ns)
		return left->stats.wait.total_ns < right->stats.wait.total_ns ? 1 : -1;
	return (left->lock->id > right->lock->id) - (left->lock->id < right->lock->id);
}

static void update_locks(struct series_set *set, const struct snapshot *snapshot, size_t limit,
			 struct figures *left)
{
	CLEANUP(table_clear) struct table table = { 0 };
	struct map earlier = set->locks;

	table_build(&table, snapshot->model, BY_LOCK, &(struct scope){ 0 }, true);
	if (table.count)
		qsort(table.rows, table.count, sizeof(*table.rows), compare_waits);
	set->locks = (struct map){ 0 };
	for (const struct row *row = table.rows; row != table.rows + table.count; row++) {
		if (row->lock->folded)
			continue;

		struct seen_lock *seen = map_remove(&earlier, row->lock->id, 0);
		struct figures now = figures_of(&row->stats);

		if (!seen)
			seen = mem_alloc(1, sizeof(*seen));
		if (seen->series == OTHER && !seen->refused &&
		    memcmp(&now, &seen->figures, sizeof(now)) != 0)
			choose_series(set, seen, snapshot->names, row, limit);
		credit(&set->series[seen->series], left, &seen->figures, &now);
		set->series[seen->series].counted |= row->counted;
		seen->figures = now;
		map_put(&set->locks, row->lock->id, 0, seen);
	}
	map_clear(&earlier, free);
}

/* Only model_reset() makes the system's figures fall. */
static void notice_reset(struct series_set *set, const struct figures *total)
{
	for (size_t i = 0; i < FIGURE_COUNT; i++) {
		if (total->of[i] < set->total.of[i]) {
			set->total = (struct figures){ 0 };
			map_clear(&set->locks, free);
		}
	}
}

void series_update(struct series_set *set, const struct snapshot *snapshot, size_t limit)
{
	CLEANUP(table_clear) struct table system = { 0 };

	table_build(&system, snapshot->model, BY_SYSTEM, &(struct scope){ 0 }, true);

	struct figures total = figures_of(&system.rows[0].stats);
	struct figures left;

	if (!set->count)
		series_add(set, make_labels(set, "other", "other", "other"));
	notice_reset(set, &total);
	for (size_t i = 0; i < FIGURE_COUNT; i++)
		left.of[i] = total.of[i] - set->total.of[i];
	update_locks(set, snapshot, limit, &left);
	credit(&set->series[OTHER], &left, &set->total, &total);
	set->series[OTHER].counted |= system.rows[0].counted;
	set->total = total;
}

void series_clear(struct series_set *set)
{
	for (size_t i = 0; i < set->count; i++)
		free(set->series[i].labels);
	free(set->series);
	free(set->run_label);
	map_clear(&set->locks, free);
	*set = (struct series_set){ 0 };
}
