/* SPDX-License-Identifier: GPL-2.0 */
/* The lock operations that splat knows, whatever engine saw them. */
#pragma once

#include "base/base.h"

enum lock_type {
	LOCK_MUTEX,
	LOCK_RWLOCK,
	LOCK_SPIN,
	LOCK_COND,
	LOCK_SEM,
	LOCK_BARRIER,
	LOCK_FUTEX, /* any other lock in memory, seen only by its waits */
	LOCK_JOIN,  /* waiting for a thread to end; likewise */
	LOCK_FILE,  /* flock() and fcntl(); likewise */
	LOCK_TYPE_COUNT,
};

/* Sets of types are bit masks. */
#define LOCK_TYPE_BIT(type) (1U << (type))
#define LOCK_TYPES_ALL (LOCK_TYPE_BIT(LOCK_TYPE_COUNT) - 1)
#define LOCK_TYPES_DEFAULT                                                                   \
	(LOCK_TYPE_BIT(LOCK_MUTEX) | LOCK_TYPE_BIT(LOCK_RWLOCK) | LOCK_TYPE_BIT(LOCK_SPIN) | \
	 LOCK_TYPE_BIT(LOCK_FUTEX) | LOCK_TYPE_BIT(LOCK_FILE))
/* No producer counts these. */
#define LOCK_TYPES_UNCOUNTED \
	(LOCK_TYPE_BIT(LOCK_FUTEX) | LOCK_TYPE_BIT(LOCK_JOIN) | LOCK_TYPE_BIT(LOCK_FILE))

/* Nothing depends on the order of these or of the types, but OP_NONE is 0. */
enum op {
	OP_NONE,
	OP_MUTEX_LOCK,
	OP_MUTEX_TRYLOCK,
	OP_MUTEX_TIMEDLOCK, /* every "timed" operation covers its "clock" twin */
	OP_MUTEX_UNLOCK,
	OP_MUTEX_INIT,
	OP_MUTEX_DESTROY,
	OP_RWLOCK_RDLOCK,
	OP_RWLOCK_TRYRDLOCK,
	OP_RWLOCK_TIMEDRDLOCK,
	OP_RWLOCK_WRLOCK,
	OP_RWLOCK_TRYWRLOCK,
	OP_RWLOCK_TIMEDWRLOCK,
	OP_RWLOCK_UNLOCK,
	OP_RWLOCK_INIT,
	OP_RWLOCK_DESTROY,
	OP_SPIN_LOCK,
	OP_SPIN_TRYLOCK,
	OP_SPIN_UNLOCK,
	OP_SPIN_INIT,
	OP_SPIN_DESTROY,
	OP_SPIN_UNLOCK_OR_INIT, /* where the two are one function */
	OP_COND_WAIT,
	OP_COND_TIMEDWAIT,
	OP_COND_SIGNAL,
	OP_COND_BROADCAST,
	OP_COND_INIT,
	OP_COND_DESTROY,
	OP_SEM_WAIT,
	OP_SEM_TRYWAIT,
	OP_SEM_TIMEDWAIT,
	OP_SEM_POST,
	OP_SEM_INIT,
	OP_SEM_DESTROY,
	OP_BARRIER_WAIT,
	OP_BARRIER_INIT,
	OP_BARRIER_DESTROY,
	OP_FUTEX_WAIT,
	OP_FUTEX_TIMEDWAIT,
	OP_FUTEX_WAKE,
	OP_JOIN,
	OP_FILE_LOCK,
	OP_FILE_RANGE_LOCK,
	OP_FILE_UNLOCK,
	OP_FREE, /* of heap memory, which ends the locks in it; traced only for the lock order */
	OP_COUNT,
};

enum op_action {
	ACTION_NONE,
	ACTION_ACQUIRE, /* the only action whose return is traced */
	ACTION_RELEASE,
	ACTION_INIT,
	ACTION_DESTROY,
};

struct op_info {
	/* What probes write, and so what other recorders store. A number never changes its meaning.
	 */
	uint8_t number;
	const char *name; /* "mutex_lock" */
	enum lock_type type;
	enum op_action action;
	bool is_try;
	bool is_timed;
	bool is_read;
};

/* It is here so that the compiler can look up a constant operation, in the preload library too. */
static const struct op_info op_table[OP_COUNT] = {
	[OP_NONE] = { 0, "none", LOCK_FUTEX, ACTION_NONE },
	[OP_MUTEX_LOCK] = { 1, "mutex_lock", LOCK_MUTEX, ACTION_ACQUIRE },
	[OP_MUTEX_TRYLOCK] = { 2, "mutex_trylock", LOCK_MUTEX, ACTION_ACQUIRE, .is_try = true },
	[OP_MUTEX_TIMEDLOCK] = { 3, "mutex_timedlock", LOCK_MUTEX, ACTION_ACQUIRE,
				 .is_timed = true },
	[OP_MUTEX_UNLOCK] = { 4, "mutex_unlock", LOCK_MUTEX, ACTION_RELEASE },
	[OP_MUTEX_INIT] = { 5, "mutex_init", LOCK_MUTEX, ACTION_INIT },
	[OP_MUTEX_DESTROY] = { 6, "mutex_destroy", LOCK_MUTEX, ACTION_DESTROY },
	[OP_RWLOCK_RDLOCK] = { 7, "rwlock_rdlock", LOCK_RWLOCK, ACTION_ACQUIRE, .is_read = true },
	[OP_RWLOCK_TRYRDLOCK] = { 8, "rwlock_tryrdlock", LOCK_RWLOCK, ACTION_ACQUIRE,
				  .is_try = true, .is_read = true },
	[OP_RWLOCK_TIMEDRDLOCK] = { 9, "rwlock_timedrdlock", LOCK_RWLOCK, ACTION_ACQUIRE,
				    .is_timed = true, .is_read = true },
	[OP_RWLOCK_WRLOCK] = { 10, "rwlock_wrlock", LOCK_RWLOCK, ACTION_ACQUIRE },
	[OP_RWLOCK_TRYWRLOCK] = { 11, "rwlock_trywrlock", LOCK_RWLOCK, ACTION_ACQUIRE,
				  .is_try = true },
	[OP_RWLOCK_TIMEDWRLOCK] = { 12, "rwlock_timedwrlock", LOCK_RWLOCK, ACTION_ACQUIRE,
				    .is_timed = true },
	[OP_RWLOCK_UNLOCK] = { 13, "rwlock_unlock", LOCK_RWLOCK, ACTION_RELEASE },
	[OP_RWLOCK_INIT] = { 14, "rwlock_init", LOCK_RWLOCK, ACTION_INIT },
	[OP_RWLOCK_DESTROY] = { 15, "rwlock_destroy", LOCK_RWLOCK, ACTION_DESTROY },
	[OP_SPIN_LOCK] = { 16, "spin_lock", LOCK_SPIN, ACTION_ACQUIRE },
	[OP_SPIN_TRYLOCK] = { 17, "spin_trylock", LOCK_SPIN, ACTION_ACQUIRE, .is_try = true },
	[OP_SPIN_UNLOCK] = { 18, "spin_unlock", LOCK_SPIN, ACTION_RELEASE },
	[OP_SPIN_INIT] = { 19, "spin_init", LOCK_SPIN, ACTION_INIT },
	[OP_SPIN_DESTROY] = { 20, "spin_destroy", LOCK_SPIN, ACTION_DESTROY },
	[OP_SPIN_UNLOCK_OR_INIT] = { 21, "spin_unlock_or_init", LOCK_SPIN, ACTION_RELEASE },
	[OP_COND_WAIT] = { 22, "cond_wait", LOCK_COND, ACTION_ACQUIRE },
	[OP_COND_TIMEDWAIT] = { 23, "cond_timedwait", LOCK_COND, ACTION_ACQUIRE, .is_timed = true },
	[OP_COND_SIGNAL] = { 24, "cond_signal", LOCK_COND, ACTION_RELEASE },
	[OP_COND_BROADCAST] = { 25, "cond_broadcast", LOCK_COND, ACTION_RELEASE },
	[OP_COND_INIT] = { 26, "cond_init", LOCK_COND, ACTION_INIT },
	[OP_COND_DESTROY] = { 27, "cond_destroy", LOCK_COND, ACTION_DESTROY },
	[OP_SEM_WAIT] = { 28, "sem_wait", LOCK_SEM, ACTION_ACQUIRE },
	[OP_SEM_TRYWAIT] = { 29, "sem_trywait", LOCK_SEM, ACTION_ACQUIRE, .is_try = true },
	[OP_SEM_TIMEDWAIT] = { 30, "sem_timedwait", LOCK_SEM, ACTION_ACQUIRE, .is_timed = true },
	[OP_SEM_POST] = { 31, "sem_post", LOCK_SEM, ACTION_RELEASE },
	[OP_SEM_INIT] = { 32, "sem_init", LOCK_SEM, ACTION_INIT },
	[OP_SEM_DESTROY] = { 33, "sem_destroy", LOCK_SEM, ACTION_DESTROY },
	[OP_BARRIER_WAIT] = { 34, "barrier_wait", LOCK_BARRIER, ACTION_ACQUIRE },
	[OP_BARRIER_INIT] = { 35, "barrier_init", LOCK_BARRIER, ACTION_INIT },
	[OP_BARRIER_DESTROY] = { 36, "barrier_destroy", LOCK_BARRIER, ACTION_DESTROY },
	[OP_FUTEX_WAIT] = { 37, "futex_wait", LOCK_FUTEX, ACTION_ACQUIRE },
	[OP_FUTEX_TIMEDWAIT] = { 38, "futex_timedwait", LOCK_FUTEX, ACTION_ACQUIRE,
				 .is_timed = true },
	[OP_FUTEX_WAKE] = { 39, "futex_wake", LOCK_FUTEX, ACTION_RELEASE },
	[OP_JOIN] = { 40, "join", LOCK_JOIN, ACTION_ACQUIRE },
	[OP_FILE_LOCK] = { 41, "file_lock", LOCK_FILE, ACTION_ACQUIRE },
	/* All ranges of a file count as one lock, so a cycle among such waits is no deadlock. */
	[OP_FILE_RANGE_LOCK] = { 42, "file_range_lock", LOCK_FILE, ACTION_ACQUIRE,
				 .is_timed = true },
	[OP_FILE_UNLOCK] = { 43, "file_unlock", LOCK_FILE, ACTION_RELEASE },
	[OP_FREE] = { 44, "free", LOCK_MUTEX, ACTION_DESTROY },
};

extern const char *const lock_type_names[LOCK_TYPE_COUNT];

/* Whether a task can hold a lock of this type. Waits for the other types are usually idleness. */
static inline bool lock_type_has_holder(enum lock_type type)
{
	return LOCK_TYPES_DEFAULT & LOCK_TYPE_BIT(type);
}

/* The operation that takes a lock of this type and waits for as long as need be. */
enum op op_of_acquire(enum lock_type type, bool is_read);
/* The one that gives up at once, for a mutex, an rwlock or a spinlock. */
enum op op_of_try(enum lock_type type, bool is_read);
/* The one that lets go of it, or that wakes those who wait for it. */
enum op op_of_release(enum lock_type type);

/* Whether figures for these types need the operation: a condition wait also frees a mutex. */
bool op_is_needed(enum op op, unsigned int types);
