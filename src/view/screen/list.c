// SPDX-License-Identifier: GPL-2.0
#include "view/screen/list.h"

#include <string.h>

#include "view/top.h"

void list_build(struct list *list, const struct snapshot *snapshot)
{
	list->query.wants_hist = true;
	ranking_build(&list->ranking, snapshot, &list->query);
}

/* Finds the selected row where it is now, makes the move, and scrolls to it. */
static void place_selection(struct list *list, size_t lines)
{
	size_t count = list->ranking.count;
	size_t found = list->selected_key ? ranking_find(&list->ranking, list->selected_key) : 0;
	long place = (long)(found == SIZE_MAX ? list->place : found) + list->move;

	list->place = MIN((size_t)MAX(place, 0), sub_or_zero(count, 1));
	list->top = MIN(list->top, MIN(list->place, sub_or_zero(count, lines)));
	list->top = MAX(list->top, sub_or_zero(list->place + 1, lines));
	ranking_order(&list->ranking, list->top, lines);
	list->drawn_key = count ? ranking_key(&list->ranking, list_selected(list)) : 0;
	if (list->move)
		list->selected_key = list->drawn_key;
	list->move = 0;
}

const struct row *list_selected(const struct list *list)
{
	return list->place < list->ranking.count ? ranking_row(&list->ranking, list->place) : NULL;
}

static bool is_outweighed(const struct ranking *ranking)
{
	CLEANUP(table_clear) struct table others = { 0 };
	uint64_t repeated_ns = 0;

	table_build(&others, ranking->model, BY_OTHER,
		    &(struct scope){ .recent = ranking->scope.recent }, false);
	for (size_t i = 0; i < others.count; i++)
		repeated_ns += others.rows[i].repeated_ns;
	return repeated_ns > ranking->basis.total_wait_ns;
}

static void print_remark(const struct list *list, struct page *page)
{
	const char *remark = top_remark(&list->ranking);

	if (!list->ranking.count && list->ranking.table.count && *list->query.filter)
		page_line(page, "No %s matches \"%s\". Esc clears the filter.",
			  ranking_noun(list->query.by), list->query.filter);
	else if (remark)
		page_title(page, STYLE_TITLE, "%s", remark);
	else if (list->query.by != BY_OTHER && is_outweighed(&list->ranking))
		page_title(page, STYLE_TITLE,
			   "Other waits, which may be locks or idleness, outweigh these: press 7.");
}

void list_print(struct list *list, struct page *page, struct trends *trends)
{
	struct ranking *ranking = &list->ranking;
	struct grid grid = { .fields = grid_choose_fields(ranking, &list->chosen, page->width),
			     .noun = ranking_noun(list->query.by),
			     .sorted = &column_table[ranking->sort.columns[0]] };

	print_remark(list, page);

	size_t lines = MAX(sub_or_zero(page->height, page->line + 2), 1);

	place_selection(list, lines);
	for (size_t i = list->top; i < MIN(list->top + lines, ranking->count); i++) {
		const struct row *row = ranking_row(ranking, i);

		grid_add_row(&grid, ranking, row, 0);
		if (list->query.by == BY_LOCK)
			trends_watch(trends, ranking->model, row->lock->id);
	}
	grid_measure(&grid, ranking->names, page);
	grid_print_heading(&grid, page);
	for (size_t i = 0; i < grid.count; i++) {
		bool is_selected = list->top + i == list->place;

		page_style(page, is_selected ? STYLE_SELECTED : STYLE_PLAIN);
		grid_put_line(&grid, page, i);
		if (is_selected)
			page_pad_to(page, page->width);
		page_end_line(page);
	}
	list->shown = grid.fields;
	grid_clear(&grid);
}

static bool has_own_columns(enum table_by by)
{
	return by == BY_BLAME || by == BY_CLASS || by == BY_OTHER;
}

void list_switch(struct list *list, enum table_by by)
{
	/* An order does not carry over to or from a table that has columns of its own. */
	if (by != list->query.by && (has_own_columns(by) || has_own_columns(list->query.by)))
		list->query.sort.count = 0;
	list->query.by = by;
	list->selected_key = 0;
	list->drawn_key = 0;
	list->top = 0;
	list->move = 0;
}

void list_step_sort(struct list *list, int step)
{
	const struct column_list *shown = &list->shown;
	const struct column_list *sort =
		list->query.sort.count ? &list->query.sort : &list->ranking.sort;
	const uint8_t *present = memchr(shown->columns, sort->columns[0], shown->count);
	long count = (long)shown->count;

	if (!count)
		return;

	long at = present ? (present - shown->columns + step + count) % count : 0;

	list->query.sort = (struct column_list){ { shown->columns[at] }, 1 };
}

void list_clear(struct list *list)
{
	ranking_clear(&list->ranking);
}
