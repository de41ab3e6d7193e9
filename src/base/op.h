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
	LOCK_FUTEX, /* any other lock built on futexes; only the futex engine sees it */
	LOCK_JOIN,  /* waiting for a thread to end; likewise */
	LOCK_TYPE_COUNT,
};

/* Sets of types are bit masks. */
#define LOCK_TYPE_BIT(type) (1U << (type))
#define LOCK_TYPES_ALL (LOCK_TYPE_BIT(LOCK_TYPE_COUNT) - 1)
#define LOCK_TYPES_DEFAULT                                                                   \
	(LOCK_TYPE_BIT(LOCK_MUTEX) | LOCK_TYPE_BIT(LOCK_RWLOCK) | LOCK_TYPE_BIT(LOCK_SPIN) | \
	 LOCK_TYPE_BIT(LOCK_FUTEX))

/* Other recorders store these numbers: append, never renumber. */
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
	const char *name; /* "mutex_lock" */
	enum lock_type type;
	enum op_action action;
	bool is_try;
	bool is_timed;
	bool is_read;
};

extern const struct op_info op_table[OP_COUNT];
extern const char *const lock_type_names[LOCK_TYPE_COUNT];

/* Whether a task can hold a lock of this type. Waits for the other types are usually idleness. */
static inline bool lock_type_has_holder(enum lock_type type)
{
	return LOCK_TYPES_DEFAULT & LOCK_TYPE_BIT(type);
}

/* Whether figures for these types need the operation: a condition wait also frees a mutex. */
bool op_is_needed(enum op op, unsigned int types);
