/* SPDX-License-Identifier: GPL-2.0 */
/*
 * /proc shows a blocked thread's pc and sp, but not its link register. Where it sleeps in a leaf
 * function, that register alone says who called. The caller's own return address is on the stack,
 * though, and the call before that address says which function the caller is.
 */
#pragma once

#include "symbols/object.h"

struct code_place {
	struct object *object;
	/* The object's own. */
	uint64_t address;
};

/*
 * Supposes that the word `offset` bytes up the stack is the return address `outer`. Finds where the
 * function that was called there calls the one around `leaf`, in a frame that keeps its return
 * address at just that offset. False if there is no such call, or doubt about which it is.
 */
bool leaf_caller_find(struct code_place leaf, struct code_place outer, uint64_t offset,
		      struct code_place *returned);
