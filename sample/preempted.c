// SPDX-License-Identifier: GPL-2.0
/* preempted [MILLISECONDS]: the holder has to share one CPU with four hogs of its own priority. */
#include "duel.h"

#define HOGS 4

static uint64_t hold_ns;
static atomic_bool is_released;

static void hog(struct thread *self)
{
	(void)self;
	use_one_cpu();
	await(waiter.asked_ns);
	while (!is_released)
		;
}

static SITE void work_under_lock(struct thread *self)
{
	(void)self;
	use_one_cpu();
	must(pthread_mutex_lock(&the_lock));
	let_waiter_queue();
	compute_for(hold_ns);
	must(pthread_mutex_unlock(&the_lock));
	is_released = true;
}

int main(int argc, char **argv)
{
	static struct thread hogs[HOGS];

	hold_ns = argument(argc, argv, 1, 200) * MS;
	threads_start(hogs, HOGS, "hog", hog);
	run_duel(work_under_lock, want_lock);
	threads_join(hogs, HOGS);
	return 0;
}
