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
void hints_clear(struct hints *hints);
