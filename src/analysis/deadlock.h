/* SPDX-License-Identifier: GPL-2.0 */
/* Cycles in the graph of who waits for whom. */
#pragma once

#include "analysis/explain.h"

/*
 * When a wait has lasted long enough to count in a cycle, or UNKNOWN if it never will. Until then
 * the graph may only be a moment behind the program.
 */
uint64_t deadlock_due_ns(const struct open_span *wait);

/* Explains a cycle among the open spans' waits that are due, or returns NULL. */
struct explanation *deadlock_find(struct model *model, const struct open_span *spans, size_t count);
