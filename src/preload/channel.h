/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The memory that the preload library shares with splat: a header, then one body for each slot.
 * A thread takes a slot at its first lock call and is its only writer; splat frees it after the
 * thread's death. Everything is in this memory as soon as it happens, so a crash loses nothing.
 *
 * Times are ticks of the CPU's counter, or nanoseconds of CLOCK_MONOTONIC where the kernel does not
 * trust that. LOAD() acquires and STORE() releases; each field that two sides use says why that is
 * enough on a CPU that reorders memory accesses.
 */
#pragma once

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>

#include "arch/arch.h"
#include "base/bucket.h"
#include "base/op.h"

/* "NONCE:PATH" of a memfd named CHANNEL_NAME NONCE, or "NONCE:ID" of a System V segment. */
#define CHANNEL_VARIABLE "SPLAT_CHANNEL"
#define CHANNEL_LIBRARY "libsplat-preload.so"
#define CHANNEL_NAME "splat-"
#define CHANNEL_NONCE_LENGTH 16
/* Changes with the layout. */
#define CHANNEL_MAGIC UINT64_C(0x73706c6174000005)

/* The types of lock that the library counts. */
#define CHANNEL_TYPES                                                                        \
	(LOCK_TYPE_BIT(LOCK_MUTEX) | LOCK_TYPE_BIT(LOCK_RWLOCK) | LOCK_TYPE_BIT(LOCK_SPIN) | \
	 LOCK_TYPE_BIT(LOCK_COND) | LOCK_TYPE_BIT(LOCK_SEM) | LOCK_TYPE_BIT(LOCK_BARRIER))

#define CHANNEL_PAGE ARCH_PAGE_MAX
#define CHANNEL_SLOTS 8192
#define CHANNEL_CELLS 16384
#define CHANNEL_CALLERS 16384
#define CHANNEL_CALLER_WAYS 4
#define CHANNEL_HOLDS 4096
#define CHANNEL_NESTING_SETS 2048
#define CHANNEL_GRANULES 65536
#define CHANNEL_STACK_MAX 65536
#define CHANNEL_COMM_BYTES 16
/* A thread's own calls, and those of signal handlers that interrupt them and each other. */
#define CHANNEL_LEVELS 6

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
	/* The bits of a saved return address that are no signature. */
	uint64_t address_mask;
	/* The inode of the PID namespace whose numbers splat uses, or 0 if not known. */
	uint64_t pid_namespace;
	uint32_t slot_count;
	uint32_t ring_bytes; /* a power of two */
	/* How much of a stack to copy; 0 if stacks are not wanted. */
	uint32_t stack_bytes;
	uint32_t types;
	bool send_all;
	/* Send RECORD_FREE, and unless all is sent anyway, RECORD_ORDER. */
	bool check_order;
	/* Without this, reading the clock may take a system call. */
	bool use_counter;
	/* The kernel tells splat of all mappings, so the library need not. */
	bool knows_mappings;
};

/* What threads tell each other about the locks that hash here. A collision costs only time. */
struct channel_cell {
	/*
	 * Changes when one of them is initialised or destroyed. The program itself has to order
	 * that before the lock's next use, which orders this too.
	 */
	uint32_t life;
	/*
	 * A holder may miss a waiter that arrives just as it unlocks. The wait is still recorded;
	 * only its last moments have no holder to blame.
	 */
	union {
		struct {
			uint16_t waiters;
			/* Threads in a condition wait on it, or with it as their mutex. */
			uint16_t sleepers;
		};
		uint32_t listeners;
	};
};

/* The rest of a cell, used only while it has sleepers. */
struct channel_wake {
	/* A condition: its last signal that woke somebody, and how many still need one. The time
	 * is stored before the real signal, whose own ordering shows it to the thread that wakes.
	 */
	uint64_t signal_ticks;
	uint32_t unwoken;
	/* A mutex: its last hold that outlasted a wake-up. The mutex itself guards these. */
	uint64_t long_tag;
	uint64_t long_since;
	uint64_t long_until;
};

/*
 * Which of 64 words of memory are locks that were in a RECORD_ORDER. The program itself has to
 * order a lock's use before the freeing of its memory, which orders these too.
 */
struct channel_granule {
	/* Tells it from the others that hash here; GRANULE_SHARED once there has been one. */
	uint64_t key;
	uint64_t locks;
};

#define GRANULE_SHARED UINT64_MAX

/*
 * A condition wait under way. `mutex` is released last, and is 0 if there is none. splat may read a
 * mix of two waits, so it acts only on what the kernel confirms, and then reads `since` again.
 */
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

enum request_kind {
	/* Keep a copy of the process's mappings. */
	REQUEST_MAPPINGS,
	/* Keep a copy of as much as can be read: an address, a size. */
	REQUEST_STACK,
	/* Put into `result` splat's number for a process: its PID namespace, its pid there. */
	REQUEST_PID,
	/* Likewise for a thread: splat's number for its process, its own tid. */
	REQUEST_TID,
};

/*
 * What a thread cannot do without a system call, splat does from outside while the thread waits.
 * The thread releases `asked` after the arguments, and splat releases `answered` after the result.
 * A copy stays in splat's own memory, and a later record names it by the number in `asked`.
 */
struct channel_request {
	uint32_t asked;
	uint32_t answered;
	uint32_t kind;
	uint32_t result;
	uint64_t arguments[2];
};

/* Each change of state releases all that was written to the slot and its body before. */
enum slot_state {
	SLOT_FREE,
	SLOT_CLAIMED,
	SLOT_LIVE,
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): each writer has its cache line */
struct channel_slot {
	uint32_t state;
	struct channel_request request;
	/* From here on it is cleared for each new thread. */
	uint32_t pid;
	uint32_t tid;
	/* How many other calls of the thread a signal handler had interrupted. */
	uint8_t level;
	/* The thread holds `alive`, a robust mutex: the kernel marks it however the thread ends. */
	uint8_t is_robust;
	pthread_mutex_t alive;
	struct channel_sleep sleep;

	/* Bytes ever written to the ring. It is released after the record. */
	uint64_t head ALIGNED(64);
	/*
	 * While not 0, records from this time on may be on their way. It is cleared after `head`
	 * moves, and splat reads it first. No fence orders the setting against the clock: splat
	 * stays far enough behind for a store to arrive, and a later one only shifts an event.
	 */
	uint64_t pending;
	/*
	 * Released after each change to the tallies, so the next sweep cannot miss one; but for a
	 * change that leaves hold_count above 0.
	 */
	uint64_t activity;
	uint64_t defined;
	/* These two only grow, and guard nothing. See tracer_charge() for the second. */
	uint64_t lost;
	uint64_t cost_ns;
	/* The holds in use are among the first hold_count. */
	uint32_t hold_count;
	bool has_free_holds;

	/* splat releases each after its last read of what the thread may then overwrite. */
	uint64_t tail ALIGNED(64);
	uint64_t retired;
};

/* In channel_header.recording. The kernel sets this bit when splat dies, however that happens. */
#define CHANNEL_CLOSED FUTEX_OWNER_DIED

/* Why some process goes untraced. */
enum channel_refusal {
	REFUSAL_OLD_LIBC = 1 << 0,
	REFUSAL_NO_CLOCK = 1 << 1,
};

struct channel_header {
	struct channel_settings settings;
	/*
	 * A robust futex that splat holds. Like the flags and counts below it guards no other data,
	 * so seeing a change late costs only time.
	 */
	uint32_t recording;
	/* The run has not begun. No thread takes a slot meanwhile, so its calls go uncounted. */
	uint32_t is_early;

	/* A futex that splat sleeps on. It is raised after the flag or request that it is for. */
	uint32_t doorbell ALIGNED(64);
	/* A thread is short of room. splat clears it at each round. */
	uint32_t hurry;
	/* Some process may make no system call, so splat has to look at the doorbell unasked. */
	uint32_t must_poll;
	uint32_t refusals;
	/* A thread waited for splat in vain, so others need not try. */
	uint32_t stalled;
	/* No slot from this one on was ever used. */
	uint32_t slots_used;
	uint32_t claims;
	/* Calls by threads that have no slot. */
	uint64_t lost;
	/* How long threads have waited for splat. */
	uint64_t cost_ns;

	/* What splat has found out about return addresses. Each is one word, so none is torn. */
	uint64_t callers[CHANNEL_CALLERS][CHANNEL_CALLER_WAYS] ALIGNED(64);
	struct channel_cell cells[CHANNEL_CELLS];
	struct channel_wake wakes[CHANNEL_CELLS];
	struct channel_granule granules[CHANNEL_GRANULES];
	struct channel_slot slots[CHANNEL_SLOTS];
} ALIGNED(CHANNEL_PAGE);

#define TALLY_BUCKETS 32
/* Ranges overlap, so that holds near the end of one do not keep changing between two tallies. */
#define TALLY_RANGE_STEP 16
/* Below 128 ns a tally's buckets are 8 ns wide: the clock resolves no more, and one range has all.
 */
#define TALLY_NS_SHIFT 3
#define TALLY_NO_RANGE UINT8_MAX

/*
 * One thread's sums for one life of a lock, one site and one operation; holds of very different
 * lengths take several. They only grow, and splat
 * delivers the growth of each, so one that it sees late is in its next sweep.
 */
struct channel_tally {
	/* The key, for the thread alone. `address` is 0 once the tally has ended. */
	uint64_t address;
	uint64_t site;
	uint32_t life;
	uint16_t cell;
	uint8_t op;
	/* buckets[0] is tally_bucket_of() number range * TALLY_RANGE_STEP. Set by the first hold.
	 */
	uint8_t range;

	uint32_t attempts;
	uint32_t acquisitions;
	uint32_t failures;
	/* Beyond those that ended a hold in `buckets`. */
	uint32_t releases;
	uint64_t total_ns;
	uint64_t min_ns;
	uint64_t max_ns;
	uint16_t buckets[TALLY_BUCKETS];
};

/*
 * A lock that a thread holds. `address` is 0 if the entry is free, and is released last. A fence
 * keeps the next hold's fields behind the clearing, so whoever reads the same `address` and `since`
 * before and after the rest has a copy of one hold.
 */
struct channel_hold {
	uint64_t address;
	uint64_t site;
	uint64_t since;
	/*
	 * splat sets this to `since` to be sent RECORD_HANDOVER at the release. Neither side has a
	 * full fence, so splat relies on it only if the hold is still there a millisecond later.
	 */
	uint64_t watched;
	/* For the thread: the tally of the attempt. */
	uint16_t tally;
	uint16_t cell;
	uint8_t op;
};

struct channel_body {
	/* The thread's own: the hash of a tally's key in the high half, its number in the low. */
	uint32_t index[CHANNEL_INDEX_SETS][CHANNEL_INDEX_WAYS];
	/* The last is for scrap: it takes what cannot be counted, and has no address. */
	struct channel_tally tallies[CHANNEL_TALLIES + 1];
	/* The thread's own: the sites that RECORD_SITE has explained. */
	uint64_t sent_sites[256];
	/* Likewise the hashes of what RECORD_ORDER has told, the latest of each set first. */
	uint64_t sent_nestings[CHANNEL_NESTING_SETS][2];
	struct channel_hold holds[CHANNEL_HOLDS];
	unsigned char ring[] ALIGNED(CHANNEL_PAGE);
};

/* A site is a return address, or with this bit the hash of the stack that a RECORD_SITE has. */
#define SITE_CHAIN (UINT64_C(1) << 63)

enum record_kind {
	/* Fills the end of the ring. It may be as short as 8 bytes. */
	RECORD_PADDING,
	/* The process is new; value: its parent. With RECORD_EXEC its program is; then a name. */
	RECORD_PROCESS,
	/* The slot's first record. */
	RECORD_THREAD,
	/* The process is traced no longer. */
	RECORD_GIVE_UP,
	/* value: a tid. Then its name. */
	RECORD_NAME,
	/* Then a piece of /proc/self/maps, from RECORD_FIRST to RECORD_LAST. */
	RECORD_MAPS,
	/* The mappings have changed. value: the request for a copy of them. */
	RECORD_MAPPINGS,
	/* site: a hash; other: the salt for channel_caller_key(). Then a stack. */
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
	/*
	 * op, address, site. The thread took over from a dead owner; other: since when. Or it is
	 * giving up a wait for the thread `value`.
	 */
	RECORD_OWNER,
	/* It ended the hold of the thread `value`: op, address, site; other: the nanoseconds. */
	RECORD_FOREIGN_HOLD,
	/* Then a channel_step for each lock that the thread holds, and for the one that it wants.
	 */
	RECORD_ORDER,
	/* The thread frees a block that may have locks: address; other: its size. */
	RECORD_FREE,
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
	RECORD_BEHIND_WRITERS = 1 << 9,
	/* The lock lies on the thread's own stack. */
	RECORD_ON_STACK = 1 << 10,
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

struct channel_step {
	uint64_t address;
	uint64_t site;
	uint32_t op;
	uint32_t flags; /* enum record_flag */
};

/* The state just after the lock function's return. */
struct channel_stack {
	uint64_t ip;
	uint64_t sp;
	uint64_t bp;
	/* If not 0, the request for a longer copy than `bytes`. */
	uint64_t request;
	unsigned char bytes[];
};

#define CHANNEL_PAYLOAD_MAX (sizeof(struct channel_stack) + CHANNEL_STACK_MAX)
#define CHANNEL_RING_MIN (128 * 1024)

static inline bool channel_op_is_valid(unsigned int op)
{
	return op < OP_COUNT && CHANNEL_TYPES & LOCK_TYPE_BIT(op_table[op].type) &&
	       op != OP_SPIN_UNLOCK_OR_INIT && op != OP_FREE;
}

static inline unsigned int tally_bucket_of(uint64_t ns)
{
	return bucket_of(ns >> TALLY_NS_SHIFT);
}

static inline uint64_t tally_bucket_start_ns(unsigned int bucket)
{
	return bucket_start_ns(bucket) << TALLY_NS_SHIFT;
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

/*
 * An entry of channel_header.callers has a key in its high bits. For a wrapper, the rest says in
 * words from its stack pointer where its frame ends and where it keeps its return address. For the
 * user's own code both are 0.
 */
#define CALLER_FIELD_BITS 10
#define CALLER_FIELD_MAX ((1U << CALLER_FIELD_BITS) - 1)
#define CALLER_KEY_MASK (UINT64_MAX << 2 * CALLER_FIELD_BITS)
/* How much is copied above a return address that splat has not judged yet. */
#define CALLER_WINDOW_BYTES 1024
#define CALLER_WRAPPERS_MAX 16

/* `salt` tells programs, and the libraries that they have loaded, apart. Never 0. */
static inline uint64_t channel_caller_key(uint64_t site, uint64_t salt)
{
	return (channel_hash(site ^ salt) & CALLER_KEY_MASK) | UINT64_C(1) << 63;
}

static inline size_t channel_caller_set(uint64_t key)
{
	return (key >> 48) % CHANNEL_CALLERS;
}

/* Locks that processes may share have the first cells, by their place in the page. */
#define CHANNEL_SHARED_CELLS (ARCH_PAGE_MIN / 4)

static inline uint16_t channel_cell_of(uint32_t pid, uint64_t address, bool shareable)
{
	if (shareable)
		return address % ARCH_PAGE_MIN / 4;
	return CHANNEL_SHARED_CELLS + (channel_hash(address ^ (uint64_t)pid << 44) >> 40) %
					      (CHANNEL_CELLS - CHANNEL_SHARED_CELLS);
}

static inline uint64_t channel_ticks(const struct channel_settings *settings)
{
	return __builtin_expect(settings->use_counter, 1) ? arch_ticks() : clock_now_ns();
}

/* The same, but not read before earlier instructions are done: for times that threads compare. */
static inline uint64_t channel_ordered_ticks(const struct channel_settings *settings)
{
	arch_ticks_fence();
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
