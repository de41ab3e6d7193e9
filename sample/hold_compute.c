// SPDX-License-Identifier: GPL-2.0
/* hold_compute [MILLISECONDS]: the holder computes with the lock held. */
#include "duel.h"

static uint64_t hold_ns;

static SITE void compute_under_lock(struct thread *self)
{
	(void)self;
	must(pthread_mutex_lock(&the_lock));
	let_waiter_queue();
	compute_for(hold_ns);
	must(pthread_mutex_unlock(&the_lock));
}

int main(int argc, char **argv)
{
	hold_ns = argument(argc, argv, 1, 200) * MS;
	run_duel(compute_under_lock, want_lock);
	return 0;
}
