/* SPDX-License-Identifier: GPL-2.0 */
/* What the futex engine remembers: who waits, and which futex words belong to which locks. */
#pragma once

#include "source/futex/classify.h"
#include "source/futex/holdback.h"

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
	enum lock_type type;
	uint32_t offset;
	bool held_by_readers;
	/* Only in a lock's first word: its last wake, and the last look at its owner. */
	uint64_t woken_ns;
	uint64_t looked_ns;
};

/* A task in a lock call of a type that was asked for. */
struct waiter {
	struct event wait;
	struct sleep sleep;
	struct word_key word;
	struct word_key lock;
	/* When its latest sleep began. */
	uint64_t slept_ns;
	/* It is awake, and entry number `end` of the holdback ends its wait unless it sleeps again.
	 */
	bool is_awake;
	uint64_t end;
	/* The kernel may have resumed that sleep in a call that is not traced. */
	bool may_sleep_unseen;
};

/* An owner that was read from a process, until the events up to that moment are in. */
struct sighting {
	struct event owner;
	uint64_t read_from_ns;
	uint32_t waiter_tid;
};

struct futex_engine {
	struct classifier classifier;
	unsigned int types;
	struct holdback holdback;
	struct map waiters;
	struct map words;
	/* By task: the wait that a signal broke off, if the task has made no futex call since. */
	struct map interrupted;
	/* Until then calls may be missing, so an entry and an exit need not belong together. */
	uint64_t blind_until_ns;
	uint64_t next_look_ns;
	/* In time order. */
	struct sighting *sightings;
	size_t sighting_count;
};

struct word_key word_key(struct futex_engine *engine, uint32_t pid, const struct futex_call *call);

/* The key of the first word of the lock that has this word. */
static inline struct word_key word_key_of_lock(struct word_key word, const struct lock_event *lock)
{
	return (struct word_key){ word.space, word.space ? lock->address : lock->shared };
}

static inline struct word *word_find(const struct futex_engine *engine, struct word_key key)
{
	return map_get(&engine->words, key.space, key.address);
}

static inline struct waiter *waiter_find(const struct futex_engine *engine, uint32_t tid)
{
	return map_get(&engine->waiters, tid, 0);
}

/* Describes a call that sleeps. Returns false if it is no wait for a lock of a wanted type. */
bool waiter_describe(struct futex_engine *engine, const struct event *head,
		     const struct futex_call *call, struct waiter *waiter);
/* Keeps a copy in place of the task's earlier one, and learns its words. */
void waiter_remember(struct futex_engine *engine, const struct waiter *waiter);
/* Forgets the task's wait, if it has one. An end that is in the holdback stands. */
void waiter_settle(struct futex_engine *engine, uint32_t tid);

/* Reads the owners of the locks that have been waited for long. */
void owners_look(struct futex_engine *engine, uint64_t now_ns);
/* Moves the sightings up to now_ns into the holdback, but for those that events have overtaken. */
void owners_release(struct futex_engine *engine, uint64_t now_ns);
