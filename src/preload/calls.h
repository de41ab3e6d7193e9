/* SPDX-License-Identifier: GPL-2.0 */
/* What tracing does around each kind of call. */
#pragma once

#include "preload/tally.h"

/* An attempt to take a lock, or to get past a condition, semaphore or barrier. */
struct attempt {
	struct tracer *self;
	struct tally_key key;
	/* NULL when every operation is sent. */
	struct channel_tally *tally;
	uint16_t cell;
};

/* acquire.c */

/* Counts the attempt, or sends its call. `mutex` goes with a condition wait. */
struct attempt attempt_begin(struct tracer *self, struct tally_key key, pthread_mutex_t *mutex);
/* Counts or sends its result. */
void attempt_end(const struct attempt *attempt, int result, bool succeeded);
/* Notes the hold that a successful attempt has begun. */
void attempt_hold(const struct attempt *attempt, int result);

struct channel_record record_of_lock(enum record_kind kind, struct tally_key key, bool shareable);
/* A RECORD_CALL, without its time. Reads the lock. */
struct channel_record record_of_call(struct tracer *self, struct tally_key key);

void wait_begin(const struct attempt *attempt);
/* Does nothing unless a wait has begun. */
void wait_end(struct tracer *self, int result);

/* A whole call for a lock that has holders. */
int acquire_slowly(enum op op, void *lock, struct deadline deadline,
		   const struct call_frame *frame);
/* These three are the rest of an untimed one that has entered the first tracer, and leave it. */
int acquire_entered(enum op op, void *lock);
/* It also measures what finding the tally costs. */
int acquire_with_timing(enum op op, void *lock);
/* Its try gave `result`. */
int acquire_after_try(enum op op, void *lock, struct channel_tally *tally, int result);

/* release.c */

/* Longer than a sleeping thread takes to wake up. */
#define WAKE_UP_NS (50 * NS_PER_US)

/* A release that is counted, and whose record waits until the lock is free. */
struct release {
	struct channel_record record;
	bool is_sent;
	bool with_stack;
};

/* `hold` is the thread's entry for the lock, or NULL. */
void release_begin(struct tracer *self, struct release *release, struct tally_key key,
		   struct channel_hold *hold, uint64_t now);
/* Whether the real unlock is going to fail. */
bool release_is_refused(const struct tracer *self, enum op op, const void *lock);
/* A whole unlock. */
int release_slowly(enum op op, void *lock, const struct call_frame *frame);
/* The rest of one that has entered the first tracer at `now`, and leaves it. */
int release_entered(enum op op, void *lock, uint64_t now);
/* Likewise for one whose hold is counted and removed, but splat asked about. */
int release_watched(enum op op, void *lock, const struct channel_hold *hold);
/* Tells a mutex from others in its cell, alike in every process. */
uint64_t release_tag(uint64_t address, uint16_t cell);
/* A signal or a post: it frees others, and ends no hold. Before the real call. */
void release_count_signal(struct tracer *self, enum op op, void *lock);
/* After a successful init or destroy. `shareable` must be read while the lock is valid. */
void release_life(enum op op, const void *lock, bool shareable, const struct call_frame *frame);

HOT int begin_life(enum op op, const void *lock, int result, const struct call_frame *frame)
{
	if (!result)
		release_life(op, lock, real_is_shareable(op, lock), frame);
	return result;
}

HOT int end_life(enum op op, const void *lock, bool shareable, int result,
		 const struct call_frame *frame)
{
	if (!result)
		release_life(op, lock, shareable, frame);
	return result;
}

/* sleep.c */

int sleep_on_cond(const struct cond_functions *version, enum op op, pthread_cond_t *cond,
		  pthread_mutex_t *mutex, struct deadline deadline, const struct call_frame *frame);
int sleep_signal_cond(const struct cond_functions *version, enum op op, pthread_cond_t *cond,
		      const struct call_frame *frame);
int sleep_on_sem(enum op op, sem_t *sem, struct deadline deadline, const struct call_frame *frame);
int sleep_on_barrier(pthread_barrier_t *barrier, const struct call_frame *frame);

/* Whether glibc's trylock would differ from the call that the program made. */
HOT bool mutex_needs_care(const pthread_mutex_t *mutex)
{
	return mutex_kind(mutex) & (GLIBC_KIND_ROBUST | GLIBC_KIND_CEILING);
}

/* Takes the lock if the operation would get it without waiting. EBUSY if it would wait. */
HOT int acquire_try_plainly(enum op op, void *lock)
{
	if (type_of(op) == LOCK_SPIN)
		return real.pthread_spin_trylock(lock);
	if (type_of(op) == LOCK_RWLOCK)
		return op_is_read(op) ? real.pthread_rwlock_tryrdlock(lock)
				      : real.pthread_rwlock_trywrlock(lock);
	return real.pthread_mutex_trylock(lock);
}
