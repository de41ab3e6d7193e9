// SPDX-License-Identifier: GPL-2.0
#include "preload/real.h"

#include <dlfcn.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#pragma weak dlvsym

/* No thread has a larger id; robust mutexes mark their states with owners above it. */
#define TID_MAX (1 << 22)

/* The parts of glibc's private structures that are read here. */
struct glibc_sem {
	uint64_t data;
	int shared;
};

struct glibc_barrier {
	unsigned int in;
	unsigned int current_round;
	unsigned int count;
	int shared;
};

struct real_functions real;

/* dlsym() sees other preloaded libraries, but before glibc 2.36 it may give the older version. */
static void *find_newer(const char *name)
{
	void *next = dlsym(RTLD_NEXT, name);

#ifdef __x86_64__
	if (real_is_glibc() && next == dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5"))
		return dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
#endif
	return next;
}

/* Threads that race here store the same values. A dlsym() that succeeds does not allocate. */
void real_find(void)
{
	int saved = errno;

#define FIND(name) real.name = dlsym(RTLD_NEXT, #name);
#define FIND_NEWER(name) real.name = find_newer(#name);
	REAL_FUNCTIONS(FIND)
	REAL_TWO_VERSION_FUNCTIONS(FIND_NEWER)
	/* musl lacks some of them, which the program must not hear of. */
	if (!real_is_glibc())
		dlerror();
	STORE(real.found, true);
	errno = saved;
}

long real_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	int saved = errno;
	long result = syscall(number, a, b, c, d, e, f);

	if (result == -1)
		result = -errno;
	errno = saved;
	return result;
}

/* Requeueing nobody only compares the word, and no sandbox forbids futexes. */
bool real_is_readable(uintptr_t address)
{
	address -= address % sizeof(uint32_t);
	return SYSCALL(SYS_futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, address, 0) != -EFAULT;
}

bool real_deadline_is_valid(struct deadline deadline)
{
	if (deadline.has_clock && deadline.clock != CLOCK_REALTIME &&
	    deadline.clock != CLOCK_MONOTONIC)
		return false;
	return !deadline.time || (uint64_t)deadline.time->tv_nsec < NS_PER_S;
}

#define CALL_TIMED(timed, clocked)                                              \
	(deadline.has_clock ? real.clocked(lock, deadline.clock, deadline.time) \
			    : real.timed(lock, deadline.time))

int real_acquire(enum op op, void *lock, struct deadline deadline)
{
	switch (op) {
	case OP_MUTEX_LOCK:
		return real.pthread_mutex_lock(lock);
	case OP_MUTEX_TRYLOCK:
		return real.pthread_mutex_trylock(lock);
	case OP_MUTEX_TIMEDLOCK:
		return CALL_TIMED(pthread_mutex_timedlock, pthread_mutex_clocklock);
	case OP_RWLOCK_RDLOCK:
		return real.pthread_rwlock_rdlock(lock);
	case OP_RWLOCK_TRYRDLOCK:
		return real.pthread_rwlock_tryrdlock(lock);
	case OP_RWLOCK_TIMEDRDLOCK:
		return CALL_TIMED(pthread_rwlock_timedrdlock, pthread_rwlock_clockrdlock);
	case OP_RWLOCK_WRLOCK:
		return real.pthread_rwlock_wrlock(lock);
	case OP_RWLOCK_TRYWRLOCK:
		return real.pthread_rwlock_trywrlock(lock);
	case OP_RWLOCK_TIMEDWRLOCK:
		return CALL_TIMED(pthread_rwlock_timedwrlock, pthread_rwlock_clockwrlock);
	case OP_SPIN_LOCK:
		return real.pthread_spin_lock(lock);
	case OP_SPIN_TRYLOCK:
		return real.pthread_spin_trylock(lock);
	case OP_SEM_WAIT:
		return real.sem_wait(lock);
	case OP_SEM_TRYWAIT:
		return real.sem_trywait(lock);
	case OP_SEM_TIMEDWAIT:
		return CALL_TIMED(sem_timedwait, sem_clockwait);
	default:
		return real.pthread_barrier_wait(lock);
	}
}

bool real_is_shareable(enum op op, const void *lock)
{
	switch (type_of(op)) {
	case LOCK_MUTEX:
		return mutex_kind(lock) & MUTEX_SHARED;
	case LOCK_RWLOCK:
		return ((const pthread_rwlock_t *)lock)->__data.__shared;
	case LOCK_COND:
		return LOAD(((const pthread_cond_t *)lock)->__data.__wrefs) & 1;
	case LOCK_SEM:
		return ((const struct glibc_sem *)lock)->shared;
	case LOCK_BARRIER:
		return ((const struct glibc_barrier *)lock)->shared;
	default:
		/* A spinlock does not say. */
		return true;
	}
}

bool real_may_be_shareable(enum op op, const void *lock)
{
	size_t flag_at = type_of(op) == LOCK_SEM ? offsetof(struct glibc_sem, shared)
						 : offsetof(pthread_rwlock_t, __data.__shared);

	return !real_is_readable((uintptr_t)lock + flag_at) || real_is_shareable(op, lock);
}

bool mutex_is_checked(const pthread_mutex_t *mutex)
{
	int kind = mutex_kind(mutex);

	return mutex_is_recursive(mutex) || (kind & MUTEX_TYPE_MASK) == PTHREAD_MUTEX_ERRORCHECK ||
	       (kind & (MUTEX_ROBUST | MUTEX_INHERIT));
}

uint32_t real_owner(enum op op, const void *lock)
{
	const pthread_mutex_t *mutex = lock;
	uint32_t owner = 0;

	if (type_of(op) == LOCK_RWLOCK)
		owner = LOAD(((const pthread_rwlock_t *)lock)->__data.__cur_writer);
	else if (type_of(op) == LOCK_MUTEX && (mutex_kind(mutex) & (MUTEX_ROBUST | MUTEX_INHERIT)))
		owner = LOAD(mutex->__data.__lock) & FUTEX_TID_MASK;
	else if (type_of(op) == LOCK_MUTEX)
		owner = LOAD(mutex->__data.__owner);
	return owner <= TID_MAX ? owner : 0;
}

bool barrier_lacks_one(const pthread_barrier_t *barrier)
{
	const struct glibc_barrier *inside = (const void *)barrier;

	return inside->count && (LOAD(inside->in) + 1) % inside->count == 0;
}
