/* SPDX-License-Identifier: GPL-2.0 */
/* Two runs, compared class by class. */
#pragma once

#include "view/diff/saved_run.h"
#include "view/page.h"

#define DIFF_HANDOFF "hand-off to waiter"

enum side {
	BEFORE,
	AFTER,
	SIDES,
};

struct diff_row {
	/* A side that lacks the class is zeroed. */
	struct saved_class sides[SIDES];
	uint64_t wait_ns_per_s[SIDES];
	/* How many of each side's classes were taken together, since they cannot be told apart. */
	size_t merged[SIDES];
	bool is_regression;
};

struct diff {
	const struct saved_run *runs[SIDES];
	/* Largest change first. */
	struct diff_row *rows;
	size_t count;
	struct diff_row total;
	struct regression_limit limit;
	/* Of the rows and the total. */
	size_t regressions;
	/* Why the runs may not be alike. Raw bytes. */
	char **warnings;
	size_t warning_count;
};

/* The runs must outlive the result. */
void diff_build(struct diff *diff, const struct saved_run *before, const struct saved_run *after,
		const struct regression_limit *limit);
void diff_clear(struct diff *diff);
/* match.c. Fills in the rows' sides. */
void diff_match(struct diff *diff);

static inline bool diff_row_has(const struct diff_row *row, enum side side)
{
	return row->sides[side].key;
}

/* "in cache_new (cache.c:12)". Raw bytes. The caller frees it. */
char *diff_row_label(const struct diff_row *row);
/* By how much the wait per second rose or fell. */
uint64_t diff_change_ns(const struct diff_row *row);
/* The share of the acquisitions that waited, in parts per million, or UNKNOWN. */
uint64_t diff_contention_ppm(const struct saved_class *class);
/* NULL if nobody waited. */
const struct saved_blame *diff_leading_blame(const struct saved_class *class);

/* diff_output.c. In the options' format: text, JSON or HTML. */
void diff_print(FILE *out, const struct diff *diff, const struct view_options *options);
/* What the text and the web page share. */
extern const char *const diff_side_names[SIDES];
/* "-73%", "new", "gone", or for a rise to more than ten times, "x21". */
struct figure diff_change_text(const struct diff_row *row);
void diff_print_runs(struct page *page, const struct diff *diff);
void diff_print_total(struct page *page, const struct diff *diff);
void diff_print_text(struct page *page, const struct diff *diff,
		     const struct view_options *options);
/* A sentence for each regression, on stderr. */
void diff_report_regressions(const struct diff *diff);

/* diff_page.c. */
void diff_print_html(FILE *out, const struct diff *diff, const struct view_options *options);
