/* SPDX-License-Identifier: GPL-2.0 */
/* Orders of taking locks that could deadlock, whether or not they have. */
#pragma once

#include "model/record.h"

/* A task had one lock when it asked for another. */
struct order_edge {
	struct lock_info held;
	struct lock_info wanted;
	struct actor task;
	place_id held_at;
	place_id wanted_at;
	bool holds_read;
	bool wants_read;
	/* The lock that is held has no variable, and was not seen to be initialised. */
	bool may_be_reused;
};

/* Each edge wants the lock that the next one holds, and the last that of the first. */
struct order_cycle {
	struct order_edge *edges;
	size_t length;
};

struct lock_order {
	/* Those that differ only in which locks of the same classes they have are one. */
	struct order_cycle *cycles;
	size_t cycle_count;
	/* How many different ways there were of asking for a lock while holding others. */
	uint64_t nestings;
	/* The memory cap has dropped some whose locks were still alive. */
	bool has_forgotten;
	/* A search was given up, as too long or with too many cycles. */
	bool is_cut;
};

/* NULL without model_config.check_order. It has all its cycles only after model_finish(). */
const struct lock_order *model_lock_order(const struct model *model);
