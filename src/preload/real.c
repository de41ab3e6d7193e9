// SPDX-License-Identifier: GPL-2.0
#include "preload/real.h"

#include <gnu/libc-version.h>

#include "preload/lookup.h"

#pragma weak dlsym
#pragma weak dlerror

#define OLDEST_RELEASE 28

struct real_functions real;
struct libc_functions libc;

/* The number after "2.". */
static unsigned int release;
/* The place of a condition's word of flags. */
static size_t cond_flags_at;

static void *find_next(const char *name, bool is_old)
{
	return real_is_glibc() ? lookup_next(name, is_old) : dlsym(RTLD_NEXT, name);
}

static void *find_in_libc(const char *name)
{
	return real_is_glibc() ? lookup_in_glibc(name, false) : dlsym(RTLD_NEXT, name);
}

/* Also sets a flag if the function is not the C library's own. */
static void *find_and_compare(const char *name, bool *is_other)
{
	void *next = find_next(name, false);

	if (next != find_in_libc(name))
		*is_other = true;
	return next;
}

static unsigned int find_release(void)
{
	__typeof__(gnu_get_libc_version) *version = find_in_libc("gnu_get_libc_version");
	unsigned int number = 0;

	for (const char *at = version ? version() + 2 : ""; *at >= '0' && *at <= '9'; at++)
		number = number * 10 + (unsigned int)(*at - '0');
	return number;
}

/* glibc 2.41 moved the word, and distributions backport that, so only a condition can tell. */
static size_t find_cond_flags(void)
{
	size_t old_at = GLIBC_COND_SIGNALS_OLD - GLIBC_COND_REFERENCES;
	pthread_condattr_t attributes;
	pthread_cond_t cond;

	pthread_condattr_init(&attributes);
	pthread_condattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	libc.pthread_cond_init(&cond, &attributes);
	return lock_field(&cond, old_at) ? old_at : GLIBC_COND_SIGNALS_NEW - GLIBC_COND_REFERENCES;
}

/* Threads that race here store the same values. */
void real_find(void)
{
	int saved = errno;

#define FIND_POSIX(name) real.name = find_and_compare(#name, &real.is_interposed);
#define FIND_C11(name) real.name = find_and_compare(#name, &real.has_other_c11);
#define FIND_OTHER(name) real.name = find_next(#name, false);
#define FIND_LIBC(name) libc.name = find_in_libc(#name);
#define FIND_COND(name)                                           \
	real.cond.name = find_next("pthread_cond_" #name, false); \
	real.old_cond.name = find_next("pthread_cond_" #name, true);
	POSIX_FUNCTIONS(FIND_POSIX)
	C11_FUNCTIONS(FIND_C11)
	OTHER_FUNCTIONS(FIND_OTHER)
	LIBC_FUNCTIONS(FIND_LIBC)
	COND_FUNCTIONS(FIND_COND)
	release = find_release();
	cond_flags_at = find_cond_flags();
	/* musl lacks some of them, which the program must not hear of. */
	if (!real_is_glibc())
		dlerror();
	STORE(real.found, true);
	errno = saved;
}

bool real_is_supported(void)
{
	return release >= OLDEST_RELEASE;
}

long real_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	int saved = errno;
	long result = libc.syscall(number, a, b, c, d, e, f);

	if (result == -1)
		result = -errno;
	errno = saved;
	return result;
}

bool real_deadline_is_valid(struct deadline deadline)
{
	if (deadline.has_clock && deadline.clock != CLOCK_REALTIME &&
	    deadline.clock != CLOCK_MONOTONIC)
		return false;
	return !deadline.time || (uint64_t)deadline.time->tv_nsec < NS_PER_S;
}

/*
 * The "clock" functions came with glibc 2.30, but a program that looks for them at run time finds
 * this library's. It then gets the "timed" ones, with the same moment on their clock.
 */
static const struct timespec *on_clock(struct deadline deadline, clockid_t clock,
				       struct timespec *moved)
{
	struct timespec from, to;

	if (!deadline.has_clock || deadline.clock == clock || !real_deadline_is_valid(deadline))
		return deadline.time;
	clock_gettime(deadline.clock, &from);
	clock_gettime(clock, &to);

	long ns = deadline.time->tv_nsec - from.tv_nsec + to.tv_nsec + (long)NS_PER_S;

	moved->tv_sec = MIN(deadline.time->tv_sec, INT64_MAX / 2) - from.tv_sec + to.tv_sec +
			ns / (long)NS_PER_S - 1;
	moved->tv_nsec = ns % (long)NS_PER_S;
	return moved;
}

#define CALL_TIMED(timed, clocked)                                   \
	(deadline.has_clock && real.clocked                          \
		 ? real.clocked(lock, deadline.clock, deadline.time) \
		 : real.timed(lock, on_clock(deadline, CLOCK_REALTIME, &(struct timespec){ 0 })))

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

int real_cond_wait(const struct cond_functions *version, pthread_cond_t *cond,
		   pthread_mutex_t *mutex, struct deadline deadline)
{
	struct timespec moved;

	if (!deadline.is_timed)
		return version->wait(cond, mutex);
	if (!deadline.has_clock)
		return version->timedwait(cond, mutex, deadline.time);
	if (real.pthread_cond_clockwait)
		return real.pthread_cond_clockwait(cond, mutex, deadline.clock, deadline.time);
	return version->timedwait(cond, mutex, on_clock(deadline, cond_clock(cond), &moved));
}

static bool spin_seems_taken(uint32_t word)
{
	pthread_spinlock_t free_lock;

	libc.pthread_spin_init(&free_lock, 0);
	return word != (uint32_t)free_lock;
}

bool real_seems_taken(enum op op, const void *lock)
{
	uint32_t word = lock_field(lock, 0);

	switch (type_of(op)) {
	case LOCK_MUTEX:
		if (mutex_kind(lock) == GLIBC_KIND_DESTROYED)
			return false;
		return word & (mutex_kind(lock) & GLIBC_KIND_CEILING ? GLIBC_WORD_BELOW_CEILING
								     : FUTEX_TID_MASK);
	case LOCK_RWLOCK:
		return word & GLIBC_RWLOCK_WRITE_LOCKED ||
		       (!op_is_read(op) && word >> GLIBC_RWLOCK_READER_SHIFT);
	case LOCK_SPIN:
		return spin_seems_taken(word);
	default:
		return !word;
	}
}

bool real_is_shareable(enum op op, const void *lock)
{
	size_t flag_at = glibc_layouts[type_of(op)].shared;

	if (type_of(op) == LOCK_MUTEX)
		return mutex_kind(lock) & GLIBC_KIND_SHARED;
	if (type_of(op) == LOCK_COND)
		return lock_field(lock, cond_flags_at) & GLIBC_COND_SHARED;
	/* A spinlock does not say. */
	return !flag_at || lock_field(lock, flag_at);
}

clockid_t cond_clock(const pthread_cond_t *cond)
{
	return lock_field(cond, cond_flags_at) & GLIBC_COND_MONOTONIC ? CLOCK_MONOTONIC
								      : CLOCK_REALTIME;
}

uint32_t real_owner(enum op op, const void *lock)
{
	size_t owner_at = glibc_layouts[type_of(op)].owner;

	if (type_of(op) == LOCK_MUTEX && glibc_word_is_tid(mutex_kind(lock)))
		return lock_field(lock, GLIBC_MUTEX_WORD) & FUTEX_TID_MASK;
	return owner_at ? glibc_owner_tid(lock_field(lock, owner_at)) : 0;
}

bool barrier_lacks_one(const pthread_barrier_t *barrier)
{
	uint32_t count = lock_field(barrier, GLIBC_BARRIER_COUNT);

	return count && (lock_field(barrier, GLIBC_BARRIER_ARRIVED) + 1) % count == 0;
}
