// SPDX-License-Identifier: GPL-2.0
#include "view/histogram.h"

#include <inttypes.h>

#include "base/mem.h"

#define BAR_WIDTH 44
#define BAR_WIDTH_MAX 80
#define PLOT_WIDTH 12
#define INDEX_WIDTH 8

static struct bucket bucket_from(uint64_t from_ns, const struct linear_scale *linear)
{
	if (!linear)
		return (struct bucket){ from_ns, from_ns ? 2 * from_ns : 1 };
	if (from_ns >= linear->width_ns * linear->entries)
		return (struct bucket){ from_ns, UNKNOWN };
	return (struct bucket){ from_ns, from_ns + linear->width_ns };
}

size_t histogram_buckets(const struct times *times, const struct linear_scale *linear,
			 bool with_zeros, struct bucket **buckets)
{
	linear = linear && linear->width_ns ? linear : NULL;
	if (!with_zeros)
		return times_buckets(times, linear, buckets);

	AUTO_FREE struct bucket *used = NULL;
	size_t used_count = times_buckets(times, linear, &used);
	size_t count = 0;
	uint64_t from_ns = 0;

	/* A linear scale has an end; powers of two go on to the longest time. */
	*buckets = NULL;
	for (size_t next = 0; from_ns != UNKNOWN && (linear || next < used_count); count++) {
		bool is_used = next < used_count && used[next].from_ns <= from_ns;

		*buckets = mem_grow(*buckets, count, sizeof(**buckets));
		(*buckets)[count] = is_used ? used[next++] : bucket_from(from_ns, linear);
		from_ns = (*buckets)[count].to_ns;
	}
	return count;
}

static void print_percentiles(struct page *page, const struct times *times)
{
	page_line(page, "    min %s  p50 %s  p90 %s  p99 %s  max %s",
		  units_time(times_min_ns(times)).text,
		  units_time(times_percentile_ns(times, 50)).text,
		  units_time(times_percentile_ns(times, 90)).text,
		  units_time(times_percentile_ns(times, 99)).text,
		  units_time(times_max_ns(times)).text);
}

static void print_bars(struct page *page, const char *what, const struct times *times,
		       const struct view_options *options)
{
	AUTO_FREE struct bucket *buckets = NULL;
	size_t count = histogram_buckets(times, NULL, options->with_zeros, &buckets);
	uint64_t most = 1;

	if (!options->no_header && (options->no_summary || !times->count))
		page_line(page, "  %s%s", what, times->count ? "" : ": none");
	else if (!options->no_header)
		page_line(page, "  %s: %" PRIu64 " time%s, total %s, avg %s", what, times->count,
			  units_plural(times->count), units_time(times->total_ns).text,
			  units_time(times_avg_ns(times)).text);
	for (size_t i = 0; i < count; i++)
		most = MAX(most, buckets[i].count);
	for (size_t i = 0; i < count; i++) {
		if (!options->no_index)
			page_put(page, "  %7s .. %-6s", units_brief_time(buckets[i].from_ns).text,
				 units_brief_time(buckets[i].to_ns).text);
		page_put(page, " %10" PRIu64 " |", buckets[i].count);
		page_bar(page, (double)buckets[i].count / (double)most,
			 page->width ? MIN(page_room(page), BAR_WIDTH_MAX) : BAR_WIDTH);
		page_end_line(page);
	}
	if (times->count && !options->no_summary)
		print_percentiles(page, times);
}

void histogram_print_bars(struct page *page, const struct row *row,
			  const struct view_options *options)
{
	print_bars(page, "wait", &row->stats.wait, options);
	if (row->counted)
		print_bars(page, "hold", &row->stats.hold, options);
	else if (!options->no_header)
		page_line(page, "  hold: unknown; this engine sees only waits");
}

/* The system, or one of the worst rows. It owns its histograms. */
struct subject {
	char *label;
	struct row row;
};

static struct subject subject_of(struct ranking *ranking, const struct row *row)
{
	struct row detail = ranking_detail(ranking, row, MODE_ANY);
	struct subject subject = { ranking_label(ranking, row), { .counted = row->counted } };

	stats_merge(&subject.row.stats, &detail.stats, true);
	if (ranking->basis.by == BY_LOCK && !row->lock->name && row->lock->origin &&
	    row->lock->address) {
		AUTO_FREE char *label = subject.label;

		subject.label = mem_printf("%s, at 0x%" PRIx64, label, row->lock->address);
	}
	return subject;
}

/* The system comes first. */
static size_t choose_subjects(const struct snapshot *snapshot, struct ranking *ranking,
			      size_t limit, struct subject **subjects)
{
	size_t rows = ranking->basis.by == BY_SYSTEM ? 0 : ranking_order(ranking, 0, limit);
	struct ranking system = { 0 };
	size_t count = 0;

	*subjects = mem_alloc(rows + 1, sizeof(**subjects));
	ranking_build(&system, snapshot, &(struct query){ .by = BY_SYSTEM, .wants_hist = true });
	(*subjects)[count++] = subject_of(&system, ranking_row(&system, 0));
	ranking_clear(&system);
	for (size_t i = 0; i < rows; i++) {
		const struct row *row = ranking_row(ranking, i);

		if (ranking->basis.by != BY_BLAME || row->blame != BLAME_HANDOFF)
			(*subjects)[count++] = subject_of(ranking, row);
	}
	return count;
}

/* One column of a plot. */
struct series {
	const struct times *times;
	bool known;
	struct bucket *buckets;
	size_t count;
	size_t next;
};

struct plot {
	struct page *page;
	const struct view_options *options;
	struct series *series;
	size_t count;
	uint64_t unit_ns;
};

static void put_index(const struct plot *plot, const char *text)
{
	if (!plot->options->no_index)
		page_put(plot->page, "%-*s", INDEX_WIDTH, text);
}

static uint64_t count_at(const struct series *series, uint64_t from_ns)
{
	bool is_used =
		series->next < series->count && series->buckets[series->next].from_ns == from_ns;

	return is_used ? series->buckets[series->next].count : 0;
}

static void plot_bucket(struct plot *plot, uint32_t index)
{
	const struct linear_scale *linear = &plot->options->linear;
	uint64_t from_ns = index * linear->width_ns;
	bool is_over = index == linear->entries;
	bool is_shown = plot->options->with_zeros || is_over;

	for (size_t i = 0; i < plot->count; i++)
		is_shown |= count_at(&plot->series[i], from_ns) != 0;
	if (!is_shown)
		return;
	put_index(plot, is_over ? "over:" : units_count(from_ns / plot->unit_ns).text);
	for (size_t i = 0; i < plot->count; i++) {
		struct series *series = &plot->series[i];
		uint64_t count = count_at(series, from_ns);

		page_put(plot->page, " %*s", PLOT_WIDTH - 1,
			 units_count(series->known ? count : UNKNOWN).text);
		series->next += count != 0;
	}
	page_end_line(plot->page);
}

static void plot_summary(const struct plot *plot)
{
	static const char *const titles[] = { "count:", "min:", "avg:", "p50:",
					      "p90:",	"p99:", "max:" };

	for (size_t line = 0; line < ARRAY_SIZE(titles); line++) {
		put_index(plot, titles[line]);
		for (size_t i = 0; i < plot->count; i++) {
			const struct times *times = plot->series[i].times;
			uint64_t values[] = { times->count,
					      times_min_ns(times),
					      times_avg_ns(times),
					      times_percentile_ns(times, 50),
					      times_percentile_ns(times, 90),
					      times_percentile_ns(times, 99),
					      times_max_ns(times) };
			uint64_t value = plot->series[i].known ? values[line] : UNKNOWN;

			if (!line || value == UNKNOWN || plot->unit_ns == 1)
				page_put(plot->page, " %*s", PLOT_WIDTH - 1,
					 units_count(value).text);
			else
				page_put(plot->page, " %*.2f", PLOT_WIDTH - 1,
					 (double)value / (double)plot->unit_ns);
		}
		page_end_line(plot->page);
	}
}

static void plot_heading(const struct plot *plot, const struct subject *subjects)
{
	page_line(plot->page, "# Time unit is %s",
		  plot->unit_ns == 1 ? "nanoseconds (ns)" : "microseconds (us)");
	for (size_t i = 1; i < plot->count / 2; i++)
		page_line(plot->page, "# %zu: %s", i, subjects[i].label);
	put_index(plot, "Index");
	for (size_t i = 0; i < plot->count; i++) {
		AUTO_FREE char *title = mem_printf("%s-%s", i % 2 ? "hold" : "wait",
						   i < 2 ? "all" : units_count(i / 2).text);

		page_put(plot->page, " %*s", PLOT_WIDTH - 1, title);
	}
	page_end_line(plot->page);
}

static void print_plot(struct page *page, const struct view_options *options,
		       const struct subject *subjects, size_t count)
{
	AUTO_FREE struct series *series = mem_alloc(2 * count, sizeof(*series));
	struct plot plot = { page, options, series, 2 * count,
			     options->linear.width_ns % NS_PER_US ? 1 : NS_PER_US };

	for (size_t i = 0; i < plot.count; i++) {
		const struct row *row = &subjects[i / 2].row;

		series[i].times = i % 2 ? &row->stats.hold : &row->stats.wait;
		series[i].known = i % 2 == 0 || row->counted;
		series[i].count =
			times_buckets(series[i].times, &options->linear, &series[i].buckets);
	}
	if (!options->no_header)
		plot_heading(&plot, subjects);
	for (uint32_t index = 0; index <= options->linear.entries; index++)
		plot_bucket(&plot, index);
	if (!options->no_summary)
		plot_summary(&plot);
	for (size_t i = 0; i < plot.count; i++)
		free(series[i].buckets);
}

static void print_subjects(struct page *page, const struct view_options *options,
			   const struct subject *subjects, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (i || !options->no_header || !options->no_summary)
			page_end_line(page);
		if (!options->no_header)
			page_line(page, "%s", subjects[i].label);
		histogram_print_bars(page, &subjects[i].row, options);
	}
}

void histogram_print(struct page *page, const struct snapshot *snapshot,
		     const struct view_options *options)
{
	bool is_linear = options->linear.width_ns != 0;
	size_t limit = top_row_limit(options, HISTOGRAM_ROWS);
	struct ranking ranking = { 0 };
	AUTO_FREE struct subject *subjects = NULL;

	top_rank(&ranking, snapshot, options, true);
	if (!options->no_header)
		top_print_header(page, snapshot, LAYOUT_HIST, is_linear ? "# " : "");
	if (!is_linear && !options->no_summary)
		top_print_table(page, snapshot, options, &ranking, top_row_limit(options, 10));
	else if (!options->no_header && top_remark(&ranking))
		page_line(page, "%s%s", is_linear ? "# " : "", top_remark(&ranking));

	size_t count = choose_subjects(snapshot, &ranking, limit, &subjects);
	/* The only row is the whole, so it is drawn once, under its own name. */
	size_t skipped = count == 2 && ranking.table.count == 1;

	if (is_linear)
		print_plot(page, options, subjects, count);
	else if (ranking.count)
		print_subjects(page, options, subjects + skipped, count - skipped);
	for (size_t i = 0; i < count; i++) {
		free(subjects[i].label);
		stats_clear(&subjects[i].row.stats);
	}
	ranking_clear(&ranking);
}
