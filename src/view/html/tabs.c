// SPDX-License-Identifier: GPL-2.0
/* The page's tables: a tab for each kind of row. */
#include "base/mem.h"
#include "view/grid.h"
#include "view/html/run_page.h"
#include "view/top.h"

/* The columns are those of a terminal of this width. */
#define FIELDS_WIDTH 130
#define ROWS_MAX 2000
/* A table that is cut still has the rows that lead in each column. */
#define LEADERS 10

/* With the graphs and the timeline, the bytes add up to less than 5 MB. */
static const struct tab {
	enum table_by by;
	const char *title;
	size_t kilobytes;
} tabs[] = {
	{ BY_CLASS, "Classes", 900 },	  { BY_LOCK, "Locks", 1300 },
	{ BY_BLAME, "Blame", 150 },	  { BY_CALLER, "Callers", 150 },
	{ BY_TASK, "Tasks", 150 },	  { BY_PROCESS, "Processes", 100 },
	{ BY_OTHER, "Other waits", 250 },
};

/* The rows for the page, in the order in which they get its room. */
struct selection {
	const struct row **rows;
	size_t count;
	size_t limit;
	/* By a row's number in the table. */
	bool *is_in;
};

static void select_first(struct selection *selection, struct ranking *ranking,
			 struct column_list sort, size_t count)
{
	ranking_rearrange(ranking, &(struct query){ ranking->basis.by, .sort = sort });
	count = ranking_order(ranking, 0, count);
	for (size_t i = 0; i < count && selection->count < selection->limit; i++) {
		const struct row *row = ranking_row(ranking, i);
		bool *is_in = &selection->is_in[row - ranking->table.rows];

		if (!*is_in)
			selection->rows[selection->count++] = row;
		*is_in = true;
	}
}

static struct selection select_rows(struct ranking *ranking, const struct column_list *fields,
				    size_t limit)
{
	struct selection selection = { .limit = MIN(limit, ranking->count) };

	selection.rows = mem_alloc(selection.limit, sizeof(struct row *));
	selection.is_in = mem_alloc(ranking->table.count, sizeof(*selection.is_in));
	select_first(&selection, ranking, (struct column_list){ 0 }, LEADERS);
	for (size_t i = 0; i < fields->count; i++) {
		const struct column *column = &column_table[fields->columns[i]];

		if (column->kind < KIND_ID && (ranking->has_hist || !column->percentile))
			select_first(&selection, ranking,
				     (struct column_list){ { fields->columns[i] }, 1 }, LEADERS);
	}
	select_first(&selection, ranking, (struct column_list){ 0 }, selection.limit);
	return selection;
}

static void put_column_list(struct html *html, const char *key, const struct column_list *list)
{
	json_open(&html->json, key, '[');
	for (size_t i = 0; i < list->count; i++)
		json_number(&html->json, NULL, list->columns[i]);
	json_close(&html->json, ']');
}

void html_put_fields(struct html *html, const struct column_list *fields)
{
	put_column_list(html, "columns", fields);
}

void html_put_figures(struct html *html, const char *name, const struct column_list *fields,
		      const struct row *row, const struct basis *basis)
{
	html_name(html, NULL, name);
	json_open(&html->json, NULL, '[');
	for (size_t i = 0; i < fields->count; i++) {
		enum column_id id = fields->columns[i];

		if (column_table[id].kind > KIND_ID)
			json_string(&html->json, NULL, column_text(id, row, basis).text);
		else
			json_number(&html->json, NULL, column_shown_value(id, row, basis));
	}
	json_close(&html->json, ']');
}

/* As in the text, where rows of one name are told apart. The caller frees it. */
static char *name_of(const struct grid *grid, size_t index)
{
	struct html_buffer buffer;
	struct page page = html_buffer_open(&buffer);
	struct grid names_only = *grid;

	names_only.fields.count = 0;
	grid_put_line(&names_only, &page, index);
	return html_buffer_close(&buffer);
}

static void put_rows(struct html *html, const struct snapshot *snapshot, struct ranking *ranking,
		     const struct grid *grid)
{
	enum table_by by = ranking->basis.by;

	json_open(&html->json, "rows", '[');
	for (size_t i = 0; i < grid->count && html_has_room(html); i++) {
		const struct row *row = grid->lines[i].row;
		struct row figures = ranking_detail(ranking, row, MODE_ANY);
		AUTO_FREE char *name = name_of(grid, i);

		json_break(&html->json);
		json_open(&html->json, NULL, '[');
		html_put_figures(html, name, &grid->fields, &figures, &ranking->basis);
		if (by == BY_LOCK || by == BY_CLASS || by == BY_OTHER)
			html_put_detail(html, snapshot, ranking, row);
		json_close(&html->json, ']');
	}
	json_close(&html->json, ']');
}

static void put_table(struct html *html, const struct snapshot *snapshot,
		      const struct view_options *options, const struct tab *tab)
{
	CLEANUP(ranking_clear) struct ranking ranking = { 0 };

	ranking_build(&ranking, snapshot, &(struct query){ .by = tab->by, .wants_hist = true });

	struct grid grid = { .fields =
				     grid_choose_fields(&ranking, &options->fields, FIELDS_WIDTH) };
	struct selection selection =
		select_rows(&ranking, &grid.fields, top_row_limit(options, ROWS_MAX));

	for (size_t i = 0; i < selection.count; i++)
		grid_add_row(&grid, &ranking, selection.rows[i], 0);
	grid_measure(&grid, snapshot->names, &html->plain);
	html_allow(html, options->rows == ROWS_DEFAULT ? tab->kilobytes << 10 : SIZE_MAX);
	json_open(&html->json, NULL, '{');
	json_string(&html->json, "title", tab->title);
	json_string(&html->json, "noun", ranking_noun(tab->by));
	json_bool(&html->json, "is_first", tab->by == options->by);
	json_number(&html->json, "count", ranking.count);
	html_text(html, "remark", ranking.count ? NULL : top_remark(&ranking));
	html_put_fields(html, &grid.fields);
	put_column_list(html, "order", &ranking.sort);
	put_rows(html, snapshot, &ranking, &grid);
	json_close(&html->json, '}');
	grid_clear(&grid);
	free(selection.rows);
	free(selection.is_in);
}

void html_put_tables(struct html *html, const struct snapshot *snapshot,
		     const struct view_options *options)
{
	json_open(&html->json, "columns", '[');
	for (enum column_id id = 0; id < COLUMN_COUNT; id++)
		html_table_column(html, id);
	json_close(&html->json, ']');
	json_open(&html->json, "tables", '[');
	for (size_t i = 0; i < ARRAY_SIZE(tabs); i++)
		put_table(html, snapshot, options, &tabs[i]);
	json_close(&html->json, ']');
}
