// SPDX-License-Identifier: GPL-2.0
#include "tracefile/item_queue.h"

static void end_gap(struct item_queue *queue, struct gap_tracker *tracker, uint64_t time_ns)
{
	uint64_t from_ns = MIN(tracker->last_ns, time_ns);
	/* An end of 0 would mean that there is no gap. */
	uint64_t until_ns = MAX(tracker->last_ns, time_ns) ?: 1;
	struct item item = {
		.key_ns = from_ns,
		.event = { .time_ns = from_ns,
			   .kind = EVENT_LOST,
			   .lost = { LOST_LOCKS, tracker->lost, until_ns } },
		.floats = true,
	};

	reorder_add(&queue->reorder, &item);
	tracker->has_gap = false;
	tracker->lost = 0;
}

static void advance(struct item_queue *queue, struct gap_tracker *tracker, uint64_t time_ns)
{
	if (tracker->has_gap)
		end_gap(queue, tracker, time_ns);
	tracker->last_ns = time_ns;
}

void item_queue_resume_cpu(struct item_queue *queue, uint32_t cpu, uint64_t time_ns)
{
	advance(queue, &queue->cpus[cpu % ITEM_QUEUE_CPUS], time_ns);
}

void item_queue_add(struct item_queue *queue, const struct item *item)
{
	if (item->key_ns) {
		advance(queue, &queue->all, item->key_ns);
		item_queue_resume_cpu(queue, item->event.cpu, item->key_ns);
		if (!queue->first_ns || item->key_ns < queue->first_ns)
			queue->first_ns = item->key_ns;
	}
	reorder_add(&queue->reorder, item);
}

void item_queue_add_mapping(struct item_queue *queue, uint64_t time_ns,
			    struct owned_mapping *mapping)
{
	reorder_add(&queue->reorder, &(struct item){ .key_ns = time_ns, .mapping = mapping });
}

static void begin_gap(struct gap_tracker *tracker, uint64_t count)
{
	tracker->has_gap = true;
	tracker->lost += count;
}

void item_queue_lose(struct item_queue *queue, uint64_t count)
{
	begin_gap(&queue->all, count);
}

void item_queue_lose_on_cpu(struct item_queue *queue, uint32_t cpu, uint64_t count)
{
	begin_gap(&queue->cpus[cpu % ITEM_QUEUE_CPUS], count);
}

void item_queue_mark_incomplete(struct item_queue *queue)
{
	struct item item = {
		.key_ns = queue->all.last_ns,
		.event = { .time_ns = queue->all.last_ns, .kind = EVENT_LOST },
		.floats = true,
	};

	if (!queue->is_incomplete)
		reorder_add(&queue->reorder, &item);
	queue->is_incomplete = true;
}

void item_queue_close(struct item_queue *queue, uint64_t end_ns)
{
	end_ns = MAX(end_ns, queue->all.last_ns);
	advance(queue, &queue->all, end_ns);
	for (uint32_t cpu = 0; cpu < ITEM_QUEUE_CPUS; cpu++)
		item_queue_resume_cpu(queue, cpu, end_ns);
}
