// SPDX-License-Identifier: GPL-2.0
/*
 * patch_watch THREADS: they take one mutex flat out, while a real-time thread looks at libc's code
 * each millisecond. Once a breakpoint has come and gone, it says when, and the program ends.
 */
#include <dlfcn.h>
#include <sys/param.h>

#include "sample.h"

#define MAX_THREADS 1000
#define WATCHED_BYTES 512

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void hammer(struct thread *self)
{
	(void)self;
	for (;;) {
		pthread_mutex_lock(&lock);
		pthread_mutex_unlock(&lock);
	}
}

int main(int argc, char **argv)
{
	static struct thread threads[MAX_THREADS];
	const char *const code[] = { dlsym(RTLD_NEXT, "pthread_mutex_lock"),
				     dlsym(RTLD_NEXT, "pthread_mutex_unlock") };
	char clean[2][WATCHED_BYTES];
	uint64_t patched_ns = 0;
	struct timespec now;

	for (int i = 0; i < 2; i++)
		memcpy(clean[i], code[i], WATCHED_BYTES);
	must(sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &(struct sched_param){ 2 }));
	threads_start(threads, MIN(argument(argc, argv, 1, 1), MAX_THREADS), "worker", hammer);
	report("ready", (uint64_t)getpid());
	fflush(stdout);
	for (;; usleep(1000)) {
		bool is_patched = memcmp(clean[0], code[0], WATCHED_BYTES) != 0 ||
				  memcmp(clean[1], code[1], WATCHED_BYTES) != 0;

		if (is_patched && !patched_ns)
			patched_ns = now_ns();
		if (!is_patched && patched_ns)
			break;
	}
	clock_gettime(CLOCK_REALTIME, &now);
	report("patched_for_ns", now_ns() - patched_ns);
	printf("unpatched_at_s=%ld.%09ld\n", (long)now.tv_sec, now.tv_nsec);
	return 0;
}
