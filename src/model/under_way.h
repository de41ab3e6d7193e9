/* SPDX-License-Identifier: GPL-2.0 */
/* Tells what a model knows to be under way as events, for a trace that begins in mid-run. */
#pragma once

#include "model/model.h"

/*
 * Returns the number of events, in time order, that give another model the same task names, holds
 * and unfinished calls. Waits for locks of other `types` are idleness, and left out. The names come
 * first, and no later than next_ns. The caller frees *events.
 */
size_t under_way_events(const struct model *model, unsigned int types, uint64_t next_ns,
			struct event **events);
bool under_way_is_waiting(const struct model *model, uint32_t tid);
