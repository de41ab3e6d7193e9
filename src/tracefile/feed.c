// SPDX-License-Identifier: GPL-2.0
#include "tracefile/feed.h"

static void end_gap(struct feed *feed, struct track *track, uint64_t time_ns)
{
	uint64_t from_ns = MIN(track->last_ns, time_ns);
	/* An end of 0 would mean that there is no gap. */
	uint64_t until_ns = MAX(track->last_ns, time_ns) ?: 1;
	struct item item = {
		.key_ns = from_ns,
		.event = { .time_ns = from_ns,
			   .kind = EVENT_LOST,
			   .lost = { LOST_LOCKS, track->lost, until_ns } },
		.floats = true,
	};

	reorder_add(&feed->reorder, &item);
	track->has_gap = false;
	track->lost = 0;
}

static void advance(struct feed *feed, struct track *track, uint64_t time_ns)
{
	if (track->has_gap)
		end_gap(feed, track, time_ns);
	track->last_ns = time_ns;
}

void feed_resume_cpu(struct feed *feed, uint32_t cpu, uint64_t time_ns)
{
	advance(feed, &feed->cpus[cpu % FEED_CPUS], time_ns);
}

void feed_add(struct feed *feed, const struct item *item)
{
	if (item->key_ns) {
		advance(feed, &feed->all, item->key_ns);
		feed_resume_cpu(feed, item->event.cpu, item->key_ns);
		if (!feed->first_ns || item->key_ns < feed->first_ns)
			feed->first_ns = item->key_ns;
	}
	reorder_add(&feed->reorder, item);
}

void feed_add_mapping(struct feed *feed, uint64_t time_ns, struct owned_mapping *mapping)
{
	reorder_add(&feed->reorder, &(struct item){ .key_ns = time_ns, .mapping = mapping });
}

static void begin_gap(struct track *track, uint64_t count)
{
	track->has_gap = true;
	track->lost += count;
}

void feed_lose(struct feed *feed, uint64_t count)
{
	begin_gap(&feed->all, count);
}

void feed_lose_on_cpu(struct feed *feed, uint32_t cpu, uint64_t count)
{
	begin_gap(&feed->cpus[cpu % FEED_CPUS], count);
}

void feed_mark_incomplete(struct feed *feed)
{
	struct item item = {
		.key_ns = feed->all.last_ns,
		.event = { .time_ns = feed->all.last_ns, .kind = EVENT_LOST },
		.floats = true,
	};

	if (!feed->is_incomplete)
		reorder_add(&feed->reorder, &item);
	feed->is_incomplete = true;
}

void feed_close(struct feed *feed, uint64_t end_ns)
{
	end_ns = MAX(end_ns, feed->all.last_ns);
	advance(feed, &feed->all, end_ns);
	for (uint32_t cpu = 0; cpu < FEED_CPUS; cpu++)
		feed_resume_cpu(feed, cpu, end_ns);
}
