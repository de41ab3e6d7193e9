/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Probes for pthread_mutex_lock with which taking a free mutex costs one trap instead of two. They
 * lie along the function's paths, so that each call gives exactly one of these sequences:
 *
 *	ROLE_SPIN_TRY that succeeds			it has the mutex, and will return 0
 *	ROLE_SPIN_TRY that fails, ROLE_EXIT		it waited
 *	ROLE_CALL, ROLE_EXIT				such as a relock
 *	ROLE_CALL on a tail jump			the caller must see to the return
 *
 * A ROLE_CALL may come before either of the first two. pthread_spin_lock gets a ROLE_SPIN_TRY after
 * each try, and nothing else.
 */
#pragma once

#include "probe/code.h"
#include "probe/record.h"

struct path_probe {
	uint64_t address;
	enum probe_role role;
	struct probe_context context;
	bool is_tail;
};

struct paths {
	struct path_probe *probes;
	size_t count;
};

/* False unless that is proven for every path. Call paths_clear() either way. */
bool paths_place(struct paths *paths, struct code *code, const struct extent *function,
		 enum lock_type type);
void paths_clear(struct paths *paths);
