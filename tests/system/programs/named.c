// SPDX-License-Identifier: GPL-2.0
/*
 * named [LIBRARY]: takes locks that live in every kind of place, each from a function of its own.
 * LIBRARY is this file built as a shared library. Then one thread waits, some calls deep.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <threads.h>
#include <unistd.h>

#include "sample.h"

#define OWN_FRAME __attribute__((noinline)) static

static pthread_mutex_t in_data = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static pthread_mutex_t in_library, busy;
static pthread_mutex_t pool[4096];
static struct {
	long requests;
	struct {
		int length;
		pthread_mutex_t lock;
	} queue, shards[3][5];
} server;
static mtx_t c11_lock;
static volatile int work;

/* The work keeps the compiler from turning the last call into a jump. */
static inline __attribute__((always_inline)) void take(pthread_mutex_t *mutex)
{
	pthread_mutex_lock(mutex); /* the line of take() */
	pthread_mutex_unlock(mutex);
	work++;
}

OWN_FRAME void take_variables(void)
{
	static pthread_mutex_t in_function;

	take(&in_data);
	take(&pool[4000]);
	take(&server.queue.lock);
	take(&server.shards[2][1].lock);
	take(&in_function);
}

OWN_FRAME void take_c11(void)
{
	mtx_init(&c11_lock, mtx_plain);
	mtx_lock(&c11_lock);
	mtx_unlock(&c11_lock);
	work++;
}

/* It has the smallest frame that a function which calls can have. */
OWN_FRAME void small_wrapper(pthread_mutex_t *mutex)
{
	if (pthread_mutex_lock(mutex))
		abort();
}

OWN_FRAME void take_wrapped(void)
{
	static pthread_mutex_t wrapped;

	small_wrapper(&wrapped);
	pthread_mutex_unlock(&wrapped);
	work++;
}

void library_entry(void)
{
	pthread_mutex_lock(&in_library);
	pthread_mutex_unlock(&in_library);
	work++;
}

OWN_FRAME void inner(void)
{
	pthread_mutex_lock(&busy);
	pthread_mutex_unlock(&busy);
	work++;
}

OWN_FRAME void outer(void)
{
	inner();
	work++;
}

static void *waiter(void *unused)
{
	outer();
	return unused;
}

OWN_FRAME void make_wait(void)
{
	pthread_t thread;

	pthread_mutex_lock(&busy);
	pthread_create(&thread, NULL, waiter, NULL);
	/* glibc's lock word is 2 once somebody waits. */
	while (__atomic_load_n(&busy.__data.__lock, __ATOMIC_RELAXED) != 2)
		usleep(1000);
	usleep(15000);
	pthread_mutex_unlock(&busy);
	pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
	pass_gate();
	take_variables();
	take_c11();
	take_wrapped();
	if (argc > 1)
		((void (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), "library_entry"))();
	make_wait();
	return 0;
}
