// SPDX-License-Identifier: GPL-2.0
#include <glib.h>

#include "rounds.h"

static GMutex the_mutex;
#define WITH_MUTEX(body) g_mutex_lock(&the_mutex), body, g_mutex_unlock(&the_mutex)
SIDES(mutex, WITH_MUTEX, WITH_MUTEX)

static GRecMutex recursive;
#define WITH_RECURSIVE(body) g_rec_mutex_lock(&recursive), body, g_rec_mutex_unlock(&recursive)
SIDES(recursive, WITH_RECURSIVE, WITH_RECURSIVE)

static GRWLock rwlock;
#define WRITING(body) g_rw_lock_writer_lock(&rwlock), body, g_rw_lock_writer_unlock(&rwlock)
#define READING(body) g_rw_lock_reader_lock(&rwlock), body, g_rw_lock_reader_unlock(&rwlock)
SIDES(rw, WRITING, READING)

static GAsyncQueue *queue;

static void take_job(void)
{
	g_async_queue_pop(queue);
}

static void give_jobs(void)
{
	for (int i = 0; i < POOL_THREADS; i++)
		g_async_queue_push(queue, queue);
}

int main(int argc, char **argv)
{
	static const struct kind kinds[] = { KIND(mutex), KIND(recursive), KIND(rw), { NULL } };

	queue = g_async_queue_new();
	return play_rounds(argc, argv, kinds, &(struct pool){ take_job, give_jobs });
}
