// SPDX-License-Identifier: GPL-2.0
/*
 * random_calls SEED [CALLS]: prints the result and errno of random calls on locks of every kind.
 * One thread runs at a time, and no call can block for good, so a seed always prints the same.
 */
#include <semaphore.h>
#include <threads.h>

#include "sample.h"

#define COUNT(array) (sizeof(array) / sizeof(*(array)))
#define CALLS_PER_TURN 40

#define show(call)                                                                 \
	({                                                                         \
		errno = (int)pick(100);                                            \
		int shown = (call), shown_errno = errno;                           \
		printf("%s on %u: %d, errno %d\n", #call, at, shown, shown_errno); \
		shown;                                                             \
	})

struct mutex {
	pthread_mutex_t lock;
	int type, protocol, robust;
	/* By whom and how often it is held, and whether that thread has ended. */
	int owner, depth;
	bool is_orphan;
};

struct rwlock {
	pthread_rwlock_t lock;
	int writer;
	/* By each of the two threads. */
	int reads[2];
};

static struct mutex mutexes[6];
static struct rwlock rwlocks[2];
static pthread_spinlock_t spin;
static pthread_cond_t cond;
static pthread_barrier_t barrier;
static sem_t sem;
static mtx_t c11_mutex;
static bool is_spin_taken, is_c11_taken;
static uint64_t random_state;
/* 1 in the main thread, 2 in a visitor. */
static __thread int me = 1;

static unsigned int pick(size_t limit)
{
	random_state = random_state * 6364136223846793005U + 1442695040888963407U;
	return (unsigned int)((random_state >> 33) % limit);
}

static const struct timespec *pick_time(void)
{
	static const struct timespec times[] = {
		{ 0, 0 }, { 1, 5 }, { -1, 0 }, { 0, -1 }, { 0, 1000000000 }
	};

	return &times[pick(COUNT(times))];
}

static clockid_t pick_clock(void)
{
	static const clockid_t clocks[] = { CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_BOOTTIME };

	return clocks[pick(COUNT(clocks))];
}

static void make_mutex(unsigned int at)
{
	struct mutex *mutex = &mutexes[at];
	pthread_mutexattr_t attributes;

	*mutex = (struct mutex){ .type = (int)pick(4) };
	mutex->protocol = (int)pick(3);
	mutex->robust = mutex->protocol != PTHREAD_PRIO_PROTECT && pick(2);
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_settype(&attributes, mutex->type);
	pthread_mutexattr_setprotocol(&attributes, mutex->protocol);
	pthread_mutexattr_setrobust(&attributes, mutex->robust);
	pthread_mutexattr_setpshared(&attributes, (int)pick(2));
	show(pthread_mutex_init(&mutex->lock, &attributes));
}

static void note_lock(struct mutex *mutex, int result)
{
	if (result && result != EOWNERDEAD)
		return;
	mutex->depth = result ? 1 : mutex->depth + 1;
	mutex->owner = me;
	mutex->is_orphan = false;
	if (result && pick(4))
		pthread_mutex_consistent(&mutex->lock);
}

static bool is_checked(const struct mutex *mutex)
{
	return mutex->type == PTHREAD_MUTEX_RECURSIVE || mutex->type == PTHREAD_MUTEX_ERRORCHECK;
}

static void unlock_mutex(unsigned int at)
{
	struct mutex *mutex = &mutexes[at];
	bool is_mine = mutex->owner == me;

	if (!is_mine && !is_checked(mutex) && !mutex->robust)
		return;
	show(pthread_mutex_unlock(&mutex->lock));
	if (is_mine && !--mutex->depth)
		mutex->owner = 0;
}

static void call_on_mutex(unsigned int at)
{
	struct mutex *mutex = &mutexes[at];
	pthread_mutex_t *lock = &mutex->lock;

	/* glibc's trylock leaves an unrecoverable mutex in a state that no call can cope with. */
	if (mutex->robust && !mutex->owner && lock->__data.__lock)
		make_mutex(at);

	bool is_free = !mutex->owner;
	bool answers = is_free || mutex->is_orphan || (mutex->owner == me && is_checked(mutex));
	/* glibc aborts if the kernel finds that such a mutex waits for its own holder. */
	bool may_time =
		answers || mutex->protocol != PTHREAD_PRIO_INHERIT || mutex->owner == 3 - me;
	unsigned int choice = pick(9);

	if (choice == 0 && answers)
		note_lock(mutex, show(pthread_mutex_lock(lock)));
	else if (choice == 1)
		note_lock(mutex, show(pthread_mutex_trylock(lock)));
	else if (choice == 2 && may_time)
		note_lock(mutex, show(pthread_mutex_timedlock(lock, pick_time())));
	else if (choice == 3 && may_time)
		note_lock(mutex, show(pthread_mutex_clocklock(lock, pick_clock(), pick_time())));
	else if (choice == 4 && is_free && !show(pthread_mutex_destroy(lock)))
		make_mutex(at);
	else if (choice == 5 && !mutex->robust && mutex->protocol != PTHREAD_PRIO_PROTECT &&
		 (mutex->owner == me ? mutex->depth == 1 : is_checked(mutex)))
		show(pthread_cond_clockwait(&cond, lock, pick_clock(), pick_time()));
	else
		unlock_mutex(at);
}

static void call_on_rwlock(unsigned int at)
{
	struct rwlock *rwlock = &rwlocks[at];
	pthread_rwlock_t *lock = &rwlock->lock;
	int *reads = &rwlock->reads[me - 1];
	bool is_read = rwlock->reads[0] || rwlock->reads[1];
	bool has_no_other = rwlock->writer != 3 - me;
	unsigned int choice = pick(14);
	int result = -1;

	if (choice == 0 && has_no_other)
		*reads += !show(pthread_rwlock_rdlock(lock));
	else if (choice == 1)
		*reads += !show(pthread_rwlock_tryrdlock(lock));
	else if (choice == 2)
		*reads += !show(pthread_rwlock_timedrdlock(lock, pick_time()));
	else if (choice == 3)
		*reads += !show(pthread_rwlock_clockrdlock(lock, pick_clock(), pick_time()));
	else if (choice == 4 && has_no_other && !is_read)
		result = show(pthread_rwlock_wrlock(lock));
	else if (choice == 5)
		result = show(pthread_rwlock_trywrlock(lock));
	else if (choice == 6)
		result = show(pthread_rwlock_timedwrlock(lock, pick_time()));
	else if (choice == 7)
		result = show(pthread_rwlock_clockwrlock(lock, pick_clock(), pick_time()));
	else if (rwlock->writer == me)
		rwlock->writer = show(pthread_rwlock_unlock(lock));
	else if (*reads)
		*reads -= !show(pthread_rwlock_unlock(lock));
	if (!result)
		rwlock->writer = me;
}

static void call_on_other(unsigned int at)
{
	int value;

	sem_getvalue(&sem, &value);
	if (at == 0)
		show(sem_post(&sem));
	else if (at == 1 && value)
		show(sem_wait(&sem));
	else if (at <= 2)
		show(sem_trywait(&sem));
	else if (at == 3)
		show(sem_timedwait(&sem, pick_time()));
	else if (at == 4)
		show(sem_clockwait(&sem, pick_clock(), pick_time()));
	else if (at == 5)
		show(pthread_cond_signal(&cond));
	else if (at == 6)
		show(pthread_barrier_wait(&barrier));
	else if (at == 7)
		is_spin_taken |= !show(pthread_spin_trylock(&spin));
	else if (at == 8)
		is_spin_taken = is_spin_taken ? show(pthread_spin_unlock(&spin))
					      : !show(pthread_spin_lock(&spin));
	else if (at == 9)
		is_c11_taken |= show(mtx_timedlock(&c11_mutex, pick_time())) == thrd_success;
	else if (at == 10 && is_c11_taken)
		is_c11_taken = show(mtx_unlock(&c11_mutex)) != thrd_success;
	else
		is_c11_taken |= show(mtx_trylock(&c11_mutex)) == thrd_success;
}

static void take_turn(void)
{
	for (int i = 0; i < CALLS_PER_TURN; i++) {
		unsigned int kind = pick(4);

		if (kind < 2)
			call_on_mutex(pick(COUNT(mutexes)));
		else if (kind == 2)
			call_on_rwlock(pick(COUNT(rwlocks)));
		else
			call_on_other(pick(12));
	}
}

/* It meets the main thread's locks, and dies with the robust ones that it has taken. */
static void *visit(void *unused)
{
	me = 2;
	take_turn();
	for (unsigned int at = 0; at < COUNT(mutexes); at++) {
		while (mutexes[at].owner == me && !mutexes[at].robust)
			unlock_mutex(at);
		if (mutexes[at].owner == me) {
			mutexes[at].is_orphan = true;
			mutexes[at].owner = -1;
		}
	}
	for (struct rwlock *rwlock = rwlocks; rwlock < rwlocks + COUNT(rwlocks); rwlock++) {
		if (rwlock->writer == me)
			rwlock->writer = pthread_rwlock_unlock(&rwlock->lock);
		for (; rwlock->reads[1]; rwlock->reads[1]--)
			pthread_rwlock_unlock(&rwlock->lock);
	}
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t visitor;

	random_state = (uint64_t)argument(argc, argv, 1, 1);
	for (unsigned int at = 0; at < COUNT(mutexes); at++)
		make_mutex(at);
	rwlocks[1].lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
	pthread_spin_init(&spin, 0);
	pthread_barrier_init(&barrier, NULL, 1);
	sem_init(&sem, 0, 0);
	mtx_init(&c11_mutex, mtx_timed);
	for (long left = argument(argc, argv, 2, 4000); left > 0; left -= 2L * CALLS_PER_TURN) {
		take_turn();
		must(pthread_create(&visitor, NULL, visit, NULL));
		must(pthread_join(visitor, NULL));
	}
	return 0;
}
