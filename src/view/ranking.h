/* SPDX-License-Identifier: GPL-2.0 */
/* A table's rows, worst first. Only the rows that are asked for are sorted and named. */
#pragma once

#include "view/columns.h"

struct query {
	enum table_by by;
	/* merge_sites is set for it. */
	struct scope scope;
	/* Empty for the default. */
	struct column_list sort;
	/* Only rows whose label has this in it, in any case; NULL or empty for all. */
	const char *filter;
	/* The rows will be asked for percentiles or buckets. */
	bool wants_hist;
	/* The rows must stay readable when the model changes. */
	bool frozen;
};

struct rank;
struct row_infos;

/* Starts zeroed. Building into it again reuses its memory. Valid until the model changes. */
struct ranking {
	size_t count;
	/* With the keys that break ties. */
	struct column_list sort;
	struct basis basis;
	/* Of all rows, whatever the filter. It has no histograms. */
	struct row total;
	bool several_processes;

	const struct model *model;
	struct names *names;
	struct scope scope;
	struct table table;
	struct table scratch;
	bool has_hist;
	struct rank *ranks;
	/* By row number: the labels if they are a sort key, and the copies in a frozen ranking. */
	char **labels;
	struct row_infos *infos;
};

/* BY_BLAME leaves out the sites that made nobody wait. */
void ranking_build(struct ranking *ranking, const struct snapshot *snapshot,
		   const struct query *query);
/* Applies the query's sort and filter to the rows that are there. */
void ranking_rearrange(struct ranking *ranking, const struct query *query);
void ranking_clear(struct ranking *ranking);

/*
 * Puts the right rows in `count` places, starting at `from`, for ranking_row(). Returns how many of
 * these places there are.
 */
size_t ranking_order(struct ranking *ranking, size_t from, size_t count);
const struct row *ranking_row(const struct ranking *ranking, size_t place);

/* What a row is about, from one ranking to the next. Never 0. */
uint64_t ranking_key(const struct ranking *ranking, const struct row *row);
/* The place of the row with this key, or SIZE_MAX. */
size_t ranking_find(const struct ranking *ranking, uint64_t key);

/* A row with its histograms, or one side of a rwlock's. Valid until the next call. */
struct row ranking_detail(struct ranking *ranking, const struct row *row, enum table_mode mode);
struct scope ranking_row_scope(const struct ranking *ranking, const struct row *row);
/* Raw bytes. The caller frees it. */
char *ranking_label(const struct ranking *ranking, const struct row *row);
/* "lock", "process", ... */
const char *ranking_noun(enum table_by by);
