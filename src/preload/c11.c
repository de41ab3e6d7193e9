// SPDX-License-Identifier: GPL-2.0
/*
 * C11's locks are POSIX's inside, but glibc's own calls between the two cannot be interposed. A
 * library that brings its own functions of these names keeps them.
 */
#include "preload/quick.h"

static int c11_result(int result)
{
	switch (result) {
	case 0:
		return thrd_success;
	case ENOMEM:
		return thrd_nomem;
	case ETIMEDOUT:
		return thrd_timedout;
	case EBUSY:
		return thrd_busy;
	default:
		return thrd_error;
	}
}

EXPORT int mtx_init(mtx_t *mutex, int type)
{
	int result = REAL(mtx_init)(mutex, type);

	if (result == thrd_success && !real.has_other_c11)
		release_life(OP_MUTEX_INIT, mutex, false, THIS_FRAME);
	return result;
}

EXPORT void mtx_destroy(mtx_t *mutex)
{
	if (REAL(has_other_c11)) {
		real.mtx_destroy(mutex);
		return;
	}
	if (!REAL(pthread_mutex_destroy)((void *)mutex))
		release_life(OP_MUTEX_DESTROY, mutex, false, THIS_FRAME);
}

EXPORT int mtx_lock(mtx_t *mutex)
{
	if (REAL(has_other_c11))
		return real.mtx_lock(mutex);
	return c11_result(acquire(OP_MUTEX_LOCK, mutex, NO_DEADLINE, THIS_FRAME));
}

EXPORT int mtx_trylock(mtx_t *mutex)
{
	if (REAL(has_other_c11))
		return real.mtx_trylock(mutex);
	return c11_result(acquire(OP_MUTEX_TRYLOCK, mutex, NO_DEADLINE, THIS_FRAME));
}

EXPORT int mtx_timedlock(mtx_t *mutex, const struct timespec *time)
{
	if (REAL(has_other_c11))
		return real.mtx_timedlock(mutex, time);
	return c11_result(acquire(OP_MUTEX_TIMEDLOCK, mutex, TIMED(time), THIS_FRAME));
}

EXPORT int mtx_unlock(mtx_t *mutex)
{
	if (REAL(has_other_c11))
		return real.mtx_unlock(mutex);
	return c11_result(release(OP_MUTEX_UNLOCK, mutex, THIS_FRAME));
}

EXPORT int cnd_init(cnd_t *cond)
{
	int result = REAL(cnd_init)(cond);

	if (result == thrd_success && !real.has_other_c11)
		release_life(OP_COND_INIT, cond, false, THIS_FRAME);
	return result;
}

EXPORT void cnd_destroy(cnd_t *cond)
{
	if (REAL(has_other_c11)) {
		real.cnd_destroy(cond);
		return;
	}
	if (!REAL(cond.destroy)((void *)cond))
		release_life(OP_COND_DESTROY, cond, false, THIS_FRAME);
}

EXPORT int cnd_wait(cnd_t *cond, mtx_t *mutex)
{
	if (REAL(has_other_c11))
		return real.cnd_wait(cond, mutex);
	return c11_result(sleep_on_cond(&real.cond, OP_COND_WAIT, (void *)cond, (void *)mutex,
					NO_DEADLINE, THIS_FRAME));
}

EXPORT int cnd_timedwait(cnd_t *cond, mtx_t *mutex, const struct timespec *time)
{
	if (REAL(has_other_c11))
		return real.cnd_timedwait(cond, mutex, time);
	return c11_result(sleep_on_cond(&real.cond, OP_COND_TIMEDWAIT, (void *)cond, (void *)mutex,
					TIMED(time), THIS_FRAME));
}

EXPORT int cnd_signal(cnd_t *cond)
{
	if (REAL(has_other_c11))
		return real.cnd_signal(cond);
	return c11_result(sleep_signal_cond(&real.cond, OP_COND_SIGNAL, (void *)cond, THIS_FRAME));
}

EXPORT int cnd_broadcast(cnd_t *cond)
{
	if (REAL(has_other_c11))
		return real.cnd_broadcast(cond);
	return c11_result(
		sleep_signal_cond(&real.cond, OP_COND_BROADCAST, (void *)cond, THIS_FRAME));
}
