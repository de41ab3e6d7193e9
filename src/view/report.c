// SPDX-License-Identifier: GPL-2.0
#include "view/report.h"

#include "base/mem.h"
#include "view/call_graph.h"
#include "view/lead.h"

/* How much is shown unless --rows says otherwise. */
#define LISTED_ROWS 20
#define DETAILED_LOCKS 5
#define ROWS_IN_LOCK 10

/* Adds the first `limit` rows of a query to a grid, which keeps no pointer into them. */
static void add_rows(struct grid *grid, const struct snapshot *snapshot, const struct query *query,
		     size_t limit, unsigned int indent)
{
	struct ranking ranking = { 0 };

	ranking_build(&ranking, snapshot, query);

	size_t count = ranking_order(&ranking, 0, limit);

	for (size_t i = 0; i < count; i++) {
		grid_add_row(grid, &ranking, ranking_row(&ranking, i), indent);
		grid->lines[grid->count - 1].row = NULL;
	}
	if (count < ranking.count) {
		AUTO_FREE char *more = mem_printf("... and %zu more", ranking.count - count);

		grid_add_title(grid, more, indent);
	}
	ranking_clear(&ranking);
}

static void print_blame(struct page *page, const struct snapshot *snapshot,
			const struct scope *scope, size_t limit)
{
	struct grid grid = { .fields = { { COLUMN_CAUSED, COLUMN_CAUSED_SHARE }, 2 },
			     .noun = "blame: the site that held the lock" };

	add_rows(&grid, snapshot, &(struct query){ .by = BY_BLAME, .scope = *scope }, limit, 0);
	if (grid.count)
		grid_print(&grid, snapshot->names, page);
	grid_clear(&grid);
}

void report_print_lock(struct page *page, const struct snapshot *snapshot,
		       const struct view_options *options, const struct scope *scope, size_t limit)
{
	struct query query = { .by = BY_LOCK, .scope = *scope, .wants_hist = true };
	struct ranking lock = { 0 };

	ranking_build(&lock, snapshot, &query);

	struct grid grid = { .fields = grid_choose_fields(&lock, &options->fields, page->width),
			     .noun = "lock, task or caller" };

	if (lock.count) {
		grid_add_row(&grid, &lock, ranking_row(&lock, 0), 0);
		grid_add_sides(&grid, &lock, ranking_row(&lock, 0));
		grid_add_title(&grid, "by task:", 0);
		query.by = BY_TASK;
		add_rows(&grid, snapshot, &query, limit, 1);
		grid_add_title(&grid, "by caller:", 0);
		query.by = BY_CALLER;
		add_rows(&grid, snapshot, &query, limit, 1);
		grid_print(&grid, snapshot->names, page);
		print_blame(page, snapshot, scope, limit);
	}
	grid_clear(&grid);
	ranking_clear(&lock);
}

char *report_lock_title(struct names *names, const struct lock_info *lock)
{
	AUTO_FREE char *name = label_lock(names, lock);
	AUTO_FREE char *process =
		lock->pid ? mem_printf(" in process %u", lock->pid) : mem_strdup("");

	if (lock->folded)
		return mem_printf("%s: the locks that were folded together to save memory", name);
	return mem_printf("%s: %s%s%s%s", name, lock->shared ? "shared " : "",
			  lock_type_names[lock->type], label_lock_address(lock).text, process);
}

static void print_section(struct page *page, const char *title)
{
	page_end_line(page);
	page_line(page, "== %s ==", title);
}

static void print_system(struct page *page, const struct snapshot *snapshot,
			 const struct view_options *options)
{
	struct view_options system = *options;
	struct ranking ranking = { 0 };

	system.by = BY_SYSTEM;
	system.graph.form = GRAPH_NONE;
	top_rank(&ranking, snapshot, &system, true);
	print_section(page, "System");
	top_print_table(page, snapshot, &system, &ranking, 1);
	ranking_clear(&ranking);
}

static void print_processes(struct page *page, const struct snapshot *snapshot,
			    const struct view_options *options)
{
	struct query query = { .by = BY_PROCESS, .sort = options->sort, .wants_hist = true };
	size_t limit = top_row_limit(options, LISTED_ROWS);
	struct ranking processes = { 0 };

	ranking_build(&processes, snapshot, &query);

	size_t count = ranking_order(&processes, 0, limit);
	struct grid grid = { .fields = grid_choose_fields(&processes, &options->fields, 0),
			     .noun = "process, task" };

	query.by = BY_TASK;
	for (size_t i = 0; i < count; i++) {
		grid_add_row(&grid, &processes, ranking_row(&processes, i), 0);
		query.scope = ranking_row_scope(&processes, ranking_row(&processes, i));
		add_rows(&grid, snapshot, &query, limit, 2);
	}
	if (count) {
		print_section(page, "Processes and their tasks");
		grid_print(&grid, snapshot->names, page);
	}
	if (count < processes.count)
		page_line(page, "  ... and %zu more; --rows 0 shows all", processes.count - count);
	grid_clear(&grid);
	ranking_clear(&processes);
}

static void print_details(struct page *page, const struct snapshot *snapshot,
			  const struct view_options *options, struct ranking *locks)
{
	size_t count = ranking_order(locks, 0, top_row_limit(options, DETAILED_LOCKS));

	for (size_t i = 0; i < count; i++) {
		const struct row *row = ranking_row(locks, i);
		struct scope scope = ranking_row_scope(locks, row);
		AUTO_FREE char *title = report_lock_title(snapshot->names, row->lock);

		print_section(page, title);
		report_print_lock(page, snapshot, options, &scope,
				  options->rows ? ROWS_IN_LOCK : SIZE_MAX);
		if (options->graph.form == GRAPH_NONE || !row->stats.wait.count)
			continue;
		page_line(page, "  call chains of the %s:",
			  options->by == BY_BLAME ? "holders" : "waiters");
		graph_print(page, snapshot, &scope, options->by == BY_BLAME, &options->graph);
	}
}

static void print_listing(struct page *page, const struct snapshot *snapshot,
			  const struct view_options *options, const char *title,
			  struct ranking *ranking)
{
	top_rank(ranking, snapshot, options, false);
	if (!ranking->count)
		return;
	print_section(page, title);
	top_print_table(page, snapshot, options, ranking, top_row_limit(options, LISTED_ROWS));
}

void report_print(struct page *page, const struct snapshot *snapshot,
		  const struct view_options *options)
{
	static const char *const titles[BY_COUNT] = { [BY_TASK] = "Tasks",
						      [BY_CALLER] = "Callers",
						      [BY_BLAME] = "Blame",
						      [BY_CLASS] = "Classes",
						      [BY_OTHER] = "Other waits" };
	struct view_options by_lock = *options;
	struct ranking ranking = { 0 };

	by_lock.by = BY_LOCK;
	by_lock.graph.form = GRAPH_NONE;
	if (!options->no_summary)
		lead_print(page, snapshot, options);
	else if (!options->no_header)
		top_print_header(page, snapshot, LAYOUT_REPORT, "");
	if (titles[options->by])
		print_listing(page, snapshot, options, titles[options->by], &ranking);
	print_listing(page, snapshot, &by_lock, "Locks", &ranking);
	print_details(page, snapshot, options, &ranking);
	print_system(page, snapshot, options);
	print_processes(page, snapshot, options);
	ranking_clear(&ranking);
}
