// SPDX-License-Identifier: GPL-2.0
/*
 * loop [-t THREADS] [-n PAIRS | -s SECONDS] [-p]: each thread locks and unlocks flat out, all on
 * shared_lock or, with -p, each on one of private_locks. SIGTERM ends it early, with its report.
 */
#include <limits.h>
#include <signal.h>

#include "sample.h"

#define MAX_THREADS 256

struct counter {
	_Alignas(128) pthread_mutex_t lock;
	uint64_t value;
};

static _Alignas(128) pthread_mutex_t shared_lock;
static uint64_t shared_value;
static struct counter private_locks[MAX_THREADS];
static long pairs_each = 1000000;
static bool is_private;
static atomic_bool may_start, must_stop;
static _Atomic uint64_t pairs, busy_ns;

static SITE void hammer(struct thread *self)
{
	pthread_mutex_t *lock = is_private ? &private_locks[self->index].lock : &shared_lock;
	uint64_t *value = is_private ? &private_locks[self->index].value : &shared_value;
	long done = 0;

	await(may_start);
	uint64_t start_ns = now_ns();

	for (; done < pairs_each && !must_stop; done++) {
		pthread_mutex_lock(lock);
		++*value;
		pthread_mutex_unlock(lock);
	}
	busy_ns += now_ns() - start_ns;
	pairs += done;
}

static void stop(int signal_number)
{
	(void)signal_number;
	must_stop = true;
}

int main(int argc, char **argv)
{
	static struct thread workers[MAX_THREADS];
	long threads = 1, seconds = 0;

	for (int option; (option = getopt(argc, argv, "t:n:s:p")) != -1;) {
		if (option == 't')
			threads = parse_number(optarg);
		else if (option == 'n')
			pairs_each = parse_number(optarg);
		else if (option == 's')
			seconds = parse_number(optarg);
		else if (option == 'p')
			is_private = true;
		else
			return EXIT_FAILURE;
	}
	must(threads > MAX_THREADS ? EINVAL : 0);
	if (seconds)
		pairs_each = LONG_MAX;
	signal(SIGALRM, stop);
	signal(SIGTERM, stop);
	threads_start(workers, threads, "worker", hammer);
	pass_gate();
	alarm(seconds);
	may_start = true;
	threads_join(workers, threads);

	uint64_t counted = shared_value;

	for (long i = 0; i < threads; i++)
		counted += private_locks[i].value;
	report("pairs", pairs);
	if (!is_private) {
		report("shared_lock.acquisitions", pairs);
		report("shared_lock.releases", pairs);
	}
	printf("ns_per_pair=%.2f\n", pairs ? (double)busy_ns / (double)pairs : 0);
	/* They differ only if the lock failed to exclude. */
	return counted == pairs ? EXIT_SUCCESS : EXIT_FAILURE;
}
