// SPDX-License-Identifier: GPL-2.0
#include "view/screen/detail.h"

#include "base/mem.h"
#include "view/analysis_text.h"
#include "view/call_graph.h"
#include "view/histogram.h"
#include "view/lead.h"
#include "view/report.h"
#include "view/summary.h"

#define TOPIC_WIDTH 14
#define SITES_SHOWN 3
#define QUEUE_SHOWN 20
#define ROWS_SHOWN 8
#define LOCKS_SHOWN 15

static void print_section(struct page *page, const char *title)
{
	page_end_line(page);
	page_title(page, STYLE_TITLE, "%s", title);
}

static int compare_spans(const void *left, const void *right)
{
	const struct open_span *a = left;
	const struct open_span *b = right;

	return (a->since_ns > b->since_ns) - (a->since_ns < b->since_ns);
}

/* Who holds a lock and who waits for it right now, the oldest first. */
struct present {
	struct open_span *spans;
	size_t count;
	size_t hold_count;
	/* Holds that nobody waits behind are seen too. */
	bool sees_holds;
};

static struct present present_of(const struct snapshot *snapshot, const struct lock_info *lock)
{
	const struct stream_info *stream = &model_config(snapshot->model)->stream;
	struct present present = { .sees_holds = !lock->uncounted && !stream->cost.summed_ns &&
						 !snapshot->status->futex_from_ns };

	present.count = open_spans_list(snapshot->model, lock->id, &present.spans);
	if (present.count)
		qsort(present.spans, present.count, sizeof(*present.spans), compare_spans);
	for (size_t i = 0; i < present.count; i++)
		present.hold_count += present.spans[i].is_hold;
	return present;
}

static void put_span(struct page *page, const struct snapshot *snapshot,
		     const struct open_span *span)
{
	AUTO_FREE char *task = label_task(snapshot->names, span->task.comm, span->task.tid);
	AUTO_FREE char *site = label_site(snapshot->names, span->site);
	uint64_t ns = sub_or_zero(model_now_ns(snapshot->model), span->since_ns);

	page_put(page, "%s%s", task, span->is_read ? ", reading" : "");
	if (span->since_ns)
		page_put(page, ", for %s", units_time(ns).text);
	page_put(page, ", in %s", site);
}

/* Always one line, so that what is below does not jump at each refresh. */
static void print_oldest(struct page *page, const struct snapshot *snapshot,
			 const struct present *present, bool holds)
{
	size_t count = holds ? present->hold_count : present->count - present->hold_count;
	const struct open_span *oldest = present->spans;

	page_put(page, "%-*s", TOPIC_WIDTH, holds ? "held now by" : "waiting now");
	if (!count) {
		page_line(page, "%s",
			  !holds || present->sees_holds
				  ? "nobody"
				  : "unknown: not every hold of this lock is seen");
		return;
	}
	while (oldest->is_hold != holds)
		oldest++;
	if (count > 1)
		page_put(page, "%zu tasks, first ", count);
	put_span(page, snapshot, oldest);
	page_end_line(page);
}

/* Its length changes at each refresh, so it comes last. */
static void print_queue(struct page *page, const struct snapshot *snapshot,
			const struct present *present)
{
	if (present->hold_count <= 1 && present->count - present->hold_count <= 1)
		return;
	print_section(page, "Holders and waiters now");
	for (size_t i = 0; i < MIN(present->count, QUEUE_SHOWN); i++) {
		page_put(page, "  %s  ", present->spans[i].is_hold ? "holds" : "waits");
		put_span(page, snapshot, &present->spans[i]);
		page_end_line(page);
	}
	if (present->count > QUEUE_SHOWN)
		page_line(page, "  ... and %zu more", present->count - QUEUE_SHOWN);
}

/* The longest wait, be it over or still going on. NULL if there is none. */
static struct explanation *explain_longest(struct model *model, uint64_t lock_id,
					   const struct open_span *spans, size_t count)
{
	const struct record *worst = record_lock_history(model, lock_id).worst;
	size_t first = 0;

	while (first < count && spans[first].is_hold)
		first++;
	if (first < count && (!worst || sub_or_zero(model_now_ns(model), spans[first].since_ns) >
						worst->duration_ns)) {
		struct record *record = record_of_open_span(model, &spans[first]);

		if (record)
			return explanation_create(TRIGGER_WORST, record);
	}
	return explain_worst(model, lock_id);
}

/* The whole run's verdict and blame. Failing a verdict there, that of the longest wait. */
static void print_reasons(struct page *page, const struct snapshot *snapshot,
			  const struct lock_info *lock, const struct explanation *longest)
{
	struct scope scope = { .lock_id = lock->id };
	AUTO_DIAGNOSIS struct diagnosis *diagnosis = diagnosis_create(snapshot->model, &scope);
	bool has_holder = lock->folded || lock_type_has_holder(lock->type);

	if (longest && (diagnosis->verdict == VERDICT_NONE || !has_holder))
		analysis_print_verdict(page, snapshot->names, longest);
	if (diagnosis->breakdown.wait_count)
		lead_print_reasons(page, snapshot, &scope, has_holder ? diagnosis : NULL,
				   SITES_SHOWN);
	else if (!longest)
		page_line(page, "No wait for this lock was seen.");
}

static void print_histograms(struct page *page, const struct snapshot *snapshot,
			     const struct scope *scope)
{
	struct ranking whole = { 0 };

	ranking_build(&whole, snapshot, &(struct query){ BY_SYSTEM, *scope, .wants_hist = true });
	print_section(page, "Histograms");
	histogram_print_bars(page, ranking_row(&whole, 0), &(struct view_options){ 0 });
	ranking_clear(&whole);
}

static void print_stacks(struct page *page, const struct snapshot *snapshot,
			 const struct scope *scope, bool of_holders)
{
	static const struct graph_options options = { GRAPH_GRAPH, .min_percent = 1, .limit = 10 };

	print_section(page, of_holders ? "Holders' stacks, by the wait they caused"
				       : "Waiters' stacks, by wait");

	unsigned int first_line = page->line;

	graph_print(page, snapshot, scope, of_holders, &options);
	if (page->line == first_line)
		page_line(page, "  none");
}

void detail_print_lock(struct page *page, const struct snapshot *snapshot, struct model *model,
		       const struct scope *scope, const struct trend *trend)
{
	const struct lock_info *found = model_find_lock(model, scope->lock_id);

	if (!found) {
		page_line(page,
			  "This lock is gone: its figures were reset or folded into \"other\".");
		return;
	}

	struct lock_info lock = *found;
	AUTO_FREE char *title = report_lock_title(snapshot->names, &lock);
	struct present present = present_of(snapshot, &lock);
	struct explanation *longest = explain_longest(model, lock.id, present.spans, present.count);

	page_title(page, STYLE_TITLE, "%s", title);
	print_reasons(page, snapshot, &lock, longest);
	page_put(page, "%-*s", TOPIC_WIDTH, "recent wait");
	trend_print(page, trend);
	if (lock_type_has_holder(lock.type))
		print_oldest(page, snapshot, &present, true);
	print_oldest(page, snapshot, &present, false);
	page_end_line(page);
	if (longest) {
		analysis_print_wait(page, snapshot, longest);
		page_end_line(page);
	}
	report_print_lock(page, snapshot, &(struct view_options){ 0 }, scope, ROWS_SHOWN);
	print_histograms(page, snapshot, scope);
	if (model_config(model)->stream.has_stacks) {
		print_stacks(page, snapshot, scope, false);
		print_stacks(page, snapshot, scope, true);
	} else {
		print_section(page, "Stacks");
		page_line(page, "  They are not being recorded: run splat with -g.");
	}
	print_queue(page, snapshot, &present);
	explanation_destroy(longest);
	free(present.spans);
}

static void print_class_reasons(struct page *page, const struct snapshot *snapshot,
				const struct lock_class *class)
{
	struct scope scope = { .class = class };
	AUTO_DIAGNOSIS struct diagnosis *diagnosis =
		lock_type_has_holder(class->type) ? diagnosis_create(snapshot->model, &scope)
						  : NULL;

	lead_print_reasons(page, snapshot, &scope, diagnosis, SITES_SHOWN);
}

void detail_print_locks(struct page *page, const struct snapshot *snapshot,
			const struct scope *scope, const char *title)
{
	struct view_options options = { .by = BY_LOCK, .no_summary = true };
	struct ranking locks = { 0 };

	page_title(page, STYLE_TITLE, "%s: its locks", title);
	ranking_build(&locks, snapshot, &(struct query){ BY_LOCK, *scope });
	if (scope->class && locks.total.stats.wait.count)
		print_class_reasons(page, snapshot, scope->class);
	top_print_table(page, snapshot, &options, &locks, LOCKS_SHOWN);
	if (locks.count > LOCKS_SHOWN)
		page_line(page, "  ... and %zu more", locks.count - LOCKS_SHOWN);
	ranking_clear(&locks);
	print_histograms(page, snapshot, scope);
}

void detail_print_other_wait(struct page *page, const struct snapshot *snapshot,
			     const struct other_info *other, const char *title)
{
	page_title(page, STYLE_TITLE, "%s", title);
	summary_print_other_stacks(page, snapshot->names, other);
}

void detail_print_help(struct page *page)
{
	static const char *const keys[][2] = {
		{ "Up Down j k", "move; also PgUp, PgDn, Home and End" },
		{ "Enter, Esc", "open the selected row; go back" },
		{ "Tab, 1 to 7", "locks, processes, tasks, callers, blame, classes, other waits" },
		{ "s, Left Right", "sort by another column, marked *; also < and >" },
		{ "/", "show only the rows whose name has some text; Esc clears it" },
		{ "i", "flip between the last interval and the whole run" },
		{ "p, Space", "pause the display; tracing goes on" },
		{ "r", "reset the figures to zero" },
		{ "q", "quit, and leave the summary on the terminal" },
	};
	static const char *const figures[][2] = {
		{ "contend", "the share of acquisitions that had to wait for another task" },
		{ "fail", "attempts that did not get the lock: trylocks, timeouts" },
		{ "wait", "from call to return, for the calls that had to wait" },
		{ "hold", "from acquisition to release" },
		{ "caused", "others' wait while this site held the lock" },
		{ "repeated", "other waits, less each thread's longest sleep" },
		{ "-", "unknown: not measured, which is not the same as zero" },
	};

	page_title(page, STYLE_TITLE, "Keys");
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		page_wrap(page, 17, "  %-15s%s", keys[i][0], keys[i][1]);
	print_section(page, "Figures");
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		page_wrap(page, 17, "  %-15s%s", figures[i][0], figures[i][1]);
}
