/* SPDX-License-Identifier: GPL-2.0 */
/* The class of each lock, and what is kept of it past the memory cap; for src/model/ only. */
#pragma once

#include "base/map.h"
#include "model/grouping.h"

struct lock;
struct model;

/* Starts zeroed. */
struct folded_locks {
	/* From a class and lock_info.uncounted to the lock that such locks are merged into. */
	struct map heirs;
	/* From a stretch of addresses to a list of struct evicted_set. */
	struct map evicted;
	size_t evicted_bytes;
};

/* Never NULL. It may look up names, so it is not for the event path. */
const struct lock_class *class_of_lock(const struct model *model, const struct lock *lock);
/* The lock that takes over a folded lock's cells. */
struct lock *class_heir(struct model *model, struct lock *lock);
/* Notes a lock that is about to be freed although the program may use it again. */
void class_note_evicted(struct model *model, const struct lock *lock);
/* Takes away the note for a lock's address, if there is one, and applies it to the lock. */
void class_recall_evicted(struct model *model, struct lock *lock);
/* After a reset, evicted locks count as new if they are used again. */
void class_reset(struct folded_locks *folded);
void folded_locks_clear(struct folded_locks *folded);
