/* SPDX-License-Identifier: GPL-2.0 */
/* What threads wait for at one moment, who is in their way, and where each chain of waits ends. */
#pragma once

#include "analysis/explain.h"
#include "base/map.h"

enum thread_state {
	THREAD_UNSEEN,
	THREAD_RUNNING,
	THREAD_WAITING,	 /* for a lock, a condition, a semaphore, a barrier or a thread's end */
	THREAD_SLEEPING, /* in any other system call */
	THREAD_BLOCKED,	 /* the same, and no signal can wake it: mostly I/O */
	THREAD_STOPPED,
};

enum holder_role {
	HOLDER_OWNER,
	HOLDER_READER,
	HOLDER_QUEUED_WRITER,
	HOLDER_JOINED,
	/* A process with several threads. The kernel does not say which of them locked the file. */
	HOLDER_PROCESS,
	/* It took the lock in the code that its signal handler has interrupted. */
	HOLDER_INTERRUPTED,
};

enum holder_state {
	HOLDER_ALIVE,
	HOLDER_EXITED,
	HOLDER_FORKED, /* it was left behind in the parent */
};

enum holder_evidence {
	/* From the lock, the kernel, or the code that the thread is in. No deadlock rests on less.
	 */
	EVIDENCE_PRESENT,
	/* From a run's events, which do not show a lock that is overwritten or passed on. */
	EVIDENCE_EVENTS,
	/*
	 * No other thread is in a place where it could hold the lock. Or the owner is an ancestor's
	 * thread, which was left behind unless it is the one that forked.
	 */
	EVIDENCE_LIKELY,
};

/* Who is in a waiter's way. Of one that is gone, the tid may be unknown. */
struct holder {
	struct actor task;
	enum holder_role role;
	enum holder_state state;
	/* Where it took the lock, or 0. */
	place_id site;
	enum holder_evidence evidence;
};

struct seen_thread {
	struct actor task;
	enum thread_state state;
	place_id site;
	stack_id stack;
	/* It was asked about. Others are shown only if they are in such a thread's way. */
	bool is_wanted;

	/* For THREAD_WAITING. */
	struct lock_info lock; /* its id is the same for all who wait for it */
	uint64_t at_least_ns;
	bool is_read;
	bool is_timed;
	/* The second look found the same wait. All such waits were under way at one moment. */
	bool is_confirmed;
	/* Both looks found it in a timed wait for this lock, but it woke in between. */
	bool is_retrying;
	/* Only another thread of its process can end the wait, and all of those were seen. */
	bool needs_own_process;
	/* The kernel refused it a priority-inheriting mutex, and glibc has put it to sleep. */
	bool is_refused;
	/* How many hold the rwlock for reading, where the lock was read. */
	uint32_t readers;
	struct holder *holders;
	size_t holder_count;

	/* The rest is set by hang_analyze(). */
	bool is_stuck;
	/* The holder that matters most, and its thread. Each may be NULL. */
	const struct holder *holder;
	struct seen_thread *next;
	bool is_shown;
	struct wait_chain *chain;
	/* How many steps it is from its chain's root. */
	size_t depth;
};

enum chain_root {
	ROOT_DEADLOCK,
	ROOT_GONE,   /* the waiters for a lock whose holder is gone */
	ROOT_HOLDER, /* a holder that waits for no lock */
	ROOT_CYCLE,  /* one that may yet break up */
	ROOT_UNKNOWN /* the waiters for a lock that names no thread */
};

/* The threads that one cause holds up. */
struct wait_chain {
	enum chain_root root;
	/* Nearest to the root first. Those of the root itself have depth 0. */
	struct seen_thread **threads;
	size_t count;
	size_t root_count;
	/* Of its longest wait for a lock. */
	uint64_t longest_ns;
	/* NULL while nothing says that the waits are more than a moment's. */
	struct explanation *explanation;
};

/* Starts zeroed. */
struct hang {
	struct seen_thread **threads;
	size_t count;
	struct map by_tid;
	/* The time from the first look to the last; 0 if the threads were not looked at. */
	uint64_t watched_ns;

	/* Set by hang_analyze(), worst first. Joins alone make no chain. */
	struct wait_chain **chains;
	size_t chain_count;
	/* Set if all threads of a process sleep until another of them wakes them. */
	struct explanation *all_asleep;
};

void hang_clear(struct hang *hang);
/* Finds or adds the thread. */
struct seen_thread *hang_thread(struct hang *hang, struct actor task);
void hang_add_holder(struct seen_thread *thread, struct holder holder);
/* Call it once, when all threads are in. */
void hang_analyze(struct hang *hang);
/* What explains it best, or NULL. */
const struct explanation *hang_explanation(const struct hang *hang);
/* A new explanation of a chain, from the side of one of its threads that waits. */
struct explanation *chain_explain(const struct wait_chain *chain, const struct seen_thread *waiter);
struct explanation *hang_explain_sleep(const struct seen_thread *thread);

static inline bool thread_waits_for_lock(const struct seen_thread *thread)
{
	return thread->state == THREAD_WAITING && lock_type_has_holder(thread->lock.type);
}

/* Whether a chain will never move again. */
static inline bool chain_is_dead(const struct wait_chain *chain)
{
	return chain->root == ROOT_DEADLOCK || chain->root == ROOT_GONE;
}
