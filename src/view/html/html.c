// SPDX-License-Identifier: GPL-2.0
#include "view/html/html.h"

#include <string.h>

#include "base/mem.h"
#include "base/text.h"
#include "symbols/hash.h"
#include "view/export/profile.h"
#include "view/html/page_files.h"

#define NAME_BYTES 400
#define ELLIPSIS "…"

struct numbered_name {
	size_t number;
	char text[];
};

struct page html_buffer_open(struct html_buffer *buffer)
{
	buffer->file = mem_or_exit(open_memstream(&buffer->text, &buffer->size));
	return (struct page){ .out = buffer->file };
}

char *html_buffer_close(struct html_buffer *buffer)
{
	fclose(buffer->file);
	return mem_or_exit(buffer->text);
}

void html_begin(struct html *html)
{
	*html = (struct html){ .limit_bytes = SIZE_MAX };
	html->json.out = html_buffer_open(&html->data).out;
	html->names.out = html_buffer_open(&html->name_list).out;
	html->stacks.out = html_buffer_open(&html->stack_list).out;
	html->plain = html_buffer_open(&html->plain_text);
}

static size_t size_of(const struct html *html)
{
	return (size_t)(ftell(html->data.file) + ftell(html->name_list.file) +
			ftell(html->stack_list.file));
}

void html_allow(struct html *html, size_t bytes)
{
	html->limit_bytes = bytes == SIZE_MAX ? SIZE_MAX : size_of(html) + bytes;
}

bool html_has_room(const struct html *html)
{
	return size_of(html) < html->limit_bytes;
}

void html_text(struct html *html, const char *key, const char *raw)
{
	AUTO_FREE char *text = raw ? text_printable_copy(raw) : NULL;

	json_string(&html->json, key, text);
}

static size_t number_of_name(struct html *html, const char *raw)
{
	char text[NAME_BYTES + sizeof(ELLIPSIS)];
	char longer[2 * NAME_BYTES];

	text_printable(text, NAME_BYTES, raw);
	if (strcmp(text, text_printable(longer, sizeof(longer), raw)) != 0)
		memcpy(text + strlen(text), ELLIPSIS, sizeof(ELLIPSIS));

	size_t length = strlen(text);
	uint64_t hash = hash_of(text, length);
	uint64_t nth = 0;
	struct numbered_name *name;

	for (; (name = map_get(&html->name_numbers, hash, nth)); nth++)
		if (!strcmp(name->text, text))
			return name->number;
	name = mem_alloc(1, sizeof(*name) + length + 1);
	name->number = html->name_numbers.count;
	memcpy(name->text, text, length + 1);
	map_put(&html->name_numbers, hash, nth, name);
	json_string(&html->names, NULL, text);
	return name->number;
}

void html_name(struct html *html, const char *key, const char *raw)
{
	json_number(&html->json, key, number_of_name(html, raw));
}

static void add_stack(struct html *html, struct names *names, stack_id stack, place_id site)
{
	struct backtrace backtrace = backtrace_of(names, stack, site);

	json_open(&html->stacks, NULL, '[');
	if (backtrace.cut || !backtrace.count)
		json_number(&html->stacks, NULL,
			    number_of_name(html, backtrace.count ? PROFILE_CUT : "[unknown]"));
	for (size_t i = backtrace.count; i-- > 0;) {
		AUTO_FREE char *function = label_function(backtrace.frames[i]);

		json_number(&html->stacks, NULL, number_of_name(html, function));
	}
	json_close(&html->stacks, ']');
	backtrace_clear(&backtrace);
}

void html_stack(struct html *html, struct names *names, stack_id stack, place_id site)
{
	size_t count = (uintptr_t)map_get(&html->stack_numbers, stack, site);

	if (!count) {
		count = html->stack_numbers.count + 1;
		map_put(&html->stack_numbers, stack, site, (void *)(uintptr_t)count);
		add_stack(html, names, stack, site);
	}
	json_number(&html->json, NULL, count - 1);
}

void html_printed(struct html *html, const char *key, struct html_buffer *buffer)
{
	AUTO_FREE char *text = html_buffer_close(buffer);

	json_string(&html->json, key, text + strspn(text, "\n"));
}

void html_leader(struct html *html, const char *topic, uint64_t share_ppm, const char *site)
{
	json_open(&html->json, NULL, '[');
	json_string(&html->json, NULL, topic);
	json_number(&html->json, NULL, share_ppm);
	html_name(html, NULL, site);
	json_close(&html->json, ']');
}

void html_note(struct html *html, const char *prefix, const char *raw, bool is_alert)
{
	if (!raw)
		return;

	AUTO_FREE char *text = mem_printf("%s%s", prefix, raw);

	json_open(&html->json, NULL, '{');
	html_text(html, "text", text);
	json_bool(&html->json, "alert", is_alert);
	json_close(&html->json, '}');
}

void html_column(struct html *html, const char *group, const char *heading, const char *kind)
{
	json_open(&html->json, NULL, '{');
	json_string(&html->json, "group", group);
	json_string(&html->json, "heading", heading);
	json_string(&html->json, "kind", kind);
	json_close(&html->json, '}');
}

void html_table_column(struct html *html, enum column_id id)
{
	static const char *const kinds[] = {
		[KIND_COUNT] = "count", [KIND_TOTAL] = "time",	 [KIND_TIME] = "time",
		[KIND_SHARE] = "share", [KIND_ID] = "id",	 [KIND_TYPE] = "text",
		[KIND_NAME] = "text",	[KIND_ADDRESS] = "text",
	};
	const struct column *column = &column_table[id];

	html_column(html, column->group, column->heading, kinds[column->kind]);
}

static void write_as_text(FILE *out, const char *text)
{
	for (; *text; text++) {
		if (*text == '<' || *text == '&')
			fputs(*text == '<' ? "&lt;" : "&amp;", out);
		else
			putc_unlocked(*text, out);
	}
}

/* Nothing but a "<" can end a script element, and JSON has that only inside strings. */
static void write_json(FILE *out, const char *before, struct html_buffer *buffer)
{
	AUTO_FREE char *text = html_buffer_close(buffer);

	fputs(before, out);
	for (const char *at = text; *at; at++) {
		if (*at == '<')
			fputs("\\u003c", out);
		else
			putc_unlocked(*at, out);
	}
}

/* Writes the template up to a marker, and returns what follows that. */
static const char *write_until(FILE *out, const char *template, const char *marker)
{
	const char *found = strstr(template, marker);

	fwrite(template, 1, (size_t)(found - template), out);
	return found + strlen(marker);
}

void html_finish(struct html *html, FILE *out, const char *command, const char *subject)
{
	AUTO_FREE char *title = mem_printf("%s %s", command, subject);
	AUTO_FREE char *safe_title = text_printable_copy(title);
	AUTO_FREE char *plain = html_buffer_close(&html->plain_text);
	const char *rest = write_until(out, html_template, "@TITLE@");

	html_text(html, "command", command);
	html_text(html, "subject", subject);
	write_as_text(out, safe_title);
	rest = write_until(out, rest, "@STYLE@");
	fputs(html_style, out);
	rest = write_until(out, rest, "@TEXT@");
	write_as_text(out, plain);
	rest = write_until(out, rest, "@DATA@");
	write_json(out, "{", &html->data);
	write_json(out, ",\n\"names\":[", &html->name_list);
	write_json(out, "],\n\"stacks\":[", &html->stack_list);
	fputs("]}", out);
	rest = write_until(out, rest, "@SCRIPT@");
	fputs(html_script, out);
	fputs(rest, out);
	map_clear(&html->name_numbers, free);
	map_clear(&html->stack_numbers, NULL);
}
