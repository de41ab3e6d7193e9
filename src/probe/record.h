/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The records that splat's probes write, and what they mean. Live rings and other recorders' files
 * both go through here. Recordings outlive releases: add fields and values, change none.
 *
 * There are two events. PROBE_CALL_EVENT has plain probes, with every field of struct probe_record
 * under the same name; PROBE_RETURN_EVENT has return probes, with `probe`, `arg` and `sp`.
 */
#pragma once

#include "locks/functions.h"
#include "model/event.h"

#define PROBE_CALL_EVENT "call"
#define PROBE_RETURN_EVENT "ret"

/* Where in a function a probe is. */
enum probe_role {
	ROLE_CALL,	  /* reached once in a call, with the arguments as at entry */
	ROLE_RETURN,	  /* a return probe: arg is the result, and sp plus the frame is 8 above the
			     entry's */
	ROLE_EXIT,	  /* on a return instruction, or on the way to one: arg is the result */
	ROLE_SHARED_EXIT, /* the same, in code that other functions leave through too */
	ROLE_SPIN_TRY,	  /* after a try of a spinlock's or a mutex's word: arg tells how it went */
};

/*
 * The `probe` field. Bits 11 to 14 say how many words the stack has grown since the function's
 * entry. The calibration's probes have PROBE_CALIBRATION set as well.
 */
#define PROBE_ID(op, role) (op_table[op].number | (role) << 8)
#define PROBE_FRAME(bytes) ((bytes) / 8 << 11)
#define PROBE_MAX_FRAME_BYTES (15 * 8)
#define PROBE_CALIBRATION 0x8000

/* The bit of `arg` that says that a try took the lock, in a record without a mask. */
#define PROBE_TRY_SUCCEEDED 0x40

/* OP_COUNT for a number that this release does not know. */
enum op probe_op(uint16_t probe);

static inline enum probe_role probe_role(uint16_t probe)
{
	return probe >> 8 & 7;
}

/* How far the record's sp is below the entry's. `caller` and `caller2` allow for it already. */
static inline unsigned int probe_frame_bytes(uint16_t probe)
{
	return (probe >> 11 & 15U) * 8;
}

/* What is known about a probe's place in a function. All zero at its start and its returns. */
struct probe_context {
	unsigned int frame_bytes;
	/* `arg` is always this there, and no register holds it. */
	bool has_arg;
	unsigned int arg;
	/* As tracefs calls them, where the lock or `arg` is not in its usual register; or NULL. */
	const char *lock_register;
	const char *arg_register;
	/* The link register's value from the entry is this far up the stack now. */
	bool is_link_saved;
	unsigned int link_offset;
	/* After a try: it took the lock if these bits of `arg` have that value. */
	uint32_t try_mask;
	uint32_t try_won;
};

struct probe_record {
	uint16_t probe;
	/* The first argument. */
	uint64_t lock;
	/* The second argument, or as the role says. For OP_FREE, the word before the block. */
	uint64_t arg;
	uint64_t sp;
	/* The return address, and the word where a small wrapper keeps its own. */
	uint64_t caller;
	uint64_t caller2;
	/*
	 * Read from the lock (from the mutex, for a condition wait), as its type has them. Where
	 * they are free, two of them carry constants, so that any CPU can read any other's records:
	 *
	 *	after a try	it took the lock if arg & word == kind, unless word is 0
	 *	at an exit	word is the part of the frame's size that `probe` has no room for
	 *	for a spinlock	kind is 1 if a word of 0 is free, and 0 if it is held
	 */
	uint32_t word;
	uint32_t owner;
	uint32_t kind;
};

/*
 * Fills in kind, op, flags and lock.{address, mutex, sp, owner, result} of an event; owner is still
 * in the task's own PID namespace. Returns false for a record that this release does not know.
 */
bool probe_record_decode(const struct probe_record *record, struct event *event);

/* Adds EVENT_CHEAP and EVENT_MAY_SPIN to a decoded event, by where its probe is. */
void probe_record_mark_cost(const struct probe_cost *cost, struct event *event);

/* The tracefs fetch arguments that fill a probe's record. The caller frees them. */
char *probe_record_format(uint16_t probe, struct probe_context context);
