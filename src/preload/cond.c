// SPDX-License-Identifier: GPL-2.0
/* The POSIX condition functions, as programs call them. */
#include "preload/calls.h"

EXPORT int pthread_cond_init(pthread_cond_t *cond, const pthread_condattr_t *attributes)
{
	return begin_life(OP_COND_INIT, cond, REAL(cond.init)(cond, attributes), THIS_FRAME);
}

EXPORT int pthread_cond_destroy(pthread_cond_t *cond)
{
	bool shareable = real_is_shareable(OP_COND_DESTROY, cond);

	return end_life(OP_COND_DESTROY, cond, shareable, REAL(cond.destroy)(cond), THIS_FRAME);
}

EXPORT int pthread_cond_wait(pthread_cond_t *cond, pthread_mutex_t *mutex)
{
	return sleep_on_cond(&real.cond, OP_COND_WAIT, cond, mutex, NO_DEADLINE, THIS_FRAME);
}

EXPORT int pthread_cond_timedwait(pthread_cond_t *cond, pthread_mutex_t *mutex,
				  const struct timespec *time)
{
	return sleep_on_cond(&real.cond, OP_COND_TIMEDWAIT, cond, mutex, TIMED(time), THIS_FRAME);
}

EXPORT int pthread_cond_clockwait(pthread_cond_t *cond, pthread_mutex_t *mutex, clockid_t clock,
				  const struct timespec *time)
{
	return sleep_on_cond(&real.cond, OP_COND_TIMEDWAIT, cond, mutex, CLOCKED(clock, time),
			     THIS_FRAME);
}

EXPORT int pthread_cond_signal(pthread_cond_t *cond)
{
	return sleep_signal_cond(&real.cond, OP_COND_SIGNAL, cond, THIS_FRAME);
}

EXPORT int pthread_cond_broadcast(pthread_cond_t *cond)
{
	return sleep_signal_cond(&real.cond, OP_COND_BROADCAST, cond, THIS_FRAME);
}

#ifdef ARCH_OLD_COND_VERSION

#define NEW_VERSION(name) \
	__asm__(".symver pthread_cond_" #name ", pthread_cond_" #name "@@@" ARCH_NEW_COND_VERSION);
COND_FUNCTIONS(NEW_VERSION)

/* The same for the older kind of condition, which only points to one of the present kind. */
#define OLD_VERSION(name)                                       \
	EXPORT __typeof__(pthread_cond_##name) old_cond_##name; \
	__asm__(".symver old_cond_" #name ", pthread_cond_" #name "@" ARCH_OLD_COND_VERSION)

OLD_VERSION(init);
OLD_VERSION(destroy);
OLD_VERSION(wait);
OLD_VERSION(timedwait);
OLD_VERSION(signal);
OLD_VERSION(broadcast);

int old_cond_init(pthread_cond_t *cond, const pthread_condattr_t *attributes)
{
	return begin_life(OP_COND_INIT, cond, REAL(old_cond.init)(cond, attributes), THIS_FRAME);
}

int old_cond_destroy(pthread_cond_t *cond)
{
	return end_life(OP_COND_DESTROY, cond, false, REAL(old_cond.destroy)(cond), THIS_FRAME);
}

int old_cond_wait(pthread_cond_t *cond, pthread_mutex_t *mutex)
{
	return sleep_on_cond(&real.old_cond, OP_COND_WAIT, cond, mutex, NO_DEADLINE, THIS_FRAME);
}

int old_cond_timedwait(pthread_cond_t *cond, pthread_mutex_t *mutex, const struct timespec *time)
{
	return sleep_on_cond(&real.old_cond, OP_COND_TIMEDWAIT, cond, mutex, TIMED(time),
			     THIS_FRAME);
}

int old_cond_signal(pthread_cond_t *cond)
{
	return sleep_signal_cond(&real.old_cond, OP_COND_SIGNAL, cond, THIS_FRAME);
}

int old_cond_broadcast(pthread_cond_t *cond)
{
	return sleep_signal_cond(&real.old_cond, OP_COND_BROADCAST, cond, THIS_FRAME);
}

#endif
