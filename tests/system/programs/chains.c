// SPDX-License-Identifier: GPL-2.0
/*
 * chains ROUNDS: in each round a thread waits for each of five locks by a path of its own. These
 * end in the same frames, and leave each other's return addresses on the stack. chains BEFORE
 * AFTER: futex waits below 24 KB of stack that is never touched, so many
 * before the gate and after it.
 */
#include <alloca.h>
#include <linux/futex.h>
#include <signal.h>

#include "sample.h"

#define PATHS 5
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

static pthread_mutex_t locks[PATHS];
static struct thread waiter;
static atomic_long held, taken;
static long rounds;

static SITE void take(void)
{
	await(held > taken);
	waiter.asked_ns = now_ns();
	must(pthread_mutex_lock(&locks[taken % PATHS]));
	waiter.asked_ns = 0;
	must(pthread_mutex_unlock(&locks[taken % PATHS]));
	taken++;
}

static SITE void by_left(void)
{
	take();
	NO_TAIL_CALL();
}

static SITE void by_right(void)
{
	waiter.index++;
	take();
	NO_TAIL_CALL();
}

static SITE void stretch(size_t bytes)
{
	__asm__ volatile("" : : "r"(alloca(bytes)) : "memory");
	take();
	NO_TAIL_CALL();
}

/* Each size comes from both, so a frame that is stepped over wrongly shows the other. */
static SITE void by_even(long round)
{
	stretch(64 + 64 * (round % 4));
	NO_TAIL_CALL();
}

static SITE void by_odd(long round)
{
	stretch(256 - 64 * (round % 4));
	NO_TAIL_CALL();
}

static SITE void by_signal(int number)
{
	take();
	waiter.index += number;
}

static void wait_by_each_path(struct thread *self)
{
	for (long round = 0; round < rounds; round++) {
		by_left();
		by_right();
		by_even(round);
		by_odd(round);
		must(pthread_kill(self->handle, SIGUSR1));
	}
}

static SITE void wait_deep_down(long before, long after)
{
	static int word;
	char room[24 << 10];

	__asm__ volatile("" : : "r"(room) : "memory");
	for (volatile long i = 0; i < before + after; i++) {
		if (i == before)
			pass_gate();
		syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, 1, NULL, NULL, ~0);
	}
	report("calls", before + after);
}

int main(int argc, char **argv)
{
	rounds = argument(argc, argv, 1, 100);
	if (argc > 2) {
		wait_deep_down(rounds, parse_number(argv[2]));
		return 0;
	}
	must(sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = by_signal }, NULL));
	thread_start(&waiter, "waiter", wait_by_each_path);
	while (held < PATHS * rounds) {
		pthread_mutex_t *lock = &locks[held % PATHS];

		must(pthread_mutex_lock(lock));
		held++;
		await(is_blocked(&waiter));
		must(pthread_mutex_unlock(lock));
		await(taken == held);
	}
	threads_join(&waiter, 1);
	return 0;
}
