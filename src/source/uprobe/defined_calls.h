/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Turns the entries and exits of defined functions into events: an acquire and a release are
 * counted as the C library's calls are, and a slow path is a wait. Only a task's outermost such
 * call counts. A `head` gives the time, the task and the CPU.
 */
#pragma once

#include "source/stream/stream.h"

/* Starts zeroed but for the first two members. */
struct defined_calls {
	struct stream *stream;
	bool want_stacks;
	/* By tid and address, the mutexes held as part of a defined lock. Each has that lock's
	 * address. */
	struct map inner_holds;
	uint64_t next_look_ns;
};

struct defined_entry {
	const struct definition *definition;
	/* Tells the function from others of the same definition. */
	uint32_t site;
	uint64_t lock;
	uint64_t sp;
	bool is_for_no_lock;
	/* NULL where stacks are not copied. */
	const struct stack_sample *sample;
};

void defined_calls_enter(struct defined_calls *calls, struct stream_task *task,
			 const struct event *head, const struct defined_entry *entry);
void defined_calls_exit(struct defined_calls *calls, struct stream_task *task,
			const struct event *head, uint64_t sp, uint64_t result);
/*
 * Whether an event of one of the C library's lock functions is just a part of a defined call. One
 * that lets go of a defined lock through the mutex inside it gets that lock's address.
 */
bool defined_calls_hide(struct defined_calls *calls, struct stream_task *task, struct event *event);
/* Adds the cost of a probe hit that was hidden to the call that it is a part of. */
void defined_calls_charge(struct defined_calls *calls, const struct stream_task *task,
			  const struct event *hit);
/* Ends the calls that an exception or a longjmp has left. Call it after each round. */
void defined_calls_check(struct defined_calls *calls);
void defined_calls_clear(struct defined_calls *calls);
