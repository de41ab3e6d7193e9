// SPDX-License-Identifier: GPL-2.0
#include "source/futex/layouts.h"

#include <string.h>

/* The frames of a condition wait end well within this much stack. */
#define GLIBC_COND_FRAME_BYTES 320
_Static_assert(GLIBC_COND_FRAME_BYTES <= FILTER_TOP_WORDS * sizeof(uint64_t),
	       "the filter sends less");

struct sleep plain_sleep(const struct futex_call *call)
{
	struct sleep sleep = { .op = OP_FUTEX_WAIT, .sequel = SEQUEL_SOON };

	if (futex_op_locks_pi(call->op))
		sleep.sequel = SEQUEL_NEVER;
	else if (call->value == WORD_CONTENDED)
		sleep.sequel = SEQUEL_UNTIL_WAKE;
	return sleep;
}

static struct sleep glibc_mutex(const struct futex_call *call)
{
	return (struct sleep){
		.op = OP_MUTEX_LOCK,
		.sequel = futex_op_locks_pi(call->op) ? SEQUEL_NEVER : SEQUEL_UNTIL_WAKE,
		.names_owner = true,
	};
}

/* The lock is aligned to 8 bytes, and its first word counts readers from bit 3 up. */
static struct sleep glibc_rwlock(const struct futex_call *call)
{
	struct sleep sleep = { .op = OP_RWLOCK_WRLOCK, .names_owner = true };

	if (call->address % 8) {
		sleep.offset = GLIBC_RWLOCK_WRITERS;
		sleep.sequel = SEQUEL_UNTIL_WAKE;
	} else if (call->value == GLIBC_PHASE_READ) {
		sleep.offset = GLIBC_RWLOCK_PHASE;
		sleep.held_by_readers = true;
	} else if (call->value == GLIBC_PHASE_WRITE) {
		sleep.op = OP_RWLOCK_RDLOCK;
		sleep.offset = GLIBC_RWLOCK_PHASE;
	} else {
		sleep.op = OP_RWLOCK_RDLOCK;
		sleep.sequel = SEQUEL_SOON;
		sleep.held_by_readers = true;
	}
	return sleep;
}

static bool frames_hold(const struct stack_sample *sample, uint64_t pointer)
{
	size_t size = MIN(sample->size, GLIBC_COND_FRAME_BYTES);

	return size && memmem(sample->bytes, size, &pointer, sizeof(pointer));
}

/*
 * glibc 2.41 moved the pair of words that waiters sleep on, and distributions backport that, so the
 * version does not tell. But a waiter keeps the condition's address in its frame, for cancellation.
 */
static struct sleep glibc_cond(const struct futex_call *call, uint32_t *cond_offset)
{
	uint32_t within_pair = call->address % 8;
	uint64_t pair = call->address - within_pair;

	if (!*cond_offset) {
		bool is_old = frames_hold(&call->sample, pair - GLIBC_COND_SIGNALS_OLD);
		bool is_new = frames_hold(&call->sample, pair - GLIBC_COND_SIGNALS_NEW);

		if (is_old != is_new)
			*cond_offset = is_old ? GLIBC_COND_SIGNALS_OLD : GLIBC_COND_SIGNALS_NEW;
	}
	return (struct sleep){
		.op = OP_COND_WAIT,
		.offset = (*cond_offset ? *cond_offset : GLIBC_COND_SIGNALS_OLD) + within_pair,
	};
}

/*
 * Before 2.33 the sleep on the condition itself could be a plain FUTEX_WAIT too: for 0, or before
 * 2.25 on a word that is not aligned as a mutex is.
 */
static bool retakes_mutex(const struct futex_call *call)
{
	return futex_op_locks_pi(call->op) ||
	       (futex_command(call->op) == FUTEX_WAIT && call->value && call->address % 8 == 0);
}

/*
 * A waiter that times out takes the condition's own lock, and sleeps on that just as on a mutex.
 * Its frame has the addresses of both the condition and its mutex.
 */
static bool takes_guard(const struct futex_call *call)
{
	uint64_t signals = call->address + GLIBC_COND_GUARD;

	return !frames_hold(&call->sample, call->address) &&
	       (frames_hold(&call->sample, signals - GLIBC_COND_SIGNALS_OLD) ||
		frames_hold(&call->sample, signals - GLIBC_COND_SIGNALS_NEW));
}

/* The sleeps that are the same in every library. */
static struct sleep common_sleep(enum op function, const struct futex_call *call)
{
	/* A signaller or a destroyer that waits for waiters to move on takes no lock. */
	if (function != OP_NONE && op_table[function].action != ACTION_ACQUIRE)
		return (struct sleep){ .op = OP_NONE };

	switch (op_table[function].type) {
	case LOCK_COND:
		return (struct sleep){ .op = OP_COND_WAIT };
	case LOCK_SEM:
		return (struct sleep){ .op = OP_SEM_WAIT };
	case LOCK_BARRIER:
		return (struct sleep){ .op = OP_BARRIER_WAIT };
	case LOCK_JOIN:
		return (struct sleep){ .op = OP_JOIN };
	default:
		return plain_sleep(call);
	}
}

struct sleep glibc_sleep(enum op function, const struct futex_call *call, uint32_t *cond_offset)
{
	if (op_table[function].action != ACTION_ACQUIRE)
		return common_sleep(function, call);

	switch (op_table[function].type) {
	case LOCK_MUTEX:
		return glibc_mutex(call);
	case LOCK_RWLOCK:
		return glibc_rwlock(call);
	case LOCK_COND:
		if (!retakes_mutex(call))
			return glibc_cond(call, cond_offset);
		return takes_guard(call) ? (struct sleep){ .op = OP_NONE } : glibc_mutex(call);
	case LOCK_BARRIER:
		return (struct sleep){ .op = OP_BARRIER_WAIT,
				       .offset = call->address % 8 ? GLIBC_BARRIER_ROUND : 0 };
	default:
		return common_sleep(function, call);
	}
}

/* These locks start with a lock of their own, which they wait for in a helper function. */
struct sleep old_glibc_sleep(enum op function, const struct futex_call *call, size_t depth)
{
	const struct op_info *info = &op_table[function];
	bool is_on_guard = depth == 1 && call->value == WORD_CONTENDED && call->address % 8 == 0;

	if (info->action == ACTION_ACQUIRE && info->type == LOCK_RWLOCK)
		return (struct sleep){
			.op = op_of_acquire(LOCK_RWLOCK, info->is_read),
			.offset = is_on_guard	  ? 0
				  : info->is_read ? GLIBC_OLD_RWLOCK_READERS
						  : GLIBC_OLD_RWLOCK_WRITERS,
			.names_owner = true,
		};
	if (info->action != ACTION_ACQUIRE || info->type != LOCK_COND)
		return glibc_sleep(function, call, &(uint32_t){ 0 });
	if (call->address % 8)
		return (struct sleep){ .op = OP_COND_WAIT, .offset = GLIBC_OLD_COND_FUTEX };
	return is_on_guard ? (struct sleep){ .op = OP_NONE } : glibc_mutex(call);
}

struct sleep musl_sleep(enum op function, const struct futex_call *call)
{
	if (op_table[function].action != ACTION_ACQUIRE)
		return common_sleep(function, call);

	struct sleep sleep = plain_sleep(call);

	switch (op_table[function].type) {
	case LOCK_MUTEX:
		sleep.op = OP_MUTEX_LOCK;
		sleep.offset = MUSL_MUTEX_WORD;
		return sleep;
	case LOCK_RWLOCK:
		sleep.op = op_table[function].is_read ? OP_RWLOCK_RDLOCK : OP_RWLOCK_WRLOCK;
		sleep.held_by_readers = call->value != MUSL_RWLOCK_WRITTEN;
		return sleep;
	default:
		return common_sleep(function, call);
	}
}
