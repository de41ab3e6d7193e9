// SPDX-License-Identifier: GPL-2.0
#include "view/repeats_view.h"

#include <inttypes.h>

#include "analysis/repeats.h"
#include "base/mem.h"
#include "view/analysis_text.h"
#include "view/document.h"
#include "view/verdict_text.h"

#define OWN_MARK "; caused by splat"

static void print_repeat(struct page *page, const struct snapshot *snapshot)
{
	const struct explanation *hit = snapshot->explanation;
	const struct record *record = hit->record;
	const struct actor *holder = record->holding_count ? &record->holdings[0].task : NULL;
	AUTO_FREE char *task = label_task(snapshot->names, record->task.comm, record->task.tid);
	AUTO_FREE char *what = analysis_describe(snapshot->names, record);

	page_put(page, "%s  pattern %u again: %s %s",
		 units_clock(snapshot->status->duration_ns).text, hit->pattern, task, what);
	if (holder && holder->tid && !record->is_hold) {
		AUTO_FREE char *label = label_task(snapshot->names, holder->comm, holder->tid);

		page_put(page, ", held by %s", label);
	}
	page_line(page, "%s", hit->is_caused_by_splat ? OWN_MARK : "");
}

void repeats_print_hit(struct page *page, const struct snapshot *snapshot)
{
	const struct explanation *hit = snapshot->explanation;

	if (hit_is_repeat(hit)) {
		print_repeat(page, snapshot);
		return;
	}
	if (snapshot->repeats->hit_count > 1)
		page_end_line(page);
	page_line(page, "%s  pattern %u:", units_clock(snapshot->status->duration_ns).text,
		  hit->pattern);
	analysis_print(page, snapshot);
	page_end_line(page);
}

static void print_pattern(struct page *page, struct names *names, const struct hit_pattern *pattern)
{
	AUTO_FREE char *site = label_site(names, pattern->holder_site);

	page_put(page, "  %7u %8" PRIu64 " %8s %7s  %-15s", pattern->number, pattern->count,
		 units_time(pattern->total_ns).text, units_brief_time(pattern->max_ns).text,
		 verdict_name(pattern->verdict) ?: "-");
	if (pattern_is_folded(pattern)) {
		page_line(page, "others");
		return;
	}
	page_put(page, "%s %s", pattern->trigger == TRIGGER_HOLD ? "hold of" : "wait for",
		 pattern->class->name);
	page_line(page, "%s%s%s", pattern->holder_site ? ", held in " : "",
		  pattern->holder_site ? site : "", pattern->is_caused_by_splat ? OWN_MARK : "");
}

void repeats_print_roll_up(struct page *page, const struct snapshot *snapshot)
{
	const struct repeats *repeats = snapshot->repeats;

	if (!repeats || repeats->hit_count < 2)
		return;

	AUTO_FREE struct hit_pattern *ranked = repeats_rank(repeats);

	if (page->line)
		page_end_line(page);
	page_title(page, STYLE_TITLE, "## %" PRIu64 " hits in %zu pattern%s ##", repeats->hit_count,
		   repeats->count, units_plural(repeats->count));
	page_title(page, STYLE_HEADING, "  %7s %8s %8s %7s  %-15s%s", "pattern", "hits", "total",
		   "max", "verdict", "what");
	for (size_t i = 0; i < repeats->count; i++)
		print_pattern(page, snapshot->names, &ranked[i]);
}

void repeats_document(struct json *json, const struct snapshot *snapshot)
{
	const struct repeats *repeats = snapshot->repeats;

	if (!repeats || !repeats->count) {
		json_null(json, "hits");
		return;
	}

	AUTO_FREE struct hit_pattern *ranked = repeats_rank(repeats);

	json_open(json, "hits", '[');
	for (const struct hit_pattern *each = ranked; each && each < ranked + repeats->count;
	     each++) {
		bool is_folded = pattern_is_folded(each);

		json_break(json);
		json_open(json, NULL, '{');
		json_string(json, "trigger",
			    is_folded ? NULL : verdict_trigger_name(each->trigger));
		json_string(json, "class", is_folded ? NULL : each->class->key);
		json_string(json, "verdict", verdict_name(each->verdict));
		document_site(json, "holder_site", snapshot->names, each->holder_site);
		json_bool(json, "caused_by_splat", each->is_caused_by_splat);
		json_number(json, "count", each->count);
		json_number(json, "total_ns", each->total_ns);
		json_number(json, "max_ns", each->max_ns);
		json_close(json, '}');
	}
	json_close(json, ']');
}
