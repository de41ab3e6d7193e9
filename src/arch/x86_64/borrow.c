// SPDX-License-Identifier: GPL-2.0
#include "arch/borrow.h"

#ifdef __x86_64__

#include <cpuid.h>
#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

/* The kernel's own results, by which it knows how to restart a call. */
#define ERESTARTSYS 512
#define ERESTARTNOHAND 514
#define ERESTART_RESTARTBLOCK 516

#define SYSCALL_BYTES 2
#define MOVE_TO_EAX 0xb8
#define FLAG_DIRECTION 0x400
#define UC_FP_XSTATE 1
#define UC_SIGCONTEXT_SS 2

#define XSAVE_LEAF 0xd
#define XSAVE_ALIGNMENT 64
#define XSAVE_SOFTWARE_AT 464
#define XSAVE_FEATURES_AT 512
#define XSAVE_MIN_BYTES 576
#define XSAVE_LEGACY_FEATURES 3

/* The kernel's struct rt_sigframe, as far as rt_sigreturn() reads it. */
struct kernel_frame {
	uint64_t return_address;
	uint64_t flags;
	uint64_t link;
	stack_t signal_stack;
	struct sigcontext registers;
	uint64_t blocked_signals;
};

static struct user_regs_struct general_of(const struct thread_state *state)
{
	struct user_regs_struct registers;

	memcpy(&registers, state->general, sizeof(registers));
	return registers;
}

static int set_general(pid_t tid, const void *registers)
{
	return ptrace(PTRACE_SETREGS, tid, NULL, registers) ? -errno : 0;
}

/* A CPU without XSAVE has only the first 512 bytes, under another name. */
static int move_others(int request, pid_t tid, struct iovec *others)
{
	if (!ptrace(request, tid, NT_X86_XSTATE, others) ||
	    (errno == ENODEV && !ptrace(request, tid, NT_PRFPREG, others)))
		return 0;
	return -errno;
}

static int save(pid_t tid, struct thread_state *state)
{
	struct iovec others = { state->others, sizeof(state->others) };
	int error = ptrace(PTRACE_GETREGS, tid, NULL, state->general)
			    ? -errno
			    : move_others(PTRACE_GETREGSET, tid, &others);

	state->other_bytes = others.iov_len;
	return error ?: others.iov_len < sizeof(state->others) ? 0 : -E2BIG;
}

static int restore(pid_t tid, const struct thread_state *state)
{
	struct iovec others = { (void *)state->others, state->other_bytes };

	return move_others(PTRACE_SETREGSET, tid, &others) ?: set_general(tid, state->general);
}

static struct stack_sample sample(const struct thread_state *state)
{
	struct user_regs_struct registers = general_of(state);

	return (struct stack_sample){ registers.rip, registers.rsp, registers.rbp };
}

static int interrupted_call(const struct thread_state *state, struct system_call *call)
{
	struct user_regs_struct r = general_of(state);
	long error = -(long)r.rax;

	*call = (struct system_call){ (long)r.orig_rax,
				      { r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9 } };
	if (call->number < 0)
		return 0;
	if (error == ERESTART_RESTARTBLOCK || (error >= ERESTARTSYS && error <= ERESTARTNOHAND))
		return ERESTART;
	return error == EINTR ? EINTR : 0;
}

static int restart_call(pid_t tid, struct thread_state *state)
{
	state->general[offsetof(struct user_regs_struct, rax) / sizeof(uint64_t)] =
		(uint64_t)-ERESTARTNOHAND;
	return set_general(tid, state->general);
}

/* mov $NUMBER, %eax; syscall */
static long call_in_code(const unsigned char code[16])
{
	const unsigned char *move = code + 16 - SYSCALL_BYTES - 5;

	return move[0] == MOVE_TO_EAX && !move[3] && !move[4] ? move[1] | move[2] << 8 : -1;
}

/* A function is entered 8 bytes below a multiple of 16. */
static void place_frame(const struct frame_context *context, uint64_t below,
			const struct user_regs_struct *r, struct kernel_frame *kernel,
			struct frame_image *frame)
{
	frame->address = ((below - sizeof(*kernel)) & -UINT64_C(16)) - 8;
	frame->size = context->top - frame->address;
	memset(frame->bytes, 0, frame->size);
	kernel->return_address = context->trampoline;
	kernel->flags |= UC_SIGCONTEXT_SS;
	/* The kernel passes over flags that make no sense, and so keeps the signal stack. */
	kernel->signal_stack.ss_flags = SS_ONSTACK | SS_DISABLE;
	kernel->registers = (struct sigcontext){
		.r8 = r->r8,
		.r9 = r->r9,
		.r10 = r->r10,
		.r11 = r->r11,
		.r12 = r->r12,
		.r13 = r->r13,
		.r14 = r->r14,
		.r15 = r->r15,
		.rdi = r->rdi,
		.rsi = r->rsi,
		.rbp = r->rbp,
		.rbx = r->rbx,
		.rdx = r->rdx,
		.rax = r->rax,
		.rcx = r->rcx,
		.rsp = r->rsp,
		.rip = r->rip,
		.eflags = r->eflags,
		.cs = (uint16_t)r->cs,
		.__pad0 = (uint16_t)r->ss,
		.__fpstate_word = kernel->registers.__fpstate_word,
	};
	memcpy(frame->bytes, kernel, sizeof(*kernel));
}

/* ptrace gives room for all that the CPU has. A frame may have only what the thread may use. */
static struct _fpx_sw_bytes describe_xsave(const struct thread_state *state)
{
	struct _fpx_sw_bytes software = { FP_XSTATE_MAGIC1, .xstate_size = XSAVE_MIN_BYTES };
	unsigned int size = 0, offset = 0, unused;

	if (state->other_bytes < XSAVE_MIN_BYTES)
		return (struct _fpx_sw_bytes){ .xstate_size = (uint32_t)state->other_bytes };
	memcpy(&software.xstate_bv, state->others + XSAVE_FEATURES_AT, sizeof(uint64_t));
	for (unsigned int feature = 2; feature < 64; feature++)
		if (software.xstate_bv >> feature & 1 &&
		    __get_cpuid_count(XSAVE_LEAF, feature, &size, &offset, &unused, &unused))
			software.xstate_size = MAX(software.xstate_size, offset + size);
	software.xstate_bv |= XSAVE_LEGACY_FEATURES;
	software.extended_size = software.xstate_size + FP_XSTATE_MAGIC2_SIZE;
	return software;
}

static void frame_to_resume(const struct frame_context *context, long number,
			    struct frame_image *frame)
{
	struct user_regs_struct registers = general_of(context->state);
	struct _fpx_sw_bytes software = describe_xsave(context->state);
	uint32_t end_mark = FP_XSTATE_MAGIC2;
	uint64_t xsave_at = (context->top - software.xstate_size - sizeof(end_mark)) &
			    -(uint64_t)XSAVE_ALIGNMENT;
	struct kernel_frame kernel = {
		.flags = software.magic1 ? UC_FP_XSTATE : 0,
		.registers.__fpstate_word = xsave_at,
		.blocked_signals = context->state->blocked_signals,
	};

	registers.rax = (uint64_t)number;
	registers.rip -= SYSCALL_BYTES;
	place_frame(context, xsave_at, &registers, &kernel, frame);

	unsigned char *xsave = frame->bytes + (xsave_at - frame->address);

	memcpy(xsave, context->state->others, software.xstate_size);
	memcpy(xsave + XSAVE_SOFTWARE_AT, &software, sizeof(software));
	memcpy(xsave + software.xstate_size, &end_mark, sizeof(end_mark));
}

static struct user_regs_struct registers_to_call(const struct frame_context *context,
						 const struct remote_call *call)
{
	struct user_regs_struct registers = general_of(context->state);

	registers.rip = call->function ?: context->trampoline;
	registers.rsp = context->top + (call->function ? 0 : sizeof(uint64_t));
	registers.rdi = call->arguments[0];
	registers.rsi = call->arguments[1];
	registers.rdx = call->arguments[2];
	registers.rax = 0;
	registers.orig_rax = (uint64_t)-1;
	registers.eflags &= ~(uint64_t)FLAG_DIRECTION;
	return registers;
}

static void frame_to_call(const struct frame_context *context, const struct remote_call *call,
			  struct frame_image *frame)
{
	struct user_regs_struct registers = registers_to_call(context, call);
	struct kernel_frame kernel = { .blocked_signals = BLOCKED_FOR_CALLS };

	place_frame(context, context->top, &registers, &kernel, frame);
}

static int start_call(pid_t tid, const struct frame_context *context,
		      const struct remote_call *call)
{
	struct user_regs_struct registers = registers_to_call(context, call);

	return set_general(tid, &registers);
}

/* mov $SYS_rt_sigreturn, %rax; syscall */
static const char trampoline[] = "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05";

const struct borrow_ops x86_64_borrow = {
	.trampoline = trampoline,
	.trampoline_bytes = sizeof(trampoline) - 1,
	.red_zone = 128,
	.frame_sp = sizeof(uint64_t),
	.save = save,
	.restore = restore,
	.sample = sample,
	.interrupted_call = interrupted_call,
	.restart_call = restart_call,
	.call_in_code = call_in_code,
	.frame_to_resume = frame_to_resume,
	.frame_to_call = frame_to_call,
	.start_call = start_call,
};

#endif
