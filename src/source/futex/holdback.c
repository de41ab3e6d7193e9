// SPDX-License-Identifier: GPL-2.0
#include "source/futex/holdback.h"

#include "base/mem.h"

static void holdback_double(struct holdback *holdback)
{
	struct holdback old = *holdback;

	holdback->capacity = old.capacity ? old.capacity * 2 : 256;
	holdback->entries = mem_alloc(holdback->capacity, sizeof(*holdback->entries));
	for (uint64_t number = old.first; number < old.next; number++)
		*holdback_at(holdback, number) = *holdback_at(&old, number);
	free(old.entries);
}

uint64_t holdback_add(struct holdback *holdback, const struct event *event)
{
	if (holdback_count(holdback) == holdback->capacity)
		holdback_double(holdback);
	*holdback_at(holdback, holdback->next) = (struct holdback_entry){ .event = *event };
	return holdback->next++;
}

void holdback_clear(struct holdback *holdback)
{
	free(holdback->entries);
	*holdback = (struct holdback){ 0 };
}
