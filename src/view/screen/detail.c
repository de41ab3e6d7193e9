// SPDX-License-Identifier: GPL-2.0
#include "view/screen/detail.h"

#include "base/mem.h"
#include "view/analysis_text.h"
#include "view/call_graph.h"
#include "view/histogram.h"
#include "view/report.h"
#include "view/summary.h"

#define TOPIC_WIDTH 14
#define PRESENCES_SHOWN 6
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

static void print_span(struct page *page, const struct snapshot *snapshot,
		       const struct open_span *span)
{
	AUTO_FREE char *task = label_task(snapshot->names, span->task.comm, span->task.tid);
	AUTO_FREE char *site = label_site(snapshot->names, span->site);
	uint64_t ns = sub_or_zero(model_now_ns(snapshot->model), span->since_ns);

	page_pad_to(page, TOPIC_WIDTH);
	page_put(page, "%s%s", task, span->is_read ? ", reading" : "");
	if (span->since_ns)
		page_put(page, ", for %s", units_time(ns).text);
	page_line(page, ", in %s", site);
}

/* It takes a fixed number of lines, so that what is below does not jump at each refresh. */
static void print_spans(struct page *page, const struct snapshot *snapshot,
			const struct open_span *spans, size_t count, bool holds, bool sees_holds,
			size_t lines)
{
	bool sees_all = !holds || sees_holds;
	unsigned int last_line = page->line + (unsigned int)lines;
	size_t total = 0;
	size_t shown = 0;

	for (size_t i = 0; i < count; i++)
		total += spans[i].is_hold == holds;
	page_put(page, "%s", holds ? "held now by" : "waiting now");
	for (size_t i = 0; i < count && shown < (total > lines ? lines - 1 : lines); i++) {
		if (spans[i].is_hold == holds) {
			print_span(page, snapshot, &spans[i]);
			shown++;
		}
	}
	if (shown < total || !total)
		page_pad_to(page, TOPIC_WIDTH);
	if (shown < total)
		page_line(page, "... and %zu more", total - shown);
	else if (!total)
		page_line(page, "%s",
			  sees_all ? "nobody" : "unknown: not every hold of this lock is seen");
	while (page->line < last_line)
		page_end_line(page);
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

static void print_now(struct page *page, const struct snapshot *snapshot, struct model *model,
		      const struct lock_info *lock)
{
	AUTO_FREE struct open_span *spans = NULL;
	size_t count = open_spans_list(model, lock->id, &spans);
	size_t queue = record_lock_history(model, lock->id).deepest_queue;
	const struct stream_info *stream = &model_config(model)->stream;
	bool sees_holds =
		!lock->uncounted && !stream->cost.summed_ns && !snapshot->status->futex_from_ns;

	if (count)
		qsort(spans, count, sizeof(*spans), compare_spans);
	if (lock_type_has_holder(lock->type))
		print_spans(page, snapshot, spans, count, true, sees_holds,
			    lock->type == LOCK_RWLOCK ? 3 : 1);
	print_spans(page, snapshot, spans, count, false, sees_holds,
		    MIN(MAX(queue, 1), PRESENCES_SHOWN));

	struct explanation *explanation = explain_longest(model, lock->id, spans, count);

	page_end_line(page);
	if (!explanation) {
		page_line(page, "No contention: no task had to wait for this lock.");
		return;
	}
	/* The verdict comes first here, where the end may lie below the screen. */
	analysis_print_verdict(page, snapshot->names, explanation);
	analysis_print_wait(page, snapshot, explanation);
	explanation_destroy(explanation);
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

	page_title(page, STYLE_TITLE, "%s", title);
	page_put(page, "%-*s", TOPIC_WIDTH, "recent wait");
	trend_print(page, trend);
	print_now(page, snapshot, model, &lock);
	page_end_line(page);
	report_print_lock(page, snapshot, &(struct view_options){ 0 }, scope, ROWS_SHOWN);
	print_histograms(page, snapshot, scope);
	if (!model_config(model)->stream.has_stacks) {
		print_section(page, "Stacks");
		page_line(page, "  They are not being recorded: run splat with -g.");
		return;
	}
	print_stacks(page, snapshot, scope, false);
	print_stacks(page, snapshot, scope, true);
}

void detail_print_locks(struct page *page, const struct snapshot *snapshot,
			const struct scope *scope, const char *title)
{
	struct view_options options = { .by = BY_LOCK, .no_summary = true };
	struct ranking locks = { 0 };

	page_title(page, STYLE_TITLE, "%s: its locks", title);
	ranking_build(&locks, snapshot, &(struct query){ BY_LOCK, *scope });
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
