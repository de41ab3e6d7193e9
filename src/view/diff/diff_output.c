// SPDX-License-Identifier: GPL-2.0
/* A comparison as text and as JSON. */
#include <inttypes.h>

#include "base/log.h"
#include "base/mem.h"
#include "view/diff/diff.h"
#include "view/document.h"
#include "view/top.h"

#define TEXT_ROWS 20
#define REGRESSIONS_TOLD 5
#define BLAME_INDENT 8

const char *const diff_side_names[SIDES] = { [BEFORE] = "before", [AFTER] = "after" };

struct figure diff_change_text(const struct diff_row *row)
{
	double before = (double)row->wait_ns_per_s[BEFORE];
	double after = (double)row->wait_ns_per_s[AFTER];
	struct figure figure = { "0%" };

	if (diff_row_has(row, BEFORE) != diff_row_has(row, AFTER))
		return diff_row_has(row, AFTER) ? (struct figure){ "new" }
						: (struct figure){ "gone" };
	if (!before)
		return after ? (struct figure){ "from 0" } : figure;

	double percent = 100 * (after - before) / before;

	if (after > 10 * before)
		snprintf(figure.text, sizeof(figure.text), "x%.20s",
			 units_brief_count((uint64_t)(after / before + 0.5)).text);
	else if (after && percent < -99.5)
		snprintf(figure.text, sizeof(figure.text), "%+.1f%%", MAX(percent, -99.9));
	else if (after != before)
		snprintf(figure.text, sizeof(figure.text), "%+.0f%%", percent);
	return figure;
}

static void print_run(struct page *page, const struct diff *diff, enum side side)
{
	const struct saved_run *run = diff->runs[side];

	page_line(page, "%-7s %s  %s  %s%s%s, %s lost%s", diff_side_names[side], run->name,
		  units_time(run->duration_ns).text, run->target, *run->target ? "  " : "",
		  run->engine, units_brief_count(run->lost).text,
		  run->is_incomplete ? ", incomplete" : "");
}

static void print_blame(struct page *page, const struct diff_row *row, enum side side)
{
	const struct saved_class *class = &row->sides[side];
	const struct saved_blame *blame = diff_leading_blame(class);

	if (!blame)
		return;
	page_pad_to(page, BLAME_INDENT);
	page_line(page, "blame %-6s %6s  %s", diff_side_names[side],
		  units_percent(units_share_ppm(blame->ns, class->figures[COLUMN_WAIT_TOTAL])).text,
		  blame->site ?: DIFF_HANDOFF);
}

static void put_lock_counts(struct page *page, const struct diff_row *row)
{
	uint64_t before = row->sides[BEFORE].lock_count, after = row->sides[AFTER].lock_count;

	if (before && after && before != after)
		page_put(page, ", %" PRIu64 " -> %" PRIu64 " locks", before, after);
	else if (MAX(before, after) > 1)
		page_put(page, ", %" PRIu64 " locks", MAX(before, after));
}

static void print_row(struct page *page, const struct diff_row *row)
{
	AUTO_FREE char *label = diff_row_label(row);

	for (enum side side = 0; side < SIDES; side++)
		page_put(page, "%8s",
			 units_time(diff_row_has(row, side) ? row->wait_ns_per_s[side] : UNKNOWN)
				 .text);
	page_put(page, "%8s  ", diff_change_text(row).text);
	for (enum side side = 0; side < SIDES; side++)
		page_put(page, "%7s", units_percent(diff_contention_ppm(&row->sides[side])).text);
	page_put(page, "  ");
	for (enum side side = 0; side < SIDES; side++)
		page_put(page, "%7s",
			 units_brief_time(diff_row_has(row, side)
						  ? row->sides[side].figures[COLUMN_HOLD_AVG]
						  : UNKNOWN)
				 .text);
	page_put(page, "  %s", label);
	put_lock_counts(page, row);
	page_end_line(page);
	print_blame(page, row, BEFORE);
	print_blame(page, row, AFTER);
}

void diff_print_runs(struct page *page, const struct diff *diff)
{
	print_run(page, diff, BEFORE);
	print_run(page, diff, AFTER);
}

void diff_print_total(struct page *page, const struct diff *diff)
{
	const uint64_t *total = diff->total.wait_ns_per_s;

	if (total[BEFORE] || total[AFTER])
		page_line(page, "In all: %s of waiting per second before, and %s after (%s).",
			  units_time(total[BEFORE]).text, units_time(total[AFTER]).text,
			  diff_change_text(&diff->total).text);
	else
		page_line(page, "Neither run has a wait for a known lock.");
}

static bool has_wait(const struct diff_row *row)
{
	return row->wait_ns_per_s[BEFORE] || row->wait_ns_per_s[AFTER];
}

void diff_print_text(struct page *page, const struct diff *diff, const struct view_options *options)
{
	size_t count = MIN(diff->count, top_row_limit(options, TEXT_ROWS));
	size_t waited_for = count;

	/* In a large program most classes are never waited for. */
	while (waited_for && !has_wait(&diff->rows[waited_for - 1]))
		waited_for--;
	if (waited_for && options->rows == ROWS_DEFAULT && diff->count > TEXT_ROWS)
		count = waited_for;
	diff_print_runs(page, diff);
	if (count) {
		page_line(page, "  --- wait per second --   -- contend --   -- avg hold -");
		page_line(page, "  before   after  change   before  after   before  after  class");
	}
	for (size_t i = 0; i < count; i++)
		print_row(page, &diff->rows[i]);
	if (count < diff->count)
		page_line(page, "  ... and %zu more; --rows 0 shows all", diff->count - count);
	diff_print_total(page, diff);
}

static void put_run(struct json *json, const struct diff *diff, enum side side)
{
	const struct saved_run *run = diff->runs[side];

	json_break(json);
	json_open(json, diff_side_names[side], '{');
	json_string(json, "file", run->name);
	json_string(json, "target", *run->target ? run->target : NULL);
	json_string(json, "engine", run->engine);
	json_number(json, "duration_ns", run->duration_ns);
	json_number(json, "lost", run->lost);
	json_bool(json, "incomplete", run->is_incomplete);
	json_number(json, "wait_ns_per_s", diff->total.wait_ns_per_s[side]);
	json_close(json, '}');
}

static void put_side(struct json *json, const struct diff_row *row, enum side side)
{
	const struct saved_class *class = &row->sides[side];
	const struct saved_blame *blame = diff_leading_blame(class);

	if (!diff_row_has(row, side)) {
		json_null(json, diff_side_names[side]);
		return;
	}
	json_open(json, diff_side_names[side], '{');
	json_string(json, "key", class->key);
	json_number(json, "locks", class->lock_count);
	json_number(json, "wait_ns_per_s", row->wait_ns_per_s[side]);
	document_stats(json, class->figures);
	if (blame) {
		json_open(json, "leading_blame", '{');
		json_string(json, "site", blame->site ?: DIFF_HANDOFF);
		json_number(json, "caused_wait_ns", blame->ns);
		json_close(json, '}');
	} else {
		json_null(json, "leading_blame");
	}
	json_close(json, '}');
}

static void put_row(struct json *json, const struct diff_row *row)
{
	const struct saved_class *class = &row->sides[diff_row_has(row, AFTER) ? AFTER : BEFORE];
	AUTO_FREE char *label = diff_row_label(row);

	json_break(json);
	json_open(json, NULL, '{');
	json_string(json, "key", class->key);
	json_string(json, "name", class->name);
	json_string(json, "type", class->type);
	json_string(json, "label", label);
	json_bool(json, "regression", row->is_regression);
	put_side(json, row, BEFORE);
	put_side(json, row, AFTER);
	json_close(json, '}');
}

static void print_json(FILE *out, const struct diff *diff, size_t count)
{
	struct json json = { .out = out };

	json_open(&json, NULL, '{');
	json_number(&json, "schema", DOCUMENT_SCHEMA);
	json_bool(&json, "regression", diff->regressions);
	put_run(&json, diff, BEFORE);
	put_run(&json, diff, AFTER);
	json_break(&json);
	json_open(&json, "warnings", '[');
	for (size_t i = 0; i < diff->warning_count; i++)
		json_string(&json, NULL, diff->warnings[i]);
	json_close(&json, ']');
	json_break(&json);
	json_open(&json, "classes", '[');
	for (size_t i = 0; i < count; i++)
		put_row(&json, &diff->rows[i]);
	json_close(&json, ']');
	json_close(&json, '}');
	putc('\n', out);
}

void diff_print(FILE *out, const struct diff *diff, const struct view_options *options)
{
	if (options->format == FORMAT_JSON)
		print_json(out, diff, diff->count);
	else if (options->format == FORMAT_HTML)
		diff_print_html(out, diff, options);
	else
		diff_print_text(&(struct page){ .out = out }, diff, options);
}

static void report_regression(const char *what, const struct diff_row *row)
{
	log_notice("regression: the wait per second for %s rose from %s to %s", what,
		   units_time(row->wait_ns_per_s[BEFORE]).text,
		   units_time(row->wait_ns_per_s[AFTER]).text);
}

void diff_report_regressions(const struct diff *diff)
{
	size_t found = 0;

	for (const struct diff_row *row = diff->rows; row && row < diff->rows + diff->count;
	     row++) {
		if (!row->is_regression || ++found > REGRESSIONS_TOLD)
			continue;

		AUTO_FREE char *label = diff_row_label(row);

		report_regression(label, row);
	}
	if (found > REGRESSIONS_TOLD)
		log_notice("regression: and for %zu more classes", found - REGRESSIONS_TOLD);
	if (diff->total.is_regression && !found)
		report_regression("all locks together", &diff->total);
}
