// SPDX-License-Identifier: GPL-2.0
#include "base/text.h"

#include <ctype.h>
#include <string.h>

#include "base/mem.h"

size_t text_decode(const char *text, uint32_t *code_point)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;

	*code_point = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
		return 0;

	size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
	uint32_t value = bytes[0] & (0x7fU >> length);

	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (bytes[i] & 0x3fU);
	}
	if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
		return 0;
	*code_point = value;
	return length;
}

bool text_is_control(uint32_t code_point)
{
	return code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0) ||
	       (code_point >= 0x2028 && code_point <= 0x202e) ||
	       (code_point >= 0x2066 && code_point <= 0x2069);
}

const char *text_printable(char *out, size_t size, const char *text)
{
	size_t used = 0;

	while (*text) {
		uint32_t code_point;
		size_t length = text_decode(text, &code_point);
		bool escape = !length || text_is_control(code_point);

		if (used + (escape ? 4 : length) >= size)
			break;
		if (escape) {
			used += (size_t)snprintf(out + used, 5, "\\x%02x", (unsigned char)*text++);
			continue;
		}
		memcpy(out + used, text, length);
		used += length;
		text += length;
	}
	out[used] = '\0';
	return out;
}

char *text_printable_copy(const char *text)
{
	size_t size = 4 * strlen(text) + 1;
	char *copy = mem_alloc(size, 1);

	text_printable(copy, size, text);
	return copy;
}

char *text_trim(char *text)
{
	for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);)
		*--end = '\0';
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

char *text_next_item(char **rest, const char *separators)
{
	while (*rest) {
		char *item = text_trim(strsep(rest, separators));

		if (*item)
			return item;
	}
	return NULL;
}
