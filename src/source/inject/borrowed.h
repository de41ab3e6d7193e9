/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Makes a sleeping thread of another process call functions, and puts it back as it was. After
 * every step the thread can also find its own way back, so splat may be killed at any moment.
 * An int is 0 or a negative errno, which is not reported.
 */
#pragma once

#include "arch/borrow.h"
#include "source/inject/process.h"

#define BORROW_DATA_BYTES 4608
#define BORROW_DEFERRED_MAX 2
/* The stack that a thread must have left: for the frames, and for dlopen(). */
#define BORROW_STACK_BYTES (48 * 1024)

/* Sees each system call of a borrowed thread: as it enters, with NULL, and then with its result. */
struct call_watcher {
	void (*see)(void *context, const struct system_call *call, const int64_t *result);
	void *context;
};

struct borrow {
	const struct live_process *process;
	/* 0 while no thread is stopped. */
	pid_t tid;
	struct thread_state state;
	/* What it sleeps in. */
	struct system_call call;
	/* Its registers are no longer its own. */
	bool is_diverted;
	/* Where BORROW_DATA_BYTES of its stack are free for the calls' arguments. */
	uint64_t data;

	struct frame_context frames;
	struct deferred_call {
		struct remote_call call;
		/* The frame that it returns into. */
		uint64_t top;
	} deferred[BORROW_DEFERRED_MAX];
	size_t deferred_count;
};

/* Whether the thread sleeps in a system call now. Stops nothing. */
bool borrow_peek(const struct live_process *process, uint32_t tid, struct system_call *call,
		 struct stack_sample *sample);

/* Stops a thread. -EAGAIN if it has left the call `expected`, and so has been let go again. */
int borrow_stop(struct borrow *borrow, const struct live_process *process, uint32_t tid,
		const struct system_call *expected);
/*
 * Prepares it for calls, and blocks its signals. `restarted` is the call that a restart_syscall()
 * stands for if the code does not say: since glibc 2.41, all sleeps share one instruction.
 */
int borrow_divert(struct borrow *borrow, long restarted);
/* `watcher` may be NULL. -ETIMEDOUT if the call does not return; it is then left to run. */
int borrow_call(struct borrow *borrow, struct remote_call call, const struct call_watcher *watcher);
/* Adds a call that the thread makes before it goes back, with or without splat. Last one first. */
int borrow_defer(struct borrow *borrow, struct remote_call call);
/* Puts the thread back and lets it go. Safe to call twice, and after any failure. */
void borrow_end(struct borrow *borrow);
