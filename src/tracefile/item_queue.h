/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Where the parsers put their items. A line that tells of a loss does not say when it began and
 * ended: the queue takes both from the events around it, and adds an EVENT_LOST.
 */
#pragma once

#include "tracefile/reorder.h"

/* Higher CPUs share the entries of lower ones. */
#define ITEM_QUEUE_CPUS 1024

/* Of one CPU, or of all: the last event, and the loss that has been told of since. */
struct gap_tracker {
	uint64_t last_ns;
	uint64_t lost;
	bool has_gap;
};

/* Zeroed is empty. */
struct item_queue {
	struct reorder reorder;
	/* The earliest time of any event so far, or 0. */
	uint64_t first_ns;
	bool is_incomplete;
	struct gap_tracker all;
	struct gap_tracker cpus[ITEM_QUEUE_CPUS];
};

void item_queue_add(struct item_queue *queue, const struct item *item);
/* Takes over the mapping. */
void item_queue_add_mapping(struct item_queue *queue, uint64_t time_ns,
			    struct owned_mapping *mapping);
/* Events are missing between the last one and the next; count may be 0 for "some". */
void item_queue_lose(struct item_queue *queue, uint64_t count);
/* The same for the events of one CPU. */
void item_queue_lose_on_cpu(struct item_queue *queue, uint32_t cpu, uint64_t count);
/* Ends the CPU's gap, if it has one, without an event. */
void item_queue_resume_cpu(struct item_queue *queue, uint32_t cpu, uint64_t time_ns);
/* Says that the file lacks something, of which nobody knows how much. */
void item_queue_mark_incomplete(struct item_queue *queue);
/* Ends the gaps that no event followed. */
void item_queue_close(struct item_queue *queue, uint64_t end_ns);
