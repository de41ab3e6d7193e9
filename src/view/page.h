/* SPDX-License-Identifier: GPL-2.0 */
/* Lines of text for people. All that is put on a page is escaped, so names may go in as they are.
 */
#pragma once

#include "base/base.h"

enum style {
	STYLE_PLAIN,
	STYLE_TITLE,
	STYLE_HEADING,
	STYLE_SORTED,
	STYLE_SELECTED,
	STYLE_DIM,
	STYLE_BAR,
	STYLE_ALERT,
	STYLE_KEY,
	STYLE_COUNT,
};

/* On a styled page the byte STYLE_MARK + style sets the style, up to the end of the line. */
#define STYLE_MARK 0x10

struct page {
	FILE *out;
	/* What lies beyond is left out; 0 for no limit. */
	unsigned int width;
	unsigned int height;
	/* Of a terminal that wraps what is too long, so that nothing need be cut; or 0. */
	unsigned int wrap_width;
	bool styled;
	/* Bars may use block characters. */
	bool unicode;

	/* Where the next character goes. */
	unsigned int column;
	unsigned int line;
};

void page_put(struct page *page, const char *format, ...) PRINTF_LIKE(2, 3);
/* page_put(), then page_end_line(). */
void page_line(struct page *page, const char *format, ...) PRINTF_LIKE(2, 3);
void page_end_line(struct page *page);
/* A whole line in one style. */
#define page_title(page, style, ...) (page_style(page, style), page_line(page, __VA_ARGS__))
/* Ends the line with words, which go on at `indent` on further lines if the page is too narrow. */
void page_wrap(struct page *page, unsigned int indent, const char *format, ...) PRINTF_LIKE(3, 4);
/* Puts at most `columns` of a name, with "~" for the rest. */
void page_put_cut(struct page *page, const char *text, unsigned int columns);
void page_pad_to(struct page *page, unsigned int column);
void page_repeat(struct page *page, const char *text, unsigned int count);
void page_style(struct page *page, enum style style);
/* A bar that is `columns` long at a share of 1. Any share above 0 shows. */
void page_bar(struct page *page, double share, unsigned int columns);

/* How many columns are left on this line; UINT_MAX without a limit. */
unsigned int page_room(const struct page *page);
/* Whether it is known to be shown in fewer columns than these. */
bool page_is_narrower(const struct page *page, unsigned int columns);
/* How many columns a text takes once it is escaped. It does not depend on the locale. */
unsigned int page_text_width(const char *text);
