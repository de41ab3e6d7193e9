/* SPDX-License-Identifier: GPL-2.0 */
/* --lock NAME|ADDRESS */
#pragma once

#include "cli/options.h"

struct lock_filter;

/* Each word is a list. The words must outlive the filter. */
struct lock_filter *lock_filter_create(const struct word_list *words);
void lock_filter_destroy(struct lock_filter *filter);

/*
 * Whether an item means this lock: its address, its name as shown, the variable that it lies in,
 * or for a heap lock the function that it is named after.
 */
bool lock_filter_matches(struct lock_filter *filter, struct names *names,
			 const struct lock_info *lock);
/* Gives a notice for each item that no lock has matched. */
void lock_filter_report_unmatched(const struct lock_filter *filter);
