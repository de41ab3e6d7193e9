// SPDX-License-Identifier: GPL-2.0
#include "view/lead.h"

#include <inttypes.h>
#include <time.h>

#include "analysis/verdict.h"
#include "base/mem.h"
#include "view/analysis_text.h"
#include "view/diagnosis_text.h"
#include "view/hang_view.h"
#include "view/hints.h"
#include "view/order_view.h"
#include "view/summary.h"
#include "view/top.h"
#include "view/verdict_text.h"

#define LEAD_LINES 30
/* A blank line, the title, the verdict and its fix, the causes, one waiter and one holder. */
#define CLASS_LINES 7
/* A blank line, the heading, three rows and the count of the rest. */
#define OTHERS_LINES 6
#define TOPIC_WIDTH 14
#define CAUSES_SHOWN 3
/* After the first, a site or a cause is named only if it has this much of the wait. */
#define MINOR_PERCENT 5

char *lead_provenance(const struct snapshot *snapshot)
{
	const struct stream_info *stream = &model_config(snapshot->model)->stream;
	const struct provenance *from = &stream->provenance;
	time_t start = (time_t)((from->epoch_ns + stream->start_ns) / NS_PER_S);
	char date[64] = "";
	struct tm fields;

	if (!*from->host)
		return mem_strdup("Read by splat " SPLAT_VERSION
				  " from a file that does not say where it was recorded.");
	if (from->epoch_ns && gmtime_r(&start, &fields))
		strftime(date, sizeof(date), " %F %T UTC", &fields);
	return mem_printf("Recorded%s on %s (Linux %s, %s) by splat %s.", date, from->host,
			  from->kernel, from->machine, from->splat);
}

const char *lead_lack(const struct snapshot *snapshot)
{
	if (model_config(snapshot->model)->stream.has_sched)
		return NULL;
	return "What the holders were doing is unknown: record with --analyze, as root, for verdicts.";
}

bool lead_has_hit(const struct snapshot *snapshot)
{
	return snapshot->explanation && snapshot->explanation->trigger != TRIGGER_WORST;
}

static bool is_minor(uint64_t ns, uint64_t whole_ns)
{
	return ns < whole_ns / 100 * MINOR_PERCENT;
}

size_t lead_find_sites(const struct snapshot *snapshot, const struct scope *scope, enum table_by by,
		       struct lead_site *sites, size_t limit)
{
	enum column_id id = by == BY_BLAME ? COLUMN_CAUSED : COLUMN_WAIT_TOTAL;
	CLEANUP(ranking_clear) struct ranking ranking = { 0 };

	ranking_build(&ranking, snapshot, &(struct query){ by, *scope });

	uint64_t whole_ns = ranking.basis.total_wait_ns;
	size_t count = ranking_order(&ranking, 0, limit);

	for (size_t i = 0; i < count; i++) {
		const struct row *row = ranking_row(&ranking, i);
		uint64_t ns = column_value(id, row, &ranking.basis);

		if (!ns || (i && is_minor(ns, whole_ns)))
			return i;
		sites[i] = (struct lead_site){ ranking_label(&ranking, row),
					       units_share_ppm(ns, whole_ns) };
	}
	return count;
}

static void print_sites(struct page *page, const struct snapshot *snapshot,
			const struct scope *scope, enum table_by by, size_t limit)
{
	struct lead_site sites[LEAD_SITES_MAX];
	size_t count = lead_find_sites(snapshot, scope, by, sites, MIN(limit, LEAD_SITES_MAX));

	if (count)
		page_put(page, "  %s", by == BY_BLAME ? "blame" : "waiting in");
	for (size_t i = 0; i < count; i++) {
		page_pad_to(page, TOPIC_WIDTH);
		page_put(page, "%6s  ", units_percent(sites[i].share_ppm).text);
		page_put_cut(page, sites[i].label, page_room(page));
		page_end_line(page);
		free(sites[i].label);
	}
}

static void print_causes(struct page *page, const struct breakdown *breakdown)
{
	struct cause_sum sums[CAUSE_COUNT];

	causes_rank(breakdown->cause_ns, sums);
	page_put(page, "  %-*s", TOPIC_WIDTH - 2, "causes");
	for (size_t i = 0; i < CAUSES_SHOWN && sums[i].ns; i++)
		if (!i || !is_minor(sums[i].ns, breakdown->total_ns))
			page_put(page, i ? ", %s %s" : "%6s  %s",
				 units_percent(units_share_ppm(sums[i].ns, breakdown->total_ns))
					 .text,
				 verdict_cause_words(sums[i].cause));
	page_end_line(page);
}

void lead_print_reasons(struct page *page, const struct snapshot *snapshot,
			const struct scope *scope, const struct diagnosis *diagnosis,
			size_t site_limit)
{
	if (diagnosis) {
		diagnosis_print_verdict(page, snapshot->names, diagnosis);
		if (!lead_lack(snapshot))
			print_causes(page, &diagnosis->breakdown);
		print_sites(page, snapshot, scope, BY_BLAME, site_limit);
	}
	print_sites(page, snapshot, scope, BY_CALLER, site_limit);
}

char *lead_headline(const struct ranking *ranking, const struct row *row)
{
	const struct times *wait = &row->stats.wait;
	bool has_many = ranking->basis.by == BY_CLASS && row->lock_count > 1;
	AUTO_FREE char *locks =
		has_many ? mem_printf(" for %" PRIu32 " locks", row->lock_count) : mem_strdup("");

	return mem_printf(
		"%s in %" PRIu64 " wait%s%s, %s of all waiting; the longest %s",
		units_time(wait->total_ns).text, wait->count, units_plural(wait->count), locks,
		units_percent(units_share_ppm(wait->total_ns, ranking->basis.total_wait_ns)).text,
		units_time(wait->max_ns).text);
}

static void print_class(struct page *page, const struct snapshot *snapshot, struct ranking *classes,
			size_t place, size_t site_limit)
{
	const struct row *row = ranking_row(classes, place);
	struct scope scope = ranking_row_scope(classes, row);
	AUTO_FREE char *label = ranking_label(classes, row);
	AUTO_FREE char *headline = lead_headline(classes, row);
	AUTO_DIAGNOSIS struct diagnosis *diagnosis =
		diagnosis_suits(row) ? diagnosis_create(snapshot->model, &scope) : NULL;

	page_end_line(page);
	page_line(page, "%zu. %s: %s", place + 1, label, headline);
	lead_print_reasons(page, snapshot, &scope, diagnosis, site_limit);
}

/* As many as there is room for in `lines`, but always the first. */
static void print_classes(struct page *page, const struct snapshot *snapshot, unsigned int lines,
			  bool follows_alarm)
{
	CLEANUP(ranking_clear) struct ranking classes = { 0 };
	size_t count = diagnosis_rank_classes(&classes, snapshot);

	if (top_remark(&classes) && !follows_alarm)
		page_line(page, "%s", top_remark(&classes));
	count = MIN(count, MAX(lines / CLASS_LINES, 1));

	/* Each further site takes a line for the waiters and one for the blame. */
	size_t spare = sub_or_zero(lines, count * CLASS_LINES) / 2;

	for (size_t i = 0; i < count; i++)
		print_class(page, snapshot, &classes, i, 1 + (spare + count - 1 - i) / count);
	if (count && lead_lack(snapshot))
		page_line(page, "%s", lead_lack(snapshot));
}

void lead_print_alarms(struct page *page, const struct snapshot *snapshot)
{
	if (lead_has_hit(snapshot)) {
		page_end_line(page);
		analysis_print(page, snapshot);
	}
	open_waits_print(page, snapshot);
	order_print(page, snapshot);
}

static void print_unseen(struct page *page, const struct snapshot *snapshot)
{
	struct hints unseen = hints_find_unseen(snapshot);

	for (size_t i = 0; i < unseen.count; i++)
		page_line(page, "Note: %s", unseen.lines[i]);
	hints_clear(&unseen);
}

void lead_print(struct page *page, const struct snapshot *snapshot,
		const struct view_options *options)
{
	CLEANUP(ranking_clear) struct ranking others = { 0 };
	bool shows_others = summary_rank_others(&others, snapshot);
	AUTO_FREE char *provenance = lead_provenance(snapshot);

	if (!options->no_header) {
		top_print_header(page, snapshot, LAYOUT_REPORT, "");
		page_line(page, "%s", provenance);
	}
	top_print_totals(page, snapshot);
	print_unseen(page, snapshot);

	unsigned int used = page->line + (shows_others ? OTHERS_LINES : 0);
	unsigned int before_alarms = page->line;

	lead_print_alarms(page, snapshot);
	print_classes(page, snapshot, (unsigned int)sub_or_zero(LEAD_LINES, used),
		      page->line > before_alarms);
	if (shows_others)
		page_end_line(page);
	summary_print_others(page, snapshot);
}
