// SPDX-License-Identifier: GPL-2.0
/*
 * Debian's glibc is built without -fcf-protection. This program stands in for one that is: it
 * defines the mutex functions itself, with the lock word where glibc has it.
 */
#include "sample.h"

#define ROUNDS 500

static pthread_mutex_t own_lock;

__attribute__((weak)) int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
	return __atomic_exchange_n(&mutex->__data.__lock, 1, __ATOMIC_ACQUIRE) ? EBUSY : 0;
}

__attribute__((weak)) int pthread_mutex_lock(pthread_mutex_t *mutex)
{
	while (__atomic_exchange_n(&mutex->__data.__lock, 1, __ATOMIC_ACQUIRE))
		sched_yield();
	return 0;
}

__attribute__((weak)) int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
	return __atomic_exchange_n(&mutex->__data.__lock, 0, __ATOMIC_RELEASE) ? 0 : EPERM;
}

int main(void)
{
	for (int i = 0; i < ROUNDS; i++) {
		must(pthread_mutex_lock(&own_lock));
		must(pthread_mutex_trylock(&own_lock) == EBUSY ? 0 : EINVAL);
		must(pthread_mutex_unlock(&own_lock));
	}
	report("own_lock.acquisitions", ROUNDS);
	report("own_lock.failures", ROUNDS);
	report("own_lock.releases", ROUNDS);
	return 0;
}
