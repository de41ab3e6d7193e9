// SPDX-License-Identifier: GPL-2.0
#include "view/view.h"

#include <sys/ioctl.h>

#include "analysis/repeats.h"
#include "view/analysis_text.h"
#include "view/diagnosis_text.h"
#include "view/document.h"
#include "view/export.h"
#include "view/hang_view.h"
#include "view/histogram.h"
#include "view/html/run_page.h"
#include "view/lead.h"
#include "view/order_view.h"
#include "view/repeats_view.h"
#include "view/report.h"
#include "view/summary.h"

/* Unless --rows or the terminal says otherwise. */
#define TOP_ROWS 20

static void print_top(struct page *page, const struct snapshot *snapshot,
		      const struct view_options *options)
{
	struct ranking ranking = { 0 };

	top_rank(&ranking, snapshot, options, false);
	if (!options->no_header)
		top_print_header(page, snapshot, LAYOUT_TOP, "");
	top_print_table(page, snapshot, options, &ranking,
			top_row_limit(options, page->height ? SIZE_MAX : TOP_ROWS));
	ranking_clear(&ranking);
}

static void print_layout(struct page *page, const struct snapshot *snapshot,
			 const struct view_options *options)
{
	switch (options->layout) {
	case LAYOUT_TOP:
		print_top(page, snapshot, options);
		if (!options->no_summary)
			top_print_summary(page, snapshot, options->by);
		break;
	case LAYOUT_HIST:
		histogram_print(page, snapshot, options);
		/* Linear buckets are for plotting programs. */
		if (!options->no_summary && !options->linear.width_ns)
			summary_print_others(page, snapshot);
		break;
	case LAYOUT_REPORT:
		report_print(page, snapshot, options);
		break;
	}
}

static struct page final_page(FILE *out)
{
	struct winsize size = { 0 };

	ioctl(fileno(out), TIOCGWINSZ, &size);
	return (struct page){ .out = out, .wrap_width = size.ws_col };
}

static bool has_hit(const struct snapshot *snapshot)
{
	return (snapshot->repeats && snapshot->repeats->count) || lead_has_hit(snapshot);
}

static void print_text(FILE *out, const struct snapshot *snapshot,
		       const struct view_options *options)
{
	struct page page = final_page(out);
	bool has_lead =
		options->layout == LAYOUT_REPORT && !options->analysis_only && !options->no_summary;

	if (!options->analysis_only)
		print_layout(&page, snapshot, options);
	if (!has_lead && !options->analysis_only && !options->no_summary &&
	    !options->linear.width_ns)
		open_waits_print(&page, snapshot);
	repeats_print_roll_up(&page, snapshot);

	/* Without a hit, the explanation begins with the breakdown. */
	bool adds_breakdown = options->with_breakdown && !has_lead && has_hit(snapshot);
	bool explains = snapshot->explanation && !(has_lead && lead_has_hit(snapshot));

	if (page.line && (adds_breakdown || explains))
		page_end_line(&page);
	if (adds_breakdown)
		diagnosis_print_classes(&page, snapshot);
	if (explains)
		analysis_print(&page, snapshot);
	if (!has_lead)
		order_print(&page, snapshot);
}

static void print_prometheus(FILE *out, const struct snapshot *snapshot,
			     const struct view_options *options)
{
	struct prometheus *prometheus = prometheus_create();

	prometheus_print(prometheus, out, snapshot, options);
	prometheus_destroy(prometheus);
}

void view_print_final(FILE *out, const struct snapshot *snapshot,
		      const struct view_options *options)
{
	static void (*const printers[FORMAT_COUNT])(FILE *, const struct snapshot *,
						    const struct view_options *) = {
		[FORMAT_TEXT] = print_text,	[FORMAT_JSON] = document_json,
		[FORMAT_CSV] = document_csv,	[FORMAT_FOLDED] = export_folded,
		[FORMAT_PPROF] = export_pprof,	[FORMAT_PROMETHEUS] = print_prometheus,
		[FORMAT_HTML] = html_print_run,
	};

	if (printers[options->format])
		printers[options->format](out, snapshot, options);
}

void view_print_refresh(FILE *out, const struct snapshot *snapshot,
			const struct view_options *options, unsigned int width, unsigned int height)
{
	struct page page = { .out = out, .width = width, .height = height };

	print_top(&page, snapshot, options);
	if (options->by != BY_OTHER && !options->no_summary)
		summary_print_others(&page, snapshot);
}

void view_print_analysis(FILE *out, const struct snapshot *snapshot)
{
	struct page page = final_page(out);

	if (snapshot->explanation)
		analysis_print(&page, snapshot);
	order_print(&page, snapshot);
}

void view_print_hit(FILE *out, const struct snapshot *snapshot)
{
	struct page page = final_page(out);

	repeats_print_hit(&page, snapshot);
}

void view_print_hang(FILE *out, struct names *names, const struct hang *hang, const char *target,
		     enum format format)
{
	struct page page = final_page(out);

	if (format == FORMAT_JSON)
		hang_print_json(out, names, hang, target);
	else
		hang_print(&page, names, hang, target);
}
