// SPDX-License-Identifier: GPL-2.0
/*
 * outlive thread|child|grandchild ROUNDS
 *
 * In each round, takes turns on one CPU with a short-lived thread or child, outlives it, and then
 * takes survivor_lock 100 times. The kernel trades perf events between such tasks as they switch,
 * and the exit of one can then take the probes out of the other. With `grandchild`, each round is
 * that of `child` in a newborn process.
 */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t survivor_lock = PTHREAD_MUTEX_INITIALIZER;

static void *take_turns(void *turns)
{
	for (long i = 0; i < (long)turns; i++)
		sched_yield();
	return NULL;
}

static void outlive_thread(long turns)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, take_turns, (void *)turns))
		exit(1);
	take_turns((void *)turns);
	pthread_join(thread, NULL);
}

static void outlive_child(long turns)
{
	pid_t child = fork();

	take_turns((void *)turns);
	if (!child)
		_exit(0);
	waitpid(child, NULL, 0);
}

static void run_round(void (*outlive)(long turns), long round)
{
	outlive(round % 4);
	for (int i = 0; i < 100; i++) {
		pthread_mutex_lock(&survivor_lock);
		pthread_mutex_unlock(&survivor_lock);
	}
}

int main(int argc, char **argv)
{
	cpu_set_t one;

	if (argc != 3)
		return 64;
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	for (long round = 0; round < strtol(argv[2], NULL, 10); round++) {
		if (strcmp(argv[1], "grandchild") != 0) {
			run_round(strcmp(argv[1], "child") ? outlive_thread : outlive_child, round);
		} else if (fork()) {
			wait(NULL);
		} else {
			run_round(outlive_child, round);
			_exit(0);
		}
	}
	return 0;
}
