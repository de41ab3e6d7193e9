// SPDX-License-Identifier: GPL-2.0
/*
 * generated [stale]: takes a lock from a copy of a function in anonymous memory, as code from a JIT
 * compiler would, and names the copy in a perf map. With "stale" the map is older than the process.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sample.h"

typedef int lock_function(pthread_mutex_t *mutex);

extern const char __start_copied[], __stop_copied[];
static pthread_mutex_t shared_state = PTHREAD_MUTEX_INITIALIZER;

/* It refers to nothing by its address, so it runs anywhere. */
__attribute__((section("copied"), used, no_stack_protector)) static int
model(lock_function *lock, lock_function *unlock, pthread_mutex_t *mutex)
{
	return lock(mutex) + 2 * unlock(mutex);
}

int main(int argc, char **argv)
{
	size_t size = (size_t)(__stop_copied - __start_copied);
	char *code = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *map = fopen(path, "w");

	if (!map || code == MAP_FAILED)
		return 1;
	memcpy(code, __start_copied, size);
	__builtin___clear_cache(code, code + size);
	fprintf(map, "%lx %zx freed since\nno entry\n", (unsigned long)code, size);
	fprintf(map, "%p %#zx void Shop.sell(int, long)\r\n", (void *)code, size);
	fprintf(map, "%lx 10 the next one\n", (unsigned long)code + size);
	fclose(map);
	if (argc > 1 && !strcmp(argv[1], "stale"))
		utimensat(AT_FDCWD, path, (struct timespec[2]){ { 1, 0 }, { 1, 0 } }, 0);
	printf("map=%d\n", getpid());

	int result = ((__typeof__(model) *)code)(pthread_mutex_lock, pthread_mutex_unlock,
						 &shared_state);

	/* Long enough for splat to see when the process began. */
	usleep(300000);
	return result;
}
