// SPDX-License-Identifier: GPL-2.0
#include "locks/pattern.h"

#include <fnmatch.h>
#include <string.h>

#include "base/mem.h"

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static const char *next_character(const char *at)
{
	return at + 1 + (at[0] == '\\' && at[1]);
}

/* The comma or closing brace that ends the choice at `at`, or NULL. */
static const char *end_of_choice(const char *at)
{
	for (int depth = 0; *at; at = next_character(at)) {
		if (!depth && (*at == ',' || *at == '}'))
			return at;
		depth += (*at == '{') - (*at == '}');
	}
	return NULL;
}

/* The brace that closes a list of choices at `opening`. NULL if it is no list, as "{closure}". */
static const char *end_of_list(const char *opening)
{
	const char *end = *opening == '{' ? end_of_choice(opening + 1) : NULL;

	if (!end || *end != ',')
		return NULL;
	while (end && *end == ',')
		end = end_of_choice(end + 1);
	return end;
}

// NOLINTNEXTLINE(misc-no-recursion): each level takes a list out of a pattern of bounded length.
bool pattern_expand(const char *pattern, struct pattern_choices *choices)
{
	const char *opening = pattern, *closing = NULL;

	while (*opening && !(closing = end_of_list(opening)))
		opening = next_character(opening);
	if (!closing) {
		if (choices->count == PATTERN_MAX_CHOICES)
			return false;
		choices->patterns[choices->count++] = mem_strdup(pattern);
		return true;
	}
	for (const char *at = opening, *end; at != closing; at = end) {
		end = end_of_choice(at + 1);

		AUTO_FREE char *one = mem_printf("%.*s%.*s%s", (int)(opening - pattern), pattern,
						 (int)(end - at - 1), at + 1, closing + 1);

		if (!pattern_expand(one, choices))
			return false;
	}
	return true;
}

void pattern_choices_clear(struct pattern_choices *choices)
{
	while (choices->count)
		free(choices->patterns[--choices->count]);
}

/* Mangling abbreviates these, and so may not hold them or any part of them. */
static bool is_abbreviated(const char *word, size_t length)
{
	static const char words[] =
		"operator allocator basic_string basic_istream basic_ostream basic_iostream "
		"char_traits unsigned double float short long void bool const volatile restrict "
		"wchar_t char8_t char16_t char32_t __int128 __float128 decltype nullptr noexcept "
		"delete lambda closure shim vtable unnamed type true false auto usize isize u128 "
		"i128 non virtual covariant return thunk wrapper function init";

	return memmem(words, sizeof(words), word, length);
}

/* What follows a bracket expression, or the bracket alone if nothing closes it. */
static const char *after_brackets(const char *opening)
{
	const char *closing = strrchr(opening, ']');

	return closing ? closing + 1 : opening + 1;
}

size_t pattern_key(const char *pattern, const char **key)
{
	size_t longest = 0;

	*key = pattern;
	for (const char *at = pattern; *at;) {
		size_t length = strspn(at, WORD_CHARACTERS);

		if (length >= longest && !is_abbreviated(at, length)) {
			*key = at;
			longest = length;
		}
		if (length)
			at += length;
		else
			at = *at == '[' ? after_brackets(at) : next_character(at);
	}
	return longest;
}

bool pattern_matches_file(const char *pattern, const char *path)
{
	if (!pattern || !path)
		return !pattern;

	const char *slash = strchr(pattern, '/') ? NULL : strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;

	if (!strchr(pattern, '{'))
		return !fnmatch(pattern, name, 0);

	CLEANUP(pattern_choices_clear) struct pattern_choices choices = { 0 };

	pattern_expand(pattern, &choices);
	for (size_t i = 0; i < choices.count; i++) {
		if (!fnmatch(choices.patterns[i], name, 0))
			return true;
	}
	return false;
}
