/* SPDX-License-Identifier: GPL-2.0 */
/* The interactive top. No call ever blocks on the terminal, however slow or stopped that is. */
#pragma once

#include "view/view.h"

struct screen;

/* What the user asks of the run loop. */
enum screen_request {
	SCREEN_NOTHING,
	SCREEN_QUIT,
	SCREEN_RESET,
};

/* Whether stdin and stdout are a terminal that can show it, with splat in the foreground. */
bool screen_is_possible(void);

/* Takes over the terminal. `options` give the first view. NULL if that fails; prints nothing. */
struct screen *screen_create(const struct view_options *options);
/* Gives the terminal back as it was. */
void screen_destroy(struct screen *screen);

/* Readable when screen_handle() has work. */
int screen_fd(const struct screen *screen);
/* Handles keys, and redraws if they call for it. */
enum screen_request screen_handle(struct screen *screen, const struct snapshot *snapshot,
				  struct model *model);
/* Call it at each interval, after model_end_interval(). */
void screen_refresh(struct screen *screen, const struct snapshot *snapshot, struct model *model);
/* Shows a line until the next one: a notice of splat's, or the command's latest output. */
void screen_show_line(struct screen *screen, const char *line);

/* The run loop owns the signals. For SIGWINCH; before stopping for SIGTSTP; after any stop. */
void screen_resize(struct screen *screen);
void screen_suspend(struct screen *screen);
void screen_resume(struct screen *screen);
