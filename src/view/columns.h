/* SPDX-License-Identifier: GPL-2.0 */
/* The one table behind headings, widths, sorting, text, CSV and the figures of the JSON. */
#pragma once

#include "view/units.h"
#include "view/view.h"

enum column_id {
	COLUMN_PID,
	COLUMN_TID,
	COLUMN_TYPE,
	COLUMN_ADDRESS,
	COLUMN_ATTEMPTS,
	COLUMN_TRIES,
	COLUMN_ACQUISITIONS,
	COLUMN_FAILURES,
	COLUMN_RELEASES,
	COLUMN_CONTENDED,
	COLUMN_CONTENDED_SHARE,
	COLUMN_WAIT_COUNT,
	COLUMN_WAIT_TOTAL,
	COLUMN_WAIT_MIN,
	COLUMN_WAIT_AVG,
	COLUMN_WAIT_MAX,
	COLUMN_WAIT_P50,
	COLUMN_WAIT_P90,
	COLUMN_WAIT_P99,
	COLUMN_WAIT_AVG_ALL,
	COLUMN_HOLD_COUNT,
	COLUMN_HOLD_TOTAL,
	COLUMN_HOLD_MIN,
	COLUMN_HOLD_AVG,
	COLUMN_HOLD_MAX,
	COLUMN_HOLD_P50,
	COLUMN_HOLD_P90,
	COLUMN_HOLD_P99,
	COLUMN_MIGRATIONS,
	COLUMN_CAUSED,
	COLUMN_CAUSED_SHARE,
	COLUMN_LOCKS,
	COLUMN_REPEATED,
	COLUMN_NAME,
	COLUMN_COUNT,
};

enum column_kind {
	KIND_COUNT,
	KIND_TOTAL, /* nanoseconds */
	KIND_TIME,  /* nanoseconds, shown more briefly */
	KIND_SHARE, /* parts per million */
	/* The rest say what a row is, and sort upwards. */
	KIND_ID,
	KIND_TYPE,
	KIND_ADDRESS,
	KIND_NAME, /* has no value: see ranking_label() */
};

/* What a row's figures depend on, beside the row. */
struct basis {
	enum table_by by;
	uint64_t total_wait_ns;
	/* Counts cover a shorter time than waits, so no ratio of the two means anything. */
	bool mixed_periods;
};

struct column {
	/* For --fields, --sort and CSV. */
	const char *name;
	/* "wait" or "hold", set above the headings; or NULL. */
	const char *group;
	const char *heading;
	/* Further spellings, with spaces between. */
	const char *aliases;
	enum column_kind kind;
	/* With the gap before it. A column grows if it must. */
	unsigned int width;
	uint64_t (*value)(const struct column *column, const struct row *row,
			  const struct basis *basis);
	/* Of the figure in struct stats, or of the struct times that gives it. */
	size_t offset;
	unsigned int percentile;
	/* Unknown to an engine that sees only waits. */
	bool needs_counts;
};

extern const struct column column_table[COLUMN_COUNT];

/* May be UNKNOWN. */
uint64_t column_value(enum column_id id, const struct row *row, const struct basis *basis);
/* The same, but UNKNOWN too for a zero that would mislead a reader. */
uint64_t column_shown_value(enum column_id id, const struct row *row, const struct basis *basis);
struct figure column_text(enum column_id id, const struct row *row, const struct basis *basis);

bool columns_have(const struct column_list *list, enum column_id id);
/* Appends a column that the list lacks. */
void columns_add(struct column_list *list, enum column_id id);
bool columns_need_hist(const struct column_list *list);
