// SPDX-License-Identifier: GPL-2.0
/*
 * contend [MICROSECONDS [CONTENDERS [ROUNDS]]]: the main thread keeps the_lock for that long
 * (100 ms) while three contenders wait. Everybody times themselves.
 */
#include "sample.h"

#define MAX_CONTENDERS 64

static pthread_mutex_t the_lock = PTHREAD_MUTEX_INITIALIZER;
static struct thread contenders[MAX_CONTENDERS];
static long count, rounds;
static atomic_long round_begun, turns_done;
static _Atomic uint64_t wait_ns;

static SITE void contend(struct thread *self)
{
	for (long round = 1; round <= rounds; round++) {
		await(round_begun == round);
		must(timed(self, pthread_mutex_lock(&the_lock)));
		must(pthread_mutex_unlock(&the_lock));
		wait_ns += waited_ns(self);
		if (round < rounds)
			self->asked_ns = 0;
		turns_done++;
	}
}

static SITE uint64_t keep_lock(uint64_t ns)
{
	must(pthread_mutex_lock(&the_lock));
	uint64_t taken_ns = now_ns();

	round_begun++;
	for (long i = 0; i < count; i++)
		await(is_blocked(&contenders[i]));
	sleep_for(ns);
	uint64_t held_ns = now_ns() - taken_ns;

	must(pthread_mutex_unlock(&the_lock));
	return held_ns;
}

int main(int argc, char **argv)
{
	uint64_t ns = argument(argc, argv, 1, 100000) * US, hold_ns = 0;

	count = argument(argc, argv, 2, 3);
	rounds = argument(argc, argv, 3, 1);
	must(count > MAX_CONTENDERS ? EINVAL : 0);
	threads_start(contenders, count, "contender", contend);
	pass_gate();
	for (long round = 1; round <= rounds; round++) {
		hold_ns += keep_lock(ns);
		await(turns_done == round * count);
	}
	threads_join(contenders, count);
	for (long i = 0; i < count; i++)
		report_thread(&contenders[i]);
	report("the_lock.acquisitions", rounds * (count + 1));
	report("the_lock.contended", rounds * count);
	report("wait_ns", wait_ns);
	report("hold_ns", hold_ns);
	return 0;
}
