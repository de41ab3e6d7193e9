/* SPDX-License-Identifier: GPL-2.0 */
/* What is said under the table of locks, where the table alone would mislead. */
#pragma once

#include "view/page.h"
#include "view/ranking.h"

/* "XLogFlush, woken by XLogFlush [sem]". The caller frees it. */
char *summary_other_label(struct names *names, const struct other_info *other);
/* The variable that was slept on, or else the waiter's function. The caller frees it. */
char *summary_other_name(struct names *names, const struct other_info *other);
/* The stacks of an other wait's waiter and waker. */
void summary_print_other_stacks(struct page *page, struct names *names,
				const struct other_info *other);

/*
 * Ranks the other waits, and returns how many of the first belong in a summary: none, unless they
 * outweigh the lock waits.
 */
size_t summary_rank_others(struct ranking *others, const struct snapshot *snapshot);
/* Those rows under their heading, if there are any. */
void summary_print_others(struct page *page, const struct snapshot *snapshot);
/* A line about the worst class, if its locks together outweigh the worst single lock. */
void summary_print_class(struct page *page, const struct snapshot *snapshot);
