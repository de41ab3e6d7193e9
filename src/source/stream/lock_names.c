// SPDX-License-Identifier: GPL-2.0
#include "source/stream/lock_names.h"

#include <string.h>

#include "base/mem.h"

#define LOCK_NAMES_MAX 65536

/* The map's keys are a name's text_id and 0, or a stack and its definition. */
static place_id remember(struct stream *stream, uint64_t a, uint64_t b, place_id name)
{
	if (stream->lock_names.count < LOCK_NAMES_MAX)
		map_put(&stream->lock_names, a, b, mem_copy(&name, 1, sizeof(name)));
	return name;
}

place_id stream_lock_name(struct stream *stream, const char *name)
{
	text_id text = names_add_text(stream->names, name, strlen(name));
	const place_id *known = map_get(&stream->lock_names, text, 0);

	if (known || !text || stream->lock_names.count >= LOCK_NAMES_MAX)
		return known ? *known : 0;
	return remember(stream, text, 0,
			names_add_place(stream->names, &(struct frame){ .function = name }, 1));
}

/* The first function from the site outwards that has a name and is no wrapper, or NULL. */
static const char *first_named_caller(struct names *names, stack_id id, place_id site)
{
	struct stack stack = names_stack(names, id);
	const char *function = NULL;
	bool has_passed_site = false;

	for (size_t i = 0; i < stack.count && !function; i++) {
		has_passed_site |= stack.places[i] == site;
		function = has_passed_site ? spaces_symbol(names, stack.places[i]) : NULL;
		if (function && definitions_find(names_definitions(names), DEFINED_WRAPPERS,
						 function, spaces_object(names, stack.places[i])))
			function = NULL;
	}
	return function;
}

void stream_name_defined_lock(struct stream *stream, const struct definition *definition,
			      stack_id stack, struct lock_event *lock)
{
	const place_id *known = map_get(&stream->lock_names, stack, (uintptr_t)definition);

	lock->stack = stack;
	lock->site = spaces_stack_site(stream->spaces, stack);
	if (known) {
		lock->name = *known;
		return;
	}

	const char *caller =
		definition->name ? NULL : first_named_caller(stream->names, stack, lock->site);
	AUTO_FREE char *name = caller ? mem_printf("%s, in %s", definition->section, caller)
				      : mem_strdup(definition->name ?: definition->section);

	lock->name = remember(stream, stack, (uintptr_t)definition, stream_lock_name(stream, name));
}
