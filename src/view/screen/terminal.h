/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The terminal, without ever waiting for it. ncurses draws into memory, and what it wrote is passed
 * on as fast as the terminal takes it. Meanwhile only the latest page is kept.
 */
#pragma once

#include "base/base.h"

/* Keys that are no character. The others are their bytes. */
enum key {
	KEY_IS_NONE = -1,
	KEY_IS_ESCAPE = 27,
	KEY_IS_UP = 256,
	KEY_IS_DOWN,
	KEY_IS_LEFT,
	KEY_IS_RIGHT,
	KEY_IS_PAGE_UP,
	KEY_IS_PAGE_DOWN,
	KEY_IS_HOME,
	KEY_IS_END,
	KEY_IS_BACK_TAB,
	KEY_IS_BACKSPACE,
	KEY_IS_ENTER,
	KEY_IS_HELP,
	KEY_IS_QUIT, /* F10, or the terminal is gone */
};

struct terminal_shape {
	unsigned int width;
	unsigned int height;
	bool unicode;
};

struct terminal;

bool terminal_is_usable(void);
/* NULL if it fails. */
struct terminal *terminal_create(void);
void terminal_destroy(struct terminal *terminal);

/* Readable when there is a key, room for output, or after terminal_wake(). */
int terminal_fd(const struct terminal *terminal);
void terminal_wake(struct terminal *terminal);
/* Passes on what output it can, and returns the next key. */
int terminal_poll(struct terminal *terminal);

struct terminal_shape terminal_shape(const struct terminal *terminal);
/* Takes over the text of a styled page. */
void terminal_show(struct terminal *terminal, char *text);
/* Takes note of the terminal's size, and draws all of the next page. */
void terminal_repaint(struct terminal *terminal);

/* Gives the terminal back; and takes it again, or does nothing while in the background. */
void terminal_leave(struct terminal *terminal);
/* Returns whether it took the terminal just now. */
bool terminal_enter(struct terminal *terminal);
/* The same after any kind of stop. */
void terminal_resume(struct terminal *terminal);
