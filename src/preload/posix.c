// SPDX-License-Identifier: GPL-2.0
/* The POSIX lock functions, as programs call them. */
#include "preload/quick.h"

EXPORT int pthread_mutex_init(pthread_mutex_t *mutex, const pthread_mutexattr_t *attributes)
{
	return begin_life(OP_MUTEX_INIT, mutex, REAL(pthread_mutex_init)(mutex, attributes),
			  THIS_FRAME);
}

EXPORT int pthread_mutex_destroy(pthread_mutex_t *mutex)
{
	bool shareable = real_is_shareable(OP_MUTEX_DESTROY, mutex);

	return end_life(OP_MUTEX_DESTROY, mutex, shareable, REAL(pthread_mutex_destroy)(mutex),
			THIS_FRAME);
}

EXPORT int pthread_mutex_lock(pthread_mutex_t *mutex)
{
	return acquire(OP_MUTEX_LOCK, mutex, NO_DEADLINE, THIS_FRAME);
}

EXPORT int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
	return acquire(OP_MUTEX_TRYLOCK, mutex, NO_DEADLINE, THIS_FRAME);
}

EXPORT int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *time)
{
	return acquire(OP_MUTEX_TIMEDLOCK, mutex, TIMED(time), THIS_FRAME);
}

EXPORT int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock,
				   const struct timespec *time)
{
	return acquire(OP_MUTEX_TIMEDLOCK, mutex, CLOCKED(clock, time), THIS_FRAME);
}

EXPORT int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
	return release(OP_MUTEX_UNLOCK, mutex, THIS_FRAME);
}

EXPORT int pthread_rwlock_init(pthread_rwlock_t *rwlock, const pthread_rwlockattr_t *attributes)
{
	return begin_life(OP_RWLOCK_INIT, rwlock, REAL(pthread_rwlock_init)(rwlock, attributes),
			  THIS_FRAME);
}

/* glibc destroys a rwlock, spinlock or semaphore without touching it, so it may be unmapped. */
EXPORT int pthread_rwlock_destroy(pthread_rwlock_t *rwlock)
{
	return end_life(OP_RWLOCK_DESTROY, rwlock, true, REAL(pthread_rwlock_destroy)(rwlock),
			THIS_FRAME);
}

EXPORT int pthread_rwlock_rdlock(pthread_rwlock_t *rwlock)
{
	return acquire(OP_RWLOCK_RDLOCK, rwlock, NO_DEADLINE, THIS_FRAME);
}

EXPORT int pthread_rwlock_tryrdlock(pthread_rwlock_t *rwlock)
{
	return acquire(OP_RWLOCK_TRYRDLOCK, rwlock, NO_DEADLINE, THIS_FRAME);
}

EXPORT int pthread_rwlock_timedrdlock(pthread_rwlock_t *rwlock, const struct timespec *time)
{
	return acquire(OP_RWLOCK_TIMEDRDLOCK, rwlock, TIMED(time), THIS_FRAME);
}

EXPORT int pthread_rwlock_clockrdlock(pthread_rwlock_t *rwlock, clockid_t clock,
				      const struct timespec *time)
{
	return acquire(OP_RWLOCK_TIMEDRDLOCK, rwlock, CLOCKED(clock, time), THIS_FRAME);
}

EXPORT int pthread_rwlock_wrlock(pthread_rwlock_t *rwlock)
{
	return acquire(OP_RWLOCK_WRLOCK, rwlock, NO_DEADLINE, THIS_FRAME);
}

EXPORT int pthread_rwlock_trywrlock(pthread_rwlock_t *rwlock)
{
	return acquire(OP_RWLOCK_TRYWRLOCK, rwlock, NO_DEADLINE, THIS_FRAME);
}

EXPORT int pthread_rwlock_timedwrlock(pthread_rwlock_t *rwlock, const struct timespec *time)
{
	return acquire(OP_RWLOCK_TIMEDWRLOCK, rwlock, TIMED(time), THIS_FRAME);
}

EXPORT int pthread_rwlock_clockwrlock(pthread_rwlock_t *rwlock, clockid_t clock,
				      const struct timespec *time)
{
	return acquire(OP_RWLOCK_TIMEDWRLOCK, rwlock, CLOCKED(clock, time), THIS_FRAME);
}

EXPORT int pthread_rwlock_unlock(pthread_rwlock_t *rwlock)
{
	return release(OP_RWLOCK_UNLOCK, rwlock, THIS_FRAME);
}

EXPORT int pthread_spin_init(pthread_spinlock_t *spin, int shared)
{
	return begin_life(OP_SPIN_INIT, (void *)spin, REAL(pthread_spin_init)(spin, shared),
			  THIS_FRAME);
}

EXPORT int pthread_spin_destroy(pthread_spinlock_t *spin)
{
	return end_life(OP_SPIN_DESTROY, (void *)spin, true, REAL(pthread_spin_destroy)(spin),
			THIS_FRAME);
}

EXPORT int pthread_spin_lock(pthread_spinlock_t *spin)
{
	return acquire(OP_SPIN_LOCK, (void *)spin, NO_DEADLINE, THIS_FRAME);
}

EXPORT int pthread_spin_trylock(pthread_spinlock_t *spin)
{
	return acquire(OP_SPIN_TRYLOCK, (void *)spin, NO_DEADLINE, THIS_FRAME);
}

EXPORT int pthread_spin_unlock(pthread_spinlock_t *spin)
{
	return release(OP_SPIN_UNLOCK, (void *)spin, THIS_FRAME);
}

EXPORT int sem_init(sem_t *sem, int shared, unsigned int value)
{
	return begin_life(OP_SEM_INIT, sem, REAL(sem_init)(sem, shared, value), THIS_FRAME);
}

EXPORT int sem_destroy(sem_t *sem)
{
	return end_life(OP_SEM_DESTROY, sem, true, REAL(sem_destroy)(sem), THIS_FRAME);
}

EXPORT int sem_wait(sem_t *sem)
{
	return sleep_on_sem(OP_SEM_WAIT, sem, NO_DEADLINE, THIS_FRAME);
}

EXPORT int sem_trywait(sem_t *sem)
{
	return sleep_on_sem(OP_SEM_TRYWAIT, sem, NO_DEADLINE, THIS_FRAME);
}

EXPORT int sem_timedwait(sem_t *sem, const struct timespec *time)
{
	return sleep_on_sem(OP_SEM_TIMEDWAIT, sem, TIMED(time), THIS_FRAME);
}

EXPORT int sem_clockwait(sem_t *sem, clockid_t clock, const struct timespec *time)
{
	return sleep_on_sem(OP_SEM_TIMEDWAIT, sem, CLOCKED(clock, time), THIS_FRAME);
}

EXPORT int sem_post(sem_t *sem)
{
	struct tracer *self = tracer_enter(LOCK_TYPE_BIT(LOCK_SEM), THIS_FRAME);

	if (self) {
		release_count_signal(self, OP_SEM_POST, sem);
		tracer_leave(self);
	}
	return real.sem_post(sem);
}

EXPORT int pthread_barrier_init(pthread_barrier_t *barrier, const pthread_barrierattr_t *attributes,
				unsigned int count)
{
	return begin_life(OP_BARRIER_INIT, barrier,
			  REAL(pthread_barrier_init)(barrier, attributes, count), THIS_FRAME);
}

EXPORT int pthread_barrier_destroy(pthread_barrier_t *barrier)
{
	bool shareable = real_is_shareable(OP_BARRIER_DESTROY, barrier);

	return end_life(OP_BARRIER_DESTROY, barrier, shareable,
			REAL(pthread_barrier_destroy)(barrier), THIS_FRAME);
}

EXPORT int pthread_barrier_wait(pthread_barrier_t *barrier)
{
	return sleep_on_barrier(barrier, THIS_FRAME);
}
