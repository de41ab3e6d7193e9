/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One self-contained web page: the files of page/, around data that their script draws.
 * page/data.js describes that data.
 */
#pragma once

#include "base/map.h"
#include "view/columns.h"
#include "view/json.h"
#include "view/page.h"

/* A stream into memory. */
struct html_buffer {
	FILE *file;
	char *text;
	size_t size;
};

struct html {
	/* Inside the data's outermost object. */
	struct json json;
	struct html_buffer data;
	/* Each name and each stack is written once, and then referred to by its number. */
	struct json names;
	struct html_buffer name_list;
	struct map name_numbers;
	struct json stacks;
	struct html_buffer stack_list;
	struct map stack_numbers;
	/* See html_allow(). */
	size_t limit_bytes;
	/* What is shown where scripts do not run. */
	struct page plain;
	struct html_buffer plain_text;
};

void html_begin(struct html *html);
/* Writes the page, and frees all. The caller checks `out` for errors. */
void html_finish(struct html *html, FILE *out, const char *command, const char *subject);

/* Lets the data grow by about this much from here on; SIZE_MAX for no limit. */
void html_allow(struct html *html, size_t bytes);
bool html_has_room(const struct html *html);

/* Text for people, which may have raw names in it; null for NULL. */
void html_text(struct html *html, const char *key, const char *raw);
/* The same as a number in the list of names. A very long name is cut. */
void html_name(struct html *html, const char *key, const char *raw);
/* A number in the list of stacks. Without a stack, the site is the whole chain. */
void html_stack(struct html *html, struct names *names, stack_id stack, place_id site);
/* Closes a buffer, and puts in what was printed to it. */
void html_printed(struct html *html, const char *key, struct html_buffer *buffer);

/* Items of the lists "notes", "leaders" and "columns". A note that is NULL is left out. */
void html_note(struct html *html, const char *prefix, const char *raw, bool is_alert);
void html_leader(struct html *html, const char *topic, uint64_t share_ppm, const char *site);
void html_table_column(struct html *html, enum column_id id);
void html_column(struct html *html, const char *group, const char *heading, const char *kind);

/* Takes what the text views print. */
struct page html_buffer_open(struct html_buffer *buffer);
/* The caller frees the text. */
char *html_buffer_close(struct html_buffer *buffer);
