// SPDX-License-Identifier: GPL-2.0
#include "view/grid.h"

#include <inttypes.h>
#include <string.h>

#include "base/map.h"
#include "base/mem.h"
#include "symbols/hash.h"

/* Below this width the columns move together, to leave room for names. */
#define ROOMY_WIDTH 100
#define NAME_GAP 2
/* "123ms" and a space. */
#define TIGHT_WIDTH_MIN 6
/* The digits of an address that are shown where there is no room for all. */
#define BRIEF_ADDRESS_MASK 0xfffff

enum audience {
	FOR_COUNTS = 1 << 0, /* rows with every figure */
	FOR_WAITS = 1 << 1,  /* rows of an engine that sees only waits */
	FOR_MIXED = 1 << 2,  /* rows of a run that dropped to such an engine */
	FOR_BLAME = 1 << 3,
	FOR_OTHER = 1 << 4,
	FOR_HOLDS = FOR_COUNTS | FOR_MIXED,
	FOR_ROWS = FOR_HOLDS | FOR_WAITS,
};

static const struct {
	enum column_id id;
	unsigned int audience;
	unsigned int min_width;
} default_fields[] = {
	{ COLUMN_CAUSED, FOR_BLAME },
	{ COLUMN_CAUSED_SHARE, FOR_BLAME },
	{ COLUMN_ACQUISITIONS, FOR_HOLDS | FOR_BLAME },
	{ COLUMN_CONTENDED, FOR_WAITS | FOR_MIXED },
	{ COLUMN_CONTENDED_SHARE, FOR_COUNTS },
	{ COLUMN_TRIES, FOR_HOLDS, 180 },
	{ COLUMN_FAILURES, FOR_HOLDS },
	{ COLUMN_WAIT_COUNT, FOR_OTHER },
	{ COLUMN_WAIT_COUNT, FOR_ROWS, 150 },
	{ COLUMN_WAIT_TOTAL, FOR_ROWS | FOR_OTHER },
	{ COLUMN_REPEATED, FOR_OTHER },
	{ COLUMN_WAIT_AVG, FOR_ROWS },
	{ COLUMN_WAIT_AVG, FOR_OTHER, 120 },
	{ COLUMN_WAIT_P50, FOR_ROWS, 150 },
	{ COLUMN_WAIT_P99, FOR_WAITS },
	{ COLUMN_WAIT_P99, FOR_ROWS, 120 },
	{ COLUMN_WAIT_MAX, FOR_ROWS | FOR_OTHER },
	{ COLUMN_HOLD_TOTAL, FOR_BLAME },
	{ COLUMN_HOLD_TOTAL, FOR_HOLDS, 120 },
	{ COLUMN_HOLD_AVG, FOR_HOLDS | FOR_BLAME },
	{ COLUMN_HOLD_P50, FOR_HOLDS | FOR_BLAME, 150 },
	{ COLUMN_HOLD_P99, FOR_HOLDS | FOR_BLAME, 130 },
	{ COLUMN_HOLD_MAX, FOR_HOLDS | FOR_BLAME },
};

static enum audience audience_of(const struct ranking *ranking)
{
	if (ranking->basis.by == BY_BLAME)
		return FOR_BLAME;
	if (ranking->basis.by == BY_OTHER)
		return FOR_OTHER;
	if (!ranking->total.counted)
		return FOR_WAITS;
	return ranking->basis.mixed_periods ? FOR_MIXED : FOR_COUNTS;
}

static bool same_group(enum column_id a, enum column_id b)
{
	const char *left = column_table[a].group;
	const char *right = column_table[b].group;

	return left && right && !strcmp(left, right);
}

/* Puts a column after the last one of its group, or else at the end. */
static void add_to_group(struct column_list *fields, enum column_id id)
{
	size_t at = fields->count;

	if (columns_have(fields, id))
		return;
	for (size_t i = 0; i < fields->count; i++)
		if (same_group(fields->columns[i], id))
			at = i + 1;
	memmove(&fields->columns[at + 1], &fields->columns[at], fields->count++ - at);
	fields->columns[at] = (uint8_t)id;
}

struct column_list grid_choose_fields(const struct ranking *ranking,
				      const struct column_list *chosen, unsigned int width)
{
	enum table_by by = ranking->basis.by;
	enum audience audience = audience_of(ranking);
	struct column_list fields = { 0 };

	for (size_t i = 0; chosen && i < chosen->count; i++)
		if (chosen->columns[i] != COLUMN_NAME)
			columns_add(&fields, chosen->columns[i]);
	if (chosen && chosen->count)
		return fields;
	if (by == BY_CLASS)
		columns_add(&fields, COLUMN_LOCKS);
	for (size_t i = 0; i < ARRAY_SIZE(default_fields); i++) {
		enum column_id id = default_fields[i].id;

		if (default_fields[i].audience & audience && default_fields[i].min_width <= width &&
		    (ranking->total.counted || !column_table[id].needs_counts))
			columns_add(&fields, id);
	}
	if (by == BY_TASK && !ranking->scope.lock_id && !ranking->scope.process_id)
		columns_add(&fields, COLUMN_MIGRATIONS);
	if (ranking->sort.columns[0] != COLUMN_NAME)
		add_to_group(&fields, ranking->sort.columns[0]);
	if (by == BY_LOCK && width >= 180)
		columns_add(&fields, COLUMN_ADDRESS);
	if ((by == BY_LOCK || by == BY_TASK) && ranking->several_processes)
		columns_add(&fields, COLUMN_PID);
	return fields;
}

/* Takes over `label`. Without `figures` the cells are blank. */
static struct grid_line *add_line(struct grid *grid, char *label, unsigned int indent,
				  const struct row *figures, const struct basis *basis)
{
	grid->lines = mem_grow(grid->lines, grid->count, sizeof(*grid->lines));

	struct grid_line *line = &grid->lines[grid->count++];

	*line = (struct grid_line){ .cells = mem_alloc(grid->fields.count, sizeof(*line->cells)),
				    .indent = indent };
	line->label = label;
	for (size_t i = 0; figures && i < grid->fields.count; i++)
		line->cells[i] = column_text(grid->fields.columns[i], figures, basis);
	return line;
}

void grid_add_row(struct grid *grid, struct ranking *ranking, const struct row *row,
		  unsigned int indent)
{
	struct row figures =
		columns_need_hist(&grid->fields) ? ranking_detail(ranking, row, MODE_ANY) : *row;
	struct grid_line *line =
		add_line(grid, ranking_label(ranking, row), indent, &figures, &ranking->basis);

	line->row = row;
	if (ranking->basis.by == BY_CALLER || ranking->basis.by == BY_BLAME)
		line->site = names_frame(ranking->names, row->site);
	if (ranking->basis.by != BY_LOCK || row->lock->folded)
		return;
	line->lock = row->lock;
	line->role = label_lock_role(ranking->names, row->lock);
	line->library = label_lock_library(ranking->names, row->lock);
	line->call = label_lock_call(ranking->names, row->lock);
}

void grid_add_sides(struct grid *grid, struct ranking *ranking, const struct row *row)
{
	if (ranking->basis.by != BY_LOCK || row->lock->type != LOCK_RWLOCK || row->lock->folded)
		return;
	for (enum table_mode mode = MODE_READ; mode <= MODE_WRITE; mode++) {
		struct row side = ranking_detail(ranking, row, mode);

		if (!side.stats.attempts && !side.stats.releases && !side.stats.wait.count)
			continue;
		add_line(grid, mem_strdup(mode == MODE_READ ? "read" : "write"), 2, &side,
			 &ranking->basis);
	}
}

void grid_add_title(struct grid *grid, const char *title, unsigned int indent)
{
	add_line(grid, mem_strdup(title), indent, NULL, NULL);
}

static uint64_t hash_of_line(const struct grid_line *line)
{
	return hash_of(line->label, strlen(line->label)) + (line->origin ? line->origin->line : 0);
}

/* Sets needs_address on the sites, and the locks of one process, that read the same, and only on
 * those. */
static void mark_same_names(struct grid *grid)
{
	struct map firsts = { 0 };

	for (size_t i = 0; i < grid->count; i++) {
		struct grid_line *line = &grid->lines[i];

		if (!line->lock && !line->site)
			continue;

		uint64_t hash = hash_of_line(line);
		uint32_t pid = line->lock ? line->lock->pid : 0;
		struct grid_line *first = map_get(&firsts, hash, pid);

		line->needs_address = first != NULL;
		if (first)
			first->needs_address = true;
		else
			map_put(&firsts, hash, pid, line);
	}
	map_clear(&firsts, NULL);
}

/*
 * Numbers the locks that not even their addresses tell apart: the lives of one address, and the
 * locks of several processes where the pid is not shown.
 */
static void number_repeats(struct grid *grid)
{
	bool shows_pid = columns_have(&grid->fields, COLUMN_PID);
	struct map latest = { 0 };

	for (size_t i = 0; i < grid->count; i++) {
		struct grid_line *line = &grid->lines[i];

		if (!line->lock)
			continue;

		uint64_t where =
			(uint64_t)(shows_pid ? line->lock->pid : 0) << 32 |
			(line->needs_address ? line->lock->address & BRIEF_ADDRESS_MASK : 0);
		struct grid_line *before = map_get(&latest, hash_of_line(line), where);

		line->repeat = 0;
		if (before) {
			before->repeat = MAX(before->repeat, 1);
			line->repeat = before->repeat + 1;
		}
		map_put(&latest, hash_of_line(line), where, line);
	}
	map_clear(&latest, NULL);
}

/* Locks of one name are told apart by where they come from, and failing that by address. */
static void tell_apart(struct grid *grid, struct names *names)
{
	mark_same_names(grid);
	for (size_t i = 0; i < grid->count; i++) {
		struct grid_line *line = &grid->lines[i];
		const struct frame *origin = line->needs_address && line->lock && !line->lock->name
						     ? names_frame(names, line->lock->origin)
						     : NULL;

		if (origin && origin->file && origin->line)
			line->origin = origin;
	}
	mark_same_names(grid);
	number_repeats(grid);
}

static bool starts_group(const struct grid *grid, size_t at)
{
	const uint8_t *ids = grid->fields.columns;

	return column_table[ids[at]].group && (!at || !same_group(ids[at - 1], ids[at]));
}

void grid_measure(struct grid *grid, struct names *names, const struct page *page)
{
	bool is_tight = page_is_narrower(page, ROOMY_WIDTH);

	for (size_t at = 0; at < grid->fields.count; at++) {
		const struct column *column = &column_table[grid->fields.columns[at]];
		size_t width = strlen(column->heading) + 1;

		if (!is_tight)
			width = column->width;
		else if (column->group)
			width = MAX(width, TIGHT_WIDTH_MIN + (column->kind == KIND_TOTAL));
		for (size_t i = 0; i < grid->count; i++)
			width = MAX(width, strlen(grid->lines[i].cells[at].text) + 1);
		grid->widths[at] = (unsigned int)width + starts_group(grid, at);
	}
	tell_apart(grid, names);
}

/* "------- wait -------", over the columns from `at` on. */
static void put_group(const struct grid *grid, struct page *page, size_t at, unsigned int start)
{
	const char *group = column_table[grid->fields.columns[at]].group;
	unsigned int width = grid->widths[at++];

	for (; at < grid->fields.count && column_table[grid->fields.columns[at]].group &&
	       !starts_group(grid, at);
	     at++)
		width += grid->widths[at];

	unsigned int dashes = (unsigned int)sub_or_zero(width, strlen(group) + 5) / 2;
	unsigned int length = (unsigned int)strlen(group) + (dashes ? 2 * dashes + 2 : 0);

	page_pad_to(page, start + width - length);
	page_repeat(page, "-", dashes);
	page_put(page, dashes ? " %s " : "%s", group);
	page_repeat(page, "-", dashes);
}

void grid_print_heading(const struct grid *grid, struct page *page)
{
	unsigned int start = 0;

	page_style(page, STYLE_DIM);
	for (size_t at = 0; at < grid->fields.count; start += grid->widths[at++])
		if (starts_group(grid, at))
			put_group(grid, page, at, start);
	if (page->column || page->styled)
		page_end_line(page);
	for (size_t at = 0; at < grid->fields.count; at++) {
		const struct column *column = &column_table[grid->fields.columns[at]];
		bool is_sorted = page->styled && column == grid->sorted;

		page_style(page, STYLE_HEADING);
		page_repeat(page, " ",
			    grid->widths[at] - (unsigned int)strlen(column->heading) - is_sorted);
		page_style(page, is_sorted ? STYLE_SORTED : STYLE_HEADING);
		page_put(page, "%s%s", is_sorted ? "*" : "", column->heading);
	}
	page_style(page, STYLE_HEADING);
	page_put(page, "%*s%s", grid->fields.count ? NAME_GAP : 0, "", grid->noun);
	if (page->styled)
		page_pad_to(page, page->width);
	page_end_line(page);
}

/* What follows a lock's name: its owner or an unusual type, and what tells it from others of its
 * name. */
static char *lock_suffix(const struct grid *grid, const struct grid_line *line, bool is_brief)
{
	const struct lock_info *lock = line->lock;
	bool shows_address = line->needs_address && lock->address &&
			     !columns_have(&grid->fields, COLUMN_ADDRESS);
	const struct frame *origin = line->origin;
	char type[80] = "";
	char address[24] = "";

	if (line->library)
		snprintf(type, sizeof(type), " [%s]", line->library);
	else if (line->role && !is_brief)
		snprintf(type, sizeof(type), " [%s]", line->role);
	else if (!line->role && lock->type != LOCK_MUTEX && lock->type != LOCK_RWLOCK &&
		 !columns_have(&grid->fields, COLUMN_TYPE))
		snprintf(type, sizeof(type), " [%s]", lock_type_names[lock->type]);
	if (line->call && !is_brief)
		snprintf(type + strlen(type), sizeof(type) - strlen(type), ", in %.48s",
			 line->call);
	if (line->repeat)
		snprintf(type + strlen(type), sizeof(type) - strlen(type), " #%u", line->repeat);
	if (shows_address && is_brief)
		return mem_printf(" @%05" PRIx64 "%s", lock->address & BRIEF_ADDRESS_MASK, type);
	if (shows_address)
		snprintf(address, sizeof(address), " 0x%" PRIx64, lock->address);
	if (!origin)
		return mem_printf("%s%s", address, type);
	if (is_brief)
		return mem_printf(":%u%s", origin->line, type);
	return mem_printf(" (%s:%u)%s%s", label_base_name(origin->file), origin->line, address,
			  type);
}

static bool fits(const struct page *page, const char *label, const char *suffix)
{
	return !page_is_narrower(page,
				 page->column + page_text_width(label) + page_text_width(suffix));
}

/* The suffix is what tells the row from its neighbours, so the name gives way to it. */
static void put_lock_name(const struct grid *grid, struct page *page, const struct grid_line *line)
{
	static const char *const needless[] = { "heap, ", "stack, ", "shared memory, ", "in " };
	AUTO_FREE char *full = lock_suffix(grid, line, false);
	AUTO_FREE char *suffix = lock_suffix(grid, line, !fits(page, line->label, full));
	const char *label = line->role && !fits(page, line->label, full) ? line->role : line->label;

	for (size_t i = 0; i < ARRAY_SIZE(needless) && !line->lock->name; i++)
		if (!fits(page, label, suffix) && !strncmp(label, needless[i], strlen(needless[i])))
			label += strlen(needless[i]);
	page_put_cut(page, label,
		     (unsigned int)sub_or_zero(page_room(page), page_text_width(suffix)));
	page_put(page, "%s", suffix);
}

/* Functions of one name, in different files, differ in their offsets. */
static void put_site_with_offset(struct page *page, const struct grid_line *line)
{
	AUTO_FREE char *suffix = mem_printf(" at 0x%" PRIx64, line->site->offset);

	page_put_cut(page, line->label,
		     (unsigned int)sub_or_zero(page_room(page), page_text_width(suffix)));
	page_put(page, "%s", suffix);
}

void grid_put_line(const struct grid *grid, struct page *page, size_t index)
{
	const struct grid_line *line = &grid->lines[index];

	for (size_t at = 0; at < grid->fields.count; at++)
		page_put(page, "%*s", (int)grid->widths[at], line->cells[at].text);
	page_repeat(page, " ", (grid->fields.count ? NAME_GAP : 0) + line->indent);
	if (line->lock)
		put_lock_name(grid, page, line);
	else if (line->needs_address && line->site->function && line->site->offset)
		put_site_with_offset(page, line);
	else
		page_put_cut(page, line->label, page_room(page));
}

void grid_print(struct grid *grid, struct names *names, struct page *page)
{
	grid_measure(grid, names, page);
	grid_print_heading(grid, page);
	for (size_t i = 0; i < grid->count; i++) {
		grid_put_line(grid, page, i);
		page_end_line(page);
	}
}

void grid_clear(struct grid *grid)
{
	for (size_t i = 0; i < grid->count; i++) {
		free(grid->lines[i].cells);
		free(grid->lines[i].label);
	}
	free(grid->lines);
	grid->lines = NULL;
	grid->count = 0;
}
