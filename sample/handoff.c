// SPDX-License-Identifier: GPL-2.0
/*
 * handoff KIND [TURNS]: work with no lock contention, on one CPU. It prints the CPU time of one
 * turn in the quickest of 15 rounds, and of all together.
 *
 *   condition  two threads hand a turn back and forth through a condition
 *   pipe       the same through two pipes
 *   wake       a futex wake that finds nobody
 *   call       a system call that does nothing
 */
#include <linux/futex.h>

#include "sample.h"

#define ROUNDS 15

static pthread_mutex_t turn_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t turn_changed = PTHREAD_COND_INITIALIZER;
static int turn;
static uint64_t acquisitions;
static int pipes[2][2];
static long turns;

static SITE void by_condition(int side)
{
	must(pthread_mutex_lock(&turn_lock));
	for (acquisitions++; turn != side; acquisitions++)
		must(pthread_cond_wait(&turn_changed, &turn_lock));
	turn = !side;
	must(pthread_mutex_unlock(&turn_lock));
	must(pthread_cond_signal(&turn_changed));
}

static SITE void by_pipe(int side)
{
	char token;

	must(read(pipes[side][0], &token, 1) == 1 && write(pipes[!side][1], &token, 1) == 1 ? 0
											    : -1);
}

static SITE void wake_nobody(int side)
{
	syscall(SYS_futex, &turn, FUTEX_WAKE_PRIVATE, side + 1, NULL, NULL, 0);
}

static SITE void call_kernel(int side)
{
	syscall(SYS_getppid, side);
}

static const struct kind {
	const char *name;
	void (*take_turn)(int side);
	bool has_partner;
} kinds[] = {
	{ "condition", by_condition, true },
	{ "pipe", by_pipe, true },
	{ "wake", wake_nobody },
	{ "call", call_kernel },
	{ 0 },
}, *kind = kinds;

static void answer(struct thread *self)
{
	for (long i = 0; i < ROUNDS * turns; i++)
		kind->take_turn(self->index);
}

int main(int argc, char **argv)
{
	static struct thread partner = { .index = 1 };
	uint64_t best_ns = UINT64_MAX;

	while (kind->name && (argc < 2 || strcmp(kind->name, argv[1]) != 0))
		kind++;
	turns = argument(argc, argv, 2, 2000);
	must(kind->name && turns ? 0 : EINVAL);
	must(pipe(pipes[0]) || pipe(pipes[1]) || write(pipes[0][1], "", 1) != 1 ? -1 : 0);
	pass_gate();
	use_one_cpu();
	if (kind->has_partner)
		thread_start(&partner, "partner", answer);
	for (int round = 0; round < ROUNDS; round++) {
		uint64_t start_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
		long done = 0;

		do
			kind->take_turn(0);
		while (++done < turns);

		uint64_t turn_ns = (clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns) / done;

		best_ns = turn_ns < best_ns ? turn_ns : best_ns;
	}
	threads_join(&partner, kind->has_partner);
	report("turn_ns", best_ns);
	report("cpu_ns", clock_ns(CLOCK_PROCESS_CPUTIME_ID));
	if (acquisitions)
		report("turn_lock.acquisitions", acquisitions);
	return 0;
}
