// SPDX-License-Identifier: GPL-2.0
#include "view/page.h"

#include <limits.h>
#include <stdarg.h>
#include <string.h>

#include "base/text.h"

/* More than any line needs but the longest C++ names, which are cut. */
#define TEXT_MAX 4096

static unsigned int character_width(uint32_t code_point)
{
	/* The blocks of combining marks, East Asian wide characters and emoji, in order. */
	static const struct {
		uint32_t first, last;
		unsigned int width;
	} ranges[] = {
		{ 0x300, 0x36f, 0 },	 { 0x483, 0x489, 0 },	  { 0x591, 0x5bd, 0 },
		{ 0x64b, 0x65f, 0 },	 { 0xe34, 0xe3a, 0 },	  { 0xe47, 0xe4e, 0 },
		{ 0x1100, 0x115f, 2 },	 { 0x1160, 0x11ff, 0 },	  { 0x1ab0, 0x1aff, 0 },
		{ 0x1dc0, 0x1dff, 0 },	 { 0x200b, 0x200f, 0 },	  { 0x20d0, 0x20ff, 0 },
		{ 0x2e80, 0x3098, 2 },	 { 0x3099, 0x309a, 0 },	  { 0x309b, 0xa4cf, 2 },
		{ 0xac00, 0xd7a3, 2 },	 { 0xf900, 0xfaff, 2 },	  { 0xfe00, 0xfe0f, 0 },
		{ 0xfe20, 0xfe2f, 0 },	 { 0xfe30, 0xfe6f, 2 },	  { 0xfeff, 0xfeff, 0 },
		{ 0xff01, 0xff60, 2 },	 { 0xffe0, 0xffe6, 2 },	  { 0x1f300, 0x1f64f, 2 },
		{ 0x1f680, 0x1f6ff, 2 }, { 0x1f900, 0x1faff, 2 }, { 0x20000, 0x3fffd, 2 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(ranges) && code_point >= ranges[i].first; i++)
		if (code_point <= ranges[i].last)
			return ranges[i].width;
	return 1;
}

/* How many bytes of escaped text fit in `room` columns, and how many columns they take. */
static size_t fit(const char *text, unsigned int room, unsigned int *width)
{
	size_t bytes = 0;

	for (*width = 0; text[bytes];) {
		uint32_t code_point;
		size_t length = text_decode(text + bytes, &code_point);
		unsigned int columns = character_width(code_point);

		if (columns > room - *width)
			break;
		*width += columns;
		bytes += length;
	}
	return bytes;
}

unsigned int page_text_width(const char *text)
{
	char safe[TEXT_MAX];
	unsigned int width;

	fit(text_printable(safe, sizeof(safe), text), UINT_MAX, &width);
	return width;
}

unsigned int page_room(const struct page *page)
{
	return page->width ? (unsigned int)sub_or_zero(page->width, page->column) : UINT_MAX;
}

bool page_is_narrower(const struct page *page, unsigned int columns)
{
	unsigned int width = page->width ? page->width : page->wrap_width;

	return width && width < columns;
}

static bool is_full(const struct page *page)
{
	return page->height && page->line >= page->height;
}

/* Returns how many bytes were put. */
static size_t put_escaped(struct page *page, const char *safe, unsigned int columns)
{
	unsigned int width;
	size_t bytes = fit(safe, MIN(columns, page_room(page)), &width);

	if (!is_full(page))
		fwrite(safe, 1, bytes, page->out);
	page->column += width;
	return bytes;
}

static PRINTF_LIKE(2, 0) char *format_escaped(char *safe, const char *format, va_list args)
{
	char raw[TEXT_MAX];

	vsnprintf(raw, sizeof(raw), format, args);
	text_printable(safe, TEXT_MAX, raw);
	return safe;
}

void page_put(struct page *page, const char *format, ...)
{
	char safe[TEXT_MAX];
	va_list args;

	va_start(args, format);
	put_escaped(page, format_escaped(safe, format, args), UINT_MAX);
	va_end(args);
}

void page_end_line(struct page *page)
{
	if (!is_full(page))
		putc('\n', page->out);
	page->column = 0;
	page->line++;
}

void page_line(struct page *page, const char *format, ...)
{
	char safe[TEXT_MAX];
	va_list args;

	va_start(args, format);
	put_escaped(page, format_escaped(safe, format, args), UINT_MAX);
	va_end(args);
	page_end_line(page);
}

void page_wrap(struct page *page, unsigned int indent, const char *format, ...)
{
	char safe[TEXT_MAX];
	va_list args;

	va_start(args, format);
	char *rest = format_escaped(safe, format, args);
	va_end(args);

	/* Each further line must take something, however narrow the page is. */
	indent = MIN(indent, page->width / 2);
	for (unsigned int width; page->width >= 4 && rest[fit(rest, page_room(page), &width)];) {
		char *space = memrchr(rest, ' ', fit(rest, page_room(page), &width) + 1);

		if (space)
			*space = '\0';
		rest += put_escaped(page, rest, UINT_MAX) + (space != NULL);
		page_end_line(page);
		page_pad_to(page, indent);
	}
	put_escaped(page, rest, UINT_MAX);
	page_end_line(page);
}

void page_put_cut(struct page *page, const char *text, unsigned int columns)
{
	char safe[TEXT_MAX];
	unsigned int width;

	columns = MIN(columns, page_room(page));
	text_printable(safe, sizeof(safe), text);
	if (!safe[fit(safe, columns, &width)]) {
		put_escaped(page, safe, columns);
	} else if (columns) {
		put_escaped(page, safe, columns - 1);
		put_escaped(page, "~", 1);
	}
}

void page_repeat(struct page *page, const char *text, unsigned int count)
{
	while (count--)
		put_escaped(page, text, UINT_MAX);
}

void page_pad_to(struct page *page, unsigned int column)
{
	page_repeat(page, " ", (unsigned int)sub_or_zero(column, page->column));
}

void page_style(struct page *page, enum style style)
{
	if (page->styled && !is_full(page))
		putc(STYLE_MARK + (int)style, page->out);
}

void page_bar(struct page *page, double share, unsigned int columns)
{
	static const char *const eighths[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉" };
	unsigned int steps = page->unicode ? ARRAY_SIZE(eighths) : 1;
	unsigned int length = MAX((unsigned int)(share * columns * steps + 0.5), share > 0);

	page_style(page, STYLE_BAR);
	page_repeat(page, page->unicode ? "█" : "#", length / steps);
	page_repeat(page, eighths[length % steps], 1);
	page_style(page, STYLE_PLAIN);
}
