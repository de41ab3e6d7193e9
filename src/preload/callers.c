// SPDX-License-Identifier: GPL-2.0
/*
 * Finds the user's code behind wrappers such as std::mutex::lock(). Only splat can tell what is a
 * wrapper and how large its frame is, and it leaves that in the channel for each return address.
 * A call cannot wait for the answer, so until then it is known by a hash of the top of its stack,
 * and splat finds the site in a copy of that.
 */
#include "preload/tracer.h"

#define WRAPPER_BYTES_MAX 8192
#define LOWEST_CODE 0x10000

/* The entry for a return address, or 0. */
static uint64_t find_caller(uint64_t site)
{
	uint64_t key = channel_caller_key(site, process.salt);
	const uint64_t *set = process.header->callers[channel_caller_set(key)];

	for (int way = 0; way < CHANNEL_CALLER_WAYS; way++) {
		uint64_t entry = __atomic_load_n(&set[way], __ATOMIC_RELAXED);

		if ((entry & CALLER_KEY_MASK) == key)
			return entry;
	}
	return 0;
}

/* Counters and other words that cannot be return addresses would only make more hashes. */
static uint64_t hash_stack(uint64_t site, uintptr_t sp, uintptr_t end)
{
	uint64_t hash = site ^ process.salt;

	for (const volatile uint64_t *word = (void *)sp; (uintptr_t)word < end; word++) {
		uint64_t value = *word;

		hash = channel_hash(hash ^ hash >> 32);
		if (value >= LOWEST_CODE && !range_has(thread.stack, value))
			hash += value;
	}
	return channel_hash(hash) >> 1 | SITE_CHAIN;
}

static bool send_site(struct tracer *self, uint64_t hash, size_t size)
{
	mappings_update(self);

	struct channel_record *place = ring_reserve(self, sizeof(struct channel_stack) + size);
	struct channel_record record = { .kind = RECORD_SITE, .site = hash, .other = process.salt };

	if (!place)
		return false;

	size_t payload = stack_copy(self, (void *)(place + 1), size);

	record.ticks = ring_begin(self);
	ring_commit(self, place, &record, payload);
	ring_end(self);
	/* Until splat has answered, each call from here is slow. */
	reader_hurry();
	return true;
}

/* `site` returns into a frame that begins at `sp`. The stack can be read up to `end`. */
static uint64_t name_by_stack(struct tracer *self, uint64_t site, uintptr_t sp, uintptr_t end)
{
	end = MIN(end, sp + CALLER_WINDOW_BYTES);

	uint64_t start = ticks_now();
	uint64_t hash = hash_stack(site, sp, end);
	uint64_t *sent = &self->body->sent_sites[(hash >> 40) % ARRAY_SIZE(self->body->sent_sites)];

	if (*sent == hash || send_site(self, hash, end - arch_caller_sp(self->frame)))
		*sent = hash;
	tracer_charge_since(self, start);
	return hash;
}

uint64_t site_of_call(struct tracer *self)
{
	uint64_t site = self->frame->site & process.settings.address_mask;
	uintptr_t sp = arch_caller_sp(self->frame);
	uintptr_t end = stack_readable_end(sp);

	for (int depth = 0; depth < CALLER_WRAPPERS_MAX; depth++) {
		uint64_t entry = find_caller(site);
		size_t frame_words = entry >> CALLER_FIELD_BITS & CALLER_FIELD_MAX;
		const volatile uint64_t *slot = (uint64_t *)sp + (entry & CALLER_FIELD_MAX);

		if (entry && !frame_words)
			break;
		if (!entry || (uintptr_t)(slot + 1) > end ||
		    sp + frame_words * sizeof(*slot) > end ||
		    sp - arch_caller_sp(self->frame) > WRAPPER_BYTES_MAX)
			return name_by_stack(self, site, sp, end);
		site = *slot & process.settings.address_mask;
		sp += frame_words * sizeof(*slot);
	}
	return site;
}
