/* SPDX-License-Identifier: GPL-2.0 */
/* The whole run's breakdown and verdict, in words. */
#pragma once

#include "analysis/diagnosis.h"
#include "view/page.h"
#include "view/ranking.h"

/* Ranks the classes by their wait, and returns how many of the first are worth explaining. */
size_t diagnosis_rank_classes(struct ranking *classes, const struct snapshot *snapshot);
/* Whether the row of a class or a lock has waits, and holders to explain them by. */
bool diagnosis_suits(const struct row *row);

/* One plain sentence with raw names in it, or NULL for VERDICT_NONE. The caller frees it. */
char *diagnosis_sentence(struct names *names, const struct diagnosis *diagnosis);
/* "Usual fix: ...", or NULL. Static. */
const char *diagnosis_fix(const struct diagnosis *diagnosis);

/* The sentence and the fix, if there is a verdict. */
void diagnosis_print_verdict(struct page *page, struct names *names,
			     const struct diagnosis *diagnosis);
/* A line for each cause, with the stacks, preemptors or interrupts that make it up. */
void diagnosis_print_causes(struct page *page, struct names *names,
			    const struct diagnosis *diagnosis);
/* Both, under a heading, for each of the classes that were waited for most. */
void diagnosis_print_classes(struct page *page, const struct snapshot *snapshot);
