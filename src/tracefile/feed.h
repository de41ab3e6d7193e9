/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Where the parsers put their items. A line that tells of a loss does not say when it began and
 * ended: the queue takes both from the events around it, and adds an EVENT_LOST.
 */
#pragma once

#include "tracefile/reorder.h"

/* Higher CPUs share the entries of lower ones. */
#define FEED_CPUS 1024

/* Of one CPU, or of all: the last event, and the loss that has been told of since. */
struct track {
	uint64_t last_ns;
	uint64_t lost;
	bool has_gap;
};

/* Zeroed is empty. */
struct feed {
	struct reorder reorder;
	/* The earliest time of any event so far, or 0. */
	uint64_t first_ns;
	bool is_incomplete;
	struct track all;
	struct track cpus[FEED_CPUS];
};

void feed_add(struct feed *feed, const struct item *item);
/* Takes over the mapping. */
void feed_add_mapping(struct feed *feed, uint64_t time_ns, struct owned_mapping *mapping);
/* Events are missing between the last one and the next; count may be 0 for "some". */
void feed_lose(struct feed *feed, uint64_t count);
/* The same for the events of one CPU. */
void feed_lose_on_cpu(struct feed *feed, uint32_t cpu, uint64_t count);
/* Ends the CPU's gap, if it has one, without an event. */
void feed_resume_cpu(struct feed *feed, uint32_t cpu, uint64_t time_ns);
/* Says that the file lacks something, of which nobody knows how much. */
void feed_mark_incomplete(struct feed *feed);
/* Ends the gaps that no event followed. */
void feed_close(struct feed *feed, uint64_t end_ns);
