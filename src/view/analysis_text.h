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
/* "waited at least 1.20 s to read cache_lock". The caller frees it. */
char *analysis_describe(struct names *names, const struct record *record);
/* A line with a topic, such as "waiting in", and a stack; without one, its site. */
void analysis_print_stack(struct page *page, struct names *names, const char *topic, stack_id stack,
			  place_id site);
/*
 * Ends the line with where a holder blocked, or with what took its CPU. A stack ends at the
 * function `last` if that is in it, and after `limit` frames.
 */
void analysis_print_activity(struct page *page, struct names *names,
			     const struct activity *activity, const char *last, size_t limit);
/* A verdict's sentence and its fix. Each may be NULL. */
void analysis_print_sentence(struct page *page, const char *sentence, const char *fix);
void analysis_print_verdict(struct page *page, struct names *names,
			    const struct explanation *explanation);
