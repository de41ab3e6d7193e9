/* SPDX-License-Identifier: GPL-2.0 */
/* The sums of the sleeps that are no known lock waits; for src/model/ only. */
#pragma once

#include "base/map.h"
#include "model/table.h"

#define OTHER_WAKERS 8

struct other_sum {
	struct times wait;
	/* The total, less each thread's longest sleep. */
	uint64_t repeated_ns;
};

/* The waits of one type at one site. */
struct other_site {
	struct other_info info;
	struct other_sum whole;
	struct other_sum this_interval;
	struct other_sum last_interval;
	/* The sites that ended the most of its waiting. A newcomer displaces the least of them. */
	struct other_waker {
		place_id site;
		stack_id stack;
		uint64_t ns;
	} wakers[OTHER_WAKERS];
};

/* Starts zeroed. */
struct other_waits {
	struct other_site **sites;
	size_t count;
	/* From a site and a type to its entry of `sites`. */
	struct map by_site;
	/* From an entry and a tid to the length of that thread's longest sleep there. */
	struct map longest;
	/* From a site and a variable to whether the filters want its waits. */
	struct map wanted;
};

void other_on_wait(struct model *model, const struct event *event);
void other_waits_end_interval(struct other_waits *others);
/* Zeroes the figures. The entries stay, since tables point to them. */
void other_waits_reset(struct other_waits *others);
void other_waits_clear(struct other_waits *others);
