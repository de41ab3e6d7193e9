// SPDX-License-Identifier: GPL-2.0
#include "locks/functions.h"

/* C11's mtx_* and cnd_* are missing on purpose: in glibc they call these. */
const struct libc_function libc_functions[] = {
	{ "pthread_mutex_lock", OP_MUTEX_LOCK },
	{ "pthread_mutex_trylock", OP_MUTEX_TRYLOCK },
	{ "pthread_mutex_timedlock", OP_MUTEX_TIMEDLOCK },
	{ "pthread_mutex_clocklock", OP_MUTEX_TIMEDLOCK },
	{ "pthread_mutex_unlock", OP_MUTEX_UNLOCK },
	{ "pthread_mutex_init", OP_MUTEX_INIT },
	{ "pthread_mutex_destroy", OP_MUTEX_DESTROY },
	{ "pthread_rwlock_rdlock", OP_RWLOCK_RDLOCK },
	{ "pthread_rwlock_tryrdlock", OP_RWLOCK_TRYRDLOCK },
	{ "pthread_rwlock_timedrdlock", OP_RWLOCK_TIMEDRDLOCK },
	{ "pthread_rwlock_clockrdlock", OP_RWLOCK_TIMEDRDLOCK },
	{ "pthread_rwlock_wrlock", OP_RWLOCK_WRLOCK },
	{ "pthread_rwlock_trywrlock", OP_RWLOCK_TRYWRLOCK },
	{ "pthread_rwlock_timedwrlock", OP_RWLOCK_TIMEDWRLOCK },
	{ "pthread_rwlock_clockwrlock", OP_RWLOCK_TIMEDWRLOCK },
	{ "pthread_rwlock_unlock", OP_RWLOCK_UNLOCK },
	{ "pthread_rwlock_init", OP_RWLOCK_INIT },
	{ "pthread_rwlock_destroy", OP_RWLOCK_DESTROY },
	{ "pthread_spin_lock", OP_SPIN_LOCK },
	{ "pthread_spin_trylock", OP_SPIN_TRYLOCK },
	{ "pthread_spin_unlock", OP_SPIN_UNLOCK },
	{ "pthread_spin_init", OP_SPIN_INIT },
	{ "pthread_spin_destroy", OP_SPIN_DESTROY },
	{ "pthread_cond_wait", OP_COND_WAIT },
	{ "pthread_cond_timedwait", OP_COND_TIMEDWAIT },
	{ "pthread_cond_clockwait", OP_COND_TIMEDWAIT },
	{ "pthread_cond_signal", OP_COND_SIGNAL },
	{ "pthread_cond_broadcast", OP_COND_BROADCAST },
	{ "pthread_cond_init", OP_COND_INIT },
	{ "pthread_cond_destroy", OP_COND_DESTROY },
	{ "sem_wait", OP_SEM_WAIT },
	{ "sem_trywait", OP_SEM_TRYWAIT },
	{ "sem_timedwait", OP_SEM_TIMEDWAIT },
	{ "sem_clockwait", OP_SEM_TIMEDWAIT },
	{ "sem_post", OP_SEM_POST },
	{ "sem_init", OP_SEM_INIT },
	{ "sem_destroy", OP_SEM_DESTROY },
	{ "pthread_barrier_wait", OP_BARRIER_WAIT },
	{ "pthread_barrier_init", OP_BARRIER_INIT },
	{ "pthread_barrier_destroy", OP_BARRIER_DESTROY },
	{ "pthread_join", OP_JOIN },
	{ "pthread_timedjoin_np", OP_JOIN },
	{ "pthread_clockjoin_np", OP_JOIN },
};

const size_t libc_function_count = ARRAY_SIZE(libc_functions);

const struct libc_signature libc_signatures[] = {
	/* Before 2.34, libc only has stubs that forward to libpthread, and none for trylock. */
	{ "libc.so.6", "pthread_mutex_trylock" },
	{ "libpthread.so.0", "pthread_mutex_trylock" },
	{ NULL, "__libc_setup_tls" },
	{ NULL, "__dls3", .is_musl = true },
	{ NULL, "__init_libc", .is_musl = true },
};

const size_t libc_signature_count = ARRAY_SIZE(libc_signatures);

enum op op_with_deadline(enum op op)
{
	static const enum op timed[OP_COUNT] = {
		[OP_MUTEX_LOCK] = OP_MUTEX_TIMEDLOCK,
		[OP_RWLOCK_RDLOCK] = OP_RWLOCK_TIMEDRDLOCK,
		[OP_RWLOCK_WRLOCK] = OP_RWLOCK_TIMEDWRLOCK,
		[OP_COND_WAIT] = OP_COND_TIMEDWAIT,
		[OP_SEM_WAIT] = OP_SEM_TIMEDWAIT,
		[OP_FUTEX_WAIT] = OP_FUTEX_TIMEDWAIT,
	};

	return timed[op] ?: op;
}
