// SPDX-License-Identifier: GPL-2.0
/* What a row of the page opens into. */
#include "analysis/verdict.h"
#include "base/mem.h"
#include "view/call_graph.h"
#include "view/diagnosis_text.h"
#include "view/grid.h"
#include "view/html/run_page.h"
#include "view/lead.h"
#include "view/report.h"
#include "view/summary.h"
#include "view/verdict_text.h"

#define INNER_ROWS 10
#define CHAINS_SHOWN 100

static void put_histogram(struct json *json, const char *title, const struct times *times)
{
	AUTO_FREE struct bucket *buckets = NULL;
	size_t count = times_buckets(times, NULL, &buckets);

	if (!count)
		return;
	json_open(json, NULL, '{');
	json_string(json, "title", title);
	json_open(json, "buckets", '[');
	for (size_t i = 0; i < count; i++) {
		json_open(json, NULL, '[');
		json_number(json, NULL, buckets[i].from_ns);
		json_number(json, NULL, buckets[i].count);
		json_close(json, ']');
	}
	json_close(json, ']');
	json_close(json, '}');
}

static void put_flame(struct html *html, const struct snapshot *snapshot, const struct scope *scope,
		      bool by_blame, size_t limit, uint64_t total_ns)
{
	struct json *json = &html->json;
	AUTO_FREE struct chain *chains = NULL;
	size_t count = graph_chains(snapshot->model, scope, by_blame, &chains);
	uint64_t rest_ns = 0;

	json_open(json, NULL, '{');
	json_string(json, "title", by_blame ? "Blame" : "Waiters");
	json_open(json, "chains", '[');
	for (size_t i = 0; i < count; i++) {
		total_ns = sub_or_zero(total_ns, chains[i].wait_ns);
		if (i >= limit || !html_has_room(html)) {
			rest_ns += chains[i].wait_ns;
			continue;
		}
		json_open(json, NULL, '[');
		html_stack(html, snapshot->names, chains[i].stack, chains[i].site);
		json_number(json, NULL, chains[i].wait_ns);
		json_close(json, ']');
	}
	json_close(json, ']');
	json_number(json, "rest_ns", rest_ns);
	json_number(json, "handoff_ns", by_blame ? total_ns : 0);
	json_close(json, '}');
}

void html_put_graphs(struct html *html, const struct snapshot *snapshot, const struct scope *scope,
		     const struct row *row, size_t chain_limit)
{
	uint64_t wait_ns = row->stats.wait.total_ns;

	json_open(&html->json, "histograms", '[');
	put_histogram(&html->json, "Waits", &row->stats.wait);
	put_histogram(&html->json, "Holds", &row->stats.hold);
	json_close(&html->json, ']');
	if (!wait_ns)
		return;
	json_open(&html->json, "flames", '[');
	put_flame(html, snapshot, scope, false, chain_limit, wait_ns);
	put_flame(html, snapshot, scope, true, chain_limit, wait_ns);
	json_close(&html->json, ']');
}

static void put_causes(struct html *html, const struct snapshot *snapshot,
		       const struct diagnosis *diagnosis)
{
	struct cause_sum sums[CAUSE_COUNT];
	struct html_buffer buffer;
	struct page page = html_buffer_open(&buffer);

	diagnosis_print_causes(&page, snapshot->names, diagnosis);
	html_printed(html, "text", &buffer);
	causes_rank(diagnosis->breakdown.cause_ns, sums);
	json_open(&html->json, "causes", '[');
	for (size_t i = 0; i < CAUSE_COUNT && sums[i].ns; i++) {
		json_open(&html->json, NULL, '[');
		json_string(&html->json, NULL, verdict_cause_words(sums[i].cause));
		json_number(&html->json, NULL, sums[i].ns);
		json_close(&html->json, ']');
	}
	json_close(&html->json, ']');
}

static void put_diagnosis(struct html *html, const struct snapshot *snapshot,
			  const struct scope *scope)
{
	AUTO_DIAGNOSIS struct diagnosis *diagnosis = diagnosis_create(snapshot->model, scope);
	AUTO_FREE char *sentence = diagnosis_sentence(snapshot->names, diagnosis);

	html_text(html, "verdict", sentence);
	html_text(html, "fix", diagnosis_fix(diagnosis));
	if (!lead_lack(snapshot))
		put_causes(html, snapshot, diagnosis);
}

static void open_inner_table(struct html *html, const char *noun, size_t count,
			     const struct column_list *fields)
{
	json_open(&html->json, NULL, '{');
	json_string(&html->json, "noun", noun);
	json_number(&html->json, "count", count);
	html_put_fields(html, fields);
	json_open(&html->json, "rows", '[');
}

static void put_inner_row(struct html *html, const char *name, const struct column_list *fields,
			  const struct row *row, const struct basis *basis)
{
	json_open(&html->json, NULL, '[');
	html_put_figures(html, name, fields, row, basis);
	json_close(&html->json, ']');
}

static void close_inner_table(struct html *html)
{
	json_close(&html->json, ']');
	json_close(&html->json, '}');
}

static void put_inner_table(struct html *html, const struct snapshot *snapshot,
			    const struct scope *scope, enum table_by by)
{
	CLEANUP(ranking_clear) struct ranking ranking = { 0 };

	ranking_build(&ranking, snapshot, &(struct query){ by, *scope });

	struct column_list fields = grid_choose_fields(&ranking, NULL, 0);
	size_t count = ranking_order(&ranking, 0, INNER_ROWS);

	if (!count)
		return;
	open_inner_table(html, ranking_noun(by), ranking.count, &fields);
	for (size_t i = 0; i < count; i++) {
		const struct row *row = ranking_row(&ranking, i);
		AUTO_FREE char *label = ranking_label(&ranking, row);
		AUTO_FREE char *name =
			mem_printf("%s%s", label,
				   by == BY_LOCK && !row->lock->name && row->lock->origin
					   ? label_lock_address(row->lock).text
					   : "");

		put_inner_row(html, name, &fields, row, &ranking.basis);
	}
	close_inner_table(html);
}

static void put_sides(struct html *html, struct ranking *ranking, const struct row *row)
{
	struct column_list fields = grid_choose_fields(ranking, NULL, 0);

	open_inner_table(html, "side", 2, &fields);
	for (enum table_mode mode = MODE_READ; mode <= MODE_WRITE; mode++) {
		struct row side = ranking_detail(ranking, row, mode);

		put_inner_row(html, mode == MODE_READ ? "read" : "write", &fields, &side,
			      &ranking->basis);
	}
	close_inner_table(html);
}

static void put_leaders(struct html *html, const struct snapshot *snapshot,
			const struct scope *scope, enum table_by by)
{
	const char *topic = by == BY_BLAME ? "Blame" : "Waiting in";
	struct lead_site sites[LEAD_SITES_MAX];
	size_t count = lead_find_sites(snapshot, scope, by, sites, LEAD_SITES_MAX);

	for (size_t i = 0; i < count; i++) {
		html_leader(html, i ? "" : topic, sites[i].share_ppm, sites[i].label);
		free(sites[i].label);
	}
}

static void put_reasons(struct html *html, const struct snapshot *snapshot,
			const struct ranking *ranking, const struct row *row,
			const struct scope *scope)
{
	AUTO_FREE char *headline = lead_headline(ranking, row);

	html_text(html, "headline", headline);
	if (diagnosis_suits(row))
		put_diagnosis(html, snapshot, scope);
	json_open(&html->json, "leaders", '[');
	if (diagnosis_suits(row))
		put_leaders(html, snapshot, scope, BY_BLAME);
	put_leaders(html, snapshot, scope, BY_CALLER);
	json_close(&html->json, ']');
}

static void put_locks_detail(struct html *html, const struct snapshot *snapshot,
			     struct ranking *ranking, const struct row *row)
{
	struct scope scope = ranking_row_scope(ranking, row);
	struct row figures = ranking_detail(ranking, row, MODE_ANY);
	bool is_class = ranking->basis.by == BY_CLASS;

	html_put_graphs(html, snapshot, &scope, &figures, CHAINS_SHOWN);
	if (row->lock) {
		AUTO_FREE char *title = report_lock_title(snapshot->names, row->lock);

		html_name(html, "title", title);
	}
	if (row->stats.wait.count)
		put_reasons(html, snapshot, ranking, row, &scope);
	json_open(&html->json, "tables", '[');
	put_inner_table(html, snapshot, &scope, BY_BLAME);
	put_inner_table(html, snapshot, &scope, BY_CALLER);
	put_inner_table(html, snapshot, &scope, is_class && !row->lock ? BY_LOCK : BY_TASK);
	if (column_value(COLUMN_TYPE, row, &ranking->basis) == LOCK_RWLOCK)
		put_sides(html, ranking, row);
	json_close(&html->json, ']');
}

static void put_other_detail(struct html *html, struct names *names, const struct row *row)
{
	struct html_buffer buffer;
	struct page page = html_buffer_open(&buffer);

	summary_print_other_stacks(&page, names, row->other);
	html_printed(html, "text", &buffer);
	json_open(&html->json, "histograms", '[');
	put_histogram(&html->json, "Waits", &row->stats.wait);
	json_close(&html->json, ']');
}

void html_put_detail(struct html *html, const struct snapshot *snapshot, struct ranking *ranking,
		     const struct row *row)
{
	json_open(&html->json, NULL, '{');
	if (ranking->basis.by == BY_OTHER)
		put_other_detail(html, snapshot->names, row);
	else
		put_locks_detail(html, snapshot, ranking, row);
	json_close(&html->json, '}');
}
