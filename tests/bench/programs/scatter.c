// SPDX-License-Identifier: GPL-2.0
/*
 * scatter LOCKS PAIRS: one thread takes free mutexes in random order. With 0 locks, each pair is on
 * a new spinlock in a new shared mapping.
 */
#include <sys/mman.h>

#include "sample.h"

static void use_new_lock(void)
{
	pthread_spinlock_t *spin = mmap(NULL, sizeof(*spin), PROT_READ | PROT_WRITE,
					MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	pthread_spin_init(spin, PTHREAD_PROCESS_SHARED);
	pthread_spin_lock(spin);
	pthread_spin_unlock(spin);
	pthread_spin_destroy(spin);
	munmap((void *)spin, sizeof(*spin));
}

static void *do_nothing(void *unused)
{
	return unused;
}

int main(int argc, char **argv)
{
	uint64_t count = argument(argc, argv, 1, 1), pairs = argument(argc, argv, 2, 1000000);
	pthread_mutex_t *locks = calloc(count, sizeof(pthread_mutex_t));
	uint32_t random = 1;
	pthread_t thread;

	/* Before there has been a second thread, glibc's locks use no atomic instruction. */
	must(pthread_create(&thread, NULL, do_nothing, NULL));
	must(pthread_join(thread, NULL));

	uint64_t start_ns = now_ns();

	for (uint64_t i = 0; !count && i < pairs; i++)
		use_new_lock();
	for (uint64_t i = 0; count && i < pairs; i++) {
		random = random * 1664525 + 1013904223;

		pthread_mutex_t *lock = &locks[random * count >> 32];

		pthread_mutex_lock(lock);
		pthread_mutex_unlock(lock);
	}
	report("pairs", pairs);
	printf("ns_per_pair=%.2f\n", (double)(now_ns() - start_ns) / (double)pairs);
	free(locks);
	return 0;
}
