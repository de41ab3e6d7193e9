/* SPDX-License-Identifier: GPL-2.0 */
/* The waits and holds around a run's longest wait, picked out in bounded memory as they pass. */
#pragma once

#include "model/model.h"

#define EXCERPT_SPANS_MAX 6000

/* A struct span that outlives the model's next change. */
struct kept_span {
	struct lock_info lock;
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t duration_ns;
	uint64_t woken_ns;
	uint32_t tid;
	uint32_t waker_tid;
	text_id comm;
	place_id site;
	bool is_hold;
	bool is_read;
	bool failed;
	/* It had not ended at the stop. */
	bool is_open;
};

struct recent_spans;

struct excerpt {
	/* Its lock's id is 0 if nobody has waited. */
	struct kept_span longest;
	uint64_t from_ns;
	uint64_t to_ns;
	/* All that overlap that time and are no shorter than shortest_ns, in no order. */
	struct kept_span *spans;
	size_t count;
	uint64_t shortest_ns;

	/* `spans` has been filled for this longest wait. */
	bool is_taken;
	struct recent_spans *recent;
};

struct excerpt *excerpt_create(void);
void excerpt_destroy(struct excerpt *excerpt);
void excerpt_add(struct excerpt *excerpt, const struct span *span);
/* Adds what is still under way. Only then are the spans complete. */
void excerpt_finish(struct excerpt *excerpt, const struct model *model);
