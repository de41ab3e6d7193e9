/* SPDX-License-Identifier: GPL-2.0 */
/* What to try next, where a run's figures may not have led to the answer. */
#pragma once

#include "view/view.h"

#define HINTS_MAX (3 + UNSEEN_NOTES_MAX)

struct hints {
	/* Raw bytes. */
	char *lines[HINTS_MAX];
	size_t count;
};

/* The caller clears the result. */
struct hints hints_find(const struct snapshot *snapshot);
/* Likewise. Only those about locks that splat cannot see. */
struct hints hints_find_unseen(const struct snapshot *snapshot);
/* Likewise. For a format that has only lock waits: what it hides. */
struct hints hints_find_omitted(const struct snapshot *snapshot);
void hints_clear(struct hints *hints);
