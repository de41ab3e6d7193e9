// SPDX-License-Identifier: GPL-2.0
/*
 * healthy [ROUNDS]: nothing to find. Two threads each use a lock of their own, while a third idles
 * on a condition variable until they are done.
 */
#include "sample.h"

static pthread_mutex_t left_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t right_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t idle_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t all_done = PTHREAD_COND_INITIALIZER;
static atomic_bool is_done;
static long rounds;

static SITE void work(struct thread *self)
{
	pthread_mutex_t *lock = self->index ? &right_lock : &left_lock;

	for (long i = 0; i < rounds; i++) {
		must(pthread_mutex_lock(lock));
		must(pthread_mutex_unlock(lock));
		sleep_for(MS);
	}
}

static SITE void idle(struct thread *self)
{
	must(pthread_mutex_lock(&idle_lock));
	while (!is_done)
		must(timed(self, pthread_cond_wait(&all_done, &idle_lock)));
	must(pthread_mutex_unlock(&idle_lock));
}

int main(int argc, char **argv)
{
	static struct thread workers[2], idler;

	rounds = argument(argc, argv, 1, 200);
	pass_gate();
	thread_start(&idler, "idler", idle);
	await(is_blocked(&idler));
	threads_start(workers, 2, "worker", work);
	threads_join(workers, 2);
	is_done = true;
	must(pthread_cond_signal(&all_done));
	threads_join(&idler, 1);
	report_thread(&idler);
	report("left_lock.acquisitions", rounds);
	report("left_lock.contended", 0);
	report("right_lock.acquisitions", rounds);
	report("right_lock.contended", 0);
	report("idle_lock.contended", 0);
	return 0;
}
