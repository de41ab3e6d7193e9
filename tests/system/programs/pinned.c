// SPDX-License-Identifier: GPL-2.0
/* pinned [early]: locks its memory between two rounds of threads, or before any constructor. */
#include <sys/mman.h>

#include "sample.h"

#define THREADS 4
#define STACK_BYTES (256 << 10)

static pthread_mutex_t pinned_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static int result, error;

static void pin(void)
{
	errno = 0;
	result = mlockall(MCL_CURRENT | MCL_FUTURE);
	error = errno;
}

static void pin_early(int argc, char **argv, char **environment)
{
	(void)argv;
	(void)environment;
	if (argc > 1)
		pin();
}

__attribute__((section(".preinit_array"), used)) static __typeof__(pin_early) *hook = pin_early;

static void *take_lock(void *unused)
{
	must(pthread_mutex_lock(&pinned_lock));
	must(pthread_mutex_unlock(&pinned_lock));
	pthread_barrier_wait(&barrier);
	return unused;
}

/* They are all alive at once, and small enough to fit under a low limit. */
static void run_threads(void)
{
	pthread_t threads[THREADS];
	pthread_attr_t small;

	must(pthread_attr_init(&small));
	must(pthread_attr_setstacksize(&small, STACK_BYTES));
	for (int i = 0; i < THREADS; i++)
		must(pthread_create(&threads[i], &small, take_lock, NULL));
	for (int i = 0; i < THREADS; i++)
		must(pthread_join(threads[i], NULL));
}

static void report_status(const char *key, const char *label)
{
	FILE *status = fopen("/proc/self/status", "re");
	char line[128];

	while (status && fgets(line, sizeof(line), status))
		if (!strncmp(line, label, strlen(label)))
			report(key, strtoull(line + strlen(label), NULL, 10));
	must(status ? fclose(status) : -1);
}

int main(int argc, char **argv)
{
	(void)argv;
	must(pthread_barrier_init(&barrier, NULL, THREADS));
	run_threads();
	if (argc == 1)
		pin();
	run_threads();
	report("failed", result != 0);
	report("errno", error);
	report("pinned_lock.acquisitions", 2 * (uint64_t)THREADS);
	report_status("locked_kb", "VmLck:");
	report_status("resident_kb", "VmRSS:");
	return 0;
}
