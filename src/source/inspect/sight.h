/* SPDX-License-Identifier: GPL-2.0 */
/* What the files of this folder share. */
#pragma once

#include "locks/libc_layout.h"
#include "source/futex/waits.h"
#include "source/inspect/inspect.h"

#define LIBRARY_CALLS_MAX 6

/* The latest look at one thread. */
struct sight {
	struct process_sight *process;
	uint32_t tid;
	struct task_status status;
	enum thread_state state;
	/* These three are for THREAD_WAITING. The call's sample has no bytes. */
	struct futex_call call;
	struct sleep sleep;
	struct lock_info lock;
	place_id site;
	stack_id stack;
	/* Innermost first. */
	struct library_call library_calls[LIBRARY_CALLS_MAX];
	size_t library_call_count;
	/* The start of the lock's memory; all zero if it was not read. */
	uint32_t words[GLIBC_LOCK_WORDS];

	/* When it was first seen in this sleep. */
	uint64_t asleep_from_ns;
	/* The holder that the lock named at the first look, in the thread's own PID namespace. */
	uint32_t first_owner;
	/* It has been in this call at every look, though it may have run in between. */
	bool is_in_first_call;
	/* It has not run since the first look. */
	bool is_still;
	/* It has not run during the latest. */
	bool is_steady;
	/* The number of the last look that found it. */
	unsigned int look;
	/* An address inside its thread descriptor; 0 until needed, UNKNOWN if it has none. */
	uint64_t descriptor;
};

struct process_sight {
	uint32_t pid;
	/* Those that the latest look found alive. */
	struct sight **threads;
	size_t count;
	/* By the tid of the process's own PID namespace. */
	struct map by_inner_tid;
	/* No thread came or went during the latest look. */
	bool is_whole;
};

struct inspector {
	struct names *names;
	struct stream *stream;
	struct futex_waits waits;
	struct process_sight **processes;
	size_t count;
	struct map by_pid;
	/* Every struct sight, by tid. */
	struct map sights;
	/* From a lock's process and address to its first waiter's struct lock_info. */
	struct map locks;
	/* What holders_find() has found already. */
	struct map holders;
	void *stack_copy;
	unsigned int look;
};

/* holders.c */

struct actor sight_actor(const struct inspector *inspector, const struct sight *sight);
/* The holder's tid in a glibc mutex or rwlock, or 0. */
uint32_t sight_owner(const struct sight *sight);
/* The thread whose descriptor, its pthread_t, lies around an address; or NULL. */
struct sight *sight_of_descriptor(const struct process_sight *process, uint64_t address);
/* The holder of a private lock that is none of its process's threads. `inner_tid` may be 0. */
struct holder holder_outside(const struct inspector *inspector, const struct sight *waiter,
			     uint32_t inner_tid);
/* Adds the holders of what a thread waits for. */
void holders_find(struct inspector *inspector, const struct sight *waiter,
		  struct seen_thread *thread);
/* For the values of inspector.holders. */
void holders_destroy(void *found);

/* libc_locks.c */

/* Whether it waits for a lock that the C library keeps for itself, as malloc() does. */
bool waits_inside_libc(const struct inspector *inspector, const struct sight *sight);
void libc_lock_find_holder(const struct inspector *inspector, const struct sight *waiter,
			   struct seen_thread *thread);

/* readers.c */

/* Adds the threads whose code shows that they hold the rwlock for reading. */
void readers_find(const struct inspector *inspector, const struct sight *waiter,
		  struct seen_thread *thread);
