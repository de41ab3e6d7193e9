// SPDX-License-Identifier: GPL-2.0
/*
 * Sets of definitions, and the look-up. Each pattern is filed under the start of a word that any
 * name which matches it must hold, so a look-up tries only the patterns whose word is in the name.
 */
#include <errno.h>
#include <fnmatch.h>
#include <pthread.h>
#include <string.h>

#include "base/log.h"
#include "base/map.h"
#include "base/mem.h"
#include "locks/definition_set.h"
#include "locks/pattern.h"

#define KEY_START sizeof(uint32_t)
#define MAX_RULES 65536
#define MAX_FOUND 16

/* A pattern as it was written. */
struct written {
	const struct definition *definition;
	const char *pattern;
	const char *where;
	bool has_matched;
	struct written *next;
};

/* One of the choices of such a pattern. */
struct rule {
	struct written *written;
	const char *pattern;
	const char *key;
	size_t key_length;
	size_t rank;
	struct rule *next; /* filed in the same place */
};

struct definitions {
	bool is_builtin;
	struct written *first, *last;
	size_t rule_count;
	struct map by_key; /* (the key's first bytes, 0) */
	struct rule *without_key;
	void **kept;
	size_t kept_count;
};

struct search {
	unsigned int kinds;
	const char *name;
	const char *object;
	/* Only the keys can be compared. */
	bool is_mangled;
	/* By rank, one for each definition. */
	const struct rule *found[MAX_FOUND];
	size_t count;
};

struct definitions *definitions_create(void)
{
	return mem_alloc(1, sizeof(struct definitions));
}

void definitions_destroy(struct definitions *definitions)
{
	if (!definitions)
		return;
	for (size_t i = 0; i < definitions->kept_count; i++)
		free(definitions->kept[i]);
	free(definitions->kept);
	map_clear(&definitions->by_key, NULL);
	free(definitions);
}

void *definitions_keep(struct definitions *definitions, const void *bytes, size_t size)
{
	definitions->kept = mem_grow(definitions->kept, definitions->kept_count, sizeof(void *));
	return definitions->kept[definitions->kept_count++] = mem_copy(bytes, 1, size);
}

static const char *keep_text(struct definitions *definitions, const char *text)
{
	return definitions_keep(definitions, text, strlen(text) + 1);
}

static uint32_t key_start(const char *key)
{
	uint32_t start;

	memcpy(&start, key, sizeof(start));
	return start;
}

static void add_rule(struct definitions *definitions, struct written *written, const char *pattern)
{
	struct rule *rule = definitions_keep(definitions, &(struct rule){ written }, sizeof(*rule));

	rule->pattern = keep_text(definitions, pattern);
	rule->key_length = pattern_key(rule->pattern, &rule->key);
	rule->rank = definitions->rule_count++ + (definitions->is_builtin ? MAX_RULES : 0);
	if (rule->key_length < KEY_START) {
		rule->next = definitions->without_key;
		definitions->without_key = rule;
	} else {
		rule->next = map_get(&definitions->by_key, key_start(rule->key), 0);
		map_put(&definitions->by_key, key_start(rule->key), 0, rule);
	}
}

int definitions_add_pattern(struct definitions *definitions, struct definition *definition,
			    const char *pattern, const char *where)
{
	CLEANUP(pattern_choices_clear) struct pattern_choices choices = { 0 };

	if (!*pattern)
		return log_error(-EINVAL, "%s: a pattern is empty; give a function's name", where);
	if (strlen(pattern) > PATTERN_MAX_LENGTH)
		return log_error(-EINVAL, "%s: a pattern is over %d bytes long; shorten it with *",
				 where, PATTERN_MAX_LENGTH);
	if (!pattern_expand(pattern, &choices))
		return log_error(-EINVAL, "%s: '%s' stands for over %d patterns; use * for some",
				 where, pattern, PATTERN_MAX_CHOICES);
	if (definitions->rule_count + choices.count > MAX_RULES)
		return log_error(-EINVAL, "%s: there are over %d patterns; use * for some", where,
				 MAX_RULES);

	struct written model = { definition, keep_text(definitions, pattern),
				 keep_text(definitions, where) };
	struct written *written = definitions_keep(definitions, &model, sizeof(model));

	definition->is_builtin = definitions->is_builtin;
	*(definitions->last ? &definitions->last->next : &definitions->first) = written;
	definitions->last = written;
	for (size_t i = 0; i < choices.count; i++)
		add_rule(definitions, written, choices.patterns[i]);
	return 0;
}

static struct definitions builtin = { .is_builtin = true };

static void read_builtin(void)
{
	for (const struct builtin_file *file = builtin_files; file->path; file++)
		definitions_add_text(&builtin, file->path, file->text, strlen(file->text));
}

static void add_found(struct search *search, const struct rule *rule)
{
	size_t at = 0;

	for (size_t i = 0; i < search->count; i++) {
		if (search->found[i]->written->definition == rule->written->definition)
			return;
		at += search->found[i]->rank < rule->rank;
	}
	if (at == MAX_FOUND)
		return;
	search->count = MIN(search->count + 1, MAX_FOUND);
	for (size_t i = search->count - 1; i > at; i--)
		search->found[i] = search->found[i - 1];
	search->found[at] = rule;
}

/* The user's patterns are tried whatever their kind, to learn which ones match nothing. */
static void try_rule(struct search *search, const struct rule *rule)
{
	const struct definition *definition = rule->written->definition;
	/* All of a program may be said to wait for one kind of lock, and is no wrapper for that. */
	bool is_wanted = (search->kinds & DEFINED(definition->kind)) &&
			 (definition->has_function || search->kinds != DEFINED_WRAPPERS ||
			  !(DEFINED(definition->kind) & DEFINED_SLEEPS));
	bool is_watched = !definition->is_builtin && !search->is_mangled;

	if ((!is_wanted && !is_watched) ||
	    (!search->is_mangled && fnmatch(rule->pattern, search->name, 0)) ||
	    !pattern_matches_file(definition->object, search->object))
		return;
	if (is_watched)
		rule->written->has_matched = true;
	if (is_wanted)
		add_found(search, rule);
}

static void search_set(struct search *search, const struct definitions *definitions)
{
	size_t length = strlen(search->name);

	for (const struct rule *rule = definitions->without_key; rule; rule = rule->next)
		try_rule(search, rule);
	for (size_t at = 0; at + KEY_START <= length; at++) {
		const char *word = search->name + at;

		for (const struct rule *rule = map_get(&definitions->by_key, key_start(word), 0);
		     rule; rule = rule->next) {
			if (!strncmp(word, rule->key, rule->key_length))
				try_rule(search, rule);
		}
	}
}

static void search_all(struct search *search, const struct definitions *definitions)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_builtin);
	if (definitions)
		search_set(search, definitions);
	search_set(search, &builtin);
}

size_t definitions_find_all(struct definitions *definitions, unsigned int kinds,
			    const char *function, const char *object,
			    const struct definition **found, size_t max)
{
	struct search search = { kinds, function ? function : "", object };

	search_all(&search, definitions);
	for (size_t i = 0; i < MIN(search.count, max); i++)
		found[i] = search.found[i]->written->definition;
	return MIN(search.count, max);
}

const struct definition *definitions_find(struct definitions *definitions, unsigned int kinds,
					  const char *function, const char *object)
{
	const struct definition *first = NULL;

	definitions_find_all(definitions, kinds, function, object, &first, 1);
	return first;
}

bool definitions_may_match(struct definitions *definitions, unsigned int kinds, const char *mangled,
			   const char *object)
{
	struct search search = { kinds, mangled, object, .is_mangled = true };

	search_all(&search, definitions);
	return search.count;
}

bool definitions_has_release(const struct definitions *definitions,
			     const struct definition *definition)
{
	const struct definitions *set = definition->is_builtin ? &builtin : definitions;

	for (const struct written *at = set->first; at; at = at->next) {
		if (at->definition->section == definition->section &&
		    (at->definition->kind == DEFINE_RELEASE || at->definition->kind == DEFINE_WAKE))
			return true;
	}
	return false;
}

bool definitions_user_has(const struct definitions *definitions, unsigned int kinds)
{
	for (const struct written *at = definitions ? definitions->first : NULL; at;
	     at = at->next) {
		if (kinds & DEFINED(at->definition->kind))
			return true;
	}
	return false;
}

uint32_t definitions_user_stack_bytes(const struct definitions *definitions)
{
	uint32_t most = 0;

	for (const struct written *at = definitions ? definitions->first : NULL; at; at = at->next)
		most = MAX(most, at->definition->stack_bytes);
	return most;
}

void definitions_report_unmatched(const struct definitions *definitions)
{
	for (const struct written *at = definitions ? definitions->first : NULL; at;
	     at = at->next) {
		if (!at->has_matched)
			log_notice(
				"%s: '%s' matched no function that this run met; write the whole name as -g shows it, or use *",
				at->where, at->pattern);
	}
}
