/* SPDX-License-Identifier: GPL-2.0 */
/* The keys of the JSON's STATS, for writing and for reading. */
#pragma once

#include "view/columns.h"

#define DOCUMENT_SCHEMA 1

/* view/json.h cannot be included beside json-c, which has a json_bool of its own. */
struct json;

/* One figure of STATS. Its key is in the object that its column's group names, if it has one. */
struct document_figure {
	enum column_id column;
	const char *key;
};

extern const struct document_figure document_figures[];
extern const size_t document_figure_count;

/* In these three, `figures` has COLUMN_COUNT items. The first fills in those of STATS. */
void document_row_figures(uint64_t *figures, const struct row *row, const struct basis *basis);
/* The keys of one group: "wait", "hold", or "" for the counts. */
void document_figure_keys(struct json *json, const char *group, const uint64_t *figures);
/* All keys of STATS but the buckets. */
void document_stats(struct json *json, const uint64_t *figures);
