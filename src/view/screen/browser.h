/* SPDX-License-Identifier: GPL-2.0 */
/* What the interactive top shows and what its keys do. It knows nothing of terminals but their
 * shape. */
#pragma once

#include "view/screen.h"
#include "view/screen/list.h"
#include "view/screen/terminal.h"

enum browser_mode {
	BROWSER_LIST,
	BROWSER_FILTER, /* the list, while its filter is typed */
	BROWSER_DETAIL,
	BROWSER_HELP,
};

struct browser {
	enum browser_mode mode;
	enum browser_mode before_help;
	struct terminal_shape shape;
	struct list list;
	struct trends trends;
	char filter[64];
	bool paused;
	/* What is to be shown has changed, so even a paused display needs new figures. */
	bool stale;
	/* The last interval saw no operation. */
	bool was_idle;

	/* The opened row, and how far its page is scrolled. */
	struct scope opened;
	char *opened_title;
	/* For an other wait. */
	const struct other_info *opened_other;
	long scroll;

	/* Styled text: the header, and the rows or the whole of an opened page. */
	char *header;
	char *body;
	/* The line above the key bar. */
	char message[512];
};

void browser_init(struct browser *browser, const struct view_options *options);
void browser_clear(struct browser *browser);

/* Brings the header and the body up to date, for browser->shape. */
void browser_update(struct browser *browser, const struct snapshot *snapshot, struct model *model);
/* The same at the end of an interval, which costs next to nothing while the target is idle. */
void browser_end_interval(struct browser *browser, const struct snapshot *snapshot,
			  struct model *model);
/* The whole screen as styled text, from the last update. The caller frees it. */
char *browser_compose(struct browser *browser);
/* The caller updates the display after it. */
enum screen_request browser_press(struct browser *browser, int key, const struct snapshot *snapshot,
				  struct model *model);

/* The tables that Tab goes through. */
#define BROWSER_TABS (BY_OTHER + 1)
/* The lines that an opened page has to itself. */
long browser_body_lines(const struct browser *browser);
