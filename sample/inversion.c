// SPDX-License-Identifier: GPL-2.0
/*
 * inversion [MILLISECONDS]: a waiter of real-time priority 20 is kept from the lock by a thread of
 * priority 10 that never touches it, but takes the CPU from its holder. Needs root.
 */
#include "duel.h"

static uint64_t meddle_ns;
static atomic_bool holder_runs, meddler_is_done;

static void set_priority(int priority)
{
	struct sched_param parameters = { .sched_priority = priority };

	must(pthread_setschedparam(pthread_self(), SCHED_FIFO, &parameters));
}

static void meddle(struct thread *self)
{
	(void)self;
	use_one_cpu();
	set_priority(10);
	await(holder_runs);
	compute_for(meddle_ns);
	meddler_is_done = true;
}

static SITE void work_under_lock(struct thread *self)
{
	(void)self;
	use_one_cpu();
	set_priority(1);
	must(pthread_mutex_lock(&the_lock));
	let_waiter_queue();
	holder_runs = true;
	while (!meddler_is_done)
		;
	must(pthread_mutex_unlock(&the_lock));
}

static void want_lock_urgently(struct thread *self)
{
	set_priority(20);
	want_lock(self);
}

int main(int argc, char **argv)
{
	static struct thread meddler;

	meddle_ns = argument(argc, argv, 1, 200) * MS;
	thread_start(&meddler, "meddler", meddle);
	run_duel(work_under_lock, want_lock_urgently);
	threads_join(&meddler, 1);
	report_thread(&meddler);
	return 0;
}
