/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How glibc and musl lay their locks out, which is the same on all 64-bit CPUs but for glibc's
 * spinlock. Offsets are in bytes, and every field has 32 bits. It is all constant, so that the
 * preload library pays nothing for a look-up.
 */
#pragma once

#include <linux/futex.h>

#include "base/op.h"

enum glibc_mutex_layout {
	GLIBC_MUTEX_WORD = 0,
	GLIBC_MUTEX_COUNT = 4,
	GLIBC_MUTEX_OWNER = 8,
	GLIBC_MUTEX_KIND = 16,
};

/* The bits of a mutex's kind. */
enum glibc_mutex_kind {
	GLIBC_KIND_TYPE_MASK = 3,
	GLIBC_KIND_RECURSIVE = 1,
	GLIBC_KIND_ERRORCHECK = 2,
	GLIBC_KIND_ADAPTIVE = 3,
	GLIBC_KIND_ROBUST = 16,
	GLIBC_KIND_INHERIT = 32,
	GLIBC_KIND_CEILING = 64,
	GLIBC_KIND_SHARED = 128,
};

#define GLIBC_KIND_DESTROYED UINT32_MAX
/* The owner of a robust mutex that can never be locked again. */
#define GLIBC_OWNER_NOT_RECOVERABLE (INT32_MAX - 1)
/* The bits of a mutex's word that a priority ceiling leaves for the lock's state. */
#define GLIBC_WORD_BELOW_CEILING ((1U << 19) - 1)
/* The word that an internal lock, a plain mutex and Rust's Mutex have while a task sleeps. */
#define WORD_CONTENDED 2

enum glibc_rwlock_layout {
	GLIBC_RWLOCK_WORD = 0,
	GLIBC_RWLOCK_PHASE = 8,
	GLIBC_RWLOCK_WRITERS = 12,
	GLIBC_RWLOCK_WRITER = 24,
	GLIBC_RWLOCK_SHARED = 28,
	GLIBC_RWLOCK_KIND = 48,
};

/* The one kind in which a queued writer keeps new readers out. */
#define GLIBC_RWLOCK_PREFERS_WRITERS 2

/* The first word has these two bits, and counts the readers from the shift up. */
#define GLIBC_RWLOCK_WRITE_PHASE 1
#define GLIBC_RWLOCK_WRITE_LOCKED 2
#define GLIBC_RWLOCK_READER_SHIFT 3
/* The phase word while a task sleeps on it, in a read phase and in a write phase. */
#define GLIBC_PHASE_READ 2
#define GLIBC_PHASE_WRITE 3

enum glibc_cond_layout {
	/* The pair of words that waiters sleep on. glibc 2.41 moved it. */
	GLIBC_COND_SIGNALS_OLD = 40,
	GLIBC_COND_SIGNALS_NEW = 32,
	/* The lock that guards a condition's insides is this far before those words. */
	GLIBC_COND_GUARD = 8,
	/* The word whose lowest bit says that processes share it is this far before them. */
	GLIBC_COND_REFERENCES = 4,
};

/* The lowest bits of a condition's word of references. */
#define GLIBC_COND_SHARED 1
#define GLIBC_COND_MONOTONIC 2

/* The word before a block from malloc() has the size of its chunk, and three bits of flags. */
static inline uint32_t glibc_block_size(uint64_t word)
{
	return (uint32_t)MIN(sub_or_zero(word & ~UINT64_C(7), 2 * sizeof(word)), UINT32_MAX);
}

/* glibc 2.25 rewrote conditions and rwlocks. These are the words that waiters slept on before. */
#define GLIBC_NEW_LAYOUTS_MINOR 25
#define GLIBC_OLD_COND_FUTEX 4
#define GLIBC_OLD_RWLOCK_READERS 8
#define GLIBC_OLD_RWLOCK_WRITERS 12

enum glibc_barrier_layout {
	GLIBC_BARRIER_ARRIVED = 0,
	GLIBC_BARRIER_ROUND = 4,
	GLIBC_BARRIER_COUNT = 8,
	GLIBC_BARRIER_SHARED = 12,
};

#define GLIBC_SEM_SHARED 8
/* The lock of a FILE has its owner's pthread_t here, in 64 bits. */
#define GLIBC_STREAM_OWNER 8
/* This many words of any lock reach to its owner. */
#define GLIBC_LOCK_WORDS (GLIBC_RWLOCK_WRITER / sizeof(uint32_t) + 1)

#define MUSL_MUTEX_WORD 4
/* A rwlock's word while a writer has it and a task sleeps. */
#define MUSL_RWLOCK_WRITTEN UINT32_MAX

/* The fields that tell whether a lock is taken, and by whom. */
struct lock_layout {
	/* Whether its first word tells. If not, the next two are 0 too. */
	bool has_word;
	/* Each is 0 if the type has none. */
	uint8_t owner;
	uint8_t kind;
	/* Not 0 if processes may share the lock; a mutex and a condition have only a bit for it. */
	uint8_t shared;
	/* All the words that a waiter can sleep on lie within this many bytes, in musl too. */
	uint8_t futex_reach;
};

static const struct lock_layout glibc_layouts[LOCK_TYPE_COUNT] = {
	[LOCK_MUTEX] = { true, GLIBC_MUTEX_OWNER, GLIBC_MUTEX_KIND, .futex_reach = 8 },
	[LOCK_RWLOCK] = { true, GLIBC_RWLOCK_WRITER, GLIBC_RWLOCK_KIND, GLIBC_RWLOCK_SHARED,
			  .futex_reach = 16 },
	[LOCK_SPIN] = { true, .futex_reach = 4 },
	[LOCK_COND] = { .futex_reach = 48 },
	[LOCK_SEM] = { true, .shared = GLIBC_SEM_SHARED, .futex_reach = 8 },
	[LOCK_BARRIER] = { .shared = GLIBC_BARRIER_SHARED, .futex_reach = 8 },
};

/* Whether a mutex of this kind has its holder's tid in its word, as the kernel wants it. */
static inline bool glibc_word_is_tid(uint32_t kind)
{
	return kind & (GLIBC_KIND_ROBUST | GLIBC_KIND_INHERIT);
}

/* Whether a mutex of this kind refuses an unlock by anyone but its holder. */
static inline bool glibc_mutex_is_checked(uint32_t kind)
{
	return (kind & GLIBC_KIND_TYPE_MASK) == GLIBC_KIND_RECURSIVE ||
	       (kind & GLIBC_KIND_TYPE_MASK) == GLIBC_KIND_ERRORCHECK || glibc_word_is_tid(kind);
}

/* An owner field as a tid, or 0: robust mutexes mark their states with values above any tid. */
static inline uint32_t glibc_owner_tid(uint32_t owner)
{
	return owner < FUTEX_TID_MASK ? owner : 0;
}

/* The tid in a mutex or rwlock that a task sleeps for, from GLIBC_LOCK_WORDS of it; or 0. */
static inline uint32_t glibc_named_owner(enum lock_type type, const uint32_t *words)
{
	if (type == LOCK_RWLOCK)
		return words[GLIBC_RWLOCK_WRITER / sizeof(uint32_t)];
	/* A robust or priority-inheriting mutex has its owner in the futex word. */
	if (words[0] & FUTEX_WAITERS)
		return words[0] & FUTEX_TID_MASK;
	if ((words[0] & GLIBC_WORD_BELOW_CEILING) != WORD_CONTENDED)
		return 0;
	return glibc_owner_tid(words[GLIBC_MUTEX_OWNER / sizeof(uint32_t)]);
}
