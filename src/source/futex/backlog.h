/* SPDX-License-Identifier: GPL-2.0 */
/* A queue of events in which one that is not settled yet holds back those behind it. */
#pragma once

#include "model/event.h"

struct backlog_entry {
	struct event event;
	/* Until when it may still be withdrawn; 0 once it is settled. */
	uint64_t open_until_ns;
	bool withdrawn;
};

/* Starts zeroed. Entries are numbered in the order of their arrival. */
struct backlog {
	struct backlog_entry *entries;
	size_t capacity;
	uint64_t first;
	uint64_t next;
};

/* Adds a settled entry and returns its number. */
uint64_t backlog_add(struct backlog *backlog, const struct event *event);
void backlog_clear(struct backlog *backlog);

/* The pointer is valid until the next backlog_add(). */
static inline struct backlog_entry *backlog_at(const struct backlog *backlog, uint64_t number)
{
	return &backlog->entries[number & (backlog->capacity - 1)];
}

static inline size_t backlog_count(const struct backlog *backlog)
{
	return (size_t)(backlog->next - backlog->first);
}
