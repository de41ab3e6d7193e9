/* SPDX-License-Identifier: GPL-2.0 */
/* The tasks that are alive at this point of the stream, kept current from perf's side band. */
#pragma once

#include "base/map.h"
#include "source/live/merge.h"

struct live;

enum nesting {
	NESTING_UNKNOWN,
	NESTING_NONE,
	NESTING_NESTED, /* in a PID namespace below splat's */
};

struct live_process {
	uint32_t pid;
	struct live_task *tasks;
	enum nesting nesting;
};

/* What a task's children inherit; see lineage.h. Zeroed, it is that of a task born with all. */
struct heredity {
	/* Children recorded from these times on have the first events, and all of them. */
	uint64_t first_ns;
	uint64_t all_ns;
	/* When events were last opened on the task itself; or 0. */
	uint64_t opened_ns;
	/* The id of its first seal of its own; or 0. */
	uint64_t seal_id;
	/* Its own birth has been dealt with. */
	bool is_born;
};

struct live_task {
	/* 0 for a thread of the instance that was gone before its process could be learnt. */
	uint32_t pid;
	uint32_t tid;
	struct live_process *process;
	struct live_task *prev, *next;
	uint32_t inner_tid;
	text_id comm;

	/* The sink knows its name. */
	bool is_announced;
	/* Its new threads and children are traced too. */
	bool is_followed;
	bool has_locked;
	bool is_blocked;
	/* No event could be opened on it, so its exit will not be recorded. */
	bool is_unheard;

	uint64_t known_ns;
	/* Before this time only some of its events were recorded, so none is used. */
	uint64_t since_ns;
	struct heredity heirs;
	/* When /proc was found to lack it; or 0. */
	uint64_t gone_ns;

	/* Whether it has mapped nothing since its exec, and the gaps before that exec. */
	struct {
		bool is_unmapped;
		uint64_t gaps;
	} exec;

	/* The lock call that it is in, if return_address is not 0 and there was no gap since. */
	struct {
		uint64_t sp;
		uint64_t return_address;
		uint64_t gaps;
	} call;
};

/* A zeroed struct is empty. */
struct roster {
	struct map tasks;
	struct map processes;
	/* Exits or names may have been missed. */
	bool is_in_doubt;
	bool has_unheard;
	/* The earliest gone_ns of any task; or 0. */
	uint64_t expiry_ns;
};

static inline struct live_task *roster_get(const struct roster *roster, uint32_t tid)
{
	return map_get(&roster->tasks, tid, 0);
}

void roster_clear(struct roster *roster);
/* Adds a live task, unless it is known. With `comm` NULL, asks /proc. Delivers nothing. */
struct live_task *roster_add(struct live *live, uint32_t pid, uint32_t tid, const char *comm);
/* A task that is gone now may have events on their way, so it ends when the stream gets here. */
void roster_mark_gone(struct roster *roster, struct live_task *task);
void roster_expire(struct live *live);
/* The task that wrote a record, looked up in /proc if it is new. NULL if it is none of ours. */
struct live_task *roster_meet(struct live *live, const struct ring_entry *entry, uint32_t tid);
/* Delivers the task's name, unless the sink knows it. */
void roster_announce(struct live *live, struct live_task *task, const struct ring_entry *entry);
/* Splat's number for a thread that the task's own namespace calls inner_tid, or 0. */
uint32_t roster_outer_tid(const struct live_task *task, uint32_t inner_tid);

void roster_take_side_band(struct live *live, const struct ring_entry *entry);
/* Checks the tasks that are unheard against /proc, and if in doubt all. */
void roster_sweep(struct live *live);
