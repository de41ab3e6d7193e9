// SPDX-License-Identifier: GPL-2.0
/*
 * counts [ROUNDS [THREADS]]: every operation on every kind of lock, the failing ones too. Prints
 * what happened as LOCK.FIGURE=N, in the words of splat's JSON.
 */
#include <semaphore.h>
#include <threads.h>

#include "sample.h"

#define MAX_THREADS 64

struct tally {
	_Atomic uint64_t attempts, tries, acquisitions, failures, releases;
};

#define COUNTED(type, name) \
	static type name;   \
	static struct tally name##_tally

COUNTED(pthread_mutex_t, plain_mutex);
COUNTED(pthread_mutex_t, recursive_mutex);
COUNTED(pthread_mutex_t, errorcheck_mutex);
COUNTED(pthread_mutex_t, adaptive_mutex);
COUNTED(pthread_mutex_t, robust_mutex);
COUNTED(pthread_mutex_t, inherit_mutex);
COUNTED(pthread_mutex_t, cond_mutex);
COUNTED(mtx_t, c11_mutex);
COUNTED(pthread_rwlock_t, rwlock);
COUNTED(pthread_spinlock_t, spinlock);
COUNTED(sem_t, semaphore);
static pthread_cond_t condition;
static pthread_barrier_t barrier;
static _Atomic uint64_t condition_waits, barrier_waits;

static long rounds;
static atomic_bool may_start;
static const struct timespec long_ago, far_off = { .tv_sec = INT32_MAX };

static bool count_attempt(struct tally *tally, bool is_try, int result)
{
	tally->attempts++;
	tally->tries += is_try;
	tally->acquisitions += !result;
	tally->failures += !!result;
	return !result;
}

#define take(call, lock, ...) count_attempt(&lock##_tally, false, call(&(lock), ##__VA_ARGS__))
#define try(call, lock) count_attempt(&lock##_tally, true, call(&(lock)))
#define release(call, lock) (must(call(&(lock))), lock##_tally.releases++)

/* musl has no calls that take a clock, and no adaptive mutexes. */
#ifndef __GLIBC__
#define pthread_mutex_clocklock(lock, clock, time) pthread_mutex_timedlock(lock, time)
#define pthread_rwlock_clockrdlock(lock, clock, time) pthread_rwlock_timedrdlock(lock, time)
#define pthread_rwlock_clockwrlock(lock, clock, time) pthread_rwlock_timedwrlock(lock, time)
#define pthread_cond_clockwait(cond, lock, clock, time) pthread_cond_timedwait(cond, lock, time)
#define sem_clockwait(sem, clock, time) sem_timedwait(sem, time)
#define PTHREAD_MUTEX_ADAPTIVE_NP PTHREAD_MUTEX_NORMAL
#endif

static SITE void use_plain_mutex(void)
{
	take(pthread_mutex_lock, plain_mutex);
	try(pthread_mutex_trylock, plain_mutex);
	release(pthread_mutex_unlock, plain_mutex);
	if (try(pthread_mutex_trylock, plain_mutex))
		release(pthread_mutex_unlock, plain_mutex);
	take(pthread_mutex_timedlock, plain_mutex, &far_off);
	take(pthread_mutex_timedlock, plain_mutex, &long_ago);
	release(pthread_mutex_unlock, plain_mutex);
	take(pthread_mutex_clocklock, plain_mutex, CLOCK_MONOTONIC, &far_off);
	release(pthread_mutex_unlock, plain_mutex);
}

static SITE void use_special_mutexes(void)
{
	take(pthread_mutex_lock, recursive_mutex);
	take(pthread_mutex_lock, recursive_mutex);
	release(pthread_mutex_unlock, recursive_mutex);
	release(pthread_mutex_unlock, recursive_mutex);

	take(pthread_mutex_lock, errorcheck_mutex);
	take(pthread_mutex_lock, errorcheck_mutex);
	release(pthread_mutex_unlock, errorcheck_mutex);

	take(pthread_mutex_lock, adaptive_mutex);
	release(pthread_mutex_unlock, adaptive_mutex);
	take(pthread_mutex_lock, robust_mutex);
	release(pthread_mutex_unlock, robust_mutex);
	take(pthread_mutex_lock, inherit_mutex);
	release(pthread_mutex_unlock, inherit_mutex);
}

static SITE void use_c11_mutex(void)
{
	take(mtx_lock, c11_mutex);
	try(mtx_trylock, c11_mutex);
	release(mtx_unlock, c11_mutex);
	take(mtx_timedlock, c11_mutex, &far_off);
	release(mtx_unlock, c11_mutex);
}

static SITE void read_rwlock(void)
{
	take(pthread_rwlock_rdlock, rwlock);
	try(pthread_rwlock_trywrlock, rwlock);
	release(pthread_rwlock_unlock, rwlock);
	if (try(pthread_rwlock_tryrdlock, rwlock))
		release(pthread_rwlock_unlock, rwlock);
	take(pthread_rwlock_timedrdlock, rwlock, &far_off);
	release(pthread_rwlock_unlock, rwlock);
	take(pthread_rwlock_clockrdlock, rwlock, CLOCK_MONOTONIC, &far_off);
	release(pthread_rwlock_unlock, rwlock);
}

static SITE void write_rwlock(void)
{
	take(pthread_rwlock_wrlock, rwlock);
	try(pthread_rwlock_tryrdlock, rwlock);
	release(pthread_rwlock_unlock, rwlock);
	if (try(pthread_rwlock_trywrlock, rwlock))
		release(pthread_rwlock_unlock, rwlock);
	take(pthread_rwlock_timedwrlock, rwlock, &far_off);
	release(pthread_rwlock_unlock, rwlock);
	take(pthread_rwlock_clockwrlock, rwlock, CLOCK_MONOTONIC, &far_off);
	release(pthread_rwlock_unlock, rwlock);
}

static SITE void use_spinlock(void)
{
	take(pthread_spin_lock, spinlock);
	try(pthread_spin_trylock, spinlock);
	release(pthread_spin_unlock, spinlock);
	if (try(pthread_spin_trylock, spinlock))
		release(pthread_spin_unlock, spinlock);
}

static SITE void use_semaphore(void)
{
	take(sem_wait, semaphore);
	try(sem_trywait, semaphore);
	take(sem_timedwait, semaphore, &long_ago);
	release(sem_post, semaphore);
	take(sem_clockwait, semaphore, CLOCK_MONOTONIC, &far_off);
	release(sem_post, semaphore);
}

static SITE void use_condition(void)
{
	take(pthread_mutex_lock, cond_mutex);
	pthread_cond_timedwait(&condition, &cond_mutex, &long_ago);
	pthread_cond_clockwait(&condition, &cond_mutex, CLOCK_MONOTONIC, &long_ago);
	/* Each wait gives the mutex up and takes it again. */
	condition_waits += 2;
	cond_mutex_tally.releases += 2;
	cond_mutex_tally.attempts += 2;
	cond_mutex_tally.acquisitions += 2;
	must(pthread_cond_signal(&condition));
	must(pthread_cond_broadcast(&condition));
	release(pthread_mutex_unlock, cond_mutex);
}

static void work(struct thread *self)
{
	(void)self;
	await(may_start);
	for (long i = 0; i < rounds; i++) {
		use_plain_mutex();
		use_special_mutexes();
		use_c11_mutex();
		read_rwlock();
		write_rwlock();
		use_spinlock();
		use_semaphore();
		use_condition();
		pthread_barrier_wait(&barrier);
		barrier_waits++;
	}
}

static void init_mutex(pthread_mutex_t *mutex, int (*set)(pthread_mutexattr_t *, int), int value)
{
	pthread_mutexattr_t attributes;

	must(pthread_mutexattr_init(&attributes));
	must(set(&attributes, value));
	must(pthread_mutex_init(mutex, &attributes));
}

static void init_locks(long threads)
{
	init_mutex(&plain_mutex, pthread_mutexattr_settype, PTHREAD_MUTEX_NORMAL);
	init_mutex(&recursive_mutex, pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE);
	init_mutex(&errorcheck_mutex, pthread_mutexattr_settype, PTHREAD_MUTEX_ERRORCHECK);
	init_mutex(&adaptive_mutex, pthread_mutexattr_settype, PTHREAD_MUTEX_ADAPTIVE_NP);
	init_mutex(&robust_mutex, pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
	init_mutex(&inherit_mutex, pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
	must(pthread_mutex_init(&cond_mutex, NULL));
	must(mtx_init(&c11_mutex, mtx_timed));
	must(pthread_rwlock_init(&rwlock, NULL));
	must(pthread_spin_init(&spinlock, PTHREAD_PROCESS_PRIVATE));
	must(sem_init(&semaphore, 0, 1));
	must(pthread_cond_init(&condition, NULL));
	must(pthread_barrier_init(&barrier, NULL, threads));
}

static void print_tally(const char *name, const struct tally *tally)
{
	printf("%s.attempts=%" PRIu64 "\n", name, tally->attempts);
	printf("%s.tries=%" PRIu64 "\n", name, tally->tries);
	printf("%s.acquisitions=%" PRIu64 "\n", name, tally->acquisitions);
	printf("%s.failures=%" PRIu64 "\n", name, tally->failures);
	printf("%s.releases=%" PRIu64 "\n", name, tally->releases);
}

#define report_lock(lock) print_tally(#lock, &lock##_tally)

int main(int argc, char **argv)
{
	static struct thread workers[MAX_THREADS];
	long threads = argument(argc, argv, 2, 1);

	rounds = argument(argc, argv, 1, 100);
	must(threads > MAX_THREADS ? EINVAL : 0);
	init_locks(threads);
	threads_start(workers, threads, "worker", work);
	for (long i = 0; i < threads; i++)
		report_thread(&workers[i]);
	pass_gate();
	may_start = true;
	threads_join(workers, threads);

	report_lock(plain_mutex);
	report_lock(recursive_mutex);
	report_lock(errorcheck_mutex);
	report_lock(adaptive_mutex);
	report_lock(robust_mutex);
	report_lock(inherit_mutex);
	report_lock(cond_mutex);
	report_lock(c11_mutex);
	report_lock(rwlock);
	report_lock(spinlock);
	report_lock(semaphore);
	report("condition.attempts", condition_waits);
	report("barrier.attempts", barrier_waits);
	return 0;
}
