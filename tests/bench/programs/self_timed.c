// SPDX-License-Identifier: GPL-2.0
/*
 * self_timed NANOSECONDS ROUNDS: the main thread holds one lock alone for that long, and then
 * another while a second thread waits for it. Prints the means by their own clocks. The threads
 * spin, so it needs two CPUs.
 */
#include "sample.h"

static pthread_mutex_t held_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t awaited_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_long begun, asked, done;
static long rounds;
static uint64_t *hold_ns, *wait_ns;

static void spin_until(atomic_long *counter, long value)
{
	for (long spins = 1; *counter != value; spins++) {
		if (spins % 4096 == 0)
			sched_yield();
	}
}

/* Returns how long it really took. */
static uint64_t spin_for(uint64_t ns)
{
	uint64_t start_ns = now_ns(), spent_ns = 0;

	while (spent_ns < ns)
		spent_ns = now_ns() - start_ns;
	return spent_ns;
}

static SITE void wait_each_round(struct thread *self)
{
	(void)self;
	for (long round = 1; round <= rounds; round++) {
		spin_until(&begun, round);
		asked = round;

		uint64_t start_ns = now_ns();

		must(pthread_mutex_lock(&awaited_lock));
		wait_ns[round - 1] = now_ns() - start_ns;
		must(pthread_mutex_unlock(&awaited_lock));
		done = round;
	}
}

static SITE void hold_each_round(uint64_t ns)
{
	for (long round = 1; round <= rounds; round++) {
		must(pthread_mutex_lock(&held_lock));
		hold_ns[round - 1] = spin_for(ns);
		must(pthread_mutex_unlock(&held_lock));

		must(pthread_mutex_lock(&awaited_lock));
		begun = round;
		spin_until(&asked, round);
		spin_for(ns);
		must(pthread_mutex_unlock(&awaited_lock));
		spin_until(&done, round);
	}
}

static uint64_t mean_of(const uint64_t *times_ns)
{
	uint64_t total_ns = 0;

	for (long i = 0; i < rounds; i++)
		total_ns += times_ns[i];
	return rounds ? total_ns / rounds : 0;
}

int main(int argc, char **argv)
{
	static struct thread waiter;

	rounds = argument(argc, argv, 2, 100);
	hold_ns = calloc(rounds, sizeof(*hold_ns));
	wait_ns = calloc(rounds, sizeof(*wait_ns));
	must(hold_ns && wait_ns ? 0 : ENOMEM);
	thread_start(&waiter, "waiter", wait_each_round);
	hold_each_round(argument(argc, argv, 1, 1000));
	threads_join(&waiter, 1);
	report("hold_ns", mean_of(hold_ns));
	report("wait_ns", mean_of(wait_ns));
	return 0;
}
