// SPDX-License-Identifier: GPL-2.0
/* What each key does to the display. */
#include <limits.h>
#include <string.h>

#include "view/screen/display.h"

/* Further than any list is long. */
#define FAR INT_MAX

/* How many lines a key moves by; 0 for any other key. */
static long movement(const struct display *display, int key)
{
	long page = MAX(display_body_lines(display) - 2, 1);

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

static void set_mode(struct display *display, enum display_mode mode)
{
	display->mode = mode;
	display->scroll = 0;
	display->stale |= mode == DISPLAY_DETAIL;
}

/* Keys may come faster than updates, so a move counts from where the last one would end. */
static void move_by(struct display *display, long lines)
{
	struct list *list = &display->list;
	long last = (long)sub_or_zero(list->ranking.count, 1);
	long place = (long)list->place;

	if (display->mode > DISPLAY_FILTER) {
		display->scroll = MAX(display->scroll + lines, 0);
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

static void edit_filter(struct display *display, int key)
{
	char *filter = display->filter;
	size_t length = strlen(filter);

	if (key == KEY_IS_ENTER || key == KEY_IS_ESCAPE)
		set_mode(display, DISPLAY_LIST);
	if (key == KEY_IS_ESCAPE) {
		length = 0;
	} else if (key == KEY_IS_BACKSPACE) {
		/* Back over a whole UTF-8 character. */
		while (length && (filter[--length] & 0xc0) == 0x80)
			;
	} else if (key >= ' ' && key < KEY_IS_UP && length + 1 < sizeof(display->filter)) {
		filter[length++] = (char)key;
	} else {
		if (key >= KEY_IS_UP && movement(display, key))
			move_by(display, movement(display, key));
		return;
	}
	filter[length] = '\0';
}

static void open_selected(struct display *display, const struct snapshot *snapshot,
			  struct model *model)
{
	struct list *list = &display->list;

	/* Rows may have moved since they were drawn: open the one that the user saw. */
	if (!list->selected_key && !display->stale)
		list->selected_key = list->drawn_key;
	display_update(display, snapshot, model);

	const struct row *row = list_selected(list);

	if (!row || (list->query.by == BY_BLAME && row->blame == BLAME_HANDOFF))
		return;
	list->selected_key = ranking_key(&list->ranking, row);
	display->opened = ranking_row_scope(&list->ranking, row);
	/* A task or a site that has used one lock so far may go on to others. */
	if (list->query.by != BY_LOCK)
		display->opened.lock_id = 0;
	free(display->opened_title);
	display->opened_title = ranking_label(&list->ranking, row);
	set_mode(display, DISPLAY_DETAIL);
}

static void switch_to(struct display *display, int tab)
{
	list_switch(&display->list, (enum table_by)((tab + DISPLAY_TABS) % DISPLAY_TABS));
	set_mode(display, DISPLAY_LIST);
	display->stale = true;
}

static void press_in_list(struct display *display, int key)
{
	switch (key) {
	case 's':
	case '>':
	case KEY_IS_RIGHT:
		list_step_sort(&display->list, 1);
		break;
	case 'S':
	case '<':
	case KEY_IS_LEFT:
		list_step_sort(&display->list, -1);
		break;
	case '/':
		set_mode(display, DISPLAY_FILTER);
		break;
	case KEY_IS_ESCAPE:
		display->filter[0] = '\0';
		break;
	default:
		break;
	}
}

/* The keys that do the same on every page. Returns whether it was one. */
static bool press_anywhere(struct display *display, int key)
{
	if (movement(display, key)) {
		move_by(display, movement(display, key));
	} else if (key >= '1' && key < '1' + DISPLAY_TABS) {
		switch_to(display, key - '1');
	} else if (key == '\t' || key == KEY_IS_BACK_TAB) {
		switch_to(display, (int)display->list.query.by + (key == '\t' ? 1 : -1));
	} else if (key == 'i') {
		display->list.query.scope.recent ^= true;
		display->stale = true;
	} else if (key == 'p' || key == ' ') {
		display->paused ^= true;
		display->list.query.frozen = false;
		display->stale = true;
	} else if ((key == '?' || key == 'h' || key == KEY_IS_HELP) &&
		   display->mode != DISPLAY_HELP) {
		display->before_help = display->mode;
		set_mode(display, DISPLAY_HELP);
	} else {
		return false;
	}
	return true;
}

enum screen_request display_press(struct display *display, int key, const struct snapshot *snapshot,
				  struct model *model)
{
	bool goes_back = key == KEY_IS_ESCAPE || key == KEY_IS_BACKSPACE || key == KEY_IS_LEFT ||
			 key == KEY_IS_ENTER;

	if (key == KEY_IS_QUIT || (key == 'q' && display->mode != DISPLAY_FILTER))
		return SCREEN_QUIT;
	if (display->mode == DISPLAY_FILTER) {
		edit_filter(display, key);
	} else if (key == 'r') {
		memset(&display->trends, 0, sizeof(display->trends));
		display->paused = false;
		return SCREEN_RESET;
	} else if (press_anywhere(display, key)) {
		return SCREEN_NOTHING;
	} else if (display->mode == DISPLAY_HELP) {
		set_mode(display, display->before_help);
	} else if (display->mode == DISPLAY_DETAIL) {
		if (goes_back)
			set_mode(display, DISPLAY_LIST);
	} else if (key == KEY_IS_ENTER) {
		open_selected(display, snapshot, model);
	} else {
		press_in_list(display, key);
	}
	return SCREEN_NOTHING;
}
