/* SPDX-License-Identifier: GPL-2.0 */
/* A queue of events in which one that is not settled yet holds back those behind it. */
#pragma once

#include "model/event.h"

struct outbox_entry {
	struct event event;
	/* Until when it may still be withdrawn; 0 once it is settled. */
	uint64_t open_until_ns;
	bool withdrawn;
};

/* Starts zeroed. Entries are numbered in the order of their arrival. */
struct outbox {
	struct outbox_entry *entries;
	size_t capacity;
	uint64_t first;
	uint64_t next;
};

/* Adds a settled entry and returns its number. */
uint64_t outbox_add(struct outbox *outbox, const struct event *event);
void outbox_clear(struct outbox *outbox);

/* The pointer is valid until the next outbox_add(). */
static inline struct outbox_entry *outbox_at(const struct outbox *outbox, uint64_t number)
{
	return &outbox->entries[number & (outbox->capacity - 1)];
}

static inline size_t outbox_count(const struct outbox *outbox)
{
	return (size_t)(outbox->next - outbox->first);
}
