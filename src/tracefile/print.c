// SPDX-License-Identifier: GPL-2.0
#include "tracefile/print.h"

#include <string.h>

#include "base/text.h"

static const char hex_digits[] = "0123456789abcdef";

char *print_decimal(char *to, uint64_t value, size_t width)
{
	size_t length = 1;

	for (uint64_t bound = 10; length < 20 && value >= bound; bound *= 10)
		length++;
	length = MAX(length, width);
	for (size_t at = length; at--; value /= 10)
		to[at] = (char)('0' + value % 10);
	return to + length;
}

static char *print_hex(char *to, uint64_t value)
{
	size_t length = (size_t)(67 - __builtin_clzll(value | 1)) / 4;

	*to++ = '0';
	*to++ = 'x';
	for (size_t at = length; at--; value >>= 4)
		to[at] = hex_digits[value & 15];
	return to + length;
}

static char *print_three_digits(char *to, uint32_t value)
{
	to[0] = (char)('0' + value / 100);
	to[1] = (char)('0' + value / 10 % 10);
	to[2] = (char)('0' + value % 10);
	return to + 3;
}

char *print_time(char *to, uint64_t ns)
{
	uint32_t fraction = (uint32_t)(ns % NS_PER_S);

	to = print_decimal(to, ns / NS_PER_S, 1);
	*to++ = '.';
	/* In three parts, whose divisions do not wait for each other. */
	to = print_three_digits(to, fraction / 1000000);
	to = print_three_digits(to, fraction / 1000 % 1000);
	return print_three_digits(to, fraction % 1000);
}

char *print_escaped(char *to, const char *text, size_t limit)
{
	while (*text) {
		uint32_t code_point;
		size_t length = text_decode(text, &code_point);
		char character[5] = { 0 };

		length = MAX(length, 1);
		if (length > limit)
			break;
		memcpy(character, text, length);
		if (*text == '"' || *text == '\\')
			to = stpcpy(to, *text == '"' ? "\\x22" : "\\x5c");
		else
			to += strlen(text_printable(to, 4 * length + 1, character));
		text += length;
		limit -= length;
	}
	return to;
}

char *print_quoted(char *to, const char *text, size_t limit)
{
	*to++ = '"';
	to = print_escaped(to, text, limit);
	*to++ = '"';
	return to;
}

/* A value that has no word is written as its number, so that nothing is dropped. */
static char *print_word(char *to, const struct field *field, uint64_t number)
{
	const char *word = field->word(number);

	return word ? stpcpy(to, word) : print_decimal(to, number, 1);
}

static char *print_set(char *to, const struct field *field, uint64_t bits)
{
	for (; bits; bits &= bits - 1) {
		to = print_word(to, field, (uint64_t)__builtin_ctzll(bits));
		if (bits & (bits - 1))
			*to++ = ',';
	}
	return to;
}

char *print_value(char *to, const struct field *field, uint64_t value)
{
	switch (field->type) {
	case FIELD_HEX:
		return print_hex(to, value);
	case FIELD_TIME:
		return print_time(to, value);
	case FIELD_ENUM:
		return print_word(to, field, value);
	case FIELD_SET:
		return print_set(to, field, value);
	case FIELD_SIGNED:
		if (value > INT32_MAX) {
			*to++ = '-';
			value = -(uint32_t)value;
		}
		return print_decimal(to, value, 1);
	default:
		return print_decimal(to, value, 1);
	}
}
