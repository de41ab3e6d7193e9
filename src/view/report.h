/* SPDX-License-Identifier: GPL-2.0 */
/* The whole picture: the answer, the worst locks in detail, and each process with its tasks. */
#pragma once

#include "view/top.h"

void report_print(struct page *page, const struct snapshot *snapshot,
		  const struct view_options *options);
/* A lock's figures, then its first `limit` tasks, callers and blamed sites. */
void report_print_lock(struct page *page, const struct snapshot *snapshot,
		       const struct view_options *options, const struct scope *scope, size_t limit);
/* "ledger_lock: mutex at 0x5581d0 in process 4112". The caller frees it. */
char *report_lock_title(struct names *names, const struct lock_info *lock);
