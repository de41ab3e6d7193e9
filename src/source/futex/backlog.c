// SPDX-License-Identifier: GPL-2.0
#include "source/futex/backlog.h"

#include "base/mem.h"

static void backlog_double(struct backlog *backlog)
{
	struct backlog old = *backlog;

	backlog->capacity = old.capacity ? old.capacity * 2 : 256;
	backlog->entries = mem_alloc(backlog->capacity, sizeof(*backlog->entries));
	for (uint64_t number = old.first; number < old.next; number++)
		*backlog_at(backlog, number) = *backlog_at(&old, number);
	free(old.entries);
}

uint64_t backlog_add(struct backlog *backlog, const struct event *event)
{
	if (backlog_count(backlog) == backlog->capacity)
		backlog_double(backlog);
	*backlog_at(backlog, backlog->next) = (struct backlog_entry){ .event = *event };
	return backlog->next++;
}

void backlog_clear(struct backlog *backlog)
{
	free(backlog->entries);
	*backlog = (struct backlog){ 0 };
}
