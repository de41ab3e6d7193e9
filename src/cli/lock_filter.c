// SPDX-License-Identifier: GPL-2.0
#include "cli/lock_filter.h"

#include <string.h>

#include "base/log.h"
#include "base/mem.h"
#include "base/text.h"
#include "view/label.h"

struct wanted_lock {
	char *text;
	/* The word that it is an item of, if that has several. A name may have a comma in it. */
	const char *list;
	bool has_matched;
};

struct lock_filter {
	struct wanted_lock *items;
	size_t count;
};

/* Up to the next comma that is not between brackets, as those of "map<int, long>::lock" are. */
static size_t item_length(const char *text)
{
	size_t length = 0;

	for (int depth = 0; text[length] && (text[length] != ',' || depth > 0); length++)
		depth += !!strchr("<([", text[length]) - !!strchr(">)]", text[length]);
	return length;
}

static void add_items(struct lock_filter *filter, const char *word)
{
	for (const char *at = word; *at; at += *at == ',') {
		size_t length = item_length(at);
		AUTO_FREE char *copy = mem_printf("%.*s", (int)length, at);
		const char *text = text_trim(copy);

		at += length;
		if (!*text)
			continue;
		filter->items = mem_grow(filter->items, filter->count, sizeof(*filter->items));
		filter->items[filter->count++] =
			(struct wanted_lock){ mem_strdup(text),
					      strcmp(text, word) != 0 ? word : NULL };
	}
}

struct lock_filter *lock_filter_create(const struct word_list *words)
{
	struct lock_filter *filter = mem_alloc(1, sizeof(*filter));

	for (size_t i = 0; i < words->count; i++)
		add_items(filter, words->words[i]);
	return filter;
}

void lock_filter_destroy(struct lock_filter *filter)
{
	if (!filter)
		return;
	for (size_t i = 0; i < filter->count; i++)
		free(filter->items[i].text);
	free(filter->items);
	free(filter);
}

static bool means(const char *word, struct names *names, const struct lock_info *lock)
{
	char *end;

	if (!strncasecmp(word, "0x", 2))
		return strtoull(word, &end, 16) == lock->address && !*end;

	AUTO_FREE char *label = label_lock(names, lock);
	size_t length = strlen(word);

	if (!strncmp(label, word, length) &&
	    (!label[length] || (lock->name && strchr("+[.", label[length]))))
		return true;

	const char *role = label_lock_role(names, lock);

	if (role && !strcmp(role, word))
		return true;

	const struct frame *origin = lock->name ? NULL : names_frame(names, lock->origin);

	return origin && origin->function && !strcmp(origin->function, word);
}

bool lock_filter_matches(struct lock_filter *filter, struct names *names,
			 const struct lock_info *lock)
{
	bool any = false;

	for (size_t i = 0; i < filter->count; i++) {
		struct wanted_lock *item = &filter->items[i];

		if (means(item->text, names, lock) ||
		    (item->list && means(item->list, names, lock)))
			any = item->has_matched = true;
	}
	return any;
}

void lock_filter_report_unmatched(const struct lock_filter *filter)
{
	for (size_t i = 0; i < filter->count; i++) {
		if (!filter->items[i].has_matched)
			log_notice(
				"no lock matched --lock '%s'; run without --lock to see the locks' names",
				filter->items[i].text);
	}
}
