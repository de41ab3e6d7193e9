// SPDX-License-Identifier: GPL-2.0
#include "preload/tally.h"

static bool await_free_tally(struct channel_slot *slot)
{
	unsigned int naps = 0;

	if (slot->defined - LOAD(slot->retired) > (CHANNEL_TALLIES + CHANNEL_LIVE_TALLIES) / 2)
		reader_hurry();
	while (slot->defined - LOAD(slot->retired) >= CHANNEL_TALLIES) {
		if (!reader_await(&naps)) {
			STORE(slot->lost, slot->lost + 1);
			return false;
		}
	}
	return true;
}

/* In place of an earlier tally with this key if there is one, else of the oldest. */
static void add_to_index(struct tracer *self, struct tally_key key, uint32_t number)
{
	uint64_t hash = tally_hash(key);
	uint32_t *set = tally_set(self, hash);
	int way = 0;

	while (way < CHANNEL_INDEX_WAYS - 1 && set[way] >> 16 != tally_tag(hash))
		way++;
	for (; way; way--)
		set[way] = set[way - 1];
	set[0] = (uint32_t)tally_tag(hash) << 16 | number;
}

static struct channel_tally *use_scrap(struct tracer *self, struct tally_key key, uint16_t cell)
{
	struct channel_tally *scrap = tally_at(self, CHANNEL_TALLIES);

	scrap->site = key.site;
	scrap->cell = cell;
	return scrap;
}

/* A hold may outlast its tally, whose number is now going to stand for another. */
static void disown_holds(struct tracer *self, uint32_t number)
{
	for (uint32_t at = 0; at < self->slot->hold_count; at++)
		if (self->body->holds[at].tally == number)
			self->body->holds[at].tally = CHANNEL_TALLIES;
}

static struct channel_tally *define(struct tracer *self, struct tally_key key)
{
	struct channel_slot *slot = self->slot;
	struct channel_tally *tallies = self->body->tallies;
	enum op op = key.op;
	bool shareable = real_is_shareable(op, (void *)key.address);
	uint16_t cell = channel_cell_of(process.pid, key.address, shareable);
	uint32_t number = slot->defined % CHANNEL_TALLIES;
	struct channel_record record = {
		.kind = RECORD_TALLY,
		.op = op,
		.flags = lock_flags(key.address, shareable),
		.address = key.address,
		.site = key.site,
	};

	mappings_update_for(self, key.address, shareable);
	if (!tracer_is_current(self) || !await_free_tally(slot))
		return use_scrap(self, key, cell);
	if (slot->defined >= CHANNEL_TALLIES)
		disown_holds(self, number);
	if (slot->defined >= CHANNEL_LIVE_TALLIES)
		tallies[(slot->defined - CHANNEL_LIVE_TALLIES) % CHANNEL_TALLIES].address = 0;
	tallies[number] = (struct channel_tally){
		.site = key.site,
		.life = LOAD(cell_at(cell)->life),
		.cell = cell,
		.op = key.op,
		.range = key.range ? key.range - 1 : TALLY_NO_RANGE,
		.min_ns = UINT64_MAX,
	};
	if (!ring_post(self, &record, false))
		return use_scrap(self, key, cell);
	slot->defined++;
	tallies[number].address = key.address;
	add_to_index(self, key, number);
	return &tallies[number];
}

struct channel_tally *tally_find(struct tracer *self, struct tally_key key)
{
	struct channel_tally *tally = tally_look_up(self, key);

	if (!tally) {
		uint64_t start = ticks_now();

		tally = define(self, key);
		tracer_charge_since(self, start);
	}
	return tally;
}

struct channel_tally *tally_for_hold(struct tracer *self, struct channel_hold *hold,
				     unsigned int bucket)
{
	struct tally_key key = tally_key_of(hold);
	struct channel_tally *tally = tally_at(self, hold->tally);
	uint8_t range = (uint8_t)(sub_or_zero(bucket, TALLY_RANGE_STEP / 2) / TALLY_RANGE_STEP);

	if (!tally_matches(tally, key))
		tally = tally_find(self, key);
	if (tally->range == TALLY_NO_RANGE)
		tally->range = range;
	if (tally_has_bucket(tally, bucket))
		return tally;
	/* The next hold is likely to be like this one, so its tally takes the plain key. */
	key.range = tally->range + 1U;
	add_to_index(self, key, tally_number(self, tally));
	key.range = range + 1U;
	tally = tally_find(self, key);
	add_to_index(self, tally_key_of(hold), tally_number(self, tally));
	return tally;
}

static struct channel_hold *hold_find_free(struct tracer *self)
{
	struct channel_slot *slot = self->slot;

	if (slot->has_free_holds) {
		/* A thread that frees an entry after the search sets the flag after this. */
		__atomic_store_n(&slot->has_free_holds, false, __ATOMIC_SEQ_CST);
		__atomic_thread_fence(__ATOMIC_SEQ_CST);

		struct channel_hold *hold = hold_find(slot, self->body, 0);

		if (hold) {
			slot->has_free_holds = true;
			return hold;
		}
	}
	if (slot->hold_count < CHANNEL_HOLDS)
		return &self->body->holds[slot->hold_count++];
	STORE(slot->lost, slot->lost + 1);
	return NULL;
}

struct channel_hold *hold_add(struct tracer *self, struct tally_key key, uint16_t tally,
			      uint16_t cell)
{
	struct channel_hold *hold = hold_find_free(self);

	if (hold)
		hold_fill(hold, key, tally, cell, ticks_now());
	return hold;
}

static uint32_t slots_used(void)
{
	return MIN(LOAD(process.header->slots_used), process.settings.slot_count);
}

/* The hold of the slot's thread, if that is of this process and is `owner`, unless that is 0. */
static struct channel_hold *hold_in_slot(uint32_t at, uint64_t address, uint32_t owner)
{
	const struct channel_slot *slot = &process.header->slots[at];

	if (LOAD(slot->state) != SLOT_LIVE || slot->pid != process.pid ||
	    (owner && slot->tid != owner) || !LOAD(slot->hold_count))
		return NULL;

	struct channel_body *body = channel_map_body(at);

	return body ? hold_find(slot, body, address) : NULL;
}

uint32_t hold_find_next(uint32_t *at, uint64_t address, uint32_t owner, struct channel_hold *copy)
{
	while (*at < slots_used()) {
		const struct channel_slot *slot = &process.header->slots[*at];
		const struct channel_hold *hold = hold_in_slot((*at)++, address, owner);

		if (!hold)
			continue;
		*copy = *hold;
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (copy->address == address && LOAD(hold->address) == address &&
		    LOAD(hold->since) == copy->since)
			return slot->tid;
	}
	return 0;
}

uint32_t hold_steal(uint64_t address, uint32_t owner, struct channel_hold *stolen)
{
	for (uint32_t at = 0; at < slots_used(); at++) {
		struct channel_slot *slot = &process.header->slots[at];
		struct channel_hold *hold = hold_in_slot(at, address, owner);
		uint64_t expected = address;

		if (!hold)
			continue;
		*stolen = *hold;
		if (__atomic_compare_exchange_n(&hold->address, &expected, 0, false,
						__ATOMIC_SEQ_CST, __ATOMIC_RELAXED)) {
			STORE(slot->has_free_holds, true);
			return slot->tid;
		}
	}
	return 0;
}
