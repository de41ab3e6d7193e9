/* SPDX-License-Identifier: GPL-2.0 */
/* A queue of events in which one that may still be withdrawn holds back those behind it. */
#pragma once

#include "source/source.h"

/* Past this many events, the first is delivered even if it is still open. */
#define HOLDBACK_MAX 65536

struct holdback_entry {
	struct event event;
	/* Until when it may be changed or withdrawn; 0 once it stands. */
	uint64_t open_until_ns;
	bool withdrawn;
};

/* Starts zeroed. Entries are numbered in the order of their arrival. */
struct holdback {
	struct holdback_entry *entries;
	size_t capacity;
	uint64_t first;
	uint64_t next;
};

/* Returns the entry's number. The sums of an EVENT_SUMMARY are copied too. */
uint64_t holdback_add(struct holdback *holdback, const struct event *event, uint64_t open_until_ns);
/* The entry with this number if it is still open, or NULL. Valid until the next holdback_add(). */
struct holdback_entry *holdback_find_open(const struct holdback *holdback, uint64_t number);
/*
 * Delivers the events that stand, given that the stream has got to now_ns. Returns false if it gave
 * up because the clock passed deadline_ns.
 */
bool holdback_deliver(struct holdback *holdback, uint64_t now_ns, uint64_t deadline_ns,
		      const struct event_sink *sink);
/* The time of the first event, or UNKNOWN if there is none. */
uint64_t holdback_first_ns(const struct holdback *holdback);
void holdback_clear(struct holdback *holdback);

static inline size_t holdback_count(const struct holdback *holdback)
{
	return (size_t)(holdback->next - holdback->first);
}
