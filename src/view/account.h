/* SPDX-License-Identifier: GPL-2.0 */
/* The analysis as text: who waited, who held the lock, and where the time went. */
#pragma once

#include "view/page.h"
#include "view/view.h"

/* snapshot->explanation must be set. */
void account_print(struct page *page, const struct snapshot *snapshot);
/* Two of its parts: the wait or hold itself, and the verdict if there is one. */
void account_print_wait(struct page *page, const struct snapshot *snapshot,
			const struct explanation *explanation);
void account_print_verdict(struct page *page, struct names *names,
			   const struct explanation *explanation);
