/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A fork copies every lock as it is, but only the thread that forks. What another thread held stays
 * locked in the child, and nobody there will unlock it. Such a hold belongs to a task of its own,
 * which has that thread's tid and name, and is marked is_left_behind.
 */
#pragma once

#include "model/task.h"

/* `child` is the first thread of the process that the EVENT_FORK announces. */
void fork_copy_holds(struct model *model, struct thread *child, const struct event *event);
/* For a tid that a lock names: whether that is known to be a thread of some other address space. */
bool fork_is_stranger(const struct model *model, const struct lock *lock, uint32_t tid);
/* Gives a lock that has no holder to such a thread, or to the child's copy of it if it forked. */
void fork_hold_by_stranger(struct model *model, struct lock *lock, const struct thread *user,
			   uint32_t tid);
