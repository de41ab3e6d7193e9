/* SPDX-License-Identifier: GPL-2.0 */
/* Measures what the probes cost, on splat's own thread and through the rings of the run. */
#pragma once

#include "source/stream/stream.h"

/* A batch fits the smallest ring. */
#define COST_PAIRS_IN_BATCH 6
#define COST_BATCHES 48

struct timings {
	uint32_t ns[COST_BATCHES * COST_PAIRS_IN_BATCH];
	size_t count;
};

/* Starts zeroed. */
struct cost_samples {
	struct timings call, hold, event;
	/* Of the pair under way; 0 for a step that has not come. */
	uint64_t call_ns;
	uint64_t return_ns;
	/* Of the pair before it, in the same batch; or 0. */
	uint64_t unlock_ns;
};

/* Sets the stream's info.cost. Meanwhile the probes' handlers must call cost_samples_add(). */
void cost_measure(struct cost_samples *samples, struct stream *stream);
void cost_samples_add(struct cost_samples *samples, const struct event *event, uint64_t time_ns);
