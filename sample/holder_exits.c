// SPDX-License-Identifier: GPL-2.0
/* holder_exits [MILLISECONDS]: a thread ends with the lock held; the waiter gives up at last. */
#include "sample.h"

static pthread_mutex_t the_lock = PTHREAD_MUTEX_INITIALIZER;
static struct thread holder, waiter;
static uint64_t patience_ns;
static atomic_bool is_taken;

static SITE void forget_to_unlock(struct thread *self)
{
	(void)self;
	must(pthread_mutex_lock(&the_lock));
	is_taken = true;
	await(waiter.answered_ns || is_blocked(&waiter));
}

static SITE void want_lock(struct thread *self)
{
	await(is_taken);
	struct timespec deadline = deadline_in(CLOCK_REALTIME, patience_ns);

	must(timed(self, pthread_mutex_timedlock(&the_lock, &deadline)) == ETIMEDOUT ? 0 : EINVAL);
}

int main(int argc, char **argv)
{
	patience_ns = argument(argc, argv, 1, 200) * MS;
	pass_gate();
	thread_start(&waiter, "waiter", want_lock);
	thread_start(&holder, "holder", forget_to_unlock);
	threads_join(&holder, 1);
	threads_join(&waiter, 1);
	report_thread(&holder);
	report_thread(&waiter);
	return 0;
}
