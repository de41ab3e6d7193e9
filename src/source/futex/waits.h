/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Turns futex calls into waits, hand-overs and other waits. It remembers who sleeps, and which
 * futex words belong to which locks. A `head` gives the time, the task and the CPU.
 */
#pragma once

#include "source/futex/classify.h"
#include "source/futex/peek.h"
#include "source/stream/stream.h"

/* A word's name in the table: a process and an address, or 0 and its place in shared memory. */
struct word_key {
	uint64_t space;
	uint64_t address;
};

/*
 * A futex word that has been slept on, or the first word of its lock. A wake means what the sleeps
 * on its word meant, whatever code makes it.
 */
struct word {
	/* The latest sleep on it. */
	struct sleep sleep;
	/* The lock that it was for, if the word does not lie in it, and how many sleep on it now.
	 */
	struct lock_event lock;
	uint32_t sleepers;
	/* Its latest wake, which for a lock is kept in the first word. */
	uint64_t woken_ns;
	uint32_t waker_pid;
	uint32_t waker_tid;
	stack_id waker_stack;
	/* Only in a lock's first word: when its owner was last read. */
	uint64_t looked_ns;
	/* The event for the owner that was found at the start; see futex_doubt_found(). */
	uint64_t found_owner;
};

enum waiter_state {
	WAITER_DONE,
	WAITER_ASLEEP,
	/* Entry number `end` of the holdback ends its wait, unless it soon sleeps again. */
	WAITER_AWAKE,
};

/* A task's latest sleep. */
struct waiter {
	enum waiter_state state;
	struct event wait;
	struct sleep sleep;
	struct word_key word;
	struct word_key lock;
	/* Of the call that it sleeps in. */
	uint64_t call_address;
	uint64_t slept_ns;
	/* The holdback's entry for a wait that may turn out to be none; or UNKNOWN. */
	uint64_t start;
	uint64_t end;
	/* The event for a wait that was found at the start; see futex_doubt_found(). */
	uint64_t found_wait;
	/* A signal broke the sleep off, and the task has made no futex call since. */
	bool was_interrupted;
	/* The kernel may have resumed that sleep in a call that is not traced. */
	bool may_sleep_unseen;
	/* All the words of a sleep on several. */
	struct word_key *words;
	size_t word_count;
};

/* An owner that was read from a process. It is sent when the stream gets to that moment. */
struct sighting {
	struct event owner;
	uint64_t read_from_ns;
	uint32_t waiter_tid;
};

struct sightings {
	struct merge_input input;
	struct sighting current;
	/* In time order. Those before `next` have been taken. */
	struct sighting *items;
	size_t count;
	size_t next;
	uint64_t next_look_ns;
};

struct futex_waits {
	struct stream *stream;
	struct classifier classifier;
	unsigned int types;
	/* By tid. */
	struct map waiters;
	struct map words;
	/* See kernel_locks.c. */
	struct map files;
	/* Until then calls may be missing, so an entry and an exit need not belong together. */
	uint64_t blind_until_ns;
	struct sightings sightings;
};

/* waits.c */

/* `types` and `interposer` are as in struct futex_config. */
void futex_waits_init(struct futex_waits *waits, struct stream *stream, unsigned int types,
		      bool interposer);
void futex_waits_clear(struct futex_waits *waits);
/* A call that sleeps. If another producer counts its lock, returns its stack; else 0. */
stack_id futex_waits_sleep(struct futex_waits *waits, const struct event *head,
			   const struct futex_call *call);
void futex_waits_wake(struct futex_waits *waits, const struct event *head,
		      const struct futex_call *call);
void futex_waits_exit(struct futex_waits *waits, const struct event *head, int64_t result);
/* The task has slept, and nothing tells for what. */
void futex_waits_miss(struct futex_waits *waits, const struct event *head);
/* The task has ended, or runs a new program. */
void futex_waits_forget(struct futex_waits *waits, uint32_t tid);
/* The probes are going, or gone. */
void futex_waits_take_over(struct futex_waits *waits);
void futex_waits_gap(struct futex_waits *waits, const struct event *loss);

/* words.c */

struct word_key word_key(struct futex_waits *waits, uint32_t pid, uint32_t op, uint64_t address);
/* The same for any kind of call. For one that is no futex call, fills in lock.name and lock.shared.
 */
struct word_key word_key_of_call(struct futex_waits *waits, const struct event *head,
				 const struct futex_call *call, struct lock_event *lock);

/* The key of the first word of the lock that has this word. */
static inline struct word_key word_key_of_lock(struct word_key word, const struct lock_event *lock)
{
	return (struct word_key){ word.space, word.space ? lock->address : lock->shared };
}

static inline struct word *word_find(const struct futex_waits *waits, struct word_key key)
{
	return map_get(&waits->words, key.space, key.address);
}

static inline struct waiter *waiter_find(const struct futex_waits *waits, uint32_t tid)
{
	return map_get(&waits->waiters, tid, 0);
}

/* Whether the lock is not where the futex word is. */
static inline bool sleep_has_own_word(const struct sleep *sleep)
{
	return sleep->is_in_slow_path || sleep->is_in_kernel ||
	       (sleep->definition && sleep->definition->is_waiters_word);
}

/* Whether the wait and its hand-overs are sent as events. */
static inline bool sleep_is_sent(const struct futex_waits *waits, const struct sleep *sleep)
{
	return sleep->op != OP_NONE && !sleep->is_counted &&
	       (waits->types & LOCK_TYPE_BIT(op_table[sleep->op].type));
}

/* Describes a call that sleeps. False if it has no stack, and its word is not known either. */
bool waiter_describe(struct futex_waits *waits, const struct event *head,
		     const struct futex_call *call, struct waiter *waiter);
/* Keeps it in place of the task's earlier one, and learns its words. */
void waiter_remember(struct futex_waits *waits, const struct waiter *waiter,
		     const struct futex_call *call);
/* Learns the first word of its lock, where that is not the one that it sleeps on. */
void waiter_learn_lock(struct futex_waits *waits, const struct waiter *waiter);
/* The end of the waiter's wait if that may still be changed, or NULL. `waiter` may be NULL. */
struct holdback_entry *waiter_open_end(const struct futex_waits *waits,
				       const struct waiter *waiter);
/* The waiter's wait is over, and its end stands. `waiter` may be NULL. */
void waiter_settle(struct futex_waits *waits, struct waiter *waiter);
/* The waiter is no longer asleep. */
void waiter_wake_up(struct futex_waits *waits, struct waiter *waiter);
void waiter_destroy(void *waiter);

/* owners.c */

/* Makes the EVENT_OWNER for a waiter's lock, but for its time. False if it names no holder. */
bool owners_read(const struct futex_waits *waits, const struct waiter *waiter,
		 struct inner_tids *tids, struct event *owner);
/* Sends the name of its task, which has to come first. */
void owners_announce(struct stream *stream, struct event *owner);
void owners_join_merge(struct futex_waits *waits);
/* Reads the owners of the locks that have been waited for long. */
void owners_look(struct futex_waits *waits, uint64_t now_ns);

/* blocked.c */

/*
 * Finds the threads of a live process that are already blocked on a lock, without disturbing them,
 * and sends EVENT_OWNER and EVENT_WAIT (EVENT_UNDER_WAY) at time_ns. With only_tid, looks at that
 * thread alone.
 */
void futex_find_blocked(struct futex_waits *waits, uint32_t pid, uint32_t only_tid,
			uint64_t time_ns);
/*
 * The thread or the lock has moved at time_ns. If that was before it was read, it may not have been
 * so at the start, and the event is withdrawn. `found` is its holdback entry's number plus one, or
 * 0. Returns whether it is withdrawn.
 */
bool futex_doubt_found(struct futex_waits *waits, uint64_t found, uint64_t time_ns);
/* The stack of a live thread that is blocked in a futex call, read without disturbing it; or 0. */
stack_id futex_blocked_stack(struct futex_waits *waits, uint32_t pid, uint32_t tid);
