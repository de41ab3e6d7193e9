// SPDX-License-Identifier: GPL-2.0
/*
 * daemon FILE MILLISECONDS
 *
 * Closes its descriptors and becomes a daemon, which prints to FILE. After that long, one of its
 * threads waits once for job_lock.
 */
#include "sample.h"

static pthread_mutex_t job_lock = PTHREAD_MUTEX_INITIALIZER;

static void want_job(struct thread *self)
{
	must(timed(self, pthread_mutex_lock(&job_lock)));
	must(pthread_mutex_unlock(&job_lock));
}

int main(int argc, char **argv)
{
	static struct thread worker;
	pid_t first = getpid();

	if (argc != 3)
		return 64;
	closefrom(3);
	must(daemon(1, 0));
	must(freopen(argv[1], "w", stdout) ? 0 : -1);
	await(getppid() != first);
	report("pid", getpid());
	report("parent", getppid());
	sleep_for(parse_number(argv[2]) * MS);
	must(pthread_mutex_lock(&job_lock));
	thread_start(&worker, "worker", want_job);
	await(is_blocked(&worker));
	must(pthread_mutex_unlock(&job_lock));
	threads_join(&worker, 1);
	report("job_lock.acquisitions", 2);
	return 0;
}
