// SPDX-License-Identifier: GPL-2.0
/* A comparison as a web page. */
#include <inttypes.h>

#include "base/mem.h"
#include "view/diff/diff.h"
#include "view/html/html.h"
#include "view/top.h"

#define ROWS_BYTES ((size_t)4 << 20)
#define FINDINGS_MAX 3
/* After the first, a class is in the summary only if it has this much of the first one's change. */
#define FINDING_MIN_PERCENT 5

/* The table's columns come first, and then those of figure_columns. */
static const struct {
	const char *group, *heading, *kind;
} own_columns[] = {
	{ "wait per second", "before", "time" },
	{ "wait per second", "after", "time" },
	{ "wait per second", "change", "change" },
	{ "contend", "before", "share" },
	{ "contend", "after", "share" },
	{ "avg hold", "before", "time" },
	{ "avg hold", "after", "time" },
	{ "locks", "before", "count" },
	{ "locks", "after", "count" },
};

#define CHANGE_COLUMN 2

static const enum column_id figure_columns[] = {
	COLUMN_ACQUISITIONS, COLUMN_CONTENDED, COLUMN_FAILURES, COLUMN_WAIT_TOTAL,
	COLUMN_WAIT_AVG,     COLUMN_WAIT_P99,  COLUMN_WAIT_MAX, COLUMN_HOLD_TOTAL,
	COLUMN_HOLD_AVG,     COLUMN_HOLD_P99,  COLUMN_HOLD_MAX,
};

static void put_columns(struct html *html)
{
	json_open(&html->json, "columns", '[');
	for (size_t i = 0; i < ARRAY_SIZE(own_columns); i++)
		html_column(html, own_columns[i].group, own_columns[i].heading,
			    own_columns[i].kind);
	for (size_t i = 0; i < ARRAY_SIZE(figure_columns); i++)
		html_table_column(html, figure_columns[i]);
	json_close(&html->json, ']');
}

static void put_range(struct json *json, const char *key, size_t from, size_t count)
{
	json_open(json, key, '[');
	for (size_t i = 0; i < count; i++)
		json_number(json, NULL, from + i);
	json_close(json, ']');
}

static void put_sides(struct html *html, const struct diff_row *row)
{
	struct json *json = &html->json;

	json_open(json, NULL, '{');
	json_string(json, "noun", "run");
	json_number(json, "count", (size_t)diff_row_has(row, BEFORE) + diff_row_has(row, AFTER));
	put_range(json, "columns", ARRAY_SIZE(own_columns), ARRAY_SIZE(figure_columns));
	json_open(json, "rows", '[');
	for (enum side side = 0; side < SIDES; side++) {
		if (!diff_row_has(row, side))
			continue;
		json_open(json, NULL, '[');
		html_name(html, NULL, diff_side_names[side]);
		json_open(json, NULL, '[');
		for (size_t i = 0; i < ARRAY_SIZE(figure_columns); i++)
			json_number(json, NULL, row->sides[side].figures[figure_columns[i]]);
		json_close(json, ']');
		json_close(json, ']');
	}
	json_close(json, ']');
	json_close(json, '}');
}

static void put_leaders(struct html *html, const struct diff_row *row)
{
	json_open(&html->json, "leaders", '[');
	for (enum side side = 0; side < SIDES; side++) {
		const struct saved_class *class = &row->sides[side];
		const struct saved_blame *blame = diff_leading_blame(class);

		if (blame)
			html_leader(html, side == BEFORE ? "Blame before" : "Blame after",
				    units_share_ppm(blame->ns, class->figures[COLUMN_WAIT_TOTAL]),
				    blame->site ?: DIFF_HANDOFF);
	}
	json_close(&html->json, ']');
}

static void put_detail(struct html *html, const struct diff_row *row)
{
	struct json *json = &html->json;
	AUTO_FREE char *headline =
		mem_printf("Change in wait per second: %s", diff_change_text(row).text);

	json_open(json, NULL, '{');
	html_text(html, "headline", headline);
	html_text(html, "verdict",
		  row->is_regression ? "A regression: it rose past the limit." : NULL);
	json_open(json, "bars", '[');
	for (enum side side = 0; side < SIDES; side++) {
		json_open(json, NULL, '[');
		json_string(json, NULL, diff_side_names[side]);
		json_number(json, NULL, row->wait_ns_per_s[side]);
		json_close(json, ']');
	}
	json_close(json, ']');
	put_leaders(html, row);
	json_open(json, "tables", '[');
	put_sides(html, row);
	json_close(json, ']');
	json_close(json, '}');
}

static void put_pair(struct json *json, const struct diff_row *row, uint64_t before, uint64_t after)
{
	json_number(json, NULL, diff_row_has(row, BEFORE) ? before : UNKNOWN);
	json_number(json, NULL, diff_row_has(row, AFTER) ? after : UNKNOWN);
}

static void put_row(struct html *html, const struct diff_row *row)
{
	const struct saved_class *before = &row->sides[BEFORE], *after = &row->sides[AFTER];
	AUTO_FREE char *label = diff_row_label(row);
	struct json *json = &html->json;

	json_break(json);
	json_open(json, NULL, '[');
	html_name(html, NULL, label);
	json_open(json, NULL, '[');
	put_pair(json, row, row->wait_ns_per_s[BEFORE], row->wait_ns_per_s[AFTER]);
	json_open(json, NULL, '[');
	json_string(json, NULL, diff_change_text(row).text);
	json_number(json, NULL, diff_change_ns(row));
	json_close(json, ']');
	put_pair(json, row, diff_contention_ppm(before), diff_contention_ppm(after));
	put_pair(json, row, before->figures[COLUMN_HOLD_AVG], after->figures[COLUMN_HOLD_AVG]);
	put_pair(json, row, before->lock_count, after->lock_count);
	json_close(json, ']');
	put_detail(html, row);
	json_close(json, ']');
}

static void put_table(struct html *html, const struct diff *diff,
		      const struct view_options *options)
{
	struct json *json = &html->json;
	size_t count = MIN(diff->count, top_row_limit(options, SIZE_MAX));

	html_allow(html, options->rows == ROWS_DEFAULT ? ROWS_BYTES : SIZE_MAX);
	json_open(json, "tables", '[');
	json_open(json, NULL, '{');
	json_string(json, "title", "Classes");
	json_string(json, "noun", "class");
	json_number(json, "count", diff->count);
	put_range(json, "columns", 0, ARRAY_SIZE(own_columns));
	put_range(json, "order", CHANGE_COLUMN, 1);
	json_open(json, "rows", '[');
	for (size_t i = 0; i < count && html_has_room(html); i++)
		put_row(html, &diff->rows[i]);
	json_close(json, ']');
	json_close(json, '}');
	json_close(json, ']');
}

static size_t count_findings(const struct diff *diff)
{
	size_t count = 0;

	while (count < MIN(diff->count, FINDINGS_MAX) &&
	       diff_change_ns(&diff->rows[count]) >
		       diff_change_ns(&diff->rows[0]) / 100 * FINDING_MIN_PERCENT)
		count++;
	return count;
}

static void put_summary(struct html *html, const struct diff *diff)
{
	struct html_buffer buffer;
	struct page page = html_buffer_open(&buffer);

	diff_print_runs(&page, diff);
	diff_print_total(&page, diff);
	html_printed(html, "facts", &buffer);
	json_open(&html->json, "notes", '[');
	if (diff->regressions)
		html_note(html, "Regression: ", "the wait per second rose past the limit.", true);
	for (size_t i = 0; i < diff->warning_count; i++)
		html_note(html, "Warning: ", diff->warnings[i], true);
	json_close(&html->json, ']');
	json_number(&html->json, "findings", count_findings(diff));
}

void diff_print_html(FILE *out, const struct diff *diff, const struct view_options *options)
{
	AUTO_FREE char *subject =
		mem_printf("%s %s", diff->runs[BEFORE]->name, diff->runs[AFTER]->name);
	struct html html;

	html_begin(&html);
	diff_print_text(&html.plain, diff, options);
	put_summary(&html, diff);
	put_columns(&html);
	put_table(&html, diff, options);
	html_finish(&html, out, "splat diff", subject);
}
