/* SPDX-License-Identifier: GPL-2.0 */
/* Turns the system calls that sleep for a lock, or that wake such a sleeper, into one form. */
#pragma once

#include <linux/futex.h>

#include "source/filter/protocol.h"
#include "symbols/spaces.h"

/* Older kernel headers lack it. */
#ifndef FUTEX_LOCK_PI2
#define FUTEX_LOCK_PI2 13
#endif

#define SYSCALL_ARGS 6
#define FUTEX_WORDS_MAX 128

/* What a call's `address` is. */
enum call_kind {
	CALL_FUTEX,
	/* A descriptor, for flock() or for a lock on a range of the file. */
	CALL_FILE,
	CALL_FILE_RANGE,
	/* The id of a set of System V semaphores. */
	CALL_SEMAPHORE,
};

/* A call at its entry, as futex(2) would express it. */
#define RECALLED_ARGUMENTS 64

/* The small arguments that were last read from the tasks' memory. Starts zeroed. */
struct recalled_argument {
	uint32_t tid;
	uint64_t address;
	uint64_t bytes;
};

struct futex_call {
	uint64_t address;
	uint32_t op; /* with its flags */
	uint32_t value;
	bool has_timeout;
	struct stack_sample sample;
	/* The copy of the stack was lost. */
	bool lacks_stack;
	/* For a futex_waitv() on several words, all of them; `address` is the first. */
	const uint64_t *words;
	size_t word_count;
	enum call_kind kind;
	/* Of a descriptor's file at the call, as the kernel numbers them; or 0. */
	uint64_t device, inode;
	/* RECALLED_ARGUMENTS of them, for decoding; or NULL. */
	struct recalled_argument *recalled;
};

/* A system call that splat records. */
struct watched_syscall {
	int number;
	struct filter_call call;
};

/* Ends with the number -1. */
extern const struct watched_syscall watched_syscalls[];

/* A tracefs filter for raw_syscalls' events that passes these calls. The caller frees it. */
char *futex_syscall_filter(void);

/*
 * Fills in the call, whose sample is set already. A vector of words is read from that sample or
 * from the live thread, and `words` is then used to hold it. False if it is no futex call, or
 * unreadable.
 */
bool futex_syscall_decode(uint32_t tid, uint64_t number, const uint64_t args[SYSCALL_ARGS],
			  uint64_t words[FUTEX_WORDS_MAX], struct futex_call *call);

/* Every bit above these is a flag, and kernels add more: Linux 7.2 has two for robust unlocks. */
static inline uint32_t futex_command(uint32_t op)
{
	return op & (FUTEX_PRIVATE_FLAG - 1);
}

static inline bool futex_op_locks_pi(uint32_t op)
{
	return futex_command(op) == FUTEX_LOCK_PI || futex_command(op) == FUTEX_LOCK_PI2;
}

static inline bool futex_op_waits(uint32_t op)
{
	return futex_command(op) == FUTEX_WAIT || futex_command(op) == FUTEX_WAIT_BITSET ||
	       futex_op_locks_pi(op);
}

static inline bool futex_op_wakes(uint32_t op)
{
	uint32_t command = futex_command(op);

	return command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET || command == FUTEX_WAKE_OP ||
	       command == FUTEX_REQUEUE || command == FUTEX_CMP_REQUEUE ||
	       command == FUTEX_UNLOCK_PI;
}
