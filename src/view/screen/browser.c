// SPDX-License-Identifier: GPL-2.0
#include "view/screen/browser.h"

#include <string.h>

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

static struct page *draft_open(struct draft *draft, const struct browser *browser, long height)
{
	FILE *out = mem_or_exit(open_memstream(&draft->text, &draft->size));

	draft->page = (struct page){ .out = out,
				     .width = MAX(browser->shape.width, 1),
				     .height = (unsigned int)height,
				     .styled = true,
				     .unicode = browser->shape.unicode };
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

long browser_body_lines(const struct browser *browser)
{
	return MAX((long)browser->shape.height - count_lines(browser->header) - FIXED_LINES, 1);
}

void browser_init(struct browser *browser, const struct view_options *options)
{
	*browser = (struct browser){ .stale = true };
	browser->list.query.by = options->by < BROWSER_TABS ? options->by : BY_LOCK;
	browser->list.query.sort = options->sort;
	browser->list.query.filter = browser->filter;
	browser->list.chosen = options->fields;
}

void browser_clear(struct browser *browser)
{
	list_clear(&browser->list);
	free(browser->opened_title);
	free(browser->header);
	free(browser->body);
}

static void update_header(struct browser *browser, const struct snapshot *snapshot)
{
	struct draft draft;

	top_print_header(draft_open(&draft, browser, 0), snapshot, LAYOUT_TOP, "");
	draft_close(&draft, &browser->header);
}

static void update_detail(struct browser *browser, const struct snapshot *snapshot,
			  struct model *model)
{
	struct scope scope = browser->opened;
	struct draft draft;
	struct page *page = draft_open(&draft, browser, 0);

	scope.recent = browser->list.query.scope.recent;
	if (browser->list.query.by == BY_LOCK)
		detail_print_lock(page, snapshot, model, &scope,
				  trends_watch(&browser->trends, model, scope.lock_id));
	else if (browser->list.query.by == BY_OTHER)
		detail_print_other_wait(page, snapshot, browser->opened_other,
					browser->opened_title);
	else
		detail_print_locks(page, snapshot, &scope, browser->opened_title);
	draft_close(&draft, &browser->body);
}

void browser_update(struct browser *browser, const struct snapshot *snapshot, struct model *model)
{
	bool takes_figures = !browser->paused || browser->stale;
	struct draft draft;

	if (takes_figures)
		update_header(browser, snapshot);
	if (takes_figures && browser->mode == BROWSER_DETAIL)
		update_detail(browser, snapshot, model);
	if (browser->mode == BROWSER_HELP) {
		detail_print_help(draft_open(&draft, browser, 0));
		draft_close(&draft, &browser->body);
	}
	if (browser->mode == BROWSER_LIST || browser->mode == BROWSER_FILTER) {
		/* A pause that began on an opened page finds the list's rows out of date. */
		if (takes_figures || !browser->list.query.frozen) {
			browser->list.query.frozen = browser->paused;
			list_build(&browser->list, snapshot);
		} else {
			ranking_rearrange(&browser->list.ranking, &browser->list.query);
		}
		list_print(&browser->list, draft_open(&draft, browser, browser_body_lines(browser)),
			   &browser->trends);
		draft_close(&draft, &browser->body);
	}
	browser->stale = false;
}

static bool interval_was_idle(const struct model *model)
{
	struct table table = { 0 };

	table_build(&table, model, BY_SYSTEM, &(struct scope){ .recent = true }, false);

	const struct stats *stats = &table.rows[0].stats;
	bool is_idle = !(stats->attempts || stats->acquisitions || stats->failures ||
			 stats->releases || stats->wait.count || stats->hold.count);

	table_build(&table, model, BY_OTHER, &(struct scope){ .recent = true }, false);
	is_idle &= !table.count;
	table_clear(&table);
	return is_idle;
}

void browser_end_interval(struct browser *browser, const struct snapshot *snapshot,
			  struct model *model)
{
	bool was_idle = browser->was_idle;

	trends_sample(&browser->trends, model);
	browser->was_idle = interval_was_idle(model);
	/* After two idle intervals the rows of neither period have changed. */
	if (!was_idle || !browser->was_idle || browser->mode != BROWSER_LIST)
		browser_update(browser, snapshot, model);
	else if (!browser->paused)
		update_header(browser, snapshot);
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

static void print_tabs(const struct browser *browser, struct page *page)
{
	static const char *const tabs[BROWSER_TABS] = { "Locks", "Processes", "Tasks", "Callers",
							"Blame", "Classes",   "Other" };
	const struct list *list = &browser->list;
	bool is_list = browser->mode <= BROWSER_FILTER;
	size_t place =
		is_list ? MIN(list->place + 1, list->ranking.count) : (size_t)browser->scroll + 1;
	size_t count = is_list ? list->ranking.count : (size_t)count_lines(browser->body);
	const char *period = list->query.scope.recent ? "last interval" : "whole run";
	AUTO_FREE char *state =
		mem_printf("%s  %s%zu/%zu", period, is_list ? "" : "line ", place, count);

	for (enum table_by by = 0; by < BROWSER_TABS; by++) {
		page_style(page, by == list->query.by ? STYLE_TITLE : STYLE_DIM);
		page_put(page, by == list->query.by ? "[%s]" : " %s ", tabs[by]);
	}
	page_style(page, STYLE_ALERT);
	page_put(page, "%s", browser->paused ? " PAUSED" : "");
	page_style(page, STYLE_PLAIN);
	if (strlen(state) >= page_room(page))
		state[strlen(period)] = '\0';
	page_pad_to(page, (unsigned int)sub_or_zero(page->width, strlen(state) + 1));
	page_line(page, " %s", state);
}

static void print_message(const struct browser *browser, struct page *page)
{
	if (browser->mode == BROWSER_FILTER)
		page_put(page, "Filter: %s_", browser->filter);
	else if (browser->mode == BROWSER_LIST && *browser->filter)
		page_put(page, "Filter: %s  ", browser->filter);
	page_style(page, STYLE_DIM);
	if (browser->mode != BROWSER_FILTER)
		page_put_cut(page, browser->message, page_room(page));
	page_end_line(page);
}

static void print_key_bar(const struct browser *browser, struct page *page)
{
	static const char *const bars[][20] = {
		[BROWSER_LIST] = { "q", "Quit", "?", "Help", "Enter", "Open", "Tab", "View", "s",
				   "Sort", "/", "Filter", "i", "Interval", "p", "Pause", "r",
				   "Reset" },
		[BROWSER_FILTER] = { "Enter", "Keep", "Esc", "Clear" },
		[BROWSER_DETAIL] = { "q", "Quit", "?", "Help", "Esc", "Back", "Up/Down", "Scroll",
				     "i", "Interval", "p", "Pause", "r", "Reset" },
		[BROWSER_HELP] = { "q", "Quit", "Esc", "Back", "Up/Down", "Scroll" },
	};

	for (const char *const *item = bars[browser->mode]; *item; item += 2) {
		page_style(page, STYLE_KEY);
		page_put(page, "%s", item[0]);
		page_style(page, STYLE_PLAIN);
		page_put(page, " %s%s", item[1], page->width < 90 ? " " : "   ");
	}
	page_end_line(page);
}

char *browser_compose(struct browser *browser)
{
	long lines = browser_body_lines(browser);
	long room = (long)browser->shape.height - lines - FIXED_LINES;
	struct draft draft;
	struct page *page = draft_open(&draft, browser, 0);
	char *text = NULL;

	browser->scroll = MAX(MIN(browser->scroll, count_lines(browser->body) - lines), 0);
	/* On a very low terminal the header gives way to the key bar. */
	copy_lines(page, browser->header, 0, room);
	print_tabs(browser, page);
	copy_lines(page, browser->body, browser->scroll, lines);
	print_message(browser, page);
	print_key_bar(browser, page);
	draft_close(&draft, &text);
	return text;
}
