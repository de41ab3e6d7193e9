// SPDX-License-Identifier: GPL-2.0
#include "preload/nestings.h"

#include "preload/frees.h"

/* It changes with the lock's life, so a new lock at an old address is news. */
static uint64_t hash_of_step(uint64_t address, enum op op, uint16_t cell)
{
	return order_mix((address ^ (uint64_t)LOAD(cell_at(cell)->life) << 40) << 1 |
			 op_table[op % OP_COUNT].is_read);
}

static struct channel_step step_of(uint64_t address, uint64_t site, enum op op, uint16_t cell)
{
	frees_watch_lock(address);
	return (struct channel_step){ address, site, op,
				      cell < CHANNEL_SHARED_CELLS ? RECORD_SHAREABLE : 0 };
}

static __attribute__((noinline)) bool send_nesting(struct tracer *self, struct tally_key wanted,
						   uint16_t cell)
{
	const struct channel_hold *holds = self->body->holds;
	struct channel_record record = { .kind = RECORD_ORDER };
	struct channel_step steps[ORDER_HOLDS_MAX + 1];
	uint32_t count = 0;

	for (uint32_t at = MIN(self->slot->hold_count, CHANNEL_HOLDS); at--;) {
		uint64_t address = LOAD(holds[at].address);

		if (address)
			steps[order_place(count++)] =
				step_of(address, holds[at].site, holds[at].op, holds[at].cell);
	}
	count = MIN(count, ORDER_HOLDS_MAX);
	steps[count] = step_of(wanted.address, wanted.site, wanted.op, cell);
	if (real_reads_behind_writers(wanted.op, (void *)wanted.address))
		steps[count].flags |= RECORD_BEHIND_WRITERS;
	count++;
	record.ticks = ring_begin(self);

	struct channel_record *place = ring_reserve(self, count * sizeof(*steps));

	for (uint32_t at = 0; place && at < count; at++)
		((struct channel_step *)(place + 1))[at] = steps[at];
	if (place)
		ring_commit(self, place, &record, count * sizeof(*steps));
	ring_end(self);
	return place;
}

void nestings_note(struct tracer *self, struct tally_key wanted, uint16_t cell)
{
	const struct channel_hold *holds = self->body->holds;
	uint64_t hash = 3 * hash_of_step(wanted.address, wanted.op, cell);

	for (uint32_t at = MIN(self->slot->hold_count, CHANNEL_HOLDS); at--;) {
		uint64_t address = LOAD(holds[at].address);

		/* Taking a lock again waits for nobody, or else is a deadlock already. */
		if (address == wanted.address)
			return;
		if (address)
			hash += hash_of_step(address, holds[at].op, holds[at].cell);
	}

	uint64_t *sent = self->body->sent_nestings[(hash >> 40) % CHANNEL_NESTING_SETS];

	if (likely(sent[0] == hash || sent[1] == hash) || !send_nesting(self, wanted, cell))
		return;
	sent[1] = sent[0];
	sent[0] = hash;
}
