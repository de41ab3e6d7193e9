// SPDX-License-Identifier: GPL-2.0
/*
 * many WHAT COUNT: a program that is large in one way. Each thing takes a lock once.
 *   locks      that many mutexes at once
 *   lives      one address, initialised and destroyed that often
 *   threads    short threads, a few at a time
 *   live       threads that are all alive together, and are so at the gate
 *   processes  short children, a few at a time
 */
#include <sys/wait.h>

#include "sample.h"

#define AT_A_TIME 8

static pthread_mutex_t common_lock = PTHREAD_MUTEX_INITIALIZER;
static int start_pipe[2];

static SITE void take_once(pthread_mutex_t *lock)
{
	must(pthread_mutex_lock(lock));
	must(pthread_mutex_unlock(lock));
}

static SITE void many_locks(long count)
{
	pthread_mutex_t *locks = calloc(count, sizeof(pthread_mutex_t));

	must(locks ? 0 : ENOMEM);
	pass_gate();
	for (long i = 0; i < count; i++)
		take_once(&locks[i]);
	free(locks);
}

static SITE void many_lives(long count)
{
	static pthread_mutex_t reused_lock;

	pass_gate();
	for (long i = 0; i < count; i++) {
		must(pthread_mutex_init(&reused_lock, NULL));
		take_once(&reused_lock);
		must(pthread_mutex_destroy(&reused_lock));
	}
}

static void *take_when_started(void *unused)
{
	char byte;

	must(read(start_pipe[0], &byte, 1) < 0 ? -1 : 0);
	take_once(&common_lock);
	return unused;
}

static void run_together(long count, bool is_gated)
{
	pthread_t *threads = calloc(count, sizeof(*threads));
	pthread_attr_t attributes;

	must(threads ? 0 : ENOMEM);
	must(pipe(start_pipe));
	must(pthread_attr_init(&attributes));
	must(pthread_attr_setstacksize(&attributes, 128 << 10));
	for (long i = 0; i < count; i++)
		must(pthread_create(&threads[i], &attributes, take_when_started, NULL));
	if (is_gated)
		pass_gate();
	close(start_pipe[1]);
	for (long i = 0; i < count; i++)
		must(pthread_join(threads[i], NULL));
	close(start_pipe[0]);
	free(threads);
}

static void many_threads(long count)
{
	pass_gate();
	for (long left = count; left > 0; left -= AT_A_TIME)
		run_together(left < AT_A_TIME ? left : AT_A_TIME, false);
}

static void many_processes(long count)
{
	pass_gate();
	for (long i = 0; i < count; i++) {
		pid_t child = fork();

		must(child < 0 ? -1 : 0);
		if (!child) {
			take_once(&common_lock);
			_exit(0);
		}
		if (i >= AT_A_TIME)
			wait(NULL);
	}
	while (wait(NULL) > 0)
		;
}

int main(int argc, char **argv)
{
	const char *what = argc > 1 ? argv[1] : "locks";
	long count = argument(argc, argv, 2, 1000);

	if (!strcmp(what, "locks"))
		many_locks(count);
	else if (!strcmp(what, "lives"))
		many_lives(count);
	else if (!strcmp(what, "threads"))
		many_threads(count);
	else if (!strcmp(what, "live"))
		run_together(count, true);
	else if (!strcmp(what, "processes"))
		many_processes(count);
	else
		must_succeed(EINVAL, what);
	report("pairs", count);
	return 0;
}
