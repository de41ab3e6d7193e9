/* SPDX-License-Identifier: GPL-2.0 */
/* --lock NAME|ADDRESS */
#pragma once

#include "cli/options.h"

/*
 * Whether one of the words, or of their comma-separated parts, means this lock: its address, its
 * name as shown, the variable that it lies in, or for a heap lock the function that it is named
 * after.
 */
bool lock_filter_matches(const struct word_list *wanted, struct names *names,
			 const struct lock_info *lock);
