/* SPDX-License-Identifier: GPL-2.0 */
/* The screen's table, and the selection in it. */
#pragma once

#include "view/grid.h"
#include "view/screen/trend.h"

struct list {
	/* What to show. Its filter belongs to the caller. */
	struct query query;
	/* The user's --fields. */
	struct column_list chosen;

	struct ranking ranking;
	/* The columns as last shown. */
	struct column_list shown;
	size_t top;
	size_t place;
	/* The row that the selection follows; 0, the first row, until the user moves it. */
	uint64_t selected_key;
	/* The row that was last shown as selected, or 0. */
	uint64_t drawn_key;
	/* Asked for, and made by the next list_print(). */
	long move;
};

/* Takes the rows anew. Unless query.frozen is set, they are valid until the model changes. */
void list_build(struct list *list, const struct snapshot *snapshot);
/* Fills the rest of the page, whose height must be set. Shown locks are watched in `trends`. */
void list_print(struct list *list, struct page *page, struct trends *trends);
/* The row that list_print() showed as selected, or NULL. */
const struct row *list_selected(const struct list *list);

void list_switch(struct list *list, enum table_by by);
/* Sorts by the shown column that is `step` (1 or -1) from the present one. */
void list_step_sort(struct list *list, int step);
void list_clear(struct list *list);
