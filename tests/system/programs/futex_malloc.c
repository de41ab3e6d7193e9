// SPDX-License-Identifier: GPL-2.0
/*
 * One thread sleeps in malloc() while another has the arena's lock. malloc_stats() prints with that
 * lock held, so a stream that stalls keeps it for as long as wanted.
 */
#include <malloc.h>

#include "sample.h"

static struct thread allocator;
static atomic_bool is_held;

static SITE void allocate(struct thread *self)
{
	void *volatile memory;

	await(is_held);
	must(timed(self, !(memory = malloc(50000))));
	free(memory);
}

static ssize_t stall(void *cookie, const char *text, size_t size)
{
	(void)cookie;
	(void)text;
	if (!is_held) {
		is_held = true;
		await(is_blocked(&allocator));
		sleep_for(50 * MS);
	}
	return (ssize_t)size;
}

int main(void)
{
	mallopt(M_ARENA_MAX, 1);
	stderr = fopencookie(NULL, "w", (cookie_io_functions_t){ .write = stall });
	setbuf(stderr, NULL);
	thread_start(&allocator, "allocator", allocate);
	malloc_stats();
	threads_join(&allocator, 1);
	report_thread(&allocator);
	return 0;
}
