// SPDX-License-Identifier: GPL-2.0
/*
 * lock_order [CASE [COUNT]]: threads nest locks one after the other, so that none ever waits.
 * Run at the same time, those of the first cases could deadlock, and those of the rest could not.
 */
#include "sample.h"

#define RING 5

static pthread_mutex_t accounts_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t journal_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t outer_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t recursive_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static pthread_mutex_t forks[RING];
static pthread_rwlock_t index_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
static long count;

static SITE void transfer(__attribute__((unused)) struct thread *self)
{
	must(pthread_mutex_lock(&accounts_lock));
	must(pthread_mutex_lock(&journal_lock));
	must(pthread_mutex_unlock(&journal_lock));
	must(pthread_mutex_unlock(&accounts_lock));
}

static SITE void audit(__attribute__((unused)) struct thread *self)
{
	must(pthread_mutex_lock(&journal_lock));
	must(pthread_mutex_lock(&accounts_lock));
	must(pthread_mutex_unlock(&accounts_lock));
	must(pthread_mutex_unlock(&journal_lock));
}

static SITE void take_both(pthread_mutex_t *first, pthread_mutex_t *second)
{
	must(pthread_mutex_lock(first));
	must(pthread_mutex_lock(second));
	must(pthread_mutex_unlock(second));
	must(pthread_mutex_unlock(first));
}

static void run_thread(const char *name, void (*run)(struct thread *self))
{
	struct thread thread = { 0 };

	thread_start(&thread, name, run);
	threads_join(&thread, 1);
	report_thread(&thread);
}

static void inverted(void)
{
	for (long i = 0; i < count; i++) {
		run_thread("teller", transfer);
		run_thread("auditor", audit);
	}
}

static void ring(void)
{
	for (int i = 0; i < RING; i++)
		must(pthread_mutex_init(&forks[i], NULL));
	for (int i = 0; i < RING; i++)
		take_both(&forks[i], &forks[(i + 1) % RING]);
}

/* The wait lets go of the outer lock, and takes it again under the inner one. */
static SITE void condition(void)
{
	static pthread_cond_t never = PTHREAD_COND_INITIALIZER;

	must(pthread_mutex_lock(&accounts_lock));
	must(pthread_mutex_lock(&journal_lock));
	pthread_cond_timedwait(&never, &accounts_lock, &(struct timespec){ 0 });
	must(pthread_mutex_unlock(&journal_lock));
	must(pthread_mutex_unlock(&accounts_lock));
}

static SITE void cross(int (*take)(pthread_rwlock_t *))
{
	for (int i = 0; i < 2; i++) {
		must(take(i ? &table_lock : &index_lock));
		must(pthread_rwlock_rdlock(i ? &index_lock : &table_lock));
		must(pthread_rwlock_unlock(&index_lock));
		must(pthread_rwlock_unlock(&table_lock));
	}
}

static void writers(void)
{
	cross(pthread_rwlock_wrlock);
}

/* A writer that queues for either lock would keep the second reader out. */
static void fair_readers(void)
{
	index_lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
	table_lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
	cross(pthread_rwlock_rdlock);
}

static void read_outer(void)
{
	must(pthread_rwlock_rdlock(&table_lock));
	transfer(NULL);
	audit(NULL);
	must(pthread_rwlock_unlock(&table_lock));
}

static void outer(void)
{
	must(pthread_mutex_lock(&outer_lock));
	transfer(NULL);
	audit(NULL);
	must(pthread_mutex_unlock(&outer_lock));
}

static void outer_at_times(void)
{
	outer();
	audit(NULL);
}

/* COUNT other locks come between the two halves of the cycle. */
static void among_many(void)
{
	pthread_mutex_t *locks = calloc(count, sizeof(pthread_mutex_t));

	transfer(NULL);
	for (long i = 0; i < count; i++)
		take_both(&outer_lock, &locks[i]);
	audit(NULL);
	free(locks);
}

static void readers(void)
{
	cross(pthread_rwlock_rdlock);
}

static void tries(void)
{
	struct timespec soon = deadline_in(CLOCK_REALTIME, SECOND);

	transfer(NULL);
	must(pthread_mutex_lock(&journal_lock));
	must(pthread_mutex_trylock(&accounts_lock));
	must(pthread_mutex_unlock(&accounts_lock));
	must(pthread_mutex_timedlock(&accounts_lock, &soon));
	must(pthread_mutex_unlock(&accounts_lock));
	must(pthread_mutex_unlock(&journal_lock));
}

static void reborn(void)
{
	for (long i = 0; i < 2 * count; i++) {
		must(pthread_mutex_init(&forks[0], NULL));
		must(pthread_mutex_init(&forks[1], NULL));
		take_both(&forks[i % 2], &forks[1 - i % 2]);
		must(pthread_mutex_destroy(&forks[0]));
		must(pthread_mutex_destroy(&forks[1]));
	}
}

static void recursive(void)
{
	must(pthread_mutex_lock(&recursive_lock));
	take_both(&journal_lock, &recursive_lock);
	must(pthread_mutex_unlock(&recursive_lock));
}

static void timed_pairs(void)
{
	uint64_t start_ns = now_ns();

	for (long i = 0; i < count; i++)
		transfer(NULL);
	printf("nested_ns=%.1f\n", (double)(now_ns() - start_ns) / (double)count);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = {
		{ "inverted", inverted },
		{ "ring", ring },
		{ "condition", condition },
		{ "writers", writers },
		{ "fair_readers", fair_readers },
		{ "read_outer", read_outer },
		{ "outer_at_times", outer_at_times },
		{ "among_many", among_many },
		/* These are safe. */
		{ "outer", outer },
		{ "readers", readers },
		{ "tries", tries },
		{ "reborn", reborn },
		{ "recursive", recursive },
		{ "pairs", timed_pairs },
	};

	count = argument(argc, argv, 2, 1);
	pass_gate();
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		if (argc < 2 || !strcmp(argv[1], cases[i].name)) {
			cases[i].run();
			return EXIT_SUCCESS;
		}
	}
	fprintf(stderr, "there is no case '%s'\n", argv[1]);
	return EXIT_FAILURE;
}
