/* SPDX-License-Identifier: GPL-2.0 */
/* The class of a lock that has no name and was not seen being initialised; for src/model/ only. */
#pragma once

#include "base/map.h"
#include "model/grouping.h"

struct lock;
struct model;

/* What is known of the sites that take such locks. Starts zeroed. */
struct takers {
	/* From the class that a site would give to its struct taker. */
	struct map sites;
	/* The model's count of events when that was summed. */
	uint64_t events;
};

/* NULL if no site is known to have taken it. */
const struct lock_class *takers_class(const struct model *model, const struct lock *lock);
void takers_clear(struct takers *takers);
