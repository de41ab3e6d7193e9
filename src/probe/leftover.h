/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Tells whose things in tracefs are whose, and removes those of a session that is over.
 *
 * A session is called splat_PID_TOKEN. That is its instance's name, and its groups add _NUMBER. It
 * is alive while it holds an flock() on the instance's folder: that ends with the process however
 * it dies, and means the same in every PID namespace. A group is made only under that lock.
 *
 * tracefs must be mounted. Nothing here prints.
 */
#pragma once

#include "base/base.h"

/* Returns a descriptor that holds the lock, or -EWOULDBLOCK, -ENOENT or another negative errno. */
int leftover_lock(const char *session);

/* Removes a session's instance and groups, waiting while they are in use. 0 or a negative errno. */
int leftover_remove(const char *session, uint64_t patience_ns);

/* Calls `visit`, unless NULL, with the name of each dead session. Returns how many there were. */
size_t leftover_find(void (*visit)(const char *session));
