/* SPDX-License-Identifier: GPL-2.0 */
/* Tells from futex calls and their stacks which lock a task waits for or hands over. */
#pragma once

#include "source/source.h"

/* One futex system call, at its entry. */
struct futex_call {
	uint64_t address;
	uint32_t op; /* with its flags */
	uint32_t value;
	bool has_timeout;
	struct stack_sample sample;
};

/* A tracefs filter for sys_enter_futex that passes the calls that wait or wake. */
extern const char futex_event_filter[];
bool futex_op_waits(uint32_t op);

struct futex_engine;

struct futex_engine *futex_engine_create(struct spaces *spaces, struct names *names,
					 unsigned int types);
void futex_engine_destroy(struct futex_engine *engine);

/*
 * The engine holds events back for a moment, to join the sleeps of one lock call into one wait. So
 * while it runs, every event goes through it, in time order. `head` gives time, task and CPU.
 */
void futex_engine_enter(struct futex_engine *engine, const struct event *head,
			const struct futex_call *call);
void futex_engine_exit(struct futex_engine *engine, const struct event *head, int64_t result);
void futex_engine_pass(struct futex_engine *engine, const struct event *event);
/*
 * Delivers what is settled, given that no call before now_ns is still to come; with `last`, all.
 * Looks up the owners of mutexes that have been waited for long. Returns the time up to which all
 * is delivered.
 */
uint64_t futex_engine_flush(struct futex_engine *engine, uint64_t now_ns, bool last,
			    const struct event_sink *sink);

/*
 * For any engine, at attach: finds the threads of a live process that are already blocked on a
 * lock, without disturbing them, and delivers EVENT_OWNER and EVENT_WAIT (EVENT_UNDER_WAY) at
 * time_ns. With only_tid, looks at that thread alone.
 */
void futex_find_blocked(struct futex_engine *engine, uint32_t pid, uint32_t only_tid,
			uint64_t time_ns, const struct event_sink *sink);
/* The stack of a live thread that is blocked in a futex call, read without disturbing it; or 0. */
stack_id futex_blocked_stack(struct futex_engine *engine, uint32_t pid, uint32_t tid);
