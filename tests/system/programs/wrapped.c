// SPDX-License-Identifier: GPL-2.0
/*
 * Locks behind wrappers that no list knows, and locks with no name. For each kind, wait_KIND()
 * waits once while hold_KIND() has the lock.
 */
#include <sys/mman.h>

#include "sample.h"

#define OWN_FRAME __attribute__((noinline)) static

struct counted_mutex {
	pthread_mutex_t mutex;
	long waited_ns;
};

static struct counted_mutex by_checked, by_nested, by_inlined, by_busy, by_itself;
static struct counted_mutex *current;
static volatile long work;

OWN_FRAME void checked_take(struct counted_mutex *lock)
{
	int error = pthread_mutex_lock(&lock->mutex);

	if (error) {
		fprintf(stderr, "cannot lock: %s\n", strerror(error));
		exit(1);
	}
}

OWN_FRAME void checked_give(struct counted_mutex *lock)
{
	if (pthread_mutex_unlock(&lock->mutex))
		abort();
}

OWN_FRAME void nested_take(struct counted_mutex *lock)
{
	struct timespec before, after;

	clock_gettime(CLOCK_MONOTONIC, &before);
	checked_take(lock);
	clock_gettime(CLOCK_MONOTONIC, &after);
	lock->waited_ns += after.tv_nsec - before.tv_nsec;
}

static inline __attribute__((always_inline)) void inlined_take(struct counted_mutex *lock)
{
	pthread_mutex_lock(&lock->mutex);
}

/* It has work of its own, so only --wrapper makes it one. */
OWN_FRAME void busy_take(struct counted_mutex *lock)
{
	work += getppid();
	pthread_mutex_lock(&lock->mutex);
	work++;
}

OWN_FRAME void counted_mutex_init(struct counted_mutex *lock)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutex_init(&lock->mutex, &attributes);
	lock->waited_ns = 0;
}

/* glibc's lock word is 2 once somebody waits. */
OWN_FRAME void await_waiter(void *(*waiter)(void *), pthread_t *thread)
{
	pthread_create(thread, NULL, waiter, NULL);
	while (__atomic_load_n(&current->mutex.__data.__lock, __ATOMIC_RELAXED) != 2)
		usleep(500);
	usleep(10000);
}

#define KIND(kind, take)                                       \
	OWN_FRAME void *wait_##kind(void *unused)              \
	{                                                      \
		take(current);                                 \
		checked_give(current);                         \
		work++;                                        \
		return unused;                                 \
	}                                                      \
                                                               \
	OWN_FRAME void hold_##kind(struct counted_mutex *lock) \
	{                                                      \
		pthread_t thread;                              \
                                                               \
		current = lock;                                \
		take(lock);                                    \
		await_waiter(wait_##kind, &thread);            \
		checked_give(lock);                            \
		pthread_join(thread, NULL);                    \
	}

KIND(checked, checked_take)
KIND(nested, nested_take)
KIND(inlined, inlined_take)
KIND(busy, busy_take)
KIND(heap, checked_take)
KIND(stack, checked_take)
KIND(shared, checked_take)

/* Small as it is, it gives the lock back, and so is the caller. */
OWN_FRAME void add_one(void)
{
	pthread_mutex_lock(&current->mutex);
	work++;
	pthread_mutex_unlock(&current->mutex);
}

OWN_FRAME void *wait_itself(void *unused)
{
	add_one();
	return unused;
}

OWN_FRAME void hold_itself(void)
{
	pthread_t thread;

	current = &by_itself;
	checked_take(current);
	await_waiter(wait_itself, &thread);
	checked_give(current);
	pthread_join(thread, NULL);
}

OWN_FRAME void make_on_heap(void)
{
	struct counted_mutex *lock = malloc(sizeof(*lock));

	counted_mutex_init(lock);
	hold_heap(lock);
	work++;
}

OWN_FRAME void *make_on_stack(void *unused)
{
	struct counted_mutex lock;

	counted_mutex_init(&lock);
	hold_stack(&lock);
	current = NULL;
	return unused;
}

OWN_FRAME void make_on_shared(void)
{
	struct counted_mutex *lock = mmap(NULL, sizeof(*lock), PROT_READ | PROT_WRITE,
					  MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	counted_mutex_init(lock);
	hold_shared(lock);
	work++;
}

/* With an argument, the lock on a stack is on another thread's than the first. */
int main(int argc, char **argv)
{
	pthread_t thread;

	pass_gate();
	hold_checked(&by_checked);
	hold_nested(&by_nested);
	hold_inlined(&by_inlined);
	hold_busy(&by_busy);
	hold_itself();
	make_on_heap();
	make_on_shared();
	if (argc == 1)
		return make_on_stack(NULL) != NULL;
	pthread_create(&thread, NULL, make_on_stack, argv);
	pthread_join(thread, NULL);
	return 0;
}
