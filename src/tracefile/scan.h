/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Reads values out of a line that ends with a NUL. Each scan_ function returns what follows the
 * value, or NULL if there is no such value at `at`; it passes a NULL on, so that calls can be
 * chained and checked once. Some load whole words, so the eight bytes after the NUL must be
 * readable, as they are in the lines of input_line().
 */
#pragma once

#include <string.h>

#include "base/map.h"
#include "tracefile/format.h"

static inline bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static inline bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

/* Any number of them. */
static inline char *scan_blanks(char *at)
{
	while (at && is_blank(*at))
		at++;
	return at;
}

static inline char *scan_literal(char *at, const char *literal)
{
	size_t length = strlen(literal);

	return at && strncmp(at, literal, length) == 0 ? at + length : NULL;
}

static inline char *scan_char(char *at, char c)
{
	return at && *at == c ? at + 1 : NULL;
}

static inline char *scan_decimal(char *at, uint64_t *value)
{
	const char *start = at;
	uint64_t sum = 0;

	if (!at || !is_digit(*at))
		return NULL;
	for (; is_digit(*at); at++)
		sum = sum * 10 + (uint64_t)(*at - '0');
	/* Only twenty digits or more can overflow, and those of one length compare as text. */
	if (at - start >= 20 && (at - start > 20 || memcmp(start, "18446744073709551615", 20) > 0))
		return NULL;
	*value = sum;
	return at;
}

static inline char *scan_u32(char *at, uint32_t *value)
{
	uint64_t wide = 0;

	at = scan_decimal(at, &wide);
	*value = (uint32_t)wide;
	return wide <= UINT32_MAX ? at : NULL;
}

char *scan_s32(char *at, int32_t *value);
/* With or without "0x". */
char *scan_hex(char *at, uint64_t *value);
/* Seconds with six to nine decimals. */
char *scan_time(char *at, uint64_t *ns, size_t *decimals);
/* Into the mapping's build_id and build_id_size. */
char *scan_build_id(char *at, struct mapping *mapping);
/* Skips to just after the first, or the last, `marker`. */
char *scan_past(char *at, const char *marker);
char *scan_past_last(char *at, const char *marker);

/*
 * Reads "key=value" words up to the end of the line into a zeroed record, and skips those that the
 * layout lacks. Strings are decoded in place. `ids` leads from a field's type and the file's id to
 * a uint32_t with the name table's. Returns false if the line is damaged.
 */
bool scan_fields(char *at, const struct layout *layout, const struct map *ids, void *record);

/* The name table's id for one of the file's, or 0. */
static inline uint32_t local_id(const struct map *ids, enum field_type type, uint64_t id)
{
	const uint32_t *local = map_get(ids, type, id);

	return local ? *local : 0;
}
