// SPDX-License-Identifier: GPL-2.0
/*
 * stall: makes one thread wait 50 ms, and prints how long after that wait's end the lock functions
 * are free of probes again, which it tells by their speed.
 */
#include <signal.h>

#include "sample.h"

#define PAIRS 20
/* Less than any trap takes. */
#define FREE_PAIR_NS 200

static pthread_mutex_t the_lock = PTHREAD_MUTEX_INITIALIZER;

static SITE void wait_once(struct thread *self)
{
	must(timed(self, pthread_mutex_lock(&the_lock)));
	must(pthread_mutex_unlock(&the_lock));
}

static bool is_probed(void)
{
	uint64_t start_ns = now_ns();

	for (int i = 0; i < PAIRS; i++) {
		must(pthread_mutex_lock(&the_lock));
		must(pthread_mutex_unlock(&the_lock));
	}
	return now_ns() - start_ns > (uint64_t)PAIRS * FREE_PAIR_NS;
}

int main(void)
{
	static struct thread waiter;

	/* splat ends its command once it has stopped. */
	signal(SIGTERM, SIG_IGN);
	must(is_probed() ? 0 : ENOTSUP);
	must(pthread_mutex_lock(&the_lock));
	thread_start(&waiter, "waiter", wait_once);
	await(is_blocked(&waiter));
	sleep_for(50 * MS);
	must(pthread_mutex_unlock(&the_lock));
	threads_join(&waiter, 1);
	while (is_probed() && now_ns() - waiter.answered_ns < 10 * SECOND)
		sleep_for(MS);
	report("unprobed_after_ns", now_ns() - waiter.answered_ns);
	return 0;
}
