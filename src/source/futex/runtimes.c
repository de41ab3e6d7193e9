// SPDX-License-Identifier: GPL-2.0
#include "source/futex/runtimes.h"

#include "base/mem.h"
#include "source/futex/layouts.h"

/* How far from the system call a runtime's own function may be. Unoptimised Rust needs most. */
#define RUNTIME_DEPTH 6
#define CACHE_MAX 65536
/* The frames of the functions that put a thread to sleep end within this much stack. */
#define OWN_FRAMES_BYTES 1024

enum reach {
	BY_SYMBOL,
	BY_ALL_FRAMES, /* inlined functions too */
	BY_OBJECT,     /* the file alone */
};

/* The definitions that match one place, innermost function first. */
struct matches {
	const struct definition *items[4];
	size_t count;
};

static void add_matches(struct names *names, const char *function, const char *object,
			struct matches *matches)
{
	matches->count += definitions_find_all(names_definitions(names), DEFINED_SLEEPS, function,
					       object, matches->items + matches->count,
					       ARRAY_SIZE(matches->items) - matches->count);
}

static struct matches *find_matches(struct names *names, place_id place, enum reach reach)
{
	struct matches *matches = mem_alloc(1, sizeof(*matches));
	const struct frame *frames = NULL;
	size_t count = reach == BY_ALL_FRAMES ? names_frames(names, place, &frames) : 0;

	if (reach != BY_ALL_FRAMES)
		add_matches(names, reach == BY_SYMBOL ? spaces_symbol(names, place) : NULL,
			    spaces_object(names, place), matches);
	for (size_t i = 0; i < count; i++)
		add_matches(names, frames[i].function, frames[i].object, matches);
	return matches;
}

static const struct definition *define_place(struct classifier *classifier, place_id place,
					     enum reach reach, uint32_t value)
{
	struct matches *matches = map_get(&classifier->runtime_places, place, reach);

	if (!matches) {
		if (classifier->runtime_places.count >= CACHE_MAX)
			map_clear(&classifier->runtime_places, free);
		matches = find_matches(classifier->names, place, reach);
		map_put(&classifier->runtime_places, place, reach, matches);
	}
	for (size_t i = 0; i < matches->count; i++) {
		if ((reach == BY_OBJECT || matches->items[i]->has_function) &&
		    definition_takes_value(matches->items[i], value))
			return matches->items[i];
	}
	return NULL;
}

/* Symbols come first: loading a large program's DWARF takes long enough for the rings to fill. */
static const struct definition *define_stack(struct classifier *classifier, struct stack stack,
					     uint32_t value)
{
	const struct definition *found = NULL;

	for (size_t i = 0; i < MIN(stack.count, RUNTIME_DEPTH) && !found; i++)
		found = define_place(classifier, stack.places[i], BY_SYMBOL, value);
	if (!found && stack.count)
		found = define_place(classifier, stack.places[0], BY_ALL_FRAMES, value)
				?: define_place(classifier, stack.places[0], BY_OBJECT, value);
	return found;
}

static bool is_named(struct names *names, struct stack stack)
{
	const struct frame *frame = stack.count ? names_frame(names, stack.places[0]) : NULL;

	return frame && frame->function;
}

static void note_counter(struct classifier *classifier, stack_id stack)
{
	if (classifier->counter_stacks.count >= CACHE_MAX)
		map_clear(&classifier->counter_stacks, NULL);
	map_put(&classifier->counter_stacks, stack, 0, classifier);
}

/*
 * With no known name, the value decides. A taken lock's word is not 0, and all ones is how Rust
 * parks a thread. Stripped code may be any runtime's condition, which sleeps on a counter: there a
 * lock must always look like one, with a small constant or with waiter flags in the top bits. A
 * word in the frames of the sleeper itself, or one of several, is only a way to be woken.
 */
static bool looks_like_lock(struct classifier *classifier, stack_id stack,
			    const struct futex_call *call)
{
	if (futex_op_locks_pi(call->op))
		return true;
	if (call->value == UINT32_MAX || call->word_count ||
	    call->address - call->sample.sp < OWN_FRAMES_BYTES)
		return false;
	if (is_named(classifier->names, names_stack(classifier->names, stack)))
		return call->value != 0;

	bool is_counter =
		call->value == 0 || (call->value > WORD_CONTENDED && call->value <= FUTEX_TID_MASK);

	if (is_counter && stack)
		note_counter(classifier, stack);
	return !is_counter && !map_get(&classifier->counter_stacks, stack, 0);
}

struct sleep runtime_sleep(struct classifier *classifier, stack_id id,
			   const struct futex_call *call)
{
	static const enum op other_waits[LOCK_TYPE_COUNT] = {
		[LOCK_SEM] = OP_SEM_WAIT,
		[LOCK_BARRIER] = OP_BARRIER_WAIT,
	};
	const struct definition *definition =
		define_stack(classifier, names_stack(classifier->names, id), call->value);
	struct sleep sleep = plain_sleep(call);

	if (!definition && looks_like_lock(classifier, id, call))
		return sleep;
	if (!definition || definition->is_waiters_word)
		return (struct sleep){ .op = OP_COND_WAIT, .is_unknown = true };
	if (definition->kind != DEFINE_WAIT)
		return (struct sleep){ .op = other_waits[definition->type] ?: OP_COND_WAIT,
				       .is_idle = definition->kind == DEFINE_IDLE };
	sleep.offset = definition->offset;
	return sleep;
}
