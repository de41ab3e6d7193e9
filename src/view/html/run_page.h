/* SPDX-License-Identifier: GPL-2.0 */
/* The web page of a run or a trace. */
#pragma once

#include "view/html/html.h"
#include "view/ranking.h"

void html_print_run(FILE *out, const struct snapshot *snapshot, const struct view_options *options);

/* The parts that its files share. */

/* tabs.c. The keys "columns" and "tables". */
void html_put_tables(struct html *html, const struct snapshot *snapshot,
		     const struct view_options *options);
/* A table's key "columns". */
void html_put_fields(struct html *html, const struct column_list *fields);
/* A row's name and figures, in a list that is open. */
void html_put_figures(struct html *html, const char *name, const struct column_list *fields,
		      const struct row *row, const struct basis *basis);

/* row_detail.c. What the row of a lock, a class or an other wait opens into. */
void html_put_detail(struct html *html, const struct snapshot *snapshot, struct ranking *ranking,
		     const struct row *row);
/* The keys "histograms" and "flames" of any scope. `row` has its figures, with the histograms. */
void html_put_graphs(struct html *html, const struct snapshot *snapshot, const struct scope *scope,
		     const struct row *row, size_t chain_limit);

/* thread_timeline.c. The key "timeline". */
void html_put_timeline(struct html *html, const struct snapshot *snapshot);
