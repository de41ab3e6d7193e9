// SPDX-License-Identifier: GPL-2.0
/*
 * In each of ten rounds one thread holds a mutex and reads a rwlock, both on its stack, until
 * another has given up waiting for each. So nobody waits any more when they are released.
 */
#include "sample.h"

#define ROUNDS 10

static pthread_mutex_t *mutex;
static pthread_rwlock_t *rwlock;
static atomic_int held, given_up;

static SITE void hog(__attribute__((unused)) struct thread *self)
{
	pthread_mutex_t own_mutex = PTHREAD_MUTEX_INITIALIZER;
	pthread_rwlock_t own_rwlock = PTHREAD_RWLOCK_INITIALIZER;

	mutex = &own_mutex;
	rwlock = &own_rwlock;
	for (int round = 1; round <= ROUNDS; round++) {
		must(pthread_mutex_lock(mutex));
		must(pthread_rwlock_rdlock(rwlock));
		held = round;
		await(given_up == round);
		must(pthread_rwlock_unlock(rwlock));
		must(pthread_mutex_unlock(mutex));
	}
	mutex = NULL;
	rwlock = NULL;
}

int main(void)
{
	struct thread holder = { 0 };

	thread_start(&holder, "holder", hog);
	for (int round = 1; round <= ROUNDS; round++) {
		await(held == round);

		struct timespec soon = deadline_in(CLOCK_REALTIME, 2 * MS);

		must(pthread_mutex_timedlock(mutex, &soon) != ETIMEDOUT);
		soon = deadline_in(CLOCK_REALTIME, 2 * MS);
		must(pthread_rwlock_timedwrlock(rwlock, &soon) != ETIMEDOUT);
		given_up = round;
	}
	threads_join(&holder, 1);
	return EXIT_SUCCESS;
}
