/* SPDX-License-Identifier: GPL-2.0 */
/* The header and the table that every text view starts from. */
#pragma once

#include "view/grid.h"

/* "splat top  0:00:12  ./bank (4112)  uprobe  1.2M events, ...", after `prefix` on each line. */
void top_print_header(struct page *page, const struct snapshot *snapshot, enum layout layout,
		      const char *prefix);
/* Two of its parts. "1.2M events, 0 lost"; and what limits the figures, or NULL. Free that. */
void top_put_quality(struct page *page, const struct snapshot *snapshot);
char *top_caveat(const struct snapshot *snapshot);
/* Why a table is empty or shows no wait, in words; NULL if it needs no remark. */
const char *top_remark(const struct ranking *ranking);

/* The rows that the options ask for. `with_hist` is for callers that will want buckets. */
void top_rank(struct ranking *ranking, const struct snapshot *snapshot,
	      const struct view_options *options, bool with_hist);
/* How many rows the options allow, where `usual` is the default. */
size_t top_row_limit(const struct view_options *options, size_t usual);
/* The first `limit` rows, or as many as the page takes, each with its call chains if asked for. */
void top_print_table(struct page *page, const struct snapshot *snapshot,
		     const struct view_options *options, struct ranking *ranking, size_t limit);
/* "In all: 23930 acquisitions, ...", unless there was nothing. */
void top_print_totals(struct page *page, const struct snapshot *snapshot);
/* What follows a run's last table: its totals, and whatever outweighs the rows. */
void top_print_summary(struct page *page, const struct snapshot *snapshot, enum table_by by);
