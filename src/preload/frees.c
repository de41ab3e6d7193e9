// SPDX-License-Identifier: GPL-2.0
#include "preload/frees.h"

#include "preload/lookup.h"
#include "preload/tracer.h"

#define WORD_BYTES sizeof(uint64_t)
#define GRANULE_BYTES (64 * WORD_BYTES)
#define REGION_BYTES (UINT64_C(1) << 20)
#define REGIONS 4096

/* By hash, the regions that have ever had a watched lock. A large block is passed over quickly. */
static bool regions[REGIONS];

static uint64_t region_hash(uint64_t address)
{
	return channel_hash(address / REGION_BYTES) >> 40;
}

static uint64_t granule_key(uint64_t address)
{
	return address / GRANULE_BYTES ^ (uint64_t)process.pid << 42;
}

/* Neighbours stay neighbours, but regions and processes are spread out. */
static struct channel_granule *granule_at(uint64_t address)
{
	uint64_t start = region_hash(address) + (channel_hash(process.pid) >> 40);

	return &process.header->granules[(start + address / GRANULE_BYTES) % CHANNEL_GRANULES];
}

void frees_watch_lock(uint64_t address)
{
	struct channel_granule *granule = granule_at(address);
	uint64_t key = 0;

	STORE(regions[region_hash(address) % REGIONS], true);
	if (!__atomic_compare_exchange_n(&granule->key, &key, granule_key(address), false,
					 __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST) &&
	    key != granule_key(address))
		STORE(granule->key, GRANULE_SHARED);
	__atomic_or_fetch(&granule->locks, UINT64_C(1) << address / WORD_BYTES % 64,
			  __ATOMIC_SEQ_CST);
}

/*
 * For a range within one granule: whether it may have had a watched lock. The next lock at that
 * address then has a life of its own, so its nestings are sent again.
 */
static bool end_lives_in_granule(uint64_t start, uint64_t end)
{
	struct channel_granule *granule = granule_at(start);
	uint64_t base = start - start % GRANULE_BYTES, key = LOAD(granule->key);
	uint64_t range = UINT64_MAX << (start - base) / WORD_BYTES &
			 UINT64_MAX >> (base + GRANULE_BYTES - end) / WORD_BYTES;
	uint64_t locks = LOAD(granule->locks) & range;

	if (!locks || (key != granule_key(start) && key != GRANULE_SHARED))
		return false;
	if (key != GRANULE_SHARED)
		__atomic_and_fetch(&granule->locks, ~locks, __ATOMIC_SEQ_CST);
	for (; locks; locks &= locks - 1) {
		uint64_t lock = base + (uint64_t)__builtin_ctzll(locks) * WORD_BYTES;

		ADD(cell_at(channel_cell_of(process.pid, lock, false))->life, 1);
	}
	return true;
}

static bool end_lives(uint64_t start, uint64_t end)
{
	bool has_any = false;

	while (start < end) {
		bool is_watched = LOAD(regions[region_hash(start) % REGIONS]);
		uint64_t last = start | ((is_watched ? GRANULE_BYTES : REGION_BYTES) - 1);

		has_any |= is_watched && end_lives_in_granule(start, MIN(last + 1, end));
		start = last + 1;
	}
	return has_any;
}

static void send_free(uint64_t block, uint32_t size, const struct call_frame *frame)
{
	struct channel_record record = { .kind = RECORD_FREE, .address = block, .other = size };
	struct tracer *self = tracer_enter(LOCK_TYPES_ALL, frame);

	if (!self)
		return;

	uint64_t start = ticks_now();

	ring_make_room(self);
	ring_post(self, &record, false);
	tracer_charge_since(self, start);
	tracer_leave(self);
}

/* A slot that is not resolved yet does not say whose free() it would lead to. */
bool frees_can_be_watched(void)
{
	return process.settings.check_order && lookup_is_only_in_glibc("free");
}

void frees_hook(void *block)
{
	/* A new child still has its parent's pid here, and has nested nothing itself. */
	if (block && !tracer_is_closed() && LOAD(incarnation.number)) {
		uint64_t start = (uintptr_t)block;
		/* Not from the chunk's header: valgrind replaces these functions in place. */
		size_t usable = libc.malloc_usable_size(block);
		uint32_t size = (uint32_t)MIN(usable, UINT32_MAX);

		if (process.settings.send_all || end_lives(start, start + size))
			send_free(start, size, THIS_FRAME);
	}
	libc.free(block);
}
