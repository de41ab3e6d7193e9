/* SPDX-License-Identifier: GPL-2.0 */
/* The analysis as text: who waited, who held the lock, and where the time went. */
#pragma once

#include "view/page.h"
#include "view/view.h"

/* snapshot->explanation must be set. */
void analysis_print(struct page *page, const struct snapshot *snapshot);
/* Two of its parts: the wait or hold itself, and the verdict if there is one. */
void analysis_print_wait(struct page *page, const struct snapshot *snapshot,
			 const struct explanation *explanation);
/* A line with a topic, such as "waiting in", and a stack; without one, its site. */
void analysis_print_stack(struct page *page, struct names *names, const char *topic, stack_id stack,
			  place_id site);
void analysis_print_verdict(struct page *page, struct names *names,
			    const struct explanation *explanation);
