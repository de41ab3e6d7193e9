/* SPDX-License-Identifier: GPL-2.0 */
/* Locks that the kernel keeps: those on files, and System V semaphores. */
#pragma once

#include "source/futex/waits.h"

/* Fills in lock.name and lock.shared for a call that is not of kind CALL_FUTEX. */
void kernel_lock_name(struct futex_waits *waits, const struct event *head,
		      const struct futex_call *call, struct lock_event *lock);
/*
 * As peek_owner(), for a wait for a file. False too if the holder is a traced process with several
 * threads: the kernel names only the process, and the thread shows itself when it lets go.
 */
bool kernel_lock_owner(const struct futex_waits *waits, const struct event *wait,
		       struct event *owner);
