/* SPDX-License-Identifier: GPL-2.0 */
/* What the interactive top shows and what its keys do. It knows nothing of terminals but their
 * shape. */
#pragma once

#include "view/screen.h"
#include "view/screen/list.h"
#include "view/screen/terminal.h"

enum display_mode {
	DISPLAY_LIST,
	DISPLAY_FILTER, /* the list, while its filter is typed */
	DISPLAY_DETAIL,
	DISPLAY_HELP,
};

struct display {
	enum display_mode mode;
	enum display_mode before_help;
	struct terminal_shape shape;
	struct list list;
	struct trends trends;
	char filter[64];
	bool paused;
	/* What is to be shown has changed, so even a paused display needs new figures. */
	bool stale;

	/* The opened row, and how far its page is scrolled. */
	struct scope opened;
	char *opened_title;
	long scroll;

	/* Styled text: the header, and the rows or the whole of an opened page. */
	char *header;
	char *body;
	/* The line above the key bar. */
	char message[512];
};

void display_init(struct display *display, const struct view_options *options);
void display_clear(struct display *display);

/* Brings the header and the body up to date, for display->shape. */
void display_update(struct display *display, const struct snapshot *snapshot, struct model *model);
/* The whole screen as styled text, from the last update. The caller frees it. */
char *display_compose(struct display *display);
/* The caller updates the display after it. */
enum screen_request display_press(struct display *display, int key, const struct snapshot *snapshot,
				  struct model *model);

/* The tables that Tab goes through. */
#define DISPLAY_TABS (BY_BLAME + 1)
/* The lines that an opened page has to itself. */
long display_body_lines(const struct display *display);
