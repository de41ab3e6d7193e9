/* SPDX-License-Identifier: GPL-2.0 */
/* A queue of events in which one that is not settled yet holds back those behind it. */
#pragma once

#include "model/event.h"

struct holdback_entry {
	struct event event;
	/* Until when it may still be withdrawn; 0 once it is settled. */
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

/* Adds a settled entry and returns its number. */
uint64_t holdback_add(struct holdback *holdback, const struct event *event);
void holdback_clear(struct holdback *holdback);

/* The pointer is valid until the next holdback_add(). */
static inline struct holdback_entry *holdback_at(const struct holdback *holdback, uint64_t number)
{
	return &holdback->entries[number & (holdback->capacity - 1)];
}

static inline size_t holdback_count(const struct holdback *holdback)
{
	return (size_t)(holdback->next - holdback->first);
}
