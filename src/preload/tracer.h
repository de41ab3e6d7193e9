/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The state of the library in one process and in one thread. It runs inside any lock call, an
 * allocator's or a signal handler's too, so it never allocates, takes a lock or changes errno.
 */
#pragma once

#include <sys/uio.h>

#include "preload/real.h"

/* A lock function's frame: the caller's frame pointer, the return address, the caller's stack. */
struct call_frame {
	const struct call_frame *outer;
	uint64_t site;
};

#define THIS_FRAME ((const struct call_frame *)__builtin_frame_address(0))

struct tracer {
	/* The call under way, or NULL. */
	const struct call_frame *frame;
	/* The slot is this process's while this equals incarnation.number. */
	uint64_t incarnation;
	/* The types that are traced, unless every operation is sent. 0 without a slot. */
	unsigned int summed_types;
	struct channel_slot *slot;
	struct channel_body *body;
	/* As the C library knows the thread, which in a PID namespace is not slot->tid. */
	uint32_t tid;
	/* The cell in which it counts as a waiter, or NULL. */
	struct channel_cell *waiting_in;
	uint64_t waiting_for;
	/* The thread's stack is known to be readable from stack_low to stack_top. */
	uintptr_t stack_low;
	uintptr_t stack_top;
	bool stack_low_is_final;
	/* How many calls pass before it looks for a free slot again. */
	uint32_t patience;
};

struct process {
	struct channel_settings settings;
	/* NULL if there is no channel. */
	struct channel_header *header;
	uint32_t pid;
	/* Its PID namespace is not that of /proc, whose numbers are the ones to report. */
	bool is_nested;
	/* Counts of changes to the mappings, and the counts that splat has seen. */
	uint32_t code_changes, code_sent;
	uint32_t shared_changes, shared_sent;
};

/* The kernel zeroes this page in a child, however that was forked. */
struct incarnation {
	uint64_t number;
	bool is_starting;
} ALIGNED(CHANNEL_PAGE);

/* The second tracer serves signal handlers that interrupt the first. */
#define TRACER_LEVELS 2

extern HIDDEN struct process process;
extern HIDDEN struct incarnation incarnation;
extern HIDDEN THREAD_LOCAL struct tracer tracers[TRACER_LEVELS];

/* tracer.c */

struct tracer *tracer_enter_slowly(unsigned int types, const struct call_frame *frame);

/* Whether a fork has not made the slot somebody else's. */
HOT bool tracer_is_current(const struct tracer *self)
{
	return self->incarnation == incarnation.number && self->incarnation;
}

/* Begins a call that concerns these types. NULL if it is not to be traced. `real` is then ready. */
HOT struct tracer *tracer_enter(unsigned int types, const struct call_frame *frame)
{
	struct tracer *self = &tracers[0];

	if (unlikely(!tracer_is_current(self) || self->frame || process.header->closed))
		return tracer_enter_slowly(types, frame);
	if (!(process.settings.types & types))
		return NULL;
	self->frame = frame;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	return self;
}

HOT void tracer_leave(struct tracer *self)
{
	STORE(self->slot->activity, self->slot->activity + 1);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	self->frame = NULL;
}

HOT uint64_t ticks_now(void)
{
	return channel_ticks(&process.settings);
}

HOT struct channel_cell *cell_at(uint16_t cell)
{
	return &process.header->cells[cell % CHANNEL_CELLS];
}

/* attach.c */

/* Finds the channel and fills in process.header and process.settings, if it can. */
void attach_channel(void);
/* Maps a slot's body if need be. NULL if that fails. */
struct channel_body *attach_body(uint32_t slot);
/* The channel's mappings in this process. One that has not been made yet is empty. */
#define ATTACH_PARTS 15
struct iovec attach_part(unsigned int part);

/* ring.c */

/* Gives the time for records that follow, and holds splat's clock back until ring_end(). */
uint64_t ring_begin(struct tracer *self);
void ring_end(struct tracer *self);
/* Room for a record and `payload` bytes. If splat does not make it, counts a loss: NULL. */
struct channel_record *ring_reserve(struct tracer *self, size_t payload);
void ring_commit(struct tracer *self, struct channel_record *place,
		 const struct channel_record *record, size_t payload);
/* Sends a record that has its time, with the current call's stack if asked and wanted. */
bool ring_send(struct tracer *self, const struct channel_record *record, bool with_stack);
/* The same for a record of this moment. */
bool ring_post(struct tracer *self, struct channel_record *record, bool with_stack);
/* Lets splat catch up now, so that it need not while the thread holds a lock. */
void ring_make_room(struct tracer *self);
void ring_doorbell(void);
/* One step of waiting for splat; `naps` starts at 0. False when it is time to give up. */
bool ring_await_reader(unsigned int *naps);

/* site.c */

/* No wrapper's frame is larger. */
#define WRAPPER_FRAME_MAX 256

uint64_t site_of_chain(struct tracer *self);
/* Copies the current call's stack, at most `limit` bytes of it. Returns the payload's size. */
size_t site_copy_stack(struct tracer *self, struct channel_stack *stack, size_t limit);
void site_send_maps(struct tracer *self);

/* Whether the caller seems to have a frame pointer and a small frame, as wrappers at -O0 do. */
HOT bool site_may_be_wrapper(const struct call_frame *frame)
{
	return (uintptr_t)frame->outer - (uintptr_t)(frame + 1) <= WRAPPER_FRAME_MAX &&
	       process.header->plain_sites[channel_site_home(frame->site)] != frame->site;
}

HOT uint64_t site_of_call(struct tracer *self, const struct call_frame *frame)
{
	return unlikely(site_may_be_wrapper(frame)) ? site_of_chain(self) : frame->site;
}

/* Call it before sending addresses, outside ring_begin() and ring_end(). */
HOT void site_update_maps(struct tracer *self, bool shareable)
{
	if (LOAD(process.code_changes) != LOAD(process.code_sent) ||
	    (shareable && LOAD(process.shared_changes) != LOAD(process.shared_sent)))
		site_send_maps(self);
}
