/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The memory that the preload library shares with splat: a header, then one body for each slot.
 * A thread takes a slot at its first lock call and is its only writer; splat frees it after the
 * thread's death. Everything is in this memory as soon as it happens, so a crash loses nothing.
 *
 * Times are ticks: the TSC, or nanoseconds of CLOCK_MONOTONIC where that cannot be trusted.
 */
#pragma once

#include <limits.h>
#include <pthread.h>

#include "base/bucket.h"
#include "base/op.h"

/* "NONCE:PATH" of a memfd named CHANNEL_NAME NONCE, or "NONCE:ID" of a System V segment. */
#define CHANNEL_VARIABLE "SPLAT_CHANNEL"
#define CHANNEL_LIBRARY "libsplat-preload.so"
#define CHANNEL_NAME "splat-"
#define CHANNEL_NONCE_LENGTH 16
/* Changes with the layout. */
#define CHANNEL_MAGIC UINT64_C(0x73706c6174000001)

#define CHANNEL_PAGE 4096
#define CHANNEL_SLOTS 8192
#define CHANNEL_CELLS 16384
#define CHANNEL_SITES 4096
#define CHANNEL_HOLDS 4096
#define CHANNEL_STACK_BYTES 16384
#define CHANNEL_COMM_BYTES 16

/*
 * Tallies are used in a circle. Defining one ends the one defined CHANNEL_LIVE_TALLIES earlier,
 * whose figures stay in place until splat has read them and advanced channel_slot.retired.
 */
#define CHANNEL_TALLIES 49152
#define CHANNEL_LIVE_TALLIES 32768
#define CHANNEL_INDEX_SETS 16384
#define CHANNEL_INDEX_WAYS 4

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)
#define ADD(field, value) __atomic_add_fetch(&(field), value, __ATOMIC_SEQ_CST)
#define ALIGNED(bytes) __attribute__((aligned(bytes)))

/* Written before the command starts. Each side works from its own copy. */
struct channel_settings {
	uint64_t magic;
	char nonce[CHANNEL_NONCE_LENGTH];
	uint64_t ns_per_tick; /* times 2^32 */
	/* What the clock reads add to each hold. */
	uint64_t hold_cost_ticks;
	/* A longer hold is handed over even if nobody waits. */
	uint64_t hold_threshold_ticks;
	uint32_t slot_count;
	uint32_t ring_bytes; /* a power of two */
	uint32_t reader_pid;
	uint32_t types;
	bool send_all;
	bool want_stacks;
	bool use_tsc;
};

/* What threads tell each other about the locks that hash here. A collision costs only time. */
struct channel_cell {
	/* Changes when one of them is initialised or destroyed. */
	uint32_t life;
	uint16_t waiters;
	/* Threads in a condition wait on it, or with it as their mutex. */
	uint16_t sleepers;
};

/* The rest of a cell, used only while it has sleepers. */
struct channel_wake {
	/* A condition: its last signal that woke somebody, and how many still need one. */
	uint64_t signal_ticks;
	uint32_t unwoken;
	/* A mutex: its last hold that outlasted a wake-up. */
	uint64_t long_tag;
	uint64_t long_since;
	uint64_t long_until;
};

/* A condition wait under way. `mutex` is written last, and is 0 if there is none. */
struct channel_sleep {
	uint64_t mutex;
	uint64_t site;
	uint64_t since;
	uint64_t deadline; /* 0 for none */
	uint16_t cond_cell;
	uint8_t shareable;
};

/* A longer condition wait always ends with RECORD_WAIT_END, in case splat saw it queueing. */
#define CHANNEL_LONG_SLEEP_NS (10 * NS_PER_MS)

enum slot_state {
	SLOT_FREE,
	SLOT_CLAIMED,
	SLOT_LIVE,
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): each writer has its cache line */
struct channel_slot {
	uint32_t state;
	uint32_t pid;
	uint32_t tid;
	/* 1 for the calls of a signal handler that interrupted another call. */
	uint8_t level;
	/* The thread holds `alive`, a robust mutex: the kernel marks it however the thread ends. */
	uint8_t is_robust;
	pthread_mutex_t alive;
	struct channel_sleep sleep;

	/* Bytes ever written to the ring. */
	uint64_t head ALIGNED(64);
	/* While not 0, records from this time on may be on their way. */
	uint64_t pending;
	/* Changes with the tallies. */
	uint64_t activity;
	uint64_t defined;
	uint64_t lost;
	/* The holds in use are among the first hold_count. */
	uint32_t hold_count;
	bool has_free_holds;

	/* These two are splat's to write. */
	uint64_t tail ALIGNED(64);
	uint64_t retired;
};

struct channel_header {
	struct channel_settings settings;
	/* Recording is over. */
	uint32_t closed;

	/* A futex that splat sleeps on while it is 0. While it is not, splat hurries. */
	uint32_t doorbell ALIGNED(64);
	/* A thread waited for splat in vain, so others need not try. */
	uint32_t stalled;
	/* No slot from this one on was ever used. */
	uint32_t slots_used;
	uint32_t claims;
	/* Calls by threads that have no slot. */
	uint64_t lost;

	/* Return addresses that splat found not to be in a lock wrapper, by channel_site_home(). */
	uint64_t plain_sites[CHANNEL_SITES] ALIGNED(64);
	struct channel_cell cells[CHANNEL_CELLS];
	struct channel_wake wakes[CHANNEL_CELLS];
	struct channel_slot slots[CHANNEL_SLOTS];
} ALIGNED(CHANNEL_PAGE);

#define TALLY_BUCKETS 32
#define TALLY_RANGE_STEP 4
#define TALLY_NO_RANGE UINT8_MAX
/* In channel_tally.op: it only takes holds that are outside the range of the site's first tally. */
#define TALLY_EXTRA 0x80

/* One thread's sums for one life of a lock, one site and one operation. They only grow. */
struct channel_tally {
	/* The key, for the thread alone. `address` is 0 once the tally has ended. */
	uint64_t address;
	uint64_t site;
	uint32_t life;
	uint16_t cell;
	uint8_t op;
	/* buckets[0] is bucket number range * TALLY_RANGE_STEP. Set by the first hold. */
	uint8_t range;

	uint32_t attempts;
	uint32_t acquisitions;
	uint32_t failures;
	uint32_t releases;
	uint64_t total_ns;
	uint64_t min_ns;
	uint64_t max_ns;
	uint16_t buckets[TALLY_BUCKETS];
};

/* A lock that a thread holds. `address` is written last, and is 0 if the entry is free. */
struct channel_hold {
	uint64_t address;
	uint64_t site;
	uint64_t since;
	/* splat sets this to `since` to be sent RECORD_HANDOVER at the release. */
	uint64_t watched;
	/* Hints for the thread: the tally of the attempt, and the one that took the last hold. */
	uint16_t tally;
	uint16_t last_tally;
	uint16_t cell;
	uint8_t op;
};

struct channel_body {
	/* The thread's own: the hash of a tally's key in the high half, its number in the low. */
	uint32_t index[CHANNEL_INDEX_SETS][CHANNEL_INDEX_WAYS];
	struct channel_tally tallies[CHANNEL_TALLIES];
	/* The thread's own: the chains that RECORD_SITE has explained. */
	uint64_t sent_sites[256];
	struct channel_hold holds[CHANNEL_HOLDS];
	unsigned char ring[] ALIGNED(CHANNEL_PAGE);
};

/* A site is a return address, or with this bit the hash of a chain of them. */
#define SITE_CHAIN (UINT64_C(1) << 63)

enum record_kind {
	/* Fills the end of the ring. It may be as short as 8 bytes. */
	RECORD_PADDING,
	/* The process is new, or with RECORD_EXEC its program is. value: its parent. Then a name.
	 */
	RECORD_PROCESS,
	/* The slot's first record. Then a name. */
	RECORD_THREAD,
	/* value: a tid. Then its name. */
	RECORD_NAME,
	/* Then a piece of /proc/self/maps, from RECORD_FIRST to RECORD_LAST. */
	RECORD_MAPS,
	/* site: a chain. Then a stack. */
	RECORD_SITE,
	/* The next tally begins: op, address, site. */
	RECORD_TALLY,
	/* op, address, site; value: the owner; other: a condition's mutex. Then maybe a stack. */
	RECORD_CALL,
	/* value: the result. */
	RECORD_RETURN,
	/* op, address, site; value: the owner. Then maybe a stack. */
	RECORD_WAIT,
	/* address; value: the result. */
	RECORD_WAIT_END,
	/* op, address, site; other: since when; value: the holder. Then maybe a stack. */
	RECORD_HANDOVER,
	/* The thread took over from a dead owner: op, address, site; other: since when. */
	RECORD_OWNER,
	/* It ended the hold of the thread `value`: op, address, site; other: the nanoseconds. */
	RECORD_FOREIGN_HOLD,
	RECORD_KIND_COUNT,
};

enum record_flag {
	/* The lock at `address`, or at `other`, may be used by other processes. */
	RECORD_SHAREABLE = 1 << 0,
	RECORD_OTHER_SHAREABLE = 1 << 1,
	RECORD_RECURSIVE = 1 << 2,
	RECORD_CHECKED = 1 << 3,
	RECORD_EXEC = 1 << 4,
	RECORD_FIRST = 1 << 5,
	RECORD_LAST = 1 << 6,
	/* The call lets go of a lock that is taken. */
	RECORD_TAKEN = 1 << 7,
	/* The wait is for the mutex of a condition wait. */
	RECORD_RETAKE = 1 << 8,
};

/* Records start at multiples of 8 and never wrap. */
struct channel_record {
	uint32_t size; /* with what follows it */
	uint8_t kind;
	uint8_t op;
	uint16_t flags;
	uint64_t ticks;
	uint64_t address;
	uint64_t site;
	uint64_t other;
	int32_t value;
	uint16_t cpu;
};

/* The state at a lock function's first instruction, so `bytes` begin with the return address. */
struct channel_stack {
	uint64_t sp;
	uint64_t bp;
	unsigned char bytes[];
};

#define CHANNEL_PAYLOAD_MAX (sizeof(struct channel_stack) + CHANNEL_STACK_BYTES)
#define CHANNEL_RING_MIN (128 * 1024)

static inline bool channel_op_is_valid(unsigned int op)
{
	return op > OP_NONE && op <= OP_BARRIER_DESTROY && op != OP_SPIN_UNLOCK_OR_INIT;
}

static inline size_t channel_record_span(size_t size)
{
	return (size + 7) & ~(size_t)7;
}

/* Where a slot's body begins. With slot_count, the size of the channel. */
static inline size_t channel_body_offset(const struct channel_settings *settings, size_t slot)
{
	return sizeof(struct channel_header) +
	       slot * (sizeof(struct channel_body) + settings->ring_bytes);
}

static inline uint64_t channel_hash(uint64_t value)
{
	return value * UINT64_C(0x9e3779b97f4a7c15);
}

static inline size_t channel_site_home(uint64_t site)
{
	return (channel_hash(site) >> 40) % CHANNEL_SITES;
}

/* Locks that processes may share have the first cells, by their place in the page. */
#define CHANNEL_SHARED_CELLS (CHANNEL_PAGE / 4)

static inline uint16_t channel_cell_of(uint32_t pid, uint64_t address, bool shareable)
{
	if (shareable)
		return address % CHANNEL_PAGE / 4;
	return CHANNEL_SHARED_CELLS + (channel_hash(address ^ (uint64_t)pid << 44) >> 40) %
					      (CHANNEL_CELLS - CHANNEL_SHARED_CELLS);
}

static inline uint64_t channel_ticks(const struct channel_settings *settings)
{
#ifdef __x86_64__
	if (__builtin_expect(settings->use_tsc, 1))
		return __builtin_ia32_rdtsc();
#endif
	return clock_now_ns();
}

/* The same, but not read before earlier instructions are done: for times that threads compare. */
static inline uint64_t channel_ordered_ticks(const struct channel_settings *settings)
{
#ifdef __x86_64__
	__builtin_ia32_lfence();
#endif
	return channel_ticks(settings);
}

static inline uint64_t channel_ticks_to_ns(const struct channel_settings *settings, uint64_t ticks)
{
	return (uint64_t)((unsigned __int128)ticks * settings->ns_per_tick >> 32);
}

static inline uint64_t channel_ns_to_ticks(const struct channel_settings *settings, uint64_t ns)
{
	return (uint64_t)(((unsigned __int128)ns << 32) / settings->ns_per_tick);
}
