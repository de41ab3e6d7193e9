/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The state of the library in one process and in one thread. It runs inside any lock call, an
 * allocator's or a signal handler's too, so it never allocates, takes a lock or changes errno.
 * Once a program has started, the only system calls are futex calls and those that map more of the
 * channel, and under a seccomp filter there are none.
 */
#pragma once

#include <sys/uio.h>

#include "preload/real.h"

#define THIS_FRAME ARCH_THIS_FRAME

/* A prime, so as not to keep step with a loop of the program. */
#define CALLS_PER_TIMING 1021
/* From here on, the misses matter more than what a fence costs. */
#define COLD_LOOK_UP_NS 12
/* A step of the library that takes longer has been preempted, or has waited for splat. */
#define STEP_MAX_NS (20 * NS_PER_US)

/* Each thread has one for each level. */
struct tracer {
	/* The call under way, or NULL. */
	const struct call_frame *frame;
	/* The slot is this process's while this equals incarnation.number. */
	uint64_t incarnation;
	/* NULL while it is being claimed. */
	struct channel_slot *slot;
	struct channel_body *body;
	/* The cell in which it counts as a waiter, or NULL. */
	struct channel_cell *waiting_in;
	uint64_t waiting_for;
	/* The last return address that was in a wrapper, and so has no tally. */
	uint64_t wrapper_site;
	uint64_t waiting_since;
	/* The types that may take the quick path. */
	unsigned int quick_types;
	uint32_t calls_until_timing;
	/* The recent mean of what cache misses add to finding a tally. */
	uint32_t cold_ns;
	/* As the C library knows the thread, which in a PID namespace is not slot->tid. */
	uint32_t tid;
	/* How many calls pass before it looks for a free slot again. */
	uint32_t patience;
};

struct address_range {
	uintptr_t start;
	uintptr_t end;
};

static inline bool range_has(struct address_range range, uintptr_t address)
{
	return address >= range.start && address < range.end;
}

struct this_thread {
	struct tracer tracers[CHANNEL_LEVELS];
	/* The stack that the thread was created with, above any hole that it has made there. */
	struct address_range stack;
	/* In a visit, how far down that is known to have no hole from before; 0 for its end. */
	uintptr_t checked_stack;
	struct address_range signal_stack;
	/* It has used up the copies of its stack that it had earned by this time. */
	uint64_t copy_ns;
	bool is_forking;
	bool is_starting_process;
};

struct process {
	struct channel_settings settings;
	/* NULL if there is no channel. */
	struct channel_header *header;
	/* Points to header->recording, until this process is given up. */
	const uint32_t *recording;
	/* As splat knows it; 0 until it has been asked. */
	uint32_t pid;
	/* The inode of its PID namespace, or 0. */
	uint64_t pid_namespace;
	/* That is not splat's, so only splat knows the numbers to report. */
	bool is_nested;
	/* splat loaded the library while the program ran: see visit.h. */
	bool is_visited;
	/* How many seccomp filters it has installed, or is installing. */
	uint32_t filters;
	/* A longer hold is over the threshold, or too long to scale in 64 bits. */
	uint64_t quick_hold_ticks;
	/* For channel_caller_key(). */
	uint64_t salt;
};

/* The kernel zeroes this page in a child, however that was forked. */
struct incarnation {
	/* Released after `process` is filled in. Each thread acquires it before its first call. */
	uint64_t number;
	/* As the process itself knows it, or 0 if no fork handler ran. */
	uint32_t pid;
	bool is_starting;
} ALIGNED(CHANNEL_PAGE);

extern HIDDEN struct process process;
extern HIDDEN struct incarnation incarnation;
extern HIDDEN THREAD_LOCAL struct this_thread thread;

/* tracer.c */

struct tracer *tracer_enter_slowly(unsigned int types, const struct call_frame *frame);
/* Starts the library, if another one's constructor has called it before its own has run. */
void tracer_start(void);
/* Stops tracing this process and its children, because they can no longer read the clock. */
void tracer_give_up(void);
/* At the end and the beginning of a visit. Calls under way then leave the channel alone. */
void tracer_suspend(void);
void tracer_resume(uint32_t pid);
void tracer_rename(pthread_t renamed, const char *name);

HOT bool tracer_is_closed(void)
{
	return __atomic_load_n(process.recording, __ATOMIC_RELAXED) & CHANNEL_CLOSED;
}

HOT bool process_is_sandboxed(void)
{
	return LOAD(process.filters);
}

/* Whether a fork has not made the slot somebody else's. */
HOT bool tracer_is_current(const struct tracer *self)
{
	return self->incarnation == incarnation.number && self->incarnation;
}

/* Begins a call that concerns these types. NULL if it is not to be traced. `real` is then ready. */
HOT struct tracer *tracer_enter(unsigned int types, const struct call_frame *frame)
{
	struct tracer *self = &thread.tracers[0];

	if (unlikely(!tracer_is_current(self) || self->frame || tracer_is_closed()))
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

/* Tells splat of time that the library has taken, beyond what it takes for any call or record. */
HOT void tracer_charge(struct tracer *self, uint64_t ns)
{
	__atomic_store_n(&self->slot->cost_ns, self->slot->cost_ns + ns, __ATOMIC_RELAXED);
}

HOT uint64_t ns_since(uint64_t ticks)
{
	return channel_ticks_to_ns(&process.settings, sub_or_zero(ticks_now(), ticks));
}

HOT void tracer_charge_since(struct tracer *self, uint64_t ticks)
{
	uint64_t ns = ns_since(ticks);

	tracer_charge(self, MIN(ns, STEP_MAX_NS));
}

HOT struct channel_cell *cell_at(uint16_t cell)
{
	return &process.header->cells[cell];
}

/* channel_map.c */

/* Finds the channel and fills in process.header and process.settings, if it can. */
void channel_map_header(void);
/* The same for a visit, over the last visit's channel. Returns 0 or a negative errno. */
long channel_adopt(long fd);
/* Puts empty memory in the channel's place, where a late thread may still write. */
void channel_vacate(void);
/* Maps a slot's body if need be. NULL if that fails. */
struct channel_body *channel_map_body(uint32_t slot);
/* The channel's mappings in this process. One that has not been made yet is empty. */
#define CHANNEL_PARTS 15
struct iovec channel_part(unsigned int part);

/* send.c */

/* Gives the time for records that follow, and holds splat's clock back until ring_end(). */
uint64_t ring_begin(struct tracer *self);
/* The same for less, given a recent time, if this one need not follow what others did before. */
uint64_t ring_begin_after(struct tracer *self, uint64_t ticks);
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
/* Has splat read the rings now. */
void reader_hurry(void);
/* Has splat look at the doorbell unasked from now on. */
void reader_demand_polling(void);
/* One step of waiting for splat to make room; `naps` starts at 0. False when it is in vain. */
bool reader_await(unsigned int *naps);
/* Waits for the answer. Returns the request's number, or 0 if none came. */
uint32_t reader_ask(struct channel_slot *slot, enum request_kind kind, uint64_t first,
		    uint64_t second);
/* Sleeps for a moment, or while the word has this value. In a sandbox it spins instead. */
void nap_on(const uint32_t *word, uint32_t value);

/* stack_copy.c */

/* Fills in thread.stack. */
void stack_find_own(void);
/* The thread is about to make this memory unreadable. */
void stack_exclude(const void *start, size_t size);
/* How far up from `sp` the stack can surely be read. */
uintptr_t stack_readable_end(uintptr_t sp);
/* Copies the current call's stack, at most `limit` bytes of it. Returns the payload's size. */
size_t stack_copy(const struct tracer *self, struct channel_stack *stack, size_t limit);
/* The same with all that the settings ask for, for which it may wait for splat. */
size_t stack_copy_whole(const struct tracer *self, struct channel_stack *stack);

/* callers.c */

/* The site of the current call: the first return address that is not in a wrapper. */
uint64_t site_of_call(struct tracer *self);

/* mappings.c */

void mappings_note_code(void);
void mappings_note_shared(const void *start, size_t size);
/* That memory may have been shared. */
void mappings_note_unmapped(const void *start, size_t size);
/* Sends /proc/self/maps. Only for a program's start. */
void mappings_send(struct tracer *self);
/* Makes sure that splat knows all code and variables. Call it outside ring_begin(). */
void mappings_update(struct tracer *self);
/* The same, and also the memory of a lock that processes may share. */
void mappings_update_for(struct tracer *self, uint64_t lock, bool shareable);
/* The same, and all shared memory. */
void mappings_update_all(struct tracer *self);

/* visit.c */

bool visit_is_under_way(void);
/* Undoes what is left of a visit whose channel has closed, if it can be done without waiting. */
void visit_end_unasked(void);
