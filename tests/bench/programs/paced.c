// SPDX-License-Identifier: GPL-2.0
/*
 * paced steady|churn SECONDS [STALL_SECONDS]: a light load for long runs. Twenty times a second the
 * main thread locks a little and makes a worker wait. With churn, each round has a new worker and
 * new locks, and every tenth a child process. At the end a worker waits for STALL_SECONDS.
 */
#include <semaphore.h>
#include <sys/wait.h>

#include "sample.h"

#define ROUND_NS (50 * MS)
#define LOCKS_EACH_ROUND 12
#define ROUNDS_EACH_CHILD 10

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t lasting_locks[LOCKS_EACH_ROUND];
static sem_t round_begun;

static SITE void take_once(pthread_mutex_t *lock)
{
	must(pthread_mutex_lock(lock));
	must(pthread_mutex_unlock(lock));
}

static SITE void live_once(void)
{
	void *lock = malloc(sizeof(pthread_mutex_t));

	must(lock ? pthread_mutex_init(lock, NULL) : ENOMEM);
	take_once(lock);
	must(pthread_mutex_destroy(lock));
	free(lock);
}

static void *work_once(void *unused)
{
	take_once(&table_lock);
	for (int i = 0; i < LOCKS_EACH_ROUND; i++)
		live_once();
	return unused;
}

static void *work_always(void *unused)
{
	while (!sem_wait(&round_begun) || errno == EINTR) {
		take_once(&table_lock);
		for (int i = 0; i < LOCKS_EACH_ROUND; i++)
			take_once(&lasting_locks[i]);
	}
	return unused;
}

static void run_child(void)
{
	pid_t child = fork();

	must(child < 0 ? -1 : 0);
	if (!child) {
		live_once();
		_exit(0);
	}
	waitpid(child, NULL, 0);
}

static SITE void play_round(bool churns, uint64_t hold_ns)
{
	pthread_t worker = 0;

	must(pthread_mutex_lock(&table_lock));
	must(churns ? pthread_create(&worker, NULL, work_once, NULL) : sem_post(&round_begun));
	sleep_for(hold_ns);
	must(pthread_mutex_unlock(&table_lock));
	if (churns)
		must(pthread_join(worker, NULL));
}

int main(int argc, char **argv)
{
	bool churns = argc > 1 && !strcmp(argv[1], "churn");
	uint64_t end_ns = now_ns() + argument(argc, argv, 2, 10) * SECOND;
	pthread_t worker;

	must(sem_init(&round_begun, 0, 0));
	if (!churns)
		must(pthread_create(&worker, NULL, work_always, NULL));
	for (long round = 0; now_ns() < end_ns; round++) {
		play_round(churns, MS);
		if (churns && round % ROUNDS_EACH_CHILD == 0)
			run_child();
		sleep_for(ROUND_NS);
	}
	play_round(churns, argument(argc, argv, 3, 0) * SECOND);
	return 0;
}
