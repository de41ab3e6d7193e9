// SPDX-License-Identifier: GPL-2.0
#include "base/op.h"

const struct op_info op_table[OP_COUNT] = {
	[OP_NONE] = { "none", LOCK_FUTEX, ACTION_NONE },
	[OP_MUTEX_LOCK] = { "mutex_lock", LOCK_MUTEX, ACTION_ACQUIRE },
	[OP_MUTEX_TRYLOCK] = { "mutex_trylock", LOCK_MUTEX, ACTION_ACQUIRE, .is_try = true },
	[OP_MUTEX_TIMEDLOCK] = { "mutex_timedlock", LOCK_MUTEX, ACTION_ACQUIRE, .is_timed = true },
	[OP_MUTEX_UNLOCK] = { "mutex_unlock", LOCK_MUTEX, ACTION_RELEASE },
	[OP_MUTEX_INIT] = { "mutex_init", LOCK_MUTEX, ACTION_INIT },
	[OP_MUTEX_DESTROY] = { "mutex_destroy", LOCK_MUTEX, ACTION_DESTROY },
	[OP_RWLOCK_RDLOCK] = { "rwlock_rdlock", LOCK_RWLOCK, ACTION_ACQUIRE, .is_read = true },
	[OP_RWLOCK_TRYRDLOCK] = { "rwlock_tryrdlock", LOCK_RWLOCK, ACTION_ACQUIRE, .is_try = true,
				  .is_read = true },
	[OP_RWLOCK_TIMEDRDLOCK] = { "rwlock_timedrdlock", LOCK_RWLOCK, ACTION_ACQUIRE,
				    .is_timed = true, .is_read = true },
	[OP_RWLOCK_WRLOCK] = { "rwlock_wrlock", LOCK_RWLOCK, ACTION_ACQUIRE },
	[OP_RWLOCK_TRYWRLOCK] = { "rwlock_trywrlock", LOCK_RWLOCK, ACTION_ACQUIRE, .is_try = true },
	[OP_RWLOCK_TIMEDWRLOCK] = { "rwlock_timedwrlock", LOCK_RWLOCK, ACTION_ACQUIRE,
				    .is_timed = true },
	[OP_RWLOCK_UNLOCK] = { "rwlock_unlock", LOCK_RWLOCK, ACTION_RELEASE },
	[OP_RWLOCK_INIT] = { "rwlock_init", LOCK_RWLOCK, ACTION_INIT },
	[OP_RWLOCK_DESTROY] = { "rwlock_destroy", LOCK_RWLOCK, ACTION_DESTROY },
	[OP_SPIN_LOCK] = { "spin_lock", LOCK_SPIN, ACTION_ACQUIRE },
	[OP_SPIN_TRYLOCK] = { "spin_trylock", LOCK_SPIN, ACTION_ACQUIRE, .is_try = true },
	[OP_SPIN_UNLOCK] = { "spin_unlock", LOCK_SPIN, ACTION_RELEASE },
	[OP_SPIN_INIT] = { "spin_init", LOCK_SPIN, ACTION_INIT },
	[OP_SPIN_DESTROY] = { "spin_destroy", LOCK_SPIN, ACTION_DESTROY },
	[OP_SPIN_UNLOCK_OR_INIT] = { "spin_unlock_or_init", LOCK_SPIN, ACTION_RELEASE },
	[OP_COND_WAIT] = { "cond_wait", LOCK_COND, ACTION_ACQUIRE },
	[OP_COND_TIMEDWAIT] = { "cond_timedwait", LOCK_COND, ACTION_ACQUIRE, .is_timed = true },
	[OP_COND_SIGNAL] = { "cond_signal", LOCK_COND, ACTION_RELEASE },
	[OP_COND_BROADCAST] = { "cond_broadcast", LOCK_COND, ACTION_RELEASE },
	[OP_COND_INIT] = { "cond_init", LOCK_COND, ACTION_INIT },
	[OP_COND_DESTROY] = { "cond_destroy", LOCK_COND, ACTION_DESTROY },
	[OP_SEM_WAIT] = { "sem_wait", LOCK_SEM, ACTION_ACQUIRE },
	[OP_SEM_TRYWAIT] = { "sem_trywait", LOCK_SEM, ACTION_ACQUIRE, .is_try = true },
	[OP_SEM_TIMEDWAIT] = { "sem_timedwait", LOCK_SEM, ACTION_ACQUIRE, .is_timed = true },
	[OP_SEM_POST] = { "sem_post", LOCK_SEM, ACTION_RELEASE },
	[OP_SEM_INIT] = { "sem_init", LOCK_SEM, ACTION_INIT },
	[OP_SEM_DESTROY] = { "sem_destroy", LOCK_SEM, ACTION_DESTROY },
	[OP_BARRIER_WAIT] = { "barrier_wait", LOCK_BARRIER, ACTION_ACQUIRE },
	[OP_BARRIER_INIT] = { "barrier_init", LOCK_BARRIER, ACTION_INIT },
	[OP_BARRIER_DESTROY] = { "barrier_destroy", LOCK_BARRIER, ACTION_DESTROY },
	[OP_FUTEX_WAIT] = { "futex_wait", LOCK_FUTEX, ACTION_ACQUIRE },
	[OP_FUTEX_TIMEDWAIT] = { "futex_timedwait", LOCK_FUTEX, ACTION_ACQUIRE, .is_timed = true },
	[OP_FUTEX_WAKE] = { "futex_wake", LOCK_FUTEX, ACTION_RELEASE },
	[OP_JOIN] = { "join", LOCK_JOIN, ACTION_ACQUIRE },
};

const char *const lock_type_names[LOCK_TYPE_COUNT] = {
	[LOCK_MUTEX] = "mutex", [LOCK_RWLOCK] = "rwlock", [LOCK_SPIN] = "spin",
	[LOCK_COND] = "cond",	[LOCK_SEM] = "sem",	  [LOCK_BARRIER] = "barrier",
	[LOCK_FUTEX] = "futex", [LOCK_JOIN] = "join",
};

bool op_is_needed(enum op op, unsigned int types)
{
	if ((op == OP_COND_WAIT || op == OP_COND_TIMEDWAIT) && (types & LOCK_TYPE_BIT(LOCK_MUTEX)))
		return true;
	return types & LOCK_TYPE_BIT(op_table[op].type);
}
