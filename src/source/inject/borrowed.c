// SPDX-License-Identifier: GPL-2.0
#include "source/inject/borrowed.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/mem.h"
#include "source/inject/sleeps.h"

#define PATIENCE_NS (5 * NS_PER_S)
#define PAUSE_NS NS_PER_MS

/* The only stops that are no signal for the program. Neither becomes one if the tracer dies. */
#define STOP_AT_CALL (SIGTRAP | 0x80)
#define IS_EVENT_STOP(stop) ((stop) >> 8 == PTRACE_EVENT_STOP)

static int request(enum __ptrace_request what, pid_t tid, uintptr_t address, uintptr_t data)
{
	return ptrace(what, tid, address, data) < 0 ? -errno : 0;
}

static int signal_of(int stop)
{
	return stop == STOP_AT_CALL || IS_EVENT_STOP(stop) ? 0 : stop;
}

/*
 * Returns the stop's code. It is left uncollected: the kernel then still delivers a signal that the
 * thread has stopped for if splat dies now.
 */
static int await_stop(pid_t tid, uint64_t deadline_ns)
{
	sigset_t news;

	sigemptyset(&news);
	sigaddset(&news, SIGCHLD);
	while (clock_now_ns() < deadline_ns) {
		siginfo_t info = { 0 };

		if (waitid(P_PID, (id_t)tid, &info,
			   WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL))
			return -ESRCH;
		if (info.si_pid && info.si_code == CLD_TRAPPED)
			return info.si_status;
		/* Its parent hears of its end only after its tracer has. */
		if (info.si_pid) {
			waitpid(tid, NULL, WNOHANG | __WALL);
			return -ESRCH;
		}
		/* The run has blocked that signal, and with no command has no use for it. */
		sigtimedwait(&news, NULL, &(struct timespec){ .tv_nsec = PAUSE_NS });
	}
	return -ETIMEDOUT;
}

static int interrupt(pid_t tid)
{
	return request(PTRACE_INTERRUPT, tid, 0, 0)
		       ?: await_stop(tid, clock_now_ns() + PATIENCE_NS);
}

static void let_go(struct borrow *borrow, int stop)
{
	if (stop >= 0)
		request(PTRACE_DETACH, borrow->tid, 0, (uintptr_t)signal_of(stop));
	borrow->tid = 0;
}

bool borrow_peek(const struct live_process *process, uint32_t tid, struct system_call *call,
		 struct stack_sample *sample)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/task/%u/syscall", process->pid, tid);
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	char line[256], *at = line;

	if (!file || !fgets(line, sizeof(line), file) || *line < '0' || *line > '9')
		return false;
	call->number = strtol(at, &at, 10);
	for (size_t i = 0; i < ARCH_ARGUMENTS; i++)
		call->arguments[i] = strtoull(at, &at, 16);
	*sample = (struct stack_sample){ .sp = strtoull(at, &at, 16), .bp = UNKNOWN };
	sample->ip = strtoull(at, &at, 16);
	return true;
}

int borrow_stop(struct borrow *borrow, const struct live_process *process, uint32_t tid,
		const struct system_call *expected)
{
	int error = request(PTRACE_SEIZE, (pid_t)tid, 0, PTRACE_O_TRACESYSGOOD);

	if (error)
		return error;
	*borrow = (struct borrow){ process, (pid_t)tid };

	int stop = interrupt(borrow->tid);

	error = stop < 0 ? stop : arch_borrow->save(borrow->tid, &borrow->state);

	int fate = error ? 0 : arch_borrow->interrupted_call(&borrow->state, &borrow->call);

	/* The kernel fails some calls for any stop. This is the first thing to put right. */
	if (fate == EINTR && sleep_may_be_repeated(&borrow->call))
		error = arch_borrow->restart_call(borrow->tid, &borrow->state);
	if (!error && (!fate || stop != (SIGTRAP | PTRACE_EVENT_STOP << 8) ||
		       borrow->call.number != expected->number))
		error = -EAGAIN;
	if (error)
		let_go(borrow, stop);
	return error;
}

static int push_frame(struct borrow *borrow, const struct frame_image *frame)
{
	if (!live_process_write(borrow->process, frame->address, frame->bytes, frame->size))
		return -EFAULT;
	borrow->frames.top = frame->address;
	return arch_borrow->start_call(borrow->tid, &borrow->frames, &(struct remote_call){ 0 });
}

static int block_signals(const struct borrow *borrow, uint64_t signals)
{
	return request(PTRACE_SETSIGMASK, borrow->tid, sizeof(signals), (uintptr_t)&signals);
}

/* rt_sigreturn() makes the kernel forget how far a sleep had got, so it must begin again. */
static long call_to_repeat(const struct borrow *borrow, uint64_t ip, long restarted)
{
	unsigned char code[16];
	long number = -1;

	if (borrow->call.number != SYS_restart_syscall)
		return borrow->call.number;
	if (live_process_read(borrow->process, ip - sizeof(code), code, sizeof(code)))
		number = arch_borrow->call_in_code(code);
	return number < 0 ? restarted : number;
}

int borrow_divert(struct borrow *borrow, long restarted)
{
	struct stack_sample sample = arch_borrow->sample(&borrow->state);
	uint64_t *blocked = &borrow->state.blocked_signals;
	int error = request(PTRACE_GETSIGMASK, borrow->tid, sizeof(*blocked), (uintptr_t)blocked);
	struct frame_image frame;

	if (error)
		return error;
	borrow->data = (sample.sp - arch_borrow->red_zone - BORROW_DATA_BYTES) & -UINT64_C(16);
	borrow->frames = (struct frame_context){ &borrow->state, borrow->process->libc.trampoline,
						 borrow->data };
	arch_borrow->frame_to_resume(&borrow->frames, call_to_repeat(borrow, sample.ip, restarted),
				     &frame);
	error = push_frame(borrow, &frame);
	borrow->is_diverted = !error;
	/* Only now, since it is the frame that unblocks them. */
	return error ?: block_signals(borrow, BLOCKED_FOR_CALLS);
}

/* Whether the thread is about to return into the top frame. */
static bool look_at_call(const struct borrow *borrow, struct system_call *call,
			 const struct call_watcher *watcher)
{
	struct __ptrace_syscall_info info = { 0 };

	request(PTRACE_GET_SYSCALL_INFO, borrow->tid, sizeof(info), (uintptr_t)&info);
	if (info.op == PTRACE_SYSCALL_INFO_ENTRY) {
		call->number = (long)info.entry.nr;
		memcpy(call->arguments, info.entry.args, sizeof(call->arguments));
		if (call->number == SYS_rt_sigreturn)
			return info.stack_pointer == borrow->frames.top + arch_borrow->frame_sp;
	}
	if (watcher && call->number >= 0)
		watcher->see(watcher->context, call,
			     info.op == PTRACE_SYSCALL_INFO_EXIT ? &info.exit.rval : NULL);
	return false;
}

/* It may be waiting for a thread that waits for it to take a signal, as garbage collectors do. */
static void abandon(struct borrow *borrow)
{
	int stop = interrupt(borrow->tid);

	block_signals(borrow, borrow->state.blocked_signals);
	let_go(borrow, stop);
}

int borrow_call(struct borrow *borrow, struct remote_call call, const struct call_watcher *watcher)
{
	uint64_t deadline_ns = clock_now_ns() + PATIENCE_NS;
	struct system_call under_way = { -1 };
	int stop =
		borrow->tid ? arch_borrow->start_call(borrow->tid, &borrow->frames, &call) : -ESRCH;

	while (stop >= 0) {
		stop = request(PTRACE_SYSCALL, borrow->tid, 0, (uintptr_t)signal_of(stop))
			       ?: await_stop(borrow->tid, deadline_ns);
		if (stop == STOP_AT_CALL && look_at_call(borrow, &under_way, watcher))
			return 0;
	}
	if (borrow->tid)
		abandon(borrow);
	return stop;
}

int borrow_defer(struct borrow *borrow, struct remote_call call)
{
	struct frame_image frame;

	if (!borrow->tid || borrow->deferred_count == BORROW_DEFERRED_MAX)
		return -ESRCH;
	borrow->deferred[borrow->deferred_count++] =
		(struct deferred_call){ call, borrow->frames.top };
	arch_borrow->frame_to_call(&borrow->frames, &call, &frame);
	return push_frame(borrow, &frame);
}

/* Takes the thread to where the kernel looks for signals, as it was when it first stopped. */
static int stop_before_signals(const struct borrow *borrow)
{
	int stop = arch_borrow->start_call(borrow->tid, &borrow->frames, &(struct remote_call){ 0 })
			   ?: request(PTRACE_INTERRUPT, borrow->tid, 0, 0);

	return stop ?: request(PTRACE_CONT, borrow->tid, 0, 0)
			       ?: await_stop(borrow->tid, clock_now_ns() + PATIENCE_NS);
}

/*
 * The frames would do all this too, but less well. This way the kernel itself restarts the sleep:
 * with the time that it has left, or with EINTR if a signal has come for a handler meanwhile.
 */
void borrow_end(struct borrow *borrow)
{
	int stop = 0;

	while (borrow->tid && borrow->deferred_count) {
		const struct deferred_call *next = &borrow->deferred[--borrow->deferred_count];

		borrow->frames.top = next->top;
		borrow_call(borrow, next->call, NULL);
	}
	if (!borrow->tid)
		return;
	if (borrow->is_diverted)
		stop = stop_before_signals(borrow);
	if (borrow->is_diverted && stop >= 0 &&
	    !block_signals(borrow, borrow->state.blocked_signals))
		arch_borrow->restore(borrow->tid, &borrow->state);
	let_go(borrow, stop);
}
