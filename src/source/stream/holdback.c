// SPDX-License-Identifier: GPL-2.0
#include "source/stream/holdback.h"

#include "base/mem.h"
#include "model/stats.h"

#define CLOCK_EVERY 64

static struct holdback_entry *entry_at(const struct holdback *holdback, uint64_t number)
{
	return &holdback->entries[number & (holdback->capacity - 1)];
}

static void double_capacity(struct holdback *holdback)
{
	struct holdback old = *holdback;

	holdback->capacity = old.capacity ? old.capacity * 2 : 256;
	holdback->entries = mem_alloc(holdback->capacity, sizeof(*holdback->entries));
	for (uint64_t number = old.first; number < old.next; number++)
		*entry_at(holdback, number) = *entry_at(&old, number);
	free(old.entries);
}

uint64_t holdback_add(struct holdback *holdback, const struct event *event, uint64_t open_until_ns)
{
	if (holdback_count(holdback) == holdback->capacity)
		double_capacity(holdback);

	struct holdback_entry *entry = entry_at(holdback, holdback->next);

	*entry = (struct holdback_entry){ *event, open_until_ns };
	if (event->kind == EVENT_SUMMARY && event->lock.sums) {
		struct stats *sums = mem_alloc(1, sizeof(*sums));

		stats_merge(sums, event->lock.sums, true);
		entry->event.lock.sums = sums;
	}
	return holdback->next++;
}

struct holdback_entry *holdback_find_open(const struct holdback *holdback, uint64_t number)
{
	if (number < holdback->first || number >= holdback->next)
		return NULL;
	return entry_at(holdback, number)->open_until_ns ? entry_at(holdback, number) : NULL;
}

static void free_sums(const struct event *event)
{
	struct stats *sums = event->kind == EVENT_SUMMARY ? (struct stats *)event->lock.sums : NULL;

	if (sums)
		stats_clear(sums);
	free(sums);
}

bool holdback_deliver(struct holdback *holdback, uint64_t now_ns, uint64_t deadline_ns,
		      const struct event_sink *sink)
{
	for (unsigned int count = 1; holdback_count(holdback); count++) {
		struct holdback_entry entry = *entry_at(holdback, holdback->first);

		if (entry.open_until_ns && entry.open_until_ns >= now_ns &&
		    holdback_count(holdback) <= HOLDBACK_MAX)
			break;
		if (count % CLOCK_EVERY == 0 && clock_now_ns() >= deadline_ns)
			return false;
		holdback->first++;
		if (!entry.withdrawn)
			sink->deliver(sink->context, &entry.event);
		free_sums(&entry.event);
	}
	return true;
}

uint64_t holdback_first_ns(const struct holdback *holdback)
{
	return holdback_count(holdback) ? entry_at(holdback, holdback->first)->event.time_ns
					: UNKNOWN;
}

void holdback_clear(struct holdback *holdback)
{
	while (holdback_count(holdback))
		free_sums(&entry_at(holdback, holdback->first++)->event);
	free(holdback->entries);
	*holdback = (struct holdback){ 0 };
}
