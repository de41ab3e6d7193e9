// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "view/document.h"

const struct document_figure document_figures[] = {
	{ COLUMN_ATTEMPTS, "attempts" },	 { COLUMN_TRIES, "tries" },
	{ COLUMN_ACQUISITIONS, "acquisitions" }, { COLUMN_FAILURES, "failures" },
	{ COLUMN_RELEASES, "releases" },	 { COLUMN_CONTENDED, "contended" },
	{ COLUMN_WAIT_COUNT, "count" },		 { COLUMN_WAIT_TOTAL, "total_ns" },
	{ COLUMN_WAIT_MIN, "min_ns" },		 { COLUMN_WAIT_AVG, "avg_ns" },
	{ COLUMN_WAIT_MAX, "max_ns" },		 { COLUMN_WAIT_P50, "p50_ns" },
	{ COLUMN_WAIT_P90, "p90_ns" },		 { COLUMN_WAIT_P99, "p99_ns" },
	{ COLUMN_WAIT_AVG_ALL, "avg_all_ns" },	 { COLUMN_HOLD_COUNT, "count" },
	{ COLUMN_HOLD_TOTAL, "total_ns" },	 { COLUMN_HOLD_MIN, "min_ns" },
	{ COLUMN_HOLD_AVG, "avg_ns" },		 { COLUMN_HOLD_MAX, "max_ns" },
	{ COLUMN_HOLD_P50, "p50_ns" },		 { COLUMN_HOLD_P90, "p90_ns" },
	{ COLUMN_HOLD_P99, "p99_ns" },
};

const size_t document_figure_count = ARRAY_SIZE(document_figures);

void document_figure_keys(struct json *json, const char *group, const uint64_t *figures)
{
	for (size_t i = 0; i < document_figure_count; i++) {
		enum column_id column = document_figures[i].column;

		if (!strcmp(column_table[column].group ?: "", group))
			json_number(json, document_figures[i].key, figures[column]);
	}
}

void document_stats(struct json *json, const uint64_t *figures)
{
	static const char *const groups[] = { "wait", "hold" };

	document_figure_keys(json, "", figures);
	for (size_t i = 0; i < ARRAY_SIZE(groups); i++) {
		json_open(json, groups[i], '{');
		document_figure_keys(json, groups[i], figures);
		json_close(json, '}');
	}
}

void document_row_figures(uint64_t *figures, const struct row *row, const struct basis *basis)
{
	for (size_t i = 0; i < document_figure_count; i++)
		figures[document_figures[i].column] =
			column_value(document_figures[i].column, row, basis);
}
