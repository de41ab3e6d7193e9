// SPDX-License-Identifier: GPL-2.0
/*
 * Takes family_lock 100 times in the main thread and in each of two more, in a forked child, and
 * in each process again after exec.
 */
#include <sys/wait.h>

#include "sample.h"

#define ROUNDS 100

static pthread_mutex_t family_lock = PTHREAD_MUTEX_INITIALIZER;

static void take_often(struct thread *self)
{
	(void)self;
	for (int i = 0; i < ROUNDS; i++) {
		must(pthread_mutex_lock(&family_lock));
		must(pthread_mutex_unlock(&family_lock));
	}
	report("family_lock.acquisitions", ROUNDS);
	report("family_lock.releases", ROUNDS);
}

int main(int argc, char **argv)
{
	static struct thread threads[2];

	take_often(NULL);
	if (argc > 1)
		return 0;
	threads_start(threads, 2, "thread", take_often);
	threads_join(threads, 2);
	if (fork())
		wait(NULL);
	else
		take_often(NULL);
	execl(argv[0], argv[0], "again", NULL);
	return EXIT_FAILURE;
}
