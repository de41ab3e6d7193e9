// SPDX-License-Identifier: GPL-2.0
#include "symbols/demangle.h"

#include <libiberty/demangle.h>
#include <string.h>

#undef ARRAY_SIZE /* libiberty has its own */
#include "base/mem.h"
#include "locks/definitions.h"

#define READABLE_LENGTH 80
#define MAX_LENGTH 1000

static bool is_clone_suffix(const char *suffix)
{
	static const char *const words[] = { "constprop", "isra", "cold",	"part",
					     "lto_priv",  "llvm", "localalias", "__uniq" };
	size_t length = strcspn(suffix, ".");

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (strlen(words[i]) == length && !strncmp(suffix, words[i], length))
			return true;
	}
	/* GCC numbers the static variables of functions. */
	return length && strspn(suffix, "0123456789") == length;
}

static void cut_suffixes(char *symbol)
{
	if (!*symbol)
		return;
	*strchrnul(symbol + 1, '@') = '\0';
	for (char *dot = symbol; (dot = strchr(dot + 1, '.'));) {
		/* Rust writes "::" as two dots. */
		if (dot[-1] != '.' && is_clone_suffix(dot + 1)) {
			*dot = '\0';
			return;
		}
	}
}

/* Removes each stretch from `opening` through the next `closing`. */
static void remove_all(char *name, const char *opening, char closing)
{
	for (char *at = name, *end; (at = strstr(at, opening));) {
		end = strchr(at + strlen(opening), closing);
		if (!end)
			return;
		memmove(at, end + 1, strlen(end + 1) + 1);
	}
}

/* The bracket that closes the one at `opening`, or NULL. */
static char *closing_bracket(char *opening)
{
	int depth = 0;

	for (char *at = opening; *at; at++) {
		depth += (*at == '<') - (*at == '>' && at[-1] != '-');
		if (!depth)
			return at;
	}
	return NULL;
}

/* Replaces the template arguments that lie `level` brackets deep with "...". */
static void elide_arguments(char *name, int level)
{
	int depth = 0;

	if (strstr(name, "operator<") || strstr(name, "operator>"))
		return;
	for (char *at = name; *at; at++) {
		depth += (*at == '<') - (*at == '>');

		char *end = *at == '<' && depth == level ? closing_bracket(at) : NULL;

		if (end && end - at > 4) {
			memset(at + 1, '.', 3);
			memmove(at + 4, end, strlen(end) + 1);
		}
	}
}

void demangle_tidy(char *name)
{
	remove_all(name, "[abi:", ']');
	remove_all(name, "(anonymous namespace):", ':');
	/* Some wrappers are known by their arguments. */
	if (strlen(name) <= READABLE_LENGTH || definitions_find(NULL, DEFINED_WRAPPERS, name, NULL))
		return;
	for (int level = 2; level && strlen(name) > READABLE_LENGTH; level--)
		elide_arguments(name, level);
}

char *demangle_symbol(const char *symbol)
{
	char *plain = mem_strdup(symbol);

	cut_suffixes(plain);

	/* Rust's older names are valid C++ names too, so it goes first. */
	char *name = rust_demangle(plain, DMGL_NO_OPTS);

	if (!name && (name = cplus_demangle_v3(plain, DMGL_ANSI)))
		demangle_tidy(name);
	if (name)
		free(plain);
	else
		name = plain;
	name[strnlen(name, MAX_LENGTH)] = '\0';
	return name;
}
