/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Watches a model for waits and holds over a threshold, and for deadlocks. It goes by the events'
 * time alone, so a saved trace gives the same hits as the live run, unless that refuted a deadlock.
 */
#pragma once

#include "analysis/explain.h"

/* What a look at the live threads and locks makes of a cycle. */
enum cycle_state {
	CYCLE_STANDS,
	CYCLE_BROKEN,
	CYCLE_UNSEEN, /* they cannot be read */
	CYCLE_PAST,   /* they are gone, so the events still to come will tell how it ended */
};

struct watch_config {
	/* UNKNOWN for none. Deadlocks are looked for anyway. */
	uint64_t wait_ns;
	uint64_t hold_ns;
	bool dump_tasks;
	/* Asked before a deadlock becomes a hit. May be NULL. */
	enum cycle_state (*confirm)(const struct explanation *deadlock);
};

struct watch;

struct watch *watch_create(const struct watch_config *config, struct model *model);
void watch_destroy(struct watch *watch);

/* For the model's on_span hook. */
void watch_on_span(struct watch *watch, const struct span *span);
/*
 * Advances the model towards now_ns, looking at what is under way as it goes, and stops short at a
 * hit. Call it before feeding an event of that time, with `event_follows`, and when time just
 * passes.
 */
void watch_advance(struct watch *watch, uint64_t now_ns, bool event_follows);
/* The run is over: what has passed a threshold by now is a hit without further grace. */
void watch_finish(struct watch *watch);

/* The hit that has come up, or NULL; each wait, hold or deadlock gives one. The caller destroys it.
 */
struct explanation *watch_take_hit(struct watch *watch);
