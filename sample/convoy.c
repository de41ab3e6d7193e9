// SPDX-License-Identifier: GPL-2.0
/*
 * convoy [MILLISECONDS]: sixteen threads queue for the_lock and each works under it for that long
 * (10 ms). Nobody holds it for long, yet the last waits for all the others.
 */
#include "sample.h"

#define THREADS 16

static pthread_mutex_t the_lock = PTHREAD_MUTEX_INITIALIZER;
static struct thread workers[THREADS];
static uint64_t turn_ns;

static SITE void take_turn(struct thread *self)
{
	bool is_first = !self->index;

	await(is_first ? workers[THREADS - 1].tid != 0 : workers[0].answered_ns != 0);
	must(timed(self, pthread_mutex_lock(&the_lock)));
	for (int i = 1; is_first && i < THREADS; i++)
		await(is_blocked(&workers[i]));
	compute_for(turn_ns);
	must(pthread_mutex_unlock(&the_lock));
}

int main(int argc, char **argv)
{
	turn_ns = argument(argc, argv, 1, 10) * MS;
	pass_gate();
	threads_start(workers, THREADS, "worker", take_turn);
	threads_join(workers, THREADS);
	report("the_lock.acquisitions", THREADS);
	report("the_lock.contended", THREADS - 1);
	return 0;
}
