// SPDX-License-Identifier: GPL-2.0
#include "source/futex/runtimes.h"

#include <fnmatch.h>

#include "source/futex/layouts.h"

/* How far from the system call a runtime's own function may be. Unoptimised Rust needs most. */
#define RUNTIME_DEPTH 6
#define CACHE_MAX 65536

enum reach {
	BY_SYMBOL,
	BY_ALL_FRAMES, /* inlined functions and the file's path too */
};

struct runtime_rule {
	/* A pattern for the function's name, or for the path of the file that made the call. */
	const char *function;
	const char *object;
	enum op op;
	/* Of the futex word within the lock. */
	uint32_t offset;
	/* If not 0, the same code also serves a lock, and sleeps on this value for it. */
	uint32_t lock_value;
};

/* The innermost function that matches decides, and for one function the first row. */
static const struct runtime_rule rules[] = {
	/* Rust. The modules have moved between releases, and newer names have angle brackets. */
	{ "*std::sys*Mutex*::lock_contended*", .op = OP_FUTEX_WAIT },
	{ "*std::sys*RwLock*::read_contended*", .op = OP_FUTEX_WAIT },
	{ "*std::sys*RwLock*::write_contended*", .op = OP_FUTEX_WAIT, .offset = 4 },
	{ "*std::sys*::once::*", .op = OP_FUTEX_WAIT },
	{ "*std::sys*Condvar*::wait*", .op = OP_COND_WAIT },
	{ "*std::sync::*Condvar*::wait*", .op = OP_COND_WAIT },
	{ "*std::sync::*Barrier*::wait*", .op = OP_BARRIER_WAIT },
	{ "*std::sys*Parker*::park*", .op = OP_COND_WAIT },
	{ "*std::thread::*park*", .op = OP_COND_WAIT },
	{ "*std::sync::mp[ms]c::*", .op = OP_COND_WAIT },
	/* parking_lot sleeps on a word of the thread's own, which stands for no one lock. */
	{ "*parking_lot*", .op = OP_COND_WAIT },
	/* Go parks goroutines without the kernel; only the runtime's own locks are seen. */
	{ "runtime.futex*", .op = OP_COND_WAIT, .lock_value = WORD_CONTENDED },
	/* C++: futures, and atomic waits with the latches and semaphores built on them. */
	{ "*std::__atomic_futex_unsigned*", .op = OP_COND_WAIT },
	{ "*__platform_wait*", .op = OP_COND_WAIT },
	{ "*std::__atomic_wait*", .op = OP_COND_WAIT },
	{ "*std::__detail::__wait*", .op = OP_COND_WAIT },
	{ "*__libcpp_atomic_wait*", .op = OP_COND_WAIT },
	/* OpenMP. A packaged libgomp has no names for its inner functions. */
	{ "gomp_*", .op = OP_BARRIER_WAIT, .lock_value = UINT32_MAX },
	{ .object = "*/libgomp*", .op = OP_BARRIER_WAIT, .lock_value = UINT32_MAX },
	/* glibc's own waits for work. */
	{ "*aio_suspend*", .op = OP_COND_WAIT },
	{ "*gai_suspend*", .op = OP_COND_WAIT },
};

/* Cached for a place that matches no rule. */
static const struct runtime_rule no_rule;

static bool matches(const char *pattern, const char *text)
{
	return pattern && text && !fnmatch(pattern, text, 0);
}

static const struct runtime_rule *rule_of_frame(const struct frame *frame)
{
	for (const struct runtime_rule *rule = rules; rule < rules + ARRAY_SIZE(rules); rule++) {
		if (matches(rule->function, frame->function) ||
		    matches(rule->object, frame->object))
			return rule;
	}
	return &no_rule;
}

static const struct runtime_rule *find_rule(struct names *names, place_id place, enum reach reach)
{
	if (reach == BY_SYMBOL)
		return rule_of_frame(&(struct frame){ .function = spaces_symbol(names, place) });

	const struct runtime_rule *rule = &no_rule;
	const struct frame *frames;
	size_t count = names_frames(names, place, &frames);

	for (size_t i = 0; i < count && rule == &no_rule; i++)
		rule = rule_of_frame(&frames[i]);
	return rule;
}

static void remember(struct map *cache, uint64_t a, uint64_t b, const struct runtime_rule *rule)
{
	if (cache->count >= CACHE_MAX)
		map_clear(cache, NULL);
	map_put(cache, a, b, (void *)rule);
}

static const struct runtime_rule *rule_of_place(struct classifier *classifier, place_id place,
						enum reach reach)
{
	const struct runtime_rule *rule = map_get(&classifier->runtime_places, place, reach);

	if (!rule) {
		rule = find_rule(classifier->names, place, reach);
		remember(&classifier->runtime_places, place, reach, rule);
	}
	return rule;
}

/* Symbols come first: loading a large program's DWARF takes long enough for the rings to fill. */
static const struct runtime_rule *rule_of_stack(struct classifier *classifier, struct stack stack)
{
	const struct runtime_rule *rule = &no_rule;

	for (size_t i = 0; i < MIN(stack.count, RUNTIME_DEPTH) && rule == &no_rule; i++)
		rule = rule_of_place(classifier, stack.places[i], BY_SYMBOL);
	if (rule == &no_rule && stack.count)
		rule = rule_of_place(classifier, stack.places[0], BY_ALL_FRAMES);
	return rule;
}

static bool is_named(struct names *names, struct stack stack)
{
	const struct frame *frame = stack.count ? names_frame(names, stack.places[0]) : NULL;

	return frame && frame->function;
}

/*
 * With no known name, the value decides. A taken lock's word is not 0, and all ones is how Rust
 * parks a thread. Stripped code may be any runtime's condition, which sleeps on a counter: there a
 * lock must always look like one, with a small constant or with waiter flags in the top bits.
 */
static bool looks_like_lock(struct classifier *classifier, stack_id stack,
			    const struct futex_call *call)
{
	if (futex_op_locks_pi(call->op))
		return true;
	if (call->value == UINT32_MAX)
		return false;
	if (is_named(classifier->names, names_stack(classifier->names, stack)))
		return call->value != 0;

	bool is_counter =
		call->value == 0 || (call->value > WORD_CONTENDED && call->value <= FUTEX_TID_MASK);

	if (is_counter && stack)
		remember(&classifier->counter_stacks, stack, 0, &no_rule);
	return !is_counter && !map_get(&classifier->counter_stacks, stack, 0);
}

struct sleep runtime_sleep(struct classifier *classifier, stack_id id,
			   const struct futex_call *call)
{
	struct stack stack = names_stack(classifier->names, id);
	const struct runtime_rule *rule = rule_of_stack(classifier, stack);
	struct sleep sleep = plain_sleep(call);

	if (rule == &no_rule) {
		if (looks_like_lock(classifier, id, call))
			return sleep;
		return (struct sleep){ .op = OP_COND_WAIT };
	}
	if (rule->op != OP_FUTEX_WAIT && (!rule->lock_value || rule->lock_value != call->value))
		return (struct sleep){ .op = rule->op };
	sleep.offset = rule->offset;
	return sleep;
}
