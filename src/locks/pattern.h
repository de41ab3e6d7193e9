/* SPDX-License-Identifier: GPL-2.0 */
/* Shell patterns over the names of functions and files. */
#pragma once

#include "base/base.h"

#define PATTERN_MAX_LENGTH 1000
#define PATTERN_MAX_CHOICES 256

struct pattern_choices {
	char *patterns[PATTERN_MAX_CHOICES];
	size_t count;
};

/* Expands each {a,b} as a shell does. False if there are too many. Clear the choices either way. */
bool pattern_expand(const char *pattern, struct pattern_choices *choices);
void pattern_choices_clear(struct pattern_choices *choices);

/*
 * Finds the longest word that every name which matches must hold, both mangled and demangled.
 * Returns its length, which may be 0. The pattern has been expanded.
 */
size_t pattern_key(const char *pattern, const char **key);
/* A pattern with no slash is for the file's name alone. NULL matches every path, and no path. */
bool pattern_matches_file(const char *pattern, const char *path);
