// SPDX-License-Identifier: GPL-2.0
/*
 * pool PROCESSES THREADS: so many processes, each with so many threads that wait for work. After
 * the gate, every thread waits once for a lock that the first process holds for 20 ms more.
 */
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "sample.h"

static struct {
	pthread_mutex_t lock;
	sem_t work;
	atomic_long idle, asking;
} * pool;

static SITE void *serve(void *unused)
{
	pool->idle++;
	must(sem_wait(&pool->work));
	pool->asking++;
	must(pthread_mutex_lock(&pool->lock));
	must(pthread_mutex_unlock(&pool->lock));
	return unused;
}

static void run_process(long threads)
{
	pthread_attr_t small;
	pthread_t thread;

	must(prctl(PR_SET_PDEATHSIG, SIGKILL));
	must(pthread_attr_init(&small));
	must(pthread_attr_setstacksize(&small, 256 << 10));
	for (long i = 1; i < threads; i++)
		must(pthread_create(&thread, &small, serve, NULL));
	serve(NULL);
	pthread_exit(NULL);
}

int main(int argc, char **argv)
{
	long processes = argument(argc, argv, 1, 1), threads = argument(argc, argv, 2, 20);
	pthread_mutexattr_t shared;

	pool = mmap(NULL, sizeof(*pool), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	must(pool == MAP_FAILED ? -1 : pthread_mutexattr_init(&shared));
	must(pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED));
	must(pthread_mutex_init(&pool->lock, &shared));
	must(sem_init(&pool->work, true, 0));
	for (long i = 0; i < processes; i++) {
		pid_t child = fork();

		must(child < 0 ? -1 : 0);
		if (!child)
			run_process(threads);
	}
	await(pool->idle == processes * threads);
	pass_gate();
	must(pthread_mutex_lock(&pool->lock));
	for (long i = 0; i < processes * threads; i++)
		must(sem_post(&pool->work));
	await(pool->asking == processes * threads);
	sleep_for(20 * MS);
	must(pthread_mutex_unlock(&pool->lock));
	while (wait(NULL) > 0)
		continue;
	report("waiters", processes * threads);
	return 0;
}
