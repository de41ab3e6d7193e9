// SPDX-License-Identifier: GPL-2.0
/* hold_fsync [MILLISECONDS]: the holder writes to a disk with the lock held. */
#include "duel.h"

static uint64_t hold_ns;

static SITE void sync_under_lock(struct thread *self)
{
	static const char block[4096];
	int fd = open_scratch_file();

	(void)self;
	must(pthread_mutex_lock(&the_lock));
	let_waiter_queue();
	for (uint64_t end_ns = now_ns() + hold_ns; now_ns() < end_ns;) {
		must(write(fd, block, sizeof(block)) < 0 ? -1 : 0);
		must(fsync(fd));
	}
	must(pthread_mutex_unlock(&the_lock));
	close(fd);
}

int main(int argc, char **argv)
{
	hold_ns = argument(argc, argv, 1, 200) * MS;
	run_duel(sync_under_lock, want_lock);
	return 0;
}
