/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a history must remember of the events that it drops: the tasks' names, and the events that
 * began the waits and holds still under way. Bounded.
 */
#pragma once

#include "base/map.h"
#include "source/source.h"

#define BACKLOG_RELEASE_BITS 10

/* Zeroed is empty. */
struct backlog {
	/* From tid to what is kept of it. */
	struct map tasks;
	size_t kept;
	uint64_t sequence;
	/* Lock events up to this time may be missing. */
	uint64_t lost_until_ns;
	/* By a hash of their address: no later than this were locks last released. */
	uint64_t released_ns[1 << BACKLOG_RELEASE_BITS];
};

void backlog_clear(struct backlog *backlog);
void backlog_add(struct backlog *backlog, const struct event *event);
/* The end of the last wait that a holder made within a kept hold and that may be gone; or 0. */
uint64_t backlog_inner_wait_ns(const struct backlog *backlog);

/*
 * Returns the events to put before one at next_ns, in order, and their number. Waits for locks of
 * other `types` are idleness, and left out. The caller frees *events.
 */
size_t backlog_events(const struct backlog *backlog, unsigned int types, uint64_t next_ns,
		      struct event **events);
