/* SPDX-License-Identifier: GPL-2.0 */
/* What each thread did when. */
#pragma once

#include "model/record.h"

struct thread;

/* From start_ns to the next phase's start, a thread did one thing. */
struct phase {
	uint64_t start_ns;
	struct activity activity;
};

/* A ring of the latest phases. Phase number n is at n % capacity. */
struct timeline {
	struct phase *phases;
	uint32_t capacity;
	uint64_t first;
	uint64_t end;
};

/* Notes what the thread does from now on, as its state says. */
void timeline_update(struct model *model, struct thread *thread);
void timeline_add(struct model *model, struct thread *thread, uint64_t start_ns,
		  const struct activity *activity);
/* Gives the current phase its stack, if it is one of `cause`. */
void timeline_set_stack(struct thread *thread, enum cause cause, stack_id stack);
void timeline_clear(struct model *model, struct timeline *timeline);

static inline struct phase *timeline_phase(const struct timeline *timeline, uint64_t number)
{
	return &timeline->phases[number & (timeline->capacity - 1)];
}
