// SPDX-License-Identifier: GPL-2.0
/*
 * Debian's glibc is built without -fcf-protection. This library stands in for one that is, and
 * for the libpthread of before glibc 2.34. The lock word is where glibc has it.
 */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
	return __atomic_exchange_n(&mutex->__data.__lock, 1, __ATOMIC_ACQUIRE) ? EBUSY : 0;
}

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
	while (__atomic_exchange_n(&mutex->__data.__lock, 1, __ATOMIC_ACQUIRE))
		;
	return 0;
}

int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
	return __atomic_exchange_n(&mutex->__data.__lock, 0, __ATOMIC_RELEASE) ? 0 : EPERM;
}

static int (*next_barrier_wait)(pthread_barrier_t *barrier);

__attribute__((constructor)) static void find_next(void)
{
	next_barrier_wait = dlsym(RTLD_NEXT, "pthread_barrier_wait");
}

/* It leaves by a computed jump, so nothing shows where it returns from. */
int pthread_barrier_wait(pthread_barrier_t *barrier)
{
	return next_barrier_wait(barrier);
}
