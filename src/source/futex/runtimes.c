// SPDX-License-Identifier: GPL-2.0
#include "source/futex/runtimes.h"

#include "base/mem.h"
#include "locks/roles.h"
#include "source/futex/layouts.h"

/* How far from the system call a runtime's own function may be. Unoptimised Rust needs most. */
#define RUNTIME_DEPTH 6
#define CACHE_MAX 65536
/* The frames of the functions that put a thread to sleep end within this much stack. */
#define OWN_FRAMES_BYTES 1024
/* "Taken" and "waited for". */
#define LOW_FLAGS 3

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
	matches->count += definitions_find_all(
		names_definitions(names), DEFINED_SLEEPS | DEFINED(DEFINE_WAKE), function, object,
		matches->items + matches->count, ARRAY_SIZE(matches->items) - matches->count);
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

static struct matches *matches_of(struct classifier *classifier, place_id place, enum reach reach)
{
	struct matches *matches = map_get(&classifier->runtime_places, place, reach);

	if (!matches) {
		if (classifier->runtime_places.count >= CACHE_MAX)
			map_clear(&classifier->runtime_places, free);
		matches = find_matches(classifier->names, place, reach);
		map_put(&classifier->runtime_places, place, reach, matches);
	}
	return matches;
}

/* `call` is NULL for a wake. */
static const struct definition *define_place(struct classifier *classifier, place_id place,
					     enum reach reach, const struct futex_call *call)
{
	const struct matches *matches = matches_of(classifier, place, reach);

	for (size_t i = 0; i < matches->count; i++) {
		const struct definition *definition = matches->items[i];

		if ((reach == BY_OBJECT || definition->has_function) &&
		    (definition->kind == DEFINE_WAKE) == !call &&
		    (!call || definition_takes_value(definition, call->value)))
			return definition;
	}
	return NULL;
}

/*
 * A lock that a process has only one of is taken by one function, which other callers may reach
 * through none that has a name. That is so for a stripped Python's GIL.
 */
static void define_inner_place(struct classifier *classifier, place_id place,
			       const struct definition *definition)
{
	struct matches *matches = matches_of(classifier, place, BY_SYMBOL);

	if (definition->name && !matches->count && !spaces_symbol(classifier->names, place))
		matches->items[matches->count++] = definition;
}

/* The innermost function that a definition names decides. */
static const struct definition *define_by_symbols(struct classifier *classifier, stack_id *id,
						  const struct futex_call *call)
{
	struct stack stack = names_stack(classifier->names, *id);

	for (size_t i = 0; i < MIN(stack.count, RUNTIME_DEPTH); i++) {
		const struct definition *found =
			define_place(classifier, stack.places[i], BY_SYMBOL, call);

		if (!found)
			continue;
		if (i == 1)
			define_inner_place(classifier, stack.places[0], found);
		if (i)
			*id = names_add_outer_stack(classifier->names, stack, i);
		return found;
	}
	return NULL;
}

/* Symbols come first: loading a large program's DWARF takes long enough for the rings to fill. */
static const struct definition *define_stack(struct classifier *classifier, stack_id *id,
					     const struct futex_call *call)
{
	const struct definition *found = define_by_symbols(classifier, id, call);
	struct stack stack = names_stack(classifier->names, *id);

	if (found || !stack.count)
		return found;
	return define_place(classifier, stack.places[0], BY_ALL_FRAMES, call)
		       ?: define_place(classifier, stack.places[0], BY_OBJECT, call);
}

/* The innermost function may be only a helper that makes the system call. */
static bool is_in_lock_function(struct names *names, struct stack stack)
{
	for (size_t i = 0; i < MIN(stack.count, 2U); i++) {
		const struct frame *frames = NULL;
		size_t count = names_frames(names, stack.places[i], &frames);

		for (size_t at = 0; at < count; at++) {
			if (frames[at].function && roles_takes_lock(frames[at].function))
				return true;
		}
	}
	return false;
}

static void note_counter(struct classifier *classifier, stack_id stack)
{
	if (classifier->counter_stacks.count >= CACHE_MAX)
		map_clear(&classifier->counter_stacks, NULL);
	map_put(&classifier->counter_stacks, stack, 0, classifier);
}

/*
 * With no known name, the value decides. A taken lock's word is not 0, and all ones is how Rust
 * parks a thread. Unless its name says otherwise, the code may be a condition, which sleeps on a
 * counter: there a lock must always look like one, with two low flags or with flags in the top
 * bits. A word in the frames of the sleeper itself, or one of several, is only a way to be woken.
 */
static bool looks_like_lock(struct classifier *classifier, stack_id stack,
			    const struct futex_call *call)
{
	if (futex_op_locks_pi(call->op))
		return true;
	if (call->value == UINT32_MAX || call->word_count ||
	    call->address - call->sample.sp < OWN_FRAMES_BYTES)
		return false;

	bool is_counter =
		call->value == 0 || (call->value > LOW_FLAGS && call->value <= FUTEX_TID_MASK);

	if (!is_counter && !map_get(&classifier->counter_stacks, stack, 0))
		return true;
	if (is_in_lock_function(classifier->names, names_stack(classifier->names, stack)))
		return call->value != 0;
	if (stack)
		note_counter(classifier, stack);
	return false;
}

static void apply_wait(const struct definition *definition, struct sleep *sleep)
{
	sleep->definition = definition;
	sleep->op = op_of_acquire(definition->type, definition->is_read);
	sleep->offset += definition->offset;
	/* No wake by the waiter will show when such a wait is over. */
	if (definition->is_waiters_word || sleep->sequel == SEQUEL_NEVER)
		sleep->sequel = SEQUEL_IN_ROUNDS;
}

struct sleep runtime_sleep(struct classifier *classifier, stack_id *stack,
			   const struct futex_call *call)
{
	const struct definition *definition = define_stack(classifier, stack, call);
	struct sleep sleep = plain_sleep(call);

	if (!definition && !looks_like_lock(classifier, *stack, call))
		return (struct sleep){ .op = OP_COND_WAIT, .is_unknown = true };
	if (definition && definition->kind != DEFINE_WAIT)
		return (struct sleep){ .op = definition->kind == DEFINE_IDLE
						     ? OP_COND_WAIT
						     : op_of_acquire(definition->type, false),
				       .is_idle = definition->kind == DEFINE_IDLE };
	if (definition)
		apply_wait(definition, &sleep);
	return sleep;
}

void runtime_refine(struct classifier *classifier, stack_id *stack, const struct futex_call *call,
		    struct sleep *sleep)
{
	const struct definition *definition = define_by_symbols(classifier, stack, call);

	if (definition && definition->kind == DEFINE_WAIT)
		apply_wait(definition, sleep);
	sleep->is_idle = definition && definition->kind == DEFINE_IDLE;
}

stack_id runtime_wake_stack(struct classifier *classifier, stack_id stack)
{
	define_by_symbols(classifier, &stack, NULL);
	return stack;
}
