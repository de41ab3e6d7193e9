// SPDX-License-Identifier: GPL-2.0
#include "source/futex/outbox.h"

#include "base/mem.h"

static void outbox_double(struct outbox *outbox)
{
	struct outbox old = *outbox;

	outbox->capacity = old.capacity ? old.capacity * 2 : 256;
	outbox->entries = mem_alloc(outbox->capacity, sizeof(*outbox->entries));
	for (uint64_t number = old.first; number < old.next; number++)
		*outbox_at(outbox, number) = *outbox_at(&old, number);
	free(old.entries);
}

uint64_t outbox_add(struct outbox *outbox, const struct event *event)
{
	if (outbox_count(outbox) == outbox->capacity)
		outbox_double(outbox);
	*outbox_at(outbox, outbox->next) = (struct outbox_entry){ .event = *event };
	return outbox->next++;
}

void outbox_clear(struct outbox *outbox)
{
	free(outbox->entries);
	*outbox = (struct outbox){ 0 };
}
