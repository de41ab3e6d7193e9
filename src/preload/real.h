/* SPDX-License-Identifier: GPL-2.0 */
/* The functions that the library stands in front of, and what it knows of glibc's locks. */
#pragma once

#include <errno.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <threads.h>

#include "preload/channel.h"

#define EXPORT __attribute__((visibility("default")))
#define HIDDEN __attribute__((visibility("hidden")))
/* Reached without a call, which might allocate. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
/* Each lock function gets its own copy, in which the operation is a constant. */
#define HOT static inline __attribute__((always_inline))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* clang-format off */
#define REAL_FUNCTIONS(X) \
	X(pthread_mutex_init) X(pthread_mutex_destroy) X(pthread_mutex_lock) \
	X(pthread_mutex_trylock) X(pthread_mutex_timedlock) X(pthread_mutex_clocklock) \
	X(pthread_mutex_unlock) \
	X(pthread_rwlock_init) X(pthread_rwlock_destroy) X(pthread_rwlock_rdlock) \
	X(pthread_rwlock_tryrdlock) X(pthread_rwlock_timedrdlock) X(pthread_rwlock_clockrdlock) \
	X(pthread_rwlock_wrlock) X(pthread_rwlock_trywrlock) X(pthread_rwlock_timedwrlock) \
	X(pthread_rwlock_clockwrlock) X(pthread_rwlock_unlock) \
	X(pthread_spin_init) X(pthread_spin_destroy) X(pthread_spin_lock) \
	X(pthread_spin_trylock) X(pthread_spin_unlock) \
	X(pthread_barrier_init) X(pthread_barrier_destroy) X(pthread_barrier_wait) \
	X(sem_init) X(sem_destroy) X(sem_wait) X(sem_trywait) X(sem_timedwait) X(sem_clockwait) \
	X(sem_post) X(sem_open) \
	X(pthread_cond_clockwait) X(mtx_init) X(cnd_init) \
	X(pthread_setname_np) X(prctl) X(mmap) X(shmat) X(mlockall)
/* These also have an older version, for another kind of object. */
#define REAL_TWO_VERSION_FUNCTIONS(X) \
	X(pthread_cond_init) X(pthread_cond_destroy) X(pthread_cond_wait) \
	X(pthread_cond_timedwait) X(pthread_cond_signal) X(pthread_cond_broadcast)
/* clang-format on */

/*
 * A command's children inherit LD_PRELOAD, and one on musl would not start if the library needed
 * anything that only glibc has. There it only passes calls on.
 */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
extern void *__libc_stack_end __attribute__((weak));
int __register_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void),
		      void *library) __attribute__((weak));
/* NOLINTEND(bugprone-reserved-identifier) */

HOT bool real_is_glibc(void)
{
	return &__libc_stack_end;
}

struct real_functions {
#define REAL_MEMBER(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
	REAL_FUNCTIONS(REAL_MEMBER)
	REAL_TWO_VERSION_FUNCTIONS(REAL_MEMBER)
	bool found;
};

extern HIDDEN struct real_functions real;

void real_find(void);

/* Other libraries' constructors may call before this library's has run. */
#define REAL(name) (likely(LOAD(real.found)) ? real.name : (real_find(), real.name))

/* A system call that is no cancellation point and leaves errno alone. Negative errno on failure. */
long real_syscall(long number, long a, long b, long c, long d, long e, long f);
#define SYSCALL_PADDED(number, a, b, c, d, e, f, ...) \
	real_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define SYSCALL(...) SYSCALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

bool real_is_readable(uintptr_t address);

/* The time limit of a call. */
struct deadline {
	const struct timespec *time;
	clockid_t clock;
	/* Through the "clock" function rather than its "timed" twin. */
	bool has_clock;
};

#define NO_DEADLINE ((struct deadline){ 0 })
#define TIMED(time) ((struct deadline){ (time) })
#define CLOCKED(clock, time) ((struct deadline){ (time), (clock), true })

/* Whether the real function would accept it. */
bool real_deadline_is_valid(struct deadline deadline);

/* Calls the function behind an ACTION_ACQUIRE operation. Not for condition waits. */
int real_acquire(enum op op, void *lock, struct deadline deadline);
/* Whether other processes may use the lock. */
bool real_is_shareable(enum op op, const void *lock);
/*
 * The same for a rwlock or a semaphore that may not be mapped. glibc destroys these without
 * touching them, so programs get away with destroying one that is gone.
 */
bool real_may_be_shareable(enum op op, const void *lock);

enum mutex_kind {
	MUTEX_TYPE_MASK = 3,
	MUTEX_ROBUST = 16,
	MUTEX_INHERIT = 32,
	MUTEX_SHARED = 128,
};

HOT int mutex_kind(const pthread_mutex_t *mutex)
{
	return __atomic_load_n(&mutex->__data.__kind, __ATOMIC_RELAXED);
}

HOT bool mutex_is_recursive(const pthread_mutex_t *mutex)
{
	return (mutex_kind(mutex) & MUTEX_TYPE_MASK) == PTHREAD_MUTEX_RECURSIVE;
}

/* For its owner: whether it is held more than once. */
HOT bool mutex_is_nested(const pthread_mutex_t *mutex)
{
	return unlikely(mutex_is_recursive(mutex)) && mutex->__data.__count > 1;
}

/* Whether it refuses an unlock by anyone but its owner. */
bool mutex_is_checked(const pthread_mutex_t *mutex);
/* The tid that a mutex or rwlock names as its holder, or 0. */
uint32_t real_owner(enum op op, const void *lock);
/* Whether the next thread to arrive at a barrier opens it. */
bool barrier_lacks_one(const pthread_barrier_t *barrier);

/* The library does without op_table, so it relies on the order of enum op. */
HOT enum lock_type type_of(enum op op)
{
	if (op < OP_RWLOCK_RDLOCK)
		return LOCK_MUTEX;
	if (op < OP_SPIN_LOCK)
		return LOCK_RWLOCK;
	if (op < OP_COND_WAIT)
		return LOCK_SPIN;
	if (op < OP_SEM_WAIT)
		return LOCK_COND;
	return op < OP_BARRIER_WAIT ? LOCK_SEM : LOCK_BARRIER;
}

HOT int real_release(enum op op, void *lock)
{
	if (op == OP_MUTEX_UNLOCK)
		return real.pthread_mutex_unlock(lock);
	if (op == OP_RWLOCK_UNLOCK)
		return real.pthread_rwlock_unlock(lock);
	return real.pthread_spin_unlock(lock);
}
