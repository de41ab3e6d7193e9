// SPDX-License-Identifier: GPL-2.0
/* One thread sleeps on each kind of lock until the main thread lets them all go. */
#include <semaphore.h>

#include "sample.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t written = PTHREAD_RWLOCK_INITIALIZER;
static pthread_rwlock_t being_read = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
static sem_t sem;
static pthread_barrier_t barrier;
static atomic_int stage;

static SITE void want_mutex(struct thread *self)
{
	must(timed(self, pthread_mutex_lock(&mutex)));
	must(pthread_mutex_unlock(&mutex));
}

static SITE void want_to_read(struct thread *self)
{
	must(timed(self, pthread_rwlock_rdlock(&written)));
	must(pthread_rwlock_unlock(&written));
}

static SITE void want_to_write(struct thread *self)
{
	must(timed(self, pthread_rwlock_wrlock(&being_read)));
	must(pthread_rwlock_unlock(&being_read));
}

static SITE void want_work(struct thread *self)
{
	must(pthread_mutex_lock(&queue_lock));
	must(timed(self, pthread_cond_wait(&cond, &queue_lock)));
	must(pthread_mutex_unlock(&queue_lock));
}

static SITE void want_token(struct thread *self)
{
	must(timed(self, sem_wait(&sem)));
}

static SITE void want_company(struct thread *self)
{
	must(timed(self, pthread_barrier_wait(&barrier)) > 0);
}

static SITE void want_to_print(struct thread *self)
{
	must(timed(self, fflush(stderr)));
}

static void (*const wants[])(struct thread *) = {
	want_mutex, want_to_read, want_to_write, want_work, want_token, want_company, want_to_print,
};

static void want(struct thread *self)
{
	await(stage);
	wants[self->index](self);
}

static SITE void keep_all(const struct thread *threads, long count)
{
	must(pthread_mutex_lock(&mutex));
	must(pthread_rwlock_wrlock(&written));
	must(pthread_rwlock_rdlock(&being_read));
	flockfile(stderr);
	stage = 1;
	for (long i = 0; i < count; i++)
		await(is_blocked(&threads[i]));
	sleep_for(100 * MS);
	funlockfile(stderr);
	must(pthread_rwlock_unlock(&being_read));
	must(pthread_rwlock_unlock(&written));
	must(pthread_mutex_unlock(&mutex));
	must(pthread_cond_signal(&cond));
	must(sem_post(&sem));
	must(pthread_barrier_wait(&barrier) > 0);
}

int main(void)
{
	static struct thread threads[sizeof(wants) / sizeof(wants[0])];
	long count = sizeof(threads) / sizeof(threads[0]);

	must(sem_init(&sem, 0, 0));
	must(pthread_barrier_init(&barrier, NULL, 2));
	threads_start(threads, count, "want", want);
	keep_all(threads, count);
	threads_join(threads, count);
	for (long i = 0; i < count; i++)
		report_thread(&threads[i]);
	return 0;
}
