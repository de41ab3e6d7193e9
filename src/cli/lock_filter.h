/* SPDX-License-Identifier: GPL-2.0 */
/* --lock NAME|ADDRESS and --exclude PATTERN */
#pragma once

#include "cli/options.h"

struct lock_filter;

/* Each word is a list. The words must outlive the filter. */
struct lock_filter *lock_filter_create(const struct word_list *wanted,
				       const struct word_list *excluded);
void lock_filter_destroy(struct lock_filter *filter);

/*
 * Whether the lock is wanted and not excluded. An item means a lock by its address, its name as
 * shown, the variable that it lies in, or for a heap lock the function that it is named after.
 */
bool lock_filter_matches(struct lock_filter *filter, struct names *names,
			 const struct lock_info *lock);
/* Whether an excluded function is at the site or in the stack. Quick after the first time. */
bool lock_filter_excludes(struct lock_filter *filter, struct names *names, place_id site,
			  stack_id stack);
/* Gives a notice for each item that has matched nothing. */
void lock_filter_report_unmatched(const struct lock_filter *filter);
