// SPDX-License-Identifier: GPL-2.0
#include "rounds.h"

#include "sample.h"

#define ROUNDS 8
#define HOLD_NS (25 * MS)

static const struct kind *kind;
static const struct pool *pool;
static bool is_contest;
static atomic_int rounds_begun, rounds_over;
static uint64_t asked_ns, total_ns;

static pthread_mutex_t pool_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t pool_cond = PTHREAD_COND_INITIALIZER;
static bool is_dismissed;

static void sleep_on_cond(void)
{
	must(pthread_mutex_lock(&pool_mutex));
	while (!is_dismissed)
		must(pthread_cond_wait(&pool_cond, &pool_mutex));
	must(pthread_mutex_unlock(&pool_mutex));
}

static void dismiss_by_cond(void)
{
	must(pthread_mutex_lock(&pool_mutex));
	is_dismissed = true;
	must(pthread_mutex_unlock(&pool_mutex));
	must(pthread_cond_broadcast(&pool_cond));
}

void keep_lock(void)
{
	if (!is_contest)
		return;
	rounds_begun++;
	sleep_for(HOLD_NS);
}

void got_lock(void)
{
	total_ns += now_ns() - asked_ns;
}

static void hold(struct thread *self)
{
	(void)self;
	for (int round = 1; round <= ROUNDS; round++) {
		kind->holder();
		await(rounds_over == round);
	}
}

static void want(struct thread *self)
{
	(void)self;
	for (int round = 1; round <= ROUNDS; round++) {
		await(rounds_begun == round);
		asked_ns = now_ns();
		kind->victim();
		rounds_over = round;
	}
}

static void idle(struct thread *self)
{
	(void)self;
	pool->sleep();
}

static void contest(void)
{
	static struct thread idlers[POOL_THREADS], holder, victim;

	is_contest = true;
	pass_gate();
	threads_start(idlers, POOL_THREADS, "idle", idle);
	thread_start(&victim, "victim", want);
	thread_start(&holder, "holder", hold);
	threads_join(&holder, 1);
	threads_join(&victim, 1);
	pool->dismiss();
	threads_join(idlers, POOL_THREADS);
	report("waits", ROUNDS);
	report("wait_ns", total_ns);
}

static void take_free_lock(long pairs)
{
	uint64_t began_ns = now_ns();

	for (long i = 0; i < pairs; i++)
		kind->holder();
	report("pair_ps", 1000 * (now_ns() - began_ns) / pairs);
}

int play_rounds(int argc, char **argv, const struct kind *kinds, const struct pool *own_pool)
{
	static const struct pool usual_pool = { sleep_on_cond, dismiss_by_cond };
	long pairs = argument(argc, argv, 2, 0);

	pool = own_pool ? own_pool : &usual_pool;
	for (kind = kinds; kind->name && (argc < 2 || strcmp(kind->name, argv[1]) != 0); kind++)
		;
	if (!kind->name) {
		fprintf(stderr, "usage: %s KIND [PAIRS], with a KIND such as %s\n", argv[0],
			kinds->name);
		return EXIT_FAILURE;
	}
	if (pairs)
		take_free_lock(pairs);
	else
		contest();
	return EXIT_SUCCESS;
}
