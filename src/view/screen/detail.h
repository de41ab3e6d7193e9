/* SPDX-License-Identifier: GPL-2.0 */
/* The pages that open over the list: one row in full, and the help. They may be of any length. */
#pragma once

#include "view/screen/trend.h"

void detail_print_lock(struct page *page, const struct snapshot *snapshot, struct model *model,
		       const struct scope *scope, const struct trend *trend);
/* A process, a task or a site: its locks and its histograms. */
void detail_print_locks(struct page *page, const struct snapshot *snapshot,
			const struct scope *scope, const char *title);
void detail_print_other_wait(struct page *page, const struct snapshot *snapshot,
			     const struct other_info *other, const char *title);
void detail_print_help(struct page *page);
