/* SPDX-License-Identifier: GPL-2.0 */
/* Looks into live threads without stopping or signalling them. */
#pragma once

#include "base/map.h"
#include "model/event.h"
#include "source/futex/syscalls.h"

#define PEEK_STACK_BYTES 32768

/* Whether the thread sleeps in a futex call now. If so fills in all but the stack's bytes, and a
 * vector's further words. For any other sleep it sets the registers; sample.ip is 0 if it runs. */
bool peek_call(uint32_t pid, uint32_t tid, struct futex_call *call);
/* Whether it still sleeps in that call. */
bool peek_is_unmoved(uint32_t pid, uint32_t tid, const struct futex_call *call);
/* Its ip and sp if it sleeps in any system call now; or zeros. */
struct stack_sample peek_registers(uint32_t pid, uint32_t tid);
/* Copies up to PEEK_STACK_BYTES from a thread's memory. Returns how many could be read. */
size_t peek_memory(uint32_t tid, uint64_t address, void *buffer, size_t size);
/* Copies up to PEEK_STACK_BYTES from sample->sp into `buffer`, and points the sample at it. */
void peek_stack(uint32_t tid, struct stack_sample *sample, void *buffer);

/* One process's threads by the ids of its own PID namespace. Starts zeroed; filled when needed. */
struct inner_tids {
	uint32_t pid;
	struct map outer;
};

void inner_tids_clear(struct inner_tids *tids);

/*
 * Makes the EVENT_OWNER for the glibc mutex or rwlock of an EVENT_WAIT, but for its time. False if
 * the lock names no live thread, or that thread might let go of it without a futex call.
 */
bool peek_owner(const struct event *wait, struct inner_tids *tids, struct event *owner);
