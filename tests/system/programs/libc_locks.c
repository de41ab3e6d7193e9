// SPDX-License-Identifier: GPL-2.0
/* Threads queue on locks inside glibc. Each kind goes on until some thread has slept for it. */
#include <link.h>
#include <sys/resource.h>

#include "sample.h"

#define OWN_FRAME __attribute__((noinline)) static
#define THREADS 3

static volatile long work;
static atomic_int sleepers;

OWN_FRAME void roll(void)
{
	work += random();
}

OWN_FRAME void stamp(void)
{
	struct tm fields;

	work += localtime_r(&(time_t){ 0 }, &fields)->tm_hour;
}

static int visit_object(struct dl_phdr_info *info, size_t size, void *unused)
{
	for (size_t i = 0; i < size * info->dlpi_phnum; i++)
		work++;
	return unused != NULL;
}

OWN_FRAME void find_tables(void)
{
	work += dl_iterate_phdr(visit_object, NULL);
}

static long sleeps(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

static void (*job)(void);

static void *repeat_job(void *unused)
{
	for (long before = sleeps(); !sleepers;) {
		for (int i = 0; i < 1000; i++)
			job();
		sleepers += sleeps() > before + 3;
	}
	return unused;
}

int main(void)
{
	void (*const jobs[])(void) = { roll, stamp, find_tables };
	pthread_t threads[THREADS];

	for (size_t kind = 0; kind < sizeof(jobs) / sizeof(*jobs); kind++) {
		job = jobs[kind];
		sleepers = 0;
		job();
		for (int i = 0; i < THREADS; i++)
			pthread_create(&threads[i], NULL, repeat_job, NULL);
		for (int i = 0; i < THREADS; i++)
			pthread_join(threads[i], NULL);
	}
	return 0;
}
