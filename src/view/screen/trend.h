/* SPDX-License-Identifier: GPL-2.0 */
/* The wait of each recent interval, for the locks that were lately on the screen. */
#pragma once

#include "view/page.h"
#include "view/view.h"

#define TREND_LOCKS 128
#define TREND_INTERVALS 120

struct trend {
	uint64_t lock_id;
	uint64_t watched_at;
	size_t count;
	/* Oldest first. */
	uint64_t wait_ns[TREND_INTERVALS];
};

/* Zeroed, it follows no lock. */
struct trends {
	struct trend locks[TREND_LOCKS];
	uint64_t watches;
};

/* Follows a lock from the last interval on, in place of the one that was watched longest ago. */
const struct trend *trends_watch(struct trends *trends, const struct model *model,
				 uint64_t lock_id);
/* Adds the interval that has just ended. */
void trends_sample(struct trends *trends, const struct model *model);
/* Ends the line with a sparkline, newest last, and its scale. */
void trend_print(struct page *page, const struct trend *trend);
