/* SPDX-License-Identifier: GPL-2.0 */
/* Threads for short jobs that must not wait behind busy targets, nor behind the main thread. */
#pragma once

#include <pthread.h>

#include "base/base.h"

/* Real-time priorities. The second is for a thread that runs only once. */
#define URGENT_ABOVE_NORMAL 1
#define URGENT_ABOVE_ALL 99

/* A zeroed struct is a thread that does not run. */
struct urgent_thread {
	pthread_t id;
	int quit_fd;
	bool is_running;
};

/*
 * Starts it with all signals blocked, and at that priority if splat has the right. Returns 0, or
 * a negative errno after reporting it.
 */
int urgent_start(struct urgent_thread *thread, int priority, void *(*run)(void *), void *context);

enum urgent_wake {
	URGENT_TIMEOUT,
	URGENT_READABLE,
	URGENT_QUIT,
};

/* In the thread itself. `fd` may be -1, and until_ns UNKNOWN. */
enum urgent_wake urgent_sleep(const struct urgent_thread *thread, int fd, uint64_t until_ns);
/* Tells it to quit, and waits until it has. Safe to call twice. */
void urgent_join(struct urgent_thread *thread);
/* A recursive mutex whose holder inherits the priority of such a thread. */
void urgent_mutex_init(pthread_mutex_t *mutex);

static inline void urgent_unlock(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}

/* Holds the mutex to the end of the block. */
#define HOLD_MUTEX(mutex) \
	CLEANUP(urgent_unlock) pthread_mutex_t *held_ = (pthread_mutex_lock(mutex), (mutex))
