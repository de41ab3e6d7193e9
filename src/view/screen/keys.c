// SPDX-License-Identifier: GPL-2.0
/* What each key does to the display. */
#include <limits.h>
#include <string.h>

#include "view/screen/browser.h"

/* Further than any list is long. */
#define FAR INT_MAX

/* How many lines a key moves by; 0 for any other key. */
static long movement(const struct browser *browser, int key)
{
	long page = MAX(browser_body_lines(browser) - 2, 1);

	switch (key) {
	case KEY_IS_UP:
	case 'k':
		return -1;
	case KEY_IS_DOWN:
	case 'j':
		return 1;
	case KEY_IS_PAGE_UP:
		return -page;
	case KEY_IS_PAGE_DOWN:
		return page;
	case KEY_IS_HOME:
	case 'g':
		return -FAR;
	case KEY_IS_END:
	case 'G':
		return FAR;
	default:
		return 0;
	}
}

static void set_mode(struct browser *browser, enum browser_mode mode)
{
	browser->mode = mode;
	browser->scroll = 0;
	browser->stale |= mode == BROWSER_DETAIL;
}

/* Keys may come faster than updates, so a move counts from where the last one would end. */
static void move_by(struct browser *browser, long lines)
{
	struct list *list = &browser->list;
	long last = (long)sub_or_zero(list->ranking.count, 1);
	long place = (long)list->place;

	if (browser->mode > BROWSER_FILTER) {
		browser->scroll = MAX(browser->scroll + lines, 0);
		return;
	}
	if (lines == -FAR) {
		/* At the very top the selection follows the worst row again. */
		list->selected_key = 0;
		list->drawn_key = 0;
		list->place = 0;
		list->move = 0;
		return;
	}
	list->move = MAX(MIN(place + list->move + lines, last), 0) - place;
	list->selected_key = list->drawn_key;
}

static void edit_filter(struct browser *browser, int key)
{
	char *filter = browser->filter;
	size_t length = strlen(filter);

	if (key == KEY_IS_ENTER || key == KEY_IS_ESCAPE)
		set_mode(browser, BROWSER_LIST);
	if (key == KEY_IS_ESCAPE) {
		length = 0;
	} else if (key == KEY_IS_BACKSPACE) {
		/* Back over a whole UTF-8 character. */
		while (length && (filter[--length] & 0xc0) == 0x80)
			;
	} else if (key >= ' ' && key < KEY_IS_UP && length + 1 < sizeof(browser->filter)) {
		filter[length++] = (char)key;
	} else {
		if (key >= KEY_IS_UP && movement(browser, key))
			move_by(browser, movement(browser, key));
		return;
	}
	filter[length] = '\0';
}

static void open_selected(struct browser *browser, const struct snapshot *snapshot,
			  struct model *model)
{
	struct list *list = &browser->list;

	/* Rows may have moved since they were drawn: open the one that the user saw. */
	if (!list->selected_key && !browser->stale)
		list->selected_key = list->drawn_key;
	browser_update(browser, snapshot, model);

	const struct row *row = list_selected(list);

	if (!row || (list->query.by == BY_BLAME && row->blame == BLAME_HANDOFF))
		return;
	list->selected_key = ranking_key(&list->ranking, row);
	browser->opened = ranking_row_scope(&list->ranking, row);
	browser->opened.members = NULL;
	/* A task, a site or a class that has used one lock so far may go on to others. */
	if (list->query.by != BY_LOCK)
		browser->opened.lock_id = 0;
	if (list->query.by == BY_OTHER)
		browser->opened_other = row->other;
	free(browser->opened_title);
	browser->opened_title = ranking_label(&list->ranking, row);
	set_mode(browser, BROWSER_DETAIL);
}

static void switch_to(struct browser *browser, int tab)
{
	list_switch(&browser->list, (enum table_by)((tab + BROWSER_TABS) % BROWSER_TABS));
	set_mode(browser, BROWSER_LIST);
	browser->stale = true;
}

static void press_in_list(struct browser *browser, int key)
{
	switch (key) {
	case 's':
	case '>':
	case KEY_IS_RIGHT:
		list_step_sort(&browser->list, 1);
		break;
	case 'S':
	case '<':
	case KEY_IS_LEFT:
		list_step_sort(&browser->list, -1);
		break;
	case '/':
		set_mode(browser, BROWSER_FILTER);
		break;
	case KEY_IS_ESCAPE:
		browser->filter[0] = '\0';
		break;
	default:
		break;
	}
}

/* The keys that do the same on every page. Returns whether it was one. */
static bool press_anywhere(struct browser *browser, int key)
{
	if (movement(browser, key)) {
		move_by(browser, movement(browser, key));
	} else if (key >= '1' && key < '1' + BROWSER_TABS) {
		switch_to(browser, key - '1');
	} else if (key == '\t' || key == KEY_IS_BACK_TAB) {
		switch_to(browser, (int)browser->list.query.by + (key == '\t' ? 1 : -1));
	} else if (key == 'i') {
		browser->list.query.scope.recent ^= true;
		browser->stale = true;
	} else if (key == 'p' || key == ' ') {
		browser->paused ^= true;
		browser->list.query.frozen = false;
		browser->stale = true;
	} else if ((key == '?' || key == 'h' || key == KEY_IS_HELP) &&
		   browser->mode != BROWSER_HELP) {
		browser->before_help = browser->mode;
		set_mode(browser, BROWSER_HELP);
	} else {
		return false;
	}
	return true;
}

enum screen_request browser_press(struct browser *browser, int key, const struct snapshot *snapshot,
				  struct model *model)
{
	bool goes_back = key == KEY_IS_ESCAPE || key == KEY_IS_BACKSPACE || key == KEY_IS_LEFT ||
			 key == KEY_IS_ENTER;

	if (key == KEY_IS_QUIT || (key == 'q' && browser->mode != BROWSER_FILTER))
		return SCREEN_QUIT;
	if (browser->mode == BROWSER_FILTER) {
		edit_filter(browser, key);
	} else if (key == 'r') {
		memset(&browser->trends, 0, sizeof(browser->trends));
		browser->paused = false;
		return SCREEN_RESET;
	} else if (press_anywhere(browser, key)) {
		return SCREEN_NOTHING;
	} else if (browser->mode == BROWSER_HELP) {
		set_mode(browser, browser->before_help);
	} else if (browser->mode == BROWSER_DETAIL) {
		if (goes_back)
			set_mode(browser, BROWSER_LIST);
	} else if (key == KEY_IS_ENTER) {
		open_selected(browser, snapshot, model);
	} else {
		press_in_list(browser, key);
	}
	return SCREEN_NOTHING;
}
