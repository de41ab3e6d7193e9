// SPDX-License-Identifier: GPL-2.0
#include "cli/lock_filter.h"

#include <fnmatch.h>
#include <string.h>

#include "base/log.h"
#include "base/map.h"
#include "base/mem.h"
#include "base/text.h"
#include "locks/pattern.h"
#include "view/label.h"

#define ANSWERS_MAX 65536

struct item {
	char *text;
	/* The word that it is an item of, if that has several. A name may have a comma in it. */
	const char *list;
	bool has_matched;
};

struct items {
	struct item *items;
	size_t count;
};

struct lock_filter {
	struct items wanted, excluded;
	/* Whether a site and a stack are excluded. */
	struct map answers;
};

/* Up to the next comma that is not between brackets, as those of "map<int, long>::lock" are. */
static size_t item_length(const char *text)
{
	size_t length = 0;

	for (int depth = 0; text[length] && (text[length] != ',' || depth > 0); length++)
		depth += !!strchr("<([{", text[length]) - !!strchr(">)]}", text[length]);
	return length;
}

static void add_items(struct items *list, const char *word)
{
	for (const char *at = word; *at; at += *at == ',') {
		size_t length = item_length(at);
		AUTO_FREE char *copy = mem_printf("%.*s", (int)length, at);
		const char *text = text_trim(copy);

		at += length;
		if (!*text)
			continue;
		list->items = mem_grow(list->items, list->count, sizeof(*list->items));
		list->items[list->count++] =
			(struct item){ mem_strdup(text), strcmp(text, word) != 0 ? word : NULL };
	}
}

struct lock_filter *lock_filter_create(const struct word_list *wanted,
				       const struct word_list *excluded)
{
	struct lock_filter *filter = mem_alloc(1, sizeof(*filter));

	for (size_t i = 0; i < wanted->count; i++)
		add_items(&filter->wanted, wanted->words[i]);
	for (size_t i = 0; i < excluded->count; i++)
		add_items(&filter->excluded, excluded->words[i]);
	return filter;
}

static void clear_items(struct items *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i].text);
	free(list->items);
}

void lock_filter_destroy(struct lock_filter *filter)
{
	if (!filter)
		return;
	clear_items(&filter->wanted);
	clear_items(&filter->excluded);
	map_clear(&filter->answers, NULL);
	free(filter);
}

/* Whether `name` is that variable, or a part of it. */
static bool is_within(const char *name, const char *variable)
{
	size_t length = strlen(variable);

	return !strncmp(name, variable, length) && strchr("+[.", name[length]);
}

static bool means(const char *word, struct names *names, const struct lock_info *lock)
{
	char *end;

	if (!strncasecmp(word, "0x", 2))
		return strtoull(word, &end, 16) == lock->address && !*end;

	AUTO_FREE char *label = label_lock(names, lock);
	const struct frame *variable = names_frame(names, lock->name);

	if (!strcmp(label, word) || (variable && is_within(label, word)) ||
	    (variable && variable->plain_name && is_within(variable->plain_name, word)))
		return true;

	const char *role = label_lock_role(names, lock);

	if (role && !strcmp(role, word))
		return true;

	const struct frame *origin = lock->name ? NULL : names_frame(names, lock->origin);

	return origin && origin->function && !strcmp(origin->function, word);
}

/* Brackets are more often part of a name than of a pattern, so the name itself matches too. */
static bool fits(const char *pattern, const char *name)
{
	CLEANUP(pattern_choices_clear) struct pattern_choices choices = { 0 };

	pattern_expand(pattern, &choices);
	for (size_t i = 0; i < choices.count; i++) {
		if (!fnmatch(choices.patterns[i], name, 0))
			return true;
	}
	return !strcmp(pattern, name);
}

static bool means_by_pattern(const char *word, struct names *names, const struct lock_info *lock)
{
	AUTO_FREE char *label = label_lock(names, lock);

	return means(word, names, lock) || fits(word, label);
}

static bool any_means(struct items *list, struct names *names, const struct lock_info *lock,
		      bool (*test)(const char *word, struct names *names,
				   const struct lock_info *lock))
{
	bool any = false;

	for (struct item *item = list->items; item && item < list->items + list->count; item++) {
		if (test(item->text, names, lock) || (item->list && test(item->list, names, lock)))
			any = item->has_matched = true;
	}
	return any;
}

bool lock_filter_matches(struct lock_filter *filter, struct names *names,
			 const struct lock_info *lock)
{
	bool is_wanted = !filter->wanted.count || any_means(&filter->wanted, names, lock, means);

	return !any_means(&filter->excluded, names, lock, means_by_pattern) && is_wanted;
}

static bool excludes_place(struct items *list, struct names *names, place_id place)
{
	const struct frame *frames;
	bool any = false;

	for (size_t left = names_frames(names, place, &frames); left; left--) {
		AUTO_FREE char *function = label_function(&frames[left - 1]);

		for (size_t i = 0; i < list->count; i++) {
			if (fits(list->items[i].text, function))
				any = list->items[i].has_matched = true;
		}
	}
	return any;
}

bool lock_filter_excludes(struct lock_filter *filter, struct names *names, place_id site,
			  stack_id stack)
{
	static const bool no_yes[] = { false, true };
	const bool *answer = map_get(&filter->answers, site, stack);

	if (answer)
		return *answer;

	struct stack frames = names_stack(names, stack);
	bool any = excludes_place(&filter->excluded, names, site);

	for (size_t i = 0; i < frames.count; i++)
		any |= excludes_place(&filter->excluded, names, frames.places[i]);
	if (filter->answers.count >= ANSWERS_MAX)
		map_clear(&filter->answers, NULL);
	map_put(&filter->answers, site, stack, (void *)&no_yes[any]);
	return any;
}

void lock_filter_report_unmatched(const struct lock_filter *filter)
{
	for (size_t i = 0; i < filter->wanted.count; i++) {
		if (!filter->wanted.items[i].has_matched)
			log_notice(
				"no lock matched --lock '%s'; run without --lock to see the locks' names",
				filter->wanted.items[i].text);
	}
	for (size_t i = 0; i < filter->excluded.count; i++) {
		if (!filter->excluded.items[i].has_matched)
			log_notice(
				"no lock and no function in a wait's stack matched --exclude '%s'; write the whole name as -g shows it, or use *",
				filter->excluded.items[i].text);
	}
}
