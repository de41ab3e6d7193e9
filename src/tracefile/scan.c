// SPDX-License-Identifier: GPL-2.0
#include "tracefile/scan.h"

#include <endian.h>

/* One more than each hexadecimal digit's value. A table, since addresses defeat branch prediction.
 */
static const uint8_t hex_values[256] = {
	['0'] = 1, 2,  3,  4,  5,  6,	       7,  8,  9,  10, ['A'] = 11,
	12,	   13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16,
};

/* -1 if it is none. */
static int hex_digit(char c)
{
	return hex_values[(unsigned char)c] - 1;
}

static int hex_byte(const char *at)
{
	if (hex_digit(at[0]) < 0 || hex_digit(at[1]) < 0)
		return -1;
	return hex_digit(at[0]) * 16 + hex_digit(at[1]);
}

char *scan_s32(char *at, int32_t *value)
{
	bool negative = at && *at == '-';
	uint32_t size = 0;

	at = scan_u32(negative ? at + 1 : at, &size);
	*value = (int32_t)(negative ? -size : size);
	return size <= (uint32_t)INT32_MAX + negative ? at : NULL;
}

char *scan_hex(char *at, uint64_t *value)
{
	if (!at)
		return NULL;
	if (at[0] == '0' && at[1] == 'x')
		at += 2;

	const char *start = at;
	uint64_t sum = 0;

	for (int digit; (digit = hex_digit(*at)) >= 0; at++)
		sum = sum << 4 | (uint64_t)digit;
	*value = sum;
	return at > start && at - start <= 16 ? at : NULL;
}

/* Takes the first eight in one word: a digit at a time, each waits for the one before. */
static char *scan_nine_digits(char *at, uint64_t *value)
{
	const uint64_t each = UINT64_C(0x0101010101010101);
	uint64_t word;

	if (!at)
		return NULL;
	memcpy(&word, at, sizeof(word));
	word = le64toh(word) ^ '0' * each;
	if ((word | (word + 6 * each)) & 0xf0 * each || !is_digit(at[8]) || is_digit(at[9]))
		return NULL;
	word = (word * 10 + (word >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
	word = (word * 100 + (word >> 16)) & UINT64_C(0x0000ffff0000ffff);
	word = (word * 10000 + (word >> 32)) & UINT32_MAX;
	*value = word * 10 + (uint64_t)(at[8] - '0');
	return at + 9;
}

char *scan_time(char *at, uint64_t *ns, size_t *decimals)
{
	uint64_t seconds = 0;
	uint64_t fraction = 0;
	char *first = scan_char(scan_decimal(at, &seconds), '.');

	at = scan_nine_digits(first, &fraction) ?: scan_decimal(first, &fraction);
	if (!at || at - first < 6 || at - first > 9)
		return NULL;
	*decimals = (size_t)(at - first);
	for (size_t i = *decimals; i < 9; i++)
		fraction *= 10;
	if (__builtin_mul_overflow(seconds, NS_PER_S, ns) ||
	    __builtin_add_overflow(*ns, fraction, ns))
		return NULL;
	return at;
}

char *scan_build_id(char *at, struct mapping *mapping)
{
	uint8_t size = 0;

	for (; at && size < BUILD_ID_MAX && hex_byte(at) >= 0; at += 2)
		mapping->build_id[size++] = (uint8_t)hex_byte(at);
	mapping->build_id_size = size;
	return size ? at : NULL;
}

char *scan_past(char *at, const char *marker)
{
	at = at ? strstr(at, marker) : NULL;
	return at ? at + strlen(marker) : NULL;
}

char *scan_past_last(char *at, const char *marker)
{
	char *last = NULL;

	while ((at = scan_past(at, marker)))
		last = at;
	return last;
}

static char *scan_string(char *at, const char **string)
{
	at = scan_char(at, '"');
	if (!at)
		return NULL;

	char *to = at;

	*string = to;
	while (*at != '"') {
		int byte = at[0] == '\\' && at[1] == 'x' ? hex_byte(at + 2) : -1;

		if (!*at)
			return NULL;
		*to++ = (char)(byte > 0 ? byte : *at);
		at += byte > 0 ? 4 : 1;
	}
	*to = '\0';
	return at + 1;
}

static bool ends_value(char c)
{
	return !c || is_blank(c);
}

static char *skip_string(char *at)
{
	at = scan_char(at, '"');
	return scan_char(at ? strchr(at, '"') : NULL, '"');
}

static char *skip_unknown_field(char *at)
{
	size_t length = strspn(at, "abcdefghijklmnopqrstuvwxyz0123456789_");

	at = length ? scan_char(at + length, '=') : NULL;
	while (at && !ends_value(*at))
		at = *at == '"' ? skip_string(at) : at + 1;
	return at;
}

/* What follows `prefix`, or NULL. Inline and bytewise, since most candidates differ early. */
static inline char *after_prefix(char *at, const char *prefix)
{
	while (*prefix && *at == *prefix) {
		at++;
		prefix++;
	}
	return *prefix ? NULL : at;
}

static char *scan_word(char *at, const struct field *field, uint64_t *number)
{
	const char *word;

	for (*number = 0; (word = field->word(*number)); ++*number) {
		char *end = after_prefix(at, word);

		if (end && (ends_value(*end) || *end == ','))
			return end;
	}
	return NULL;
}

/* Members that a later release has added are skipped. */
static char *scan_set(char *at, const struct field *field, uint64_t *bits)
{
	while (!ends_value(*at)) {
		uint64_t bit;
		char *end = scan_word(at, field, &bit);

		if (!end && (end = scan_decimal(at, &bit)) && bit >= 8U * field->size)
			return NULL;
		if (end)
			*bits |= UINT64_C(1) << bit;
		at = end ? end : at + strcspn(at, ", \t");
		at += *at == ',';
	}
	return at;
}

static char *scan_id(char *at, const struct field *field, const struct map *ids, uint64_t *value)
{
	at = scan_decimal(at, value);
	*value = local_id(ids, field->type, *value);
	return at && *at == ':' ? skip_string(at + 1) : at;
}

static char *scan_value(char *at, const struct field *field, const struct map *ids, uint64_t *value)
{
	size_t decimals = 0;
	int32_t number = 0;

	switch (field->type) {
	case FIELD_SIGNED:
		at = scan_s32(at, &number);
		*value = (uint32_t)number;
		return at;
	case FIELD_BOOL:
		at = scan_decimal(at, value);
		return *value <= 1 ? at : NULL;
	case FIELD_TIME:
		at = scan_time(at, value, &decimals);
		return decimals == 9 ? at : NULL;
	case FIELD_ENUM:
		return scan_word(at, field, value);
	case FIELD_SET:
		return scan_set(at, field, value);
	case FIELD_TEXT:
	case FIELD_PLACE:
	case FIELD_STACK:
		return scan_id(at, field, ids, value);
	default:
		return at[0] == '0' && at[1] == 'x' ? scan_hex(at, value) : scan_decimal(at, value);
	}
}

static char *scan_field(char *at, const struct field *field, const struct map *ids, void *record)
{
	const char *string = NULL;
	uint64_t value = 0;

	if (field->type == FIELD_STRING) {
		at = scan_string(at, &string);
		memcpy((char *)record + field->offset, &string, sizeof(string));
		return at;
	}
	at = scan_value(at, field, ids, &value);
	return at && field_set(field, record, value) ? at : NULL;
}

/* Compares eight bytes at once, which decides it for all but the longest keys. */
static bool has_key(char *at, uint64_t first_bytes, const struct field *field)
{
	uint64_t key;
	uint64_t mask = UINT64_MAX >> (64 - 8 * MIN(field->key_length, 8));

	memcpy(&key, field->key, sizeof(key));
	return (first_bytes & htole64(mask)) == key &&
	       (field->key_length <= 8 || after_prefix(at, field->key));
}

/* Keys come in the layout's order as a rule, so the search starts after the last one found. */
static size_t find_key(char *at, const struct layout *layout, size_t first)
{
	uint64_t first_bytes;

	memcpy(&first_bytes, at, sizeof(first_bytes));
	for (size_t i = first; i < layout->count; i++) {
		if (has_key(at, first_bytes, &layout->fields[i]))
			return i;
	}
	for (size_t i = 0; i < first; i++) {
		if (has_key(at, first_bytes, &layout->fields[i]))
			return i;
	}
	return layout->count;
}

bool scan_fields(char *at, const struct layout *layout, const struct map *ids, void *record)
{
	uint64_t required = 0;
	uint64_t seen = 0;
	size_t next = 0;

	for (at = scan_blanks(at); *at; at = scan_blanks(at)) {
		size_t index = find_key(at, layout, next);

		if (index < layout->count) {
			const struct field *field = &layout->fields[index];

			at = scan_field(at + field->key_length, field, ids, record);
			seen |= UINT64_C(1) << index;
			next = index + 1;
		} else {
			at = skip_unknown_field(at);
		}
		if (!at || !ends_value(*at))
			return false;
	}
	for (size_t i = 0; i < layout->count; i++)
		required |= (uint64_t)layout->fields[i].required << i;
	return !(required & ~seen);
}
