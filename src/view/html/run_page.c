// SPDX-License-Identifier: GPL-2.0
#include "view/html/run_page.h"

#include "base/mem.h"
#include "view/diagnosis_text.h"
#include "view/hints.h"
#include "view/lead.h"
#include "view/repeats_view.h"
#include "view/summary.h"
#include "view/top.h"

#define GRAPHS_BYTES ((size_t)600 << 10)
#define CHAINS_SHOWN 2000

static void put_printed(struct html *html, const char *key, const struct snapshot *snapshot,
			void (*print)(struct page *page, const struct snapshot *snapshot))
{
	struct html_buffer buffer;
	struct page page = html_buffer_open(&buffer);

	print(&page, snapshot);
	html_printed(html, key, &buffer);
}

static void print_facts(struct page *page, const struct snapshot *snapshot)
{
	AUTO_FREE char *provenance = lead_provenance(snapshot);

	page_line(page, "%s", provenance);
	page_put(page, "%s with the %s engine%s: ", units_time(snapshot->status->duration_ns).text,
		 engine_names[model_config(snapshot->model)->stream.engine],
		 snapshot->status->futex_from_ns ? ", then futex" : "");
	top_put_quality(page, snapshot);
	page_line(page, ".");
	top_print_totals(page, snapshot);
}

static void print_postscript(struct page *page, const struct snapshot *snapshot)
{
	summary_print_others(page, snapshot);
	repeats_print_roll_up(page, snapshot);
}

static void put_notes(struct html *html, const struct snapshot *snapshot,
		      const struct ranking *classes)
{
	struct quality quality = model_quality(snapshot->model);
	AUTO_FREE char *caveat = top_caveat(snapshot);
	struct hints hints = hints_find(snapshot);

	json_open(&html->json, "notes", '[');
	html_note(html, "", caveat, true);
	if (quality.lost || quality.lost_sleeps || quality.is_incomplete)
		html_note(html, "", "Events were lost or missed, so the figures may be too low.",
			  true);
	html_note(html, "", top_remark(classes), false);
	if (classes->total.stats.wait.count && !snapshot->explanation)
		html_note(html, "", lead_lack(snapshot), false);
	for (size_t i = 0; i < hints.count; i++)
		html_note(html, "Note: ", hints.lines[i], false);
	json_close(&html->json, ']');
	hints_clear(&hints);
}

static void put_graphs(struct html *html, const struct snapshot *snapshot)
{
	CLEANUP(ranking_clear) struct ranking system = { 0 };

	ranking_build(&system, snapshot, &(struct query){ .by = BY_SYSTEM, .wants_hist = true });
	html_allow(html, GRAPHS_BYTES);
	json_open(&html->json, "graphs", '{');
	html_put_graphs(html, snapshot, &system.scope, ranking_row(&system, 0), CHAINS_SHOWN);
	json_close(&html->json, '}');
}

void html_print_run(FILE *out, const struct snapshot *snapshot, const struct view_options *options)
{
	const char *target = model_config(snapshot->model)->stream.target;
	CLEANUP(ranking_clear) struct ranking classes = { 0 };
	size_t findings = diagnosis_rank_classes(&classes, snapshot);
	struct html html;

	html_begin(&html);
	lead_print(&html.plain, snapshot, &(struct view_options){ 0 });
	put_printed(&html, "facts", snapshot, print_facts);
	put_notes(&html, snapshot, &classes);
	put_printed(&html, "alarms", snapshot, lead_print_alarms);
	json_number(&html.json, "findings", findings);
	put_printed(&html, "postscript", snapshot, print_postscript);
	html_put_tables(&html, snapshot, options);
	put_graphs(&html, snapshot);
	html_put_timeline(&html, snapshot);
	html_finish(&html, out, "splat report", target);
}
