// SPDX-License-Identifier: GPL-2.0
/*
 * deadlock [THREADS [MILLISECONDS]]: each thread takes its own of the forks and then wants the
 * next. It prints hung=PID and never ends, unless the threads may give up after MILLISECONDS.
 */
#include "sample.h"

#define MAX_THREADS 64

static pthread_mutex_t forks[MAX_THREADS];
static long count;
static uint64_t patience_ns;
static atomic_long forks_taken;

static SITE void take_second(struct thread *self, pthread_mutex_t *fork)
{
	struct timespec deadline = deadline_in(CLOCK_REALTIME, patience_ns);
	int error = patience_ns ? timed(self, pthread_mutex_timedlock(fork, &deadline))
				: timed(self, pthread_mutex_lock(fork));

	if (!error)
		must(pthread_mutex_unlock(fork));
}

static SITE void dine(struct thread *self)
{
	must(pthread_mutex_lock(&forks[self->index]));
	forks_taken++;
	await(forks_taken == count);
	take_second(self, &forks[(self->index + 1) % count]);
	must(pthread_mutex_unlock(&forks[self->index]));
}

int main(int argc, char **argv)
{
	static struct thread diners[MAX_THREADS];

	count = argument(argc, argv, 1, 2);
	patience_ns = argument(argc, argv, 2, 0) * MS;
	must(count > MAX_THREADS ? EINVAL : 0);
	pass_gate();
	threads_start(diners, count, "diner", dine);
	for (long i = 0; i < count; i++)
		report_thread(&diners[i]);
	if (!patience_ns) {
		for (long i = 0; i < count; i++)
			await(is_blocked(&diners[i]));
		report("hung", getpid());
	}
	threads_join(diners, count);
	return 0;
}
