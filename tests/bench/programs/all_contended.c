// SPDX-License-Identifier: GPL-2.0
/* all_contended COUNT: that many mutexes, for each of which a second thread has to wait once. */
#include <stdatomic.h>

#include "sample.h"

static pthread_mutex_t *locks;
static long count;
static atomic_long taken;

static SITE void *follow(void *unused)
{
	for (long i = 0; i < count; i++) {
		while (atomic_load(&taken) <= i)
			sched_yield();
		must(pthread_mutex_lock(&locks[i]));
		must(pthread_mutex_unlock(&locks[i]));
	}
	return unused;
}

static SITE void lead(void)
{
	for (long i = 0; i < count; i++) {
		must(pthread_mutex_lock(&locks[i]));
		atomic_store(&taken, i + 1);
		/* glibc's word is 2 once a waiter has come. */
		while (__atomic_load_n(&locks[i].__data.__lock, __ATOMIC_RELAXED) != 2)
			sched_yield();
		must(pthread_mutex_unlock(&locks[i]));
	}
}

int main(int argc, char **argv)
{
	pthread_t follower;

	count = argument(argc, argv, 1, 1000);
	locks = calloc(count, sizeof(pthread_mutex_t));
	must(locks ? 0 : ENOMEM);
	must(pthread_create(&follower, NULL, follow, NULL));
	lead();
	must(pthread_join(follower, NULL));
	free(locks);
	return 0;
}
