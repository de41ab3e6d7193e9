/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Which tasks have all the events. A child inherits them early in its fork and is recorded at the
 * end, any time later. So when events are opened on a thread that is not asleep, it is *in doubt*:
 * it may be in a fork whose child lacks them. Its next child is a *suspect*.
 *
 * A thread in doubt gets a *seal*: one last event, which records task switches. A suspect that
 * writes through an inherited seal when it first runs has everything. Any other is *adopted*: it
 * gets events of its own, and the rings drop the twins of those that it did inherit.
 */
#pragma once

#include "source/live/state.h"

struct lineage *lineage_create(void);
void lineage_destroy(struct live *live);

/* Opens the events on a target. Returns 0, also if it is gone, or a negative errno. */
int lineage_attach(struct live *live, struct live_task *task);
/* Opens the specs from `first` on, which are new, on all that is watched. */
void lineage_add_specs(struct live *live, size_t first);

/* These two follow the stream. `parent` is NULL for a task whose fork was not recorded. */
void lineage_take_child(struct live *live, struct live_task *parent, struct live_task *child,
			uint64_t time_ns);
void lineage_take_switch(struct live *live, const struct ring_entry *entry);

bool lineage_has_suspects(const struct live *live);
/* Adopts the suspects, and returns whether there were any. */
bool lineage_adopt(struct live *live);
/* Clears the threads that are asleep now of doubt. */
void lineage_check_doubts(struct live *live);
bool lineage_has_doubts(const struct live *live);
/* Owns up to late adoptions that no seal has made good, and closes seals that have served. */
void lineage_conclude(struct live *live);
