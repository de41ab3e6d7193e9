/* SPDX-License-Identifier: GPL-2.0 */
/* The file locks that are held now, from /proc/locks. */
#pragma once

#include "base/base.h"

/*
 * Whether anyone holds a lock on this inode. If so, *pid is a holder other than `except_pid`, or 0:
 * the kernel names none for a lock of an open file description.
 */
bool proc_locks_find(uint64_t inode, uint32_t except_pid, uint32_t *pid);
/* The process with the lock that one waits for on this inode, or 0. It may read all of /proc. */
uint32_t proc_locks_blocker(uint64_t inode, uint32_t waiter_pid);
