/* SPDX-License-Identifier: GPL-2.0 */
/* The events that concern locks, from the probes and the futex call, and their handlers. */
#pragma once

#include "probe/session.h"
#include "source/live/state.h"

/* Of a copy of a stack that is to be unwound. */
uint32_t locks_stack_bytes(const struct live *live);
/* The largest copy that the rings for locks will carry. */
uint32_t locks_ring_stack_bytes(const struct live *live);
void locks_add_spec(struct live *live, struct perf_spec spec);

/* These two return 0, or a negative errno after reporting it. This one makes the first specs. */
int locks_add_futex(struct live *live);
/* Makes specs for the group, or enables it in the instance. */
int locks_add_probes(struct live *live, const struct probe_group *group);
/* Turns the probes off and the futex engine's events on. An error is not reported. */
int locks_drop_to_futex(struct live *live);

/* Delivers a sample's stack, if it belongs to a task of interest. */
void locks_take_stack(struct live *live, const struct decoded *decoded, enum stack_reason reason);
