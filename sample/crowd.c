// SPDX-License-Identifier: GPL-2.0
/*
 * crowd waiters THREADS TURNS: each thread takes one mutex so many times, and naps under it.
 * crowd readers THREADS TURNS: so many times, all read together while a writer waits, and leave.
 * crowd busy THREADS TURNS:    each takes the mutex and computes, on one CPU, as it does between.
 */
#include "sample.h"

static pthread_mutex_t the_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t all_in, all_out;
static long turns;

static SITE void *take_turns(void *unused)
{
	pthread_barrier_wait(&all_in);
	for (long i = 0; i < turns; i++) {
		must(pthread_mutex_lock(&the_lock));
		sleep_for(50 * US);
		must(pthread_mutex_unlock(&the_lock));
		sleep_for(MS);
	}
	return unused;
}

static void use_cpu(uint64_t ns)
{
	for (uint64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + ns;
	     clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
		compute_for(10 * US);
}

static SITE void *compute_turns(void *unused)
{
	pthread_barrier_wait(&all_in);
	for (long i = 0; i < turns; i++) {
		must(pthread_mutex_lock(&the_lock));
		use_cpu(500 * US);
		must(pthread_mutex_unlock(&the_lock));
		use_cpu(4 * MS);
	}
	return unused;
}

static SITE void *read_together(void *unused)
{
	pthread_barrier_wait(&all_in);
	for (long i = 0; i < turns; i++) {
		must(pthread_rwlock_rdlock(&table_lock));
		pthread_barrier_wait(&all_in);
		pthread_barrier_wait(&all_out);
		must(pthread_rwlock_unlock(&table_lock));
		pthread_barrier_wait(&all_in);
	}
	return unused;
}

static SITE void write_table(struct thread *self)
{
	must(timed(self, pthread_rwlock_wrlock(&table_lock)));
	must(pthread_rwlock_unlock(&table_lock));
}

static void keep_writer_out(void)
{
	struct thread writer = { 0 };

	pthread_barrier_wait(&all_in);
	thread_start(&writer, "writer", write_table);
	await(is_blocked(&writer));
	sleep_for(300 * MS / turns);
	pthread_barrier_wait(&all_out);
	threads_join(&writer, 1);
	pthread_barrier_wait(&all_in);
}

int main(int argc, char **argv)
{
	long count = argument(argc, argv, 2, 100);
	char kind = argc > 1 ? argv[1][0] : 'w';
	void *(*run)(void *) = kind == 'r'   ? read_together
			       : kind == 'b' ? compute_turns
					     : take_turns;
	pthread_t *threads = calloc(count, sizeof(*threads));
	pthread_attr_t small;

	turns = argument(argc, argv, 3, 1);
	if (kind == 'b')
		use_one_cpu();
	must(pthread_attr_init(&small));
	must(pthread_attr_setstacksize(&small, 1 << 18));
	must(pthread_barrier_init(&all_in, NULL, count + 1));
	must(pthread_barrier_init(&all_out, NULL, count + 1));
	for (long i = 0; i < count; i++)
		must(pthread_create(&threads[i], &small, run, NULL));
	pthread_barrier_wait(&all_in);
	report("running", getpid());
	for (long i = 0; kind == 'r' && i < turns; i++)
		keep_writer_out();
	for (long i = 0; i < count; i++)
		must(pthread_join(threads[i], NULL));
	free(threads);
	report("ended_at_ns", clock_ns(CLOCK_REALTIME));
	return EXIT_SUCCESS;
}
