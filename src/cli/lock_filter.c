// SPDX-License-Identifier: GPL-2.0
#include "cli/lock_filter.h"

#include <string.h>

#include "base/mem.h"
#include "view/label.h"

static bool means(const char *word, struct names *names, const struct lock_info *lock)
{
	char *end;

	if (!strncasecmp(word, "0x", 2))
		return strtoull(word, &end, 16) == lock->address && !*end;

	AUTO_FREE char *label = label_lock(names, lock);
	size_t length = strlen(word);

	if (!strncmp(label, word, length) &&
	    (!label[length] || (lock->name && label[length] == '+')))
		return true;

	const char *role = label_lock_role(names, lock);

	if (role && !strcmp(role, word))
		return true;

	const struct frame *origin = lock->name ? NULL : names_frame(names, lock->origin);

	return origin && origin->function && !strcmp(origin->function, word);
}

bool lock_filter_matches(const struct word_list *wanted, struct names *names,
			 const struct lock_info *lock)
{
	for (size_t i = 0; i < wanted->count; i++) {
		const char *word = wanted->words[i];

		if (means(word, names, lock))
			return true;

		AUTO_FREE char *copy = strchr(word, ',') ? mem_strdup(word) : NULL;

		for (char *rest = copy; rest;) {
			if (means(strsep(&rest, ","), names, lock))
				return true;
		}
	}
	return false;
}
