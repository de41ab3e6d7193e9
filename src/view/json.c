// SPDX-License-Identifier: GPL-2.0
#include "view/json.h"

#include <inttypes.h>

#include "base/text.h"

void json_write_string(FILE *out, const char *text)
{
	if (!text) {
		fputs_unlocked("null", out);
		return;
	}
	putc_unlocked('"', out);
	while (*text) {
		uint32_t code_point;
		size_t length = text_decode(text, &code_point);

		if (!length) {
			fprintf(out, "\\\\x%02x", (unsigned char)*text);
		} else if (text_is_control(code_point)) {
			/* JSON allows some, but the document may be read on a terminal. */
			fprintf(out, "\\u%04x", code_point);
		} else {
			if (*text == '"' || *text == '\\')
				putc_unlocked('\\', out);
			for (size_t i = 0; i < length; i++)
				putc_unlocked(text[i], out);
		}
		text += length ? length : 1;
	}
	putc_unlocked('"', out);
}

static void begin_value(struct json *json, const char *key)
{
	if (json->needs_comma)
		putc_unlocked(',', json->out);
	if (json->wants_line)
		putc_unlocked('\n', json->out);
	json->needs_comma = true;
	json->wants_line = false;
	if (!key)
		return;
	putc_unlocked('"', json->out);
	fputs_unlocked(key, json->out);
	putc_unlocked('"', json->out);
	putc_unlocked(':', json->out);
}

void json_open(struct json *json, const char *key, char bracket)
{
	begin_value(json, key);
	putc_unlocked(bracket, json->out);
	json->needs_comma = false;
}

void json_close(struct json *json, char bracket)
{
	putc_unlocked(bracket, json->out);
	json->needs_comma = true;
}

void json_break(struct json *json)
{
	json->wants_line = true;
}

void json_null(struct json *json, const char *key)
{
	json_string(json, key, NULL);
}

void json_bool(struct json *json, const char *key, bool value)
{
	begin_value(json, key);
	fputs_unlocked(value ? "true" : "false", json->out);
}

void json_string(struct json *json, const char *key, const char *text)
{
	begin_value(json, key);
	json_write_string(json->out, text);
}

/* Not printf(): a large document is mostly numbers, and this is several times faster. */
void json_number(struct json *json, const char *key, uint64_t value)
{
	char digits[20];
	size_t count = 0;

	if (value == UNKNOWN) {
		json_null(json, key);
		return;
	}
	begin_value(json, key);
	do {
		digits[count++] = (char)('0' + value % 10);
		value /= 10;
	} while (value);
	while (count)
		putc_unlocked(digits[--count], json->out);
}

void json_share(struct json *json, const char *key, double value)
{
	begin_value(json, key);
	if (value >= 0)
		fprintf(json->out, "%.6f", MIN(value, 1.0));
	else
		fputs_unlocked("null", json->out);
}

void json_nonzero(struct json *json, const char *key, uint64_t value)
{
	json_number(json, key, value ? value : UNKNOWN);
}

void json_address(struct json *json, const char *key, uint64_t address)
{
	begin_value(json, key);
	if (address)
		fprintf(json->out, "\"0x%" PRIx64 "\"", address);
	else
		fputs_unlocked("null", json->out);
}
