/* SPDX-License-Identifier: GPL-2.0 */
/* The functions that the library stands in front of, and what it knows of glibc's locks. */
#pragma once

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <threads.h>

#include "locks/libc_layout.h"
#include "preload/channel.h"

#define EXPORT __attribute__((visibility("default")))
#define HIDDEN __attribute__((visibility("hidden")))
/* Reached without a call, which might allocate. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
/* Each lock function gets its own copy, in which the operation is a constant. */
#define HOT static inline __attribute__((always_inline))
/* The same pointer, which the compiler then keeps instead of working it out at each use. */
#define OPAQUE(pointer)                          \
	({                                       \
		__auto_type opaque_ = (pointer); \
		__asm__("" : "+r"(opaque_));     \
		opaque_;                         \
	})
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* clang-format off */
#define POSIX_FUNCTIONS(X) \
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
	X(sem_post) X(pthread_cond_clockwait)
/* pthread_cond_NAME, which on some CPUs has an older version for another kind of object. */
#define COND_FUNCTIONS(X) X(init) X(destroy) X(wait) X(timedwait) X(signal) X(broadcast)
#define C11_FUNCTIONS(X) \
	X(mtx_init) X(mtx_destroy) X(mtx_lock) X(mtx_trylock) X(mtx_timedlock) X(mtx_unlock) \
	X(cnd_init) X(cnd_destroy) X(cnd_wait) X(cnd_timedwait) X(cnd_signal) X(cnd_broadcast)
#define OTHER_FUNCTIONS(X) \
	X(pthread_setname_np) X(prctl) X(syscall) X(sigaltstack) X(dlclose) X(mmap) X(shmat) \
	X(sem_open) X(mlockall) X(mprotect) X(munmap)
/* What the library calls for itself, where a sanitizer must not see it. */
#define LIBC_FUNCTIONS(X) \
	X(pthread_mutex_init) X(pthread_mutex_trylock) X(pthread_spin_init) X(pthread_cond_init) \
	X(pthread_mutex_unlock) X(clock_gettime) X(syscall) X(free) X(malloc_usable_size)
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

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define REAL_MEMBER(name) __typeof__(name) *name;
#define COND_MEMBER(name) __typeof__(pthread_cond_##name) *name;
/* NOLINTEND(bugprone-macro-parentheses) */

struct cond_functions {
	COND_FUNCTIONS(COND_MEMBER)
};

struct real_functions {
	POSIX_FUNCTIONS(REAL_MEMBER)
	C11_FUNCTIONS(REAL_MEMBER)
	OTHER_FUNCTIONS(REAL_MEMBER)
	struct cond_functions cond;
	struct cond_functions old_cond;
	/* Another library, such as a sanitizer, stands between this one and glibc's POSIX locks. */
	bool is_interposed;
	bool has_other_c11;
	/* Released after the rest. */
	bool found;
};

struct libc_functions {
	LIBC_FUNCTIONS(REAL_MEMBER)
};

extern HIDDEN struct real_functions real;
extern HIDDEN struct libc_functions libc;

void real_find(void);
/* Whether this glibc is one whose locks the library knows. */
bool real_is_supported(void);

/* Other libraries' constructors may call before this library's has run. */
#define REAL(name) (likely(LOAD(real.found)) ? real.name : (real_find(), real.name))

/* A system call that is no cancellation point and leaves errno alone. Negative errno on failure. */
long real_syscall(long number, long a, long b, long c, long d, long e, long f);
#define SYSCALL_PADDED(number, a, b, c, d, e, f, ...) \
	real_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define SYSCALL(...) SYSCALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

/* In freestanding.c: strnlen(), and whether strncmp() would give 0. */
size_t text_length(const volatile char *text, size_t limit);
bool text_begins(const volatile char *text, const char *start, size_t limit);

/* The time limit of a call. */
struct deadline {
	const struct timespec *time;
	clockid_t clock;
	/* Through the "clock" function rather than its "timed" twin. */
	bool has_clock;
	bool is_timed;
};

#define NO_DEADLINE ((struct deadline){ 0 })
#define TIMED(time) ((struct deadline){ (time), .is_timed = true })
#define CLOCKED(clock, time) ((struct deadline){ (time), (clock), true, true })

/* Whether the real function would accept it. */
bool real_deadline_is_valid(struct deadline deadline);

/* Calls the function behind an ACTION_ACQUIRE operation. Not for condition waits. */
int real_acquire(enum op op, void *lock, struct deadline deadline);
int real_cond_wait(const struct cond_functions *version, pthread_cond_t *cond,
		   pthread_mutex_t *mutex, struct deadline deadline);
/* Whether the operation would wait if it were made now. It changes nothing, so it may be wrong. */
bool real_seems_taken(enum op op, const void *lock);
/* Whether other processes may use the lock. */
bool real_is_shareable(enum op op, const void *lock);

/* Other threads may be changing the field. */
HOT uint32_t lock_field(const void *lock, size_t offset)
{
	return __atomic_load_n((const uint32_t *)((const char *)lock + offset), __ATOMIC_RELAXED);
}

HOT uint32_t mutex_kind(const pthread_mutex_t *mutex)
{
	return lock_field(mutex, GLIBC_MUTEX_KIND);
}

HOT bool mutex_is_recursive(const pthread_mutex_t *mutex)
{
	return (mutex_kind(mutex) & GLIBC_KIND_TYPE_MASK) == GLIBC_KIND_RECURSIVE;
}

/* For its owner: whether it is held more than once. Other kinds count no further than 1. */
HOT bool mutex_is_nested(const pthread_mutex_t *mutex)
{
	return unlikely(lock_field(mutex, GLIBC_MUTEX_COUNT) > 1) && mutex_is_recursive(mutex);
}

/* The clock of its timed waits. */
clockid_t cond_clock(const pthread_cond_t *cond);
/* The tid that a mutex or rwlock names as its holder, or 0. */
uint32_t real_owner(enum op op, const void *lock);
/* Whether the next thread to arrive at a barrier opens it. */
bool barrier_lacks_one(const pthread_barrier_t *barrier);

HOT enum lock_type type_of(enum op op)
{
	return op_table[op].type;
}

HOT bool op_is_try(enum op op)
{
	return op_table[op].is_try;
}

HOT bool op_is_read(enum op op)
{
	return op_table[op].is_read;
}

HOT bool real_reads_behind_writers(enum op op, const void *lock)
{
	return op_is_read(op) &&
	       lock_field(lock, GLIBC_RWLOCK_KIND) == GLIBC_RWLOCK_PREFERS_WRITERS;
}

HOT int real_release(enum op op, void *lock)
{
	if (op == OP_MUTEX_UNLOCK)
		return real.pthread_mutex_unlock(lock);
	if (op == OP_RWLOCK_UNLOCK)
		return real.pthread_rwlock_unlock(lock);
	return real.pthread_spin_unlock(lock);
}
