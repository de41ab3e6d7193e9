/* SPDX-License-Identifier: GPL-2.0 */
/* Applies the user's wrappers to a saved trace, whose sites were chosen without them. */
#pragma once

#include "model/event.h"
#include "symbols/names.h"

/* Starts zeroed but for the first two members. */
struct trace_sites {
	struct names *names;
	/* The trace being read. */
	const char *input;
	bool has_told;
};

/* Moves each site that is a wrapper up the event's stack. Says once if there is no frame to go to.
 */
void trace_sites_move(struct trace_sites *sites, struct event *event);
