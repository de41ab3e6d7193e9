// SPDX-License-Identifier: GPL-2.0
#include "preload/nestings.h"

/* It changes with the lock's life, so a new lock at an old address is news. */
static uint64_t hash_of_step(uint64_t address, enum op op, uint16_t cell)
{
	return order_mix((address ^ (uint64_t)LOAD(cell_at(cell)->life) << 40) << 1 |
			 op_table[op % OP_COUNT].is_read);
}

/* The bits for the 64 words of memory that this one is among. */
static uint64_t *nested_bits(uint64_t word)
{
	return &process.header->nested[word / 64 % CHANNEL_NESTED_WORDS];
}

static struct channel_step step_of(uint64_t address, uint64_t site, enum op op, uint16_t cell)
{
	uint64_t word = address / sizeof(uint64_t);

	__atomic_or_fetch(nested_bits(word), UINT64_C(1) << word % 64, __ATOMIC_RELAXED);
	return (struct channel_step){ address, site, op, cell < CHANNEL_SHARED_CELLS };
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
	steps[count++] = step_of(wanted.address, wanted.site, wanted.op, cell);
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

/* Whether the block may have had a lock that was nested. The next one there then counts as news. */
static bool end_nested_lives(uint64_t block, uint32_t size)
{
	uint64_t word = block / sizeof(uint64_t), end = word + size / sizeof(uint64_t);
	bool has_any = false;

	while (word < end) {
		uint64_t bits = __atomic_load_n(nested_bits(word), __ATOMIC_RELAXED) >> word % 64;

		word += bits ? (uint64_t)__builtin_ctzll(bits) : 64 - word % 64;
		if (!bits || word >= end)
			continue;
		ADD(cell_at(channel_cell_of(process.pid, word++ * sizeof(uint64_t), false))->life,
		    1);
		has_any = true;
	}
	return has_any;
}

void nestings_hook_free(void *block)
{
	uint32_t size = block ? glibc_block_size(((const uint64_t *)block)[-1]) : 0;
	bool is_sent = size && !tracer_is_closed() &&
		       (process.settings.send_all || end_nested_lives((uintptr_t)block, size));
	struct tracer *self = is_sent ? tracer_enter(LOCK_TYPES_ALL, THIS_FRAME) : NULL;

	if (self) {
		uint64_t start = ticks_now();

		ring_make_room(self);
		ring_post(self,
			  &(struct channel_record){
				  .kind = RECORD_FREE, .address = (uintptr_t)block, .other = size },
			  false);
		tracer_charge_since(self, start);
		tracer_leave(self);
	}
	libc.free(block);
}
