// SPDX-License-Identifier: GPL-2.0
#include "view/screen/display.h"

#include <string.h>

#include "base/log.h"
#include "base/mem.h"
#include "view/screen/detail.h"
#include "view/top.h"

/* The tabs, the message and the key bar. */
#define FIXED_LINES 3

/* A styled page in memory. It must not move between draft_open() and draft_close(). */
struct draft {
	struct page page;
	char *text;
	size_t size;
};

static struct page *draft_open(struct draft *draft, const struct display *display, long height)
{
	FILE *out = open_memstream(&draft->text, &draft->size);

	if (!out)
		_exit(log_error(1, "out of memory for the screen; try --batch"));
	draft->page = (struct page){ .out = out,
				     .width = MAX(display->shape.width, 1),
				     .height = (unsigned int)height,
				     .styled = true,
				     .unicode = display->shape.unicode };
	return &draft->page;
}

/* Replaces *text. */
static void draft_close(struct draft *draft, char **text)
{
	fclose(draft->page.out);
	free(*text);
	*text = draft->text;
}

static long count_lines(const char *text)
{
	long count = 0;

	for (; text && *text; text++)
		count += *text == '\n';
	return count;
}

long display_body_lines(const struct display *display)
{
	return MAX((long)display->shape.height - count_lines(display->header) - FIXED_LINES, 1);
}

void display_init(struct display *display, const struct view_options *options)
{
	*display = (struct display){ .stale = true };
	display->list.query.by = options->by < DISPLAY_TABS ? options->by : BY_LOCK;
	display->list.query.sort = options->sort;
	display->list.query.filter = display->filter;
	display->list.chosen = options->fields;
}

void display_clear(struct display *display)
{
	list_clear(&display->list);
	free(display->opened_title);
	free(display->header);
	free(display->body);
}

static void update_detail(struct display *display, const struct snapshot *snapshot,
			  struct model *model)
{
	struct scope scope = display->opened;
	struct draft draft;
	struct page *page = draft_open(&draft, display, 0);

	scope.recent = display->list.query.scope.recent;
	if (display->list.query.by == BY_LOCK)
		detail_print_lock(page, snapshot, model, &scope,
				  trends_watch(&display->trends, model, scope.lock_id));
	else
		detail_print_other(page, snapshot, &scope, display->opened_title);
	draft_close(&draft, &display->body);
}

void display_update(struct display *display, const struct snapshot *snapshot, struct model *model)
{
	bool takes_figures = !display->paused || display->stale;
	struct draft draft;

	if (takes_figures) {
		top_print_header(draft_open(&draft, display, 0), snapshot, LAYOUT_TOP, "");
		draft_close(&draft, &display->header);
	}
	if (takes_figures && display->mode == DISPLAY_DETAIL)
		update_detail(display, snapshot, model);
	if (display->mode == DISPLAY_HELP) {
		detail_print_help(draft_open(&draft, display, 0));
		draft_close(&draft, &display->body);
	}
	if (display->mode == DISPLAY_LIST || display->mode == DISPLAY_FILTER) {
		/* A pause that began on an opened page finds the list's rows out of date. */
		if (takes_figures || !display->list.query.frozen) {
			display->list.query.frozen = display->paused;
			list_build(&display->list, snapshot);
		} else {
			ranking_rearrange(&display->list.ranking, &display->list.query);
		}
		list_print(&display->list, draft_open(&draft, display, display_body_lines(display)),
			   &display->trends);
		draft_close(&draft, &display->body);
	}
	display->stale = false;
}

/* Copies lines of styled text, and makes up for those that it lacks with empty ones. */
static void copy_lines(struct page *page, const char *text, long skipped, long count)
{
	text = text ? text : "";
	for (long line = -skipped; line < count; line++) {
		size_t length = strcspn(text, "\n");

		if (line >= 0) {
			fwrite(text, 1, length, page->out);
			page_end_line(page);
		}
		text += length + (text[length] != '\0');
	}
}

static void print_tabs(const struct display *display, struct page *page)
{
	static const char *const tabs[DISPLAY_TABS] = { "Locks", "Processes", "Tasks", "Callers",
							"Blame" };
	const struct list *list = &display->list;
	bool is_list = display->mode <= DISPLAY_FILTER;
	size_t place =
		is_list ? MIN(list->place + 1, list->ranking.count) : (size_t)display->scroll + 1;
	size_t count = is_list ? list->ranking.count : (size_t)count_lines(display->body);
	AUTO_FREE char *state = mem_printf("%s  %s%zu/%zu",
					   list->query.scope.recent ? "last interval" : "whole run",
					   is_list ? "" : "line ", place, count);

	for (enum table_by by = 0; by < DISPLAY_TABS; by++) {
		page_style(page, by == list->query.by ? STYLE_TITLE : STYLE_DIM);
		page_put(page, by == list->query.by ? "[%s]" : " %s ", tabs[by]);
	}
	page_style(page, STYLE_ALERT);
	page_put(page, "%s", display->paused ? " PAUSED" : "");
	page_style(page, STYLE_PLAIN);
	page_pad_to(page, (unsigned int)sub_or_zero(page->width, strlen(state) + 1));
	page_line(page, " %s", state);
}

static void print_message(const struct display *display, struct page *page)
{
	if (display->mode == DISPLAY_FILTER)
		page_put(page, "Filter: %s_", display->filter);
	else if (display->mode == DISPLAY_LIST && *display->filter)
		page_put(page, "Filter: %s  ", display->filter);
	page_style(page, STYLE_DIM);
	if (display->mode != DISPLAY_FILTER)
		page_put_cut(page, display->message, page_room(page));
	page_end_line(page);
}

static void print_key_bar(const struct display *display, struct page *page)
{
	static const char *const bars[][20] = {
		[DISPLAY_LIST] = { "q", "Quit", "?", "Help", "Enter", "Open", "Tab", "View", "s",
				   "Sort", "/", "Filter", "i", "Interval", "p", "Pause", "r",
				   "Reset" },
		[DISPLAY_FILTER] = { "Enter", "Keep", "Esc", "Clear" },
		[DISPLAY_DETAIL] = { "q", "Quit", "?", "Help", "Esc", "Back", "Up/Down", "Scroll",
				     "i", "Interval", "p", "Pause", "r", "Reset" },
		[DISPLAY_HELP] = { "q", "Quit", "Esc", "Back", "Up/Down", "Scroll" },
	};

	for (const char *const *item = bars[display->mode]; *item; item += 2) {
		page_style(page, STYLE_KEY);
		page_put(page, "%s", item[0]);
		page_style(page, STYLE_PLAIN);
		page_put(page, " %s%s", item[1], page->width < 90 ? " " : "   ");
	}
	page_end_line(page);
}

char *display_compose(struct display *display)
{
	long lines = display_body_lines(display);
	long room = (long)display->shape.height - lines - FIXED_LINES;
	struct draft draft;
	struct page *page = draft_open(&draft, display, 0);
	char *text = NULL;

	display->scroll = MAX(MIN(display->scroll, count_lines(display->body) - lines), 0);
	/* On a very low terminal the header gives way to the key bar. */
	copy_lines(page, display->header, 0, room);
	print_tabs(display, page);
	copy_lines(page, display->body, display->scroll, lines);
	print_message(display, page);
	print_key_bar(display, page);
	draft_close(&draft, &text);
	return text;
}
