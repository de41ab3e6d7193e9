/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Recognises the lock wrappers that no definition lists, from their instructions. A wrapper is
 * small, and takes locks but never releases one, or the other way round. What else it calls only
 * reads a clock or reports an error.
 */
#pragma once

#include "symbols/callees.h"

/* Whether the function around an address is one. */
bool wrappers_is_function(struct object *object, uint64_t address);
/* The same for a function that was inlined into these ranges of another. `name` may be NULL. */
bool wrappers_is_inlined(struct object *object, const char *name, const struct code_range *ranges,
			 size_t count);
