/* SPDX-License-Identifier: GPL-2.0 */
/* What a futex call means: which kind of lock it sleeps on, and where that lock begins. */
#pragma once

#include <linux/futex.h>

#include "base/map.h"
#include "source/futex/syscalls.h"

/* Whether the same lock call may sleep again after this sleep. */
enum sequel {
	SEQUEL_NEVER,
	/* It may, and nothing tells that from the next call but how soon it comes. */
	SEQUEL_SOON,
	/* It may. A task that got the lock after sleeping always wakes when it lets go. */
	SEQUEL_UNTIL_WAKE,
	/* As SEQUEL_SOON, and it also sleeps again after a timeout. */
	SEQUEL_IN_ROUNDS,
};

struct sleep {
	/* OP_NONE if this is a wait for nothing that splat shows. */
	enum op op;
	/* Of the futex word within the lock. */
	uint32_t offset;
	enum sequel sequel;
	/* The lock has glibc's layout, and so names its owner. */
	bool names_owner;
	bool held_by_readers;
	stack_id stack;
	/* The C library's lock function that made the call, or OP_NONE. */
	enum op function;
	/* What says that it is a wait for a lock, if a definition does. */
	const struct definition *definition;
	/* It is part of a probed slow path, whose wait the uprobe producer sends. */
	bool is_in_slow_path;
	/* It is no futex call, and the kernel keeps the lock. */
	bool is_in_kernel;
	/* Another producer counts this lock. */
	bool is_counted;
	/* It is known to be a wait for work. */
	bool is_idle;
	/* Nothing says what it is a wait for, and `op` is a guess. */
	bool is_unknown;
};

/* Starts zeroed but for the first three members. */
struct classifier {
	struct spaces *spaces;
	struct names *names;
	/* As in struct futex_config. */
	bool interposer;
	struct map libraries;
	struct map library_places;
	struct map runtime_places;
	/* Nameless stacks that have slept on what can only be a counter. */
	struct map counter_stacks;
};

void classifier_clear(struct classifier *classifier);
struct sleep classify_sleep(struct classifier *classifier, uint32_t pid,
			    const struct futex_call *call);
/* The stack of a wake, in the form that this sleep's has. */
stack_id classify_wake_stack(struct classifier *classifier, uint32_t pid,
			     const struct futex_call *call, const struct sleep *sleep);
