// SPDX-License-Identifier: GPL-2.0
#include "view/summary.h"

#include <inttypes.h>

#include "base/mem.h"
#include "view/analysis_text.h"

#define OTHERS_SHOWN 3
/* A class that the worst lock belongs to is worth a line if the rest add this much to it. */
#define REST_OF_CLASS_PERCENT 25

char *summary_other_label(struct names *names, const struct other_info *other)
{
	if (other->folded)
		return mem_strdup("other");

	AUTO_FREE char *waiter = label_site(names, other->site);
	AUTO_FREE char *waker = label_site(names, other->waker_site);

	return mem_printf("%s%s%s [%s]", waiter, other->waker_site ? ", woken by " : "",
			  other->waker_site ? waker : "", lock_type_names[other->type]);
}

char *summary_other_name(struct names *names, const struct other_info *other)
{
	if (other->folded)
		return mem_strdup("other");
	return label_function(names_frame(names, other->name ?: other->site));
}

void summary_print_other_stacks(struct page *page, struct names *names,
				const struct other_info *other)
{
	if (other->folded)
		return;
	analysis_print_stack(page, names, "waiting in", other->stack, other->site);
	analysis_print_stack(page, names, "woken in", other->waker_stack, other->waker_site);
}

size_t summary_rank_others(struct ranking *others, const struct snapshot *snapshot)
{
	CLEANUP(table_clear) struct table system = { 0 };

	ranking_build(others, snapshot, &(struct query){ .by = BY_OTHER });
	if (!others->count)
		return 0;
	table_build(&system, snapshot->model, BY_SYSTEM, NULL, false);

	const struct times *lock_waits = &system.rows[0].stats.wait;

	if (lock_waits->count && others->total.repeated_ns <= lock_waits->total_ns)
		return 0;
	return ranking_order(others, 0, OTHERS_SHOWN);
}

void summary_print_others(struct page *page, const struct snapshot *snapshot)
{
	CLEANUP(ranking_clear) struct ranking others = { 0 };
	size_t count = summary_rank_others(&others, snapshot);

	if (count)
		page_line(page, "Other waits, which may be locks or idleness:");
	for (size_t i = 0; i < count; i++) {
		const struct row *row = ranking_row(&others, i);
		AUTO_FREE char *label = ranking_label(&others, row);

		page_put(page, "%9" PRIu64 " %7s  ", row->stats.wait.count,
			 units_time(row->stats.wait.total_ns).text);
		page_put_cut(page, label, page_room(page));
		page_end_line(page);
	}
	if (count && count < others.count)
		page_line(page, "  ... and %zu more; --by other shows them", others.count - count);
}

/* The first row that is not the folded one, if it was waited for; or NULL. */
static const struct row *worst_row(struct ranking *ranking)
{
	for (size_t i = 0, count = ranking_order(ranking, 0, 3); i < count; i++) {
		const struct row *row = ranking_row(ranking, i);
		bool is_folded = ranking->basis.by == BY_CLASS ? row->class == &lock_class_other
							       : row->lock->folded;

		if (!is_folded)
			return row->stats.wait.count ? row : NULL;
	}
	return NULL;
}

void summary_print_class(struct page *page, const struct snapshot *snapshot)
{
	CLEANUP(ranking_clear) struct ranking locks = { 0 };
	CLEANUP(ranking_clear) struct ranking classes = { 0 };

	ranking_build(&locks, snapshot, &(struct query){ .by = BY_LOCK });

	const struct row *lock = worst_row(&locks);
	uint64_t lock_ns = lock ? lock->stats.wait.total_ns : 0;

	/* No class can outweigh a lock that has nearly all the wait, so none need be named. */
	if (locks.total.stats.wait.total_ns <= lock_ns + lock_ns / 100 * REST_OF_CLASS_PERCENT)
		return;
	ranking_build(&classes, snapshot, &(struct query){ .by = BY_CLASS });

	const struct row *class = worst_row(&classes);

	if (class && lock && model_lock_class(snapshot->model, lock->lock->id) == class->class)
		lock_ns += lock_ns / 100 * REST_OF_CLASS_PERCENT;
	if (!class || class->lock_count < 2 || class->stats.wait.total_ns <= lock_ns)
		return;

	AUTO_FREE char *label = ranking_label(&classes, class);

	page_wrap(page, 2,
		  "A class of %" PRIu32
		  " locks outweighs any one lock, with %s of waiting: %s; see --by class.",
		  class->lock_count, units_time(class->stats.wait.total_ns).text, label);
}
