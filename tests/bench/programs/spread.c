// SPDX-License-Identifier: GPL-2.0
/* spread LOCKS THREADS: each thread takes each of the locks once. */
#include "sample.h"

#define MAX_THREADS 64

static pthread_mutex_t *locks;
static long count;

static SITE void take_all(struct thread *self)
{
	for (long i = 0; i < count; i++) {
		pthread_mutex_t *lock = &locks[(i + self->index * count / MAX_THREADS) % count];

		must(pthread_mutex_lock(lock));
		must(pthread_mutex_unlock(lock));
	}
}

int main(int argc, char **argv)
{
	static struct thread workers[MAX_THREADS];
	long threads = argument(argc, argv, 2, 4);

	count = argument(argc, argv, 1, 1000);
	locks = calloc(count, sizeof(pthread_mutex_t));
	must(locks && threads <= MAX_THREADS ? 0 : EINVAL);
	threads_start(workers, threads, "worker", take_all);
	threads_join(workers, threads);
	return 0;
}
