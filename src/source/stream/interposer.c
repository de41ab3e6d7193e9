// SPDX-License-Identifier: GPL-2.0
#include "source/stream/interposer.h"

#include <string.h>

#include "base/mem.h"
#include "locks/roles.h"
#include "preload/channel.h"

/* The functions that it only passes on, and in which a thread can sleep for some other lock. */
#define PASSED_ON "syscall dlclose sem_open "

static bool is_in_library(struct names *names, struct stack stack, size_t at)
{
	const char *object = at < stack.count ? spaces_object(names, stack.places[at]) : NULL;

	return object && strstr(object, CHANNEL_LIBRARY);
}

stack_id interposer_hide(struct names *names, stack_id id, bool *is_counted)
{
	struct stack stack = names_stack(names, id);
	size_t first = !is_in_library(names, stack, 0), end = first;

	while (is_in_library(names, stack, end))
		end++;
	if (is_counted)
		*is_counted = !first && !roles_matches(PASSED_ON,
						       spaces_symbol(names, stack.places[0]) ?: "");
	if (end == first)
		return id;

	size_t count = stack.count - (end - first);
	AUTO_FREE place_id *places = mem_copy(stack.places, stack.count, sizeof(*places));

	memmove(places + first, places + end, (stack.count - end) * sizeof(*places));
	return names_add_stack(names, &(struct stack){ places, count, stack.cut });
}
