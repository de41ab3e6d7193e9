// SPDX-License-Identifier: GPL-2.0
#include "view/top.h"

#include <inttypes.h>

#include "base/mem.h"
#include "view/call_graph.h"
#include "view/summary.h"

/* A page that is narrower always gets a header of two lines, so that the rows do not jump. */
#define ONE_LINE_WIDTH 120

static void put_if_any(struct page *page, uint64_t count, const char *what)
{
	if (count)
		page_put(page, ", %s %s", units_brief_count(count).text, what);
}

void top_put_quality(struct page *page, const struct snapshot *snapshot)
{
	struct quality quality = model_quality(snapshot->model);
	double overhead = snapshot->status->overhead;
	/* The kernel's events are the whole machine's, and say nothing of the target. */
	uint64_t events = quality.events - quality.kernel_events;

	page_put(page, "%s event%s, ", units_brief_count(events).text, units_plural(events));
	page_style(page, quality.lost || quality.is_incomplete ? STYLE_ALERT : STYLE_PLAIN);
	page_put(page, "%s lost%s", units_brief_count(quality.lost).text,
		 quality.is_incomplete ? ", incomplete" : "");
	page_style(page, STYLE_PLAIN);
	put_if_any(page, quality.lost_sleeps, "sleeps lost");
	put_if_any(page, quality.lost_stacks, "stacks lost");
	put_if_any(page, quality.lost_kernel_events, "kernel events lost");
	put_if_any(page, quality.unordered, "unordered");
	put_if_any(page, quality.unpaired, "unpaired");
	put_if_any(page, quality.evicted, "evicted");
	if (overhead >= 0.005)
		page_put(page, ", probes cost ~%.0f%%", MIN(overhead, 1.0) * 100);
	else if (overhead >= 0)
		page_put(page, ", probes cost <1%%");
}

char *top_caveat(const struct snapshot *snapshot)
{
	uint64_t futex_from_ns = snapshot->status->futex_from_ns;

	if (snapshot->status->is_distorted)
		return mem_strdup(
			"Distorted: tracing slows the target enough to change its contention.");
	if (futex_from_ns == 1)
		return mem_strdup("The probes cost too much and are out: only waits that slept.");
	if (!futex_from_ns)
		return NULL;
	return mem_printf("Counts and holds cover the first %s only; later, only waits that slept.",
			  units_time(futex_from_ns).text);
}

void top_print_header(struct page *page, const struct snapshot *snapshot, enum layout layout,
		      const char *prefix)
{
	static const char *const commands[] = {
		[LAYOUT_TOP] = "top", [LAYOUT_HIST] = "hist", [LAYOUT_REPORT] = "report"
	};
	const struct stream_info *stream = &model_config(snapshot->model)->stream;
	uint64_t futex_from_ns = snapshot->status->futex_from_ns;
	bool two_lines = page_is_narrower(page, ONE_LINE_WIDTH);
	unsigned int kept = two_lines ? 20 : 75;

	page_style(page, STYLE_TITLE);
	page_put(page, "%ssplat %s", prefix, commands[layout]);
	page_style(page, STYLE_PLAIN);
	page_put(page, "  %s  ", units_clock(snapshot->status->duration_ns).text);
	page_put_cut(page, stream->target, (unsigned int)sub_or_zero(page_room(page), kept));
	page_put(page, "%s%s%s", *stream->target ? "  " : "", engine_names[stream->engine],
		 futex_from_ns ? ", then futex" : "");
	if (two_lines)
		page_end_line(page);
	page_put(page, "%s", two_lines ? prefix : "  ");
	top_put_quality(page, snapshot);
	page_end_line(page);

	AUTO_FREE char *caveat = top_caveat(snapshot);

	if (caveat)
		page_title(page, STYLE_ALERT, "%s%s", prefix, caveat);
}

static const char *remark_on_others(const struct ranking *ranking)
{
	if (ranking->table.count)
		return NULL;
	if (!model_config(ranking->model)->stream.has_sleeps)
		return "Other waits were not watched: that takes a run as root, or its trace.";
	return "No other waits were seen.";
}

static bool has_other_waits(const struct ranking *ranking)
{
	CLEANUP(table_clear) struct table others = { 0 };

	table_build(&others, ranking->model, BY_OTHER,
		    &(struct scope){ .recent = ranking->scope.recent }, false);
	return others.count;
}

const char *top_remark(const struct ranking *ranking)
{
	const struct stream_info *stream = &model_config(ranking->model)->stream;
	const struct stats *total = &ranking->total.stats;
	struct quality quality = model_quality(ranking->model);

	if (ranking->basis.by == BY_OTHER)
		return remark_on_others(ranking);
	if (total->wait.count || ranking->basis.total_wait_ns)
		return NULL;
	if (model_waiters(ranking->model))
		return "No wait has ended yet, but some are under way.";
	if (quality.lost || quality.lost_sleeps)
		return "No known lock was seen to be waited for, but events were lost.";
	if (quality.is_incomplete)
		return "No wait was seen, but some operations may have been missed.";
	if (quality.has_waiter && quality.unpaired)
		return "Tasks waited for a lock, but no wait was seen from start to end.";
	if (quality.unseen[0])
		return "No known lock was waited for, but the program may use locks that splat cannot see.";
	if (has_other_waits(ranking))
		return "No known lock was waited for, but there were other waits.";
	if (!stream->has_counts && !stream->has_sleeps)
		return "No task slept waiting for a known lock; other waits were not watched.";
	/* The probes may have been so hot because tasks were spinning. */
	if (ranking->basis.mixed_periods)
		return "No task slept waiting for a lock; without the probes, waits that spin or poll are not seen.";
	if (!stream->has_counts)
		return "No contention: no task slept waiting for a lock.";

	bool saw_none = !total->attempts && !total->releases && ranking->basis.by != BY_BLAME;

	if (saw_none && model_config(ranking->model)->wants_lock)
		return "No lock that the filters let through was used.";
	if (!stream->has_sleeps && saw_none)
		return "No pthread lock was used; other kinds of lock were not watched.";
	if (!stream->has_sleeps)
		return "No contention on pthread locks; other kinds of lock were not watched.";
	if (saw_none)
		return "No contention: no lock operations were seen.";
	return "No contention: no task had to wait for a lock.";
}

void top_rank(struct ranking *ranking, const struct snapshot *snapshot,
	      const struct view_options *options, bool with_hist)
{
	struct query query = { .by = options->by, .sort = options->sort };
	bool waits_only = !model_config(snapshot->model)->stream.has_counts ||
			  snapshot->status->futex_from_ns == 1;

	query.wants_hist = with_hist || waits_only || columns_need_hist(&options->fields);
	ranking_build(ranking, snapshot, &query);
}

size_t top_row_limit(const struct view_options *options, size_t usual)
{
	if (options->rows == ROWS_DEFAULT)
		return usual;
	return options->rows ? options->rows : SIZE_MAX;
}

static void print_chains(struct page *page, const struct snapshot *snapshot,
			 const struct view_options *options, const struct ranking *ranking,
			 const struct row *row)
{
	bool by_blame = options->by == BY_BLAME;
	struct scope scope = ranking_row_scope(ranking, row);
	unsigned int first_line = page->line;

	if (options->graph.form == GRAPH_NONE || (by_blame && row->blame == BLAME_HANDOFF))
		return;
	if (options->by == BY_OTHER)
		summary_print_other_stacks(page, snapshot->names, row->other);
	else
		graph_print(page, snapshot, &scope, by_blame, &options->graph);
	if (page->line != first_line)
		page_end_line(page);
}

/* Returns how many rows it printed. The page's last line stays free. */
static size_t print_rows(struct page *page, const struct snapshot *snapshot,
			 const struct view_options *options, const struct ranking *ranking,
			 const struct grid *grid)
{
	unsigned int height = page->height;
	const struct row *row = NULL;
	size_t rows = 0;

	page->height -= height > 1;
	for (size_t i = 0; i < grid->count && (!page->height || page->line < page->height); i++) {
		if (grid->lines[i].row) {
			row = grid->lines[i].row;
			rows++;
		}
		grid_put_line(grid, page, i);
		page_end_line(page);
		if (row && (i + 1 == grid->count || grid->lines[i + 1].row))
			print_chains(page, snapshot, options, ranking, row);
	}
	/* Lines of call chains that did not fit were counted, but not printed. */
	if (height)
		page->line = MIN(page->line, page->height);
	page->height = height;
	return rows;
}

void top_print_table(struct page *page, const struct snapshot *snapshot,
		     const struct view_options *options, struct ranking *ranking, size_t limit)
{
	struct grid grid = { .fields = grid_choose_fields(ranking, &options->fields, 0),
			     .noun = ranking_noun(options->by) };
	size_t count = ranking_order(ranking, 0, page->height ? MIN(limit, page->height) : limit);

	if (top_remark(ranking) && !options->no_header)
		page_line(page, "%s", top_remark(ranking));
	if (!count)
		return;
	for (size_t i = 0; i < count; i++) {
		grid_add_row(&grid, ranking, ranking_row(ranking, i), 0);
		grid_add_sides(&grid, ranking, ranking_row(ranking, i));
	}
	grid_measure(&grid, snapshot->names, page);
	if (!options->no_header)
		grid_print_heading(&grid, page);
	count = print_rows(page, snapshot, options, ranking, &grid);
	if (count < ranking->count && !options->no_summary)
		page_line(page, "  ... and %zu more%s", ranking->count - count,
			  page->height ? "" : "; --rows 0 shows all");
	grid_clear(&grid);
}

void top_print_totals(struct page *page, const struct snapshot *snapshot)
{
	struct ranking ranking = { 0 };

	ranking_build(&ranking, snapshot, &(struct query){ .by = BY_SYSTEM });

	const struct stats *stats = &ranking.total.stats;

	if (stats->attempts || stats->wait.count) {
		page_put(page, "In all: ");
		if (ranking.total.counted)
			page_put(page, "%" PRIu64 " acquisition%s, %" PRIu64 " failure%s, ",
				 stats->acquisitions, units_plural(stats->acquisitions),
				 stats->failures, units_plural(stats->failures));
		page_put(page, "%" PRIu64 " contended", stats->contended);
		if (stats->wait.count)
			page_put(page, ", %s of waiting", units_time(stats->wait.total_ns).text);
		if (!ranking.total.counted)
			page_put(page, "; counts and holds are unknown");
		else if (ranking.total.has_uncounted)
			page_put(page, "; some locks are seen only by their waits");
		page_line(page, ".");
	}
	ranking_clear(&ranking);
}

void top_print_summary(struct page *page, const struct snapshot *snapshot, enum table_by by)
{
	if (by == BY_OTHER)
		return;
	top_print_totals(page, snapshot);
	if (by == BY_LOCK)
		summary_print_class(page, snapshot);
	summary_print_others(page, snapshot);
}
