/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What it takes to make a thread that ptrace has stopped call functions, on the CPU that splat runs
 * on. Each function returns into a signal frame, so that rt_sigreturn() takes the thread to its
 * next call, and at last back to where it was, even if its tracer is gone.
 */
#pragma once

#include "arch/arch.h"

#define THREAD_REGISTER_BYTES 16384
/* A frame with all of a thread's registers is no larger. */
#define FRAME_BYTES_MAX (THREAD_REGISTER_BYTES + 4096)

/*
 * All but glibc's signal 33. A thread in setuid() waits for every other to take that one, and holds
 * a lock meanwhile that dlopen() needs.
 */
#define BLOCKED_FOR_CALLS (~(UINT64_C(1) << 32))

struct thread_state {
	/* As NT_PRSTATUS has them. */
	uint64_t general[64];
	/* All others, in a form of the CPU's own. */
	unsigned char others[THREAD_REGISTER_BYTES] __attribute__((aligned(16)));
	size_t other_bytes;
	uint64_t blocked_signals;
};

struct system_call {
	/* -1 for none. */
	long number;
	uint64_t arguments[ARCH_ARGUMENTS];
};

/* With a `function` of 0, the thread goes straight to the frame. */
struct remote_call {
	uint64_t function;
	uint64_t arguments[3];
};

/* A signal frame for another process's stack. */
struct frame_image {
	/* Where its bytes belong. */
	uint64_t address;
	size_t size;
	unsigned char bytes[FRAME_BYTES_MAX] __attribute__((aligned(16)));
};

/* What a frame needs to know of its thread. */
struct frame_context {
	const struct thread_state *state;
	/* The address of the code that calls rt_sigreturn(). */
	uint64_t trampoline;
	/* The last frame, at or above which the stack is in use. */
	uint64_t top;
};

/* An int is 0 or a negative errno. */
struct borrow_ops {
	/* The code that calls rt_sigreturn(), as the C library or the vDSO has it. */
	const char *trampoline;
	size_t trampoline_bytes;
	/* How much below its stack pointer a function may use. */
	size_t red_zone;
	/* Where the stack pointer is, from a frame's address, when rt_sigreturn() reads it. */
	size_t frame_sp;

	/* These two leave out the blocked signals. The thread is on its way to take signals. */
	int (*save)(pid_t tid, struct thread_state *state);
	int (*restore)(pid_t tid, const struct thread_state *state);
	struct stack_sample (*sample)(const struct thread_state *state);
	/*
	 * The system call that the stop has interrupted. Returns EINTR if that will fail, ERESTART
	 * if the kernel will go on with it, or 0 if there is none or it is done.
	 */
	int (*interrupted_call)(const struct thread_state *state, struct system_call *call);
	/* Has a call that would fail with EINTR made again, unless a signal handler runs first. */
	int (*restart_call)(pid_t tid, struct thread_state *state);
	/* From the bytes that end at the thread's ip: the system call that they make, or -1. */
	long (*call_in_code)(const unsigned char code[16]);

	/* A frame below `top` that restores the state and makes the system call `number` again. */
	void (*frame_to_resume)(const struct frame_context *context, long number,
				struct frame_image *frame);
	/* One that makes a call with signals blocked, which returns into the frame at `top`. */
	void (*frame_to_call)(const struct frame_context *context, const struct remote_call *call,
			      struct frame_image *frame);
	/* Has the thread make such a call next, and not a system call that it is entering. */
	int (*start_call)(pid_t tid, const struct frame_context *context,
			  const struct remote_call *call);
};

#ifdef __x86_64__
extern const struct borrow_ops x86_64_borrow;
#define ARCH_BORROW (&x86_64_borrow)
#else
#define ARCH_BORROW NULL
#endif

/* NULL where splat cannot do this. */
static const struct borrow_ops *const arch_borrow = ARCH_BORROW;
