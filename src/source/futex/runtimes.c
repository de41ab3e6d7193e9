// SPDX-License-Identifier: GPL-2.0
#include "source/futex/runtimes.h"

#include <fnmatch.h>

#include "source/futex/layouts.h"

/* How far from the system call a runtime's own function may be. Unoptimised Rust needs most. */
#define RUNTIME_DEPTH 6
#define RUNTIME_PLACES_MAX 65536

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

/* The innermost frame that matches decides, and for one frame the first row. */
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

static const struct runtime_rule *find_rule(struct names *names, place_id place)
{
	const struct frame *frames;
	size_t count = names_frames(names, place, &frames);

	for (size_t i = 0; i < count; i++) {
		for (const struct runtime_rule *rule = rules; rule < rules + ARRAY_SIZE(rules);
		     rule++) {
			if (matches(rule->function, frames[i].function) ||
			    matches(rule->object, frames[i].object))
				return rule;
		}
	}
	return &no_rule;
}

static const struct runtime_rule *rule_of_place(struct classifier *classifier, place_id place)
{
	const struct runtime_rule *rule = map_get(&classifier->runtime_places, place, 0);

	if (rule)
		return rule;
	if (classifier->runtime_places.count >= RUNTIME_PLACES_MAX)
		map_clear(&classifier->runtime_places, NULL);
	rule = find_rule(classifier->names, place);
	map_put(&classifier->runtime_places, place, 0, (void *)rule);
	return rule;
}

static const struct runtime_rule *rule_of_stack(struct classifier *classifier, struct stack stack)
{
	for (size_t i = 0; i < MIN(stack.count, RUNTIME_DEPTH); i++) {
		const struct runtime_rule *rule = rule_of_place(classifier, stack.places[i]);

		/* Further out, a runtime's file has merely called the program's code. */
		if (rule->function || (rule->object && i == 0))
			return rule;
	}
	return NULL;
}

/*
 * With no known name, the value decides. A taken lock's word is not 0, and all ones is how Rust
 * parks a thread. Stripped code may be any runtime's condition, which sleeps on a counter: there a
 * lock must look like one, with a small constant or with waiter flags in the top bits.
 */
static bool looks_like_lock(struct names *names, struct stack stack, const struct futex_call *call)
{
	if (futex_op_locks_pi(call->op))
		return true;
	if (call->value == 0 || call->value == UINT32_MAX)
		return false;

	const struct frame *frame = stack.count ? names_frame(names, stack.places[0]) : NULL;

	return (frame && frame->function) || call->value <= WORD_CONTENDED ||
	       (call->value & ~(uint32_t)FUTEX_TID_MASK);
}

struct sleep runtime_sleep(struct classifier *classifier, stack_id id,
			   const struct futex_call *call)
{
	struct stack stack = names_stack(classifier->names, id);
	const struct runtime_rule *rule = rule_of_stack(classifier, stack);
	struct sleep sleep = plain_sleep(call);

	if (!rule) {
		if (looks_like_lock(classifier->names, stack, call))
			return sleep;
		return (struct sleep){ .op = OP_COND_WAIT };
	}
	if (rule->op != OP_FUTEX_WAIT && (!rule->lock_value || rule->lock_value != call->value))
		return (struct sleep){ .op = rule->op };
	sleep.offset = rule->offset;
	return sleep;
}
