/* SPDX-License-Identifier: GPL-2.0 */
/* A text table: lines are added, then measured, then printed. Names come last. */
#pragma once

#include "view/page.h"
#include "view/ranking.h"

struct grid_line {
	struct figure *cells;
	char *label;
	unsigned int indent;
	/* The row, unless this is one side of a rwlock or a title. */
	const struct row *row;
	/* Set for a lock's row. */
	const struct lock_info *lock;
	/* From label_lock_role(), label_lock_library() and label_lock_call(). */
	const char *role;
	const char *library;
	const char *call;
	/* Set for a caller's or a holder's row, if it is known. */
	const struct frame *site;
	/* What tells locks of one name apart: where it was made, or NULL; and its address. */
	const struct frame *origin;
	bool needs_address;
	/* Its number among the rows that would still read the same, or 0. */
	unsigned int repeat;
};

/* Start it zeroed, but for `fields`, `noun` and perhaps `sorted`. */
struct grid {
	struct column_list fields;
	/* The heading of the names. */
	const char *noun;
	/* The column to mark on a styled page, or NULL. */
	const struct column *sorted;

	struct grid_line *lines;
	size_t count;
	unsigned int widths[COLUMNS_MAX];
};

/* The user's fields, or those that suit the rows, their order and a page `width` wide (or 0). */
struct column_list grid_choose_fields(const struct ranking *ranking,
				      const struct column_list *chosen, unsigned int width);

void grid_add_row(struct grid *grid, struct ranking *ranking, const struct row *row,
		  unsigned int indent);
/* The read and write lines under a rwlock's row, if it was used so; nothing for any other row. */
void grid_add_sides(struct grid *grid, struct ranking *ranking, const struct row *row);
/* A line with no figures. */
void grid_add_title(struct grid *grid, const char *title, unsigned int indent);
void grid_measure(struct grid *grid, struct names *names, const struct page *page);

/* Always two lines on a styled page; elsewhere the upper only if a column has a group. */
void grid_print_heading(const struct grid *grid, struct page *page);
/* Leaves the line open. */
void grid_put_line(const struct grid *grid, struct page *page, size_t index);
/* Measures it and prints all of it. */
void grid_print(struct grid *grid, struct names *names, struct page *page);
void grid_clear(struct grid *grid);
