// SPDX-License-Identifier: GPL-2.0
/*
 * stagger [MILLISECONDS]: five threads queue for the_lock and keep it for one to five times that
 * long (20 ms), each in a function of its own, while the rest and a sixth wait. Prints how much
 * waiting each function caused.
 */
#include "sample.h"

#define HOLDERS 5

static pthread_mutex_t the_lock = PTHREAD_MUTEX_INITIALIZER;
static struct thread threads[HOLDERS + 1];
static uint64_t released_ns[HOLDERS + 1];
static uint64_t step_ns;

/* Whoever is before this thread has the lock or is in its queue. */
static void await_turn(const struct thread *self)
{
	if (self->index == 1)
		await(threads[0].answered_ns);
	else if (self->index > 1)
		await(is_blocked(self - 1));
}

static void keep(const struct thread *self, int steps)
{
	if (!self->index)
		await(is_blocked(&threads[HOLDERS]));
	sleep_for(steps * step_ns);
	released_ns[self->index] = now_ns();
}

#define STAGE(name, steps)                                        \
	static SITE void name(struct thread *self)                \
	{                                                         \
		must(timed(self, pthread_mutex_lock(&the_lock))); \
		keep(self, steps);                                \
		must(pthread_mutex_unlock(&the_lock));            \
	}

STAGE(stage_1, 1)
STAGE(stage_2, 2)
STAGE(stage_3, 3)
STAGE(stage_4, 4)
STAGE(stage_5, 5)
STAGE(come_last, 0)

static void take_part(struct thread *self)
{
	static void (*const stages[])(struct thread *) = {
		stage_1, stage_2, stage_3, stage_4, stage_5, come_last,
	};

	await(threads[HOLDERS].tid);
	await_turn(self);
	stages[self->index](self);
}

static uint64_t caused_wait_ns(int holder)
{
	uint64_t total_ns = 0;

	for (int i = 0; i <= HOLDERS; i++) {
		uint64_t from_ns = threads[holder].answered_ns;

		if (threads[i].answered_ns <= from_ns)
			continue;
		if (from_ns < threads[i].asked_ns)
			from_ns = threads[i].asked_ns;
		total_ns += released_ns[holder] - from_ns;
	}
	return total_ns;
}

int main(int argc, char **argv)
{
	uint64_t wait_ns = 0;

	step_ns = argument(argc, argv, 1, 20) * MS;
	pass_gate();
	threads_start(threads, HOLDERS + 1, "stage", take_part);
	threads_join(threads, HOLDERS + 1);
	for (int i = 0; i < HOLDERS; i++) {
		printf("stage_%d.caused_wait_ns=%" PRIu64 "\n", i + 1, caused_wait_ns(i));
		wait_ns += waited_ns(&threads[i + 1]);
	}
	report("the_lock.contended", HOLDERS);
	report("wait_ns", wait_ns);
	return 0;
}
