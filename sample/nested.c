// SPDX-License-Identifier: GPL-2.0
/* nested [MILLISECONDS]: the holder of the_lock waits for inner_lock, whose holder sleeps. */
#include "duel.h"

static pthread_mutex_t inner_lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t hold_ns;
static atomic_bool inner_is_taken;

static SITE void sleep_under_inner(struct thread *self)
{
	(void)self;
	must(pthread_mutex_lock(&inner_lock));
	inner_is_taken = true;
	await(is_blocked(&holder));
	sleep_for(hold_ns);
	must(pthread_mutex_unlock(&inner_lock));
}

static SITE void take_both(struct thread *self)
{
	await(inner_is_taken);
	must(pthread_mutex_lock(&the_lock));
	let_waiter_queue();
	must(timed(self, pthread_mutex_lock(&inner_lock)));
	must(pthread_mutex_unlock(&inner_lock));
	must(pthread_mutex_unlock(&the_lock));
}

int main(int argc, char **argv)
{
	static struct thread sleeper;

	hold_ns = argument(argc, argv, 1, 200) * MS;
	pass_gate();
	thread_start(&sleeper, "sleeper", sleep_under_inner);
	run_duel(take_both, want_lock);
	threads_join(&sleeper, 1);
	report_thread(&sleeper);
	return 0;
}
