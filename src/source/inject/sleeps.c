// SPDX-License-Identifier: GPL-2.0
#include "source/inject/sleeps.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/mem.h"

/* How a call's argument makes it a worse kind than that of its row. */
enum condition {
	ALWAYS,
	TIMED_BY_MS,
	TIMED_BY_POINTER,
	UNFIT_IF_WAITALL,
	UNFIT_IF_FILE,
	/* Conditions, semaphores and joins wait in this way. The C library's own locks do not. */
	FIT_IF_WAIT_BITSET,
};

static const struct sleep {
	long number;
	enum sleep_kind kind;
	enum condition condition;
	int argument;
} sleeps[] = {
	{ SYS_futex, SLEEP_RESUMED, FIT_IF_WAIT_BITSET, 1 },
	{ SYS_restart_syscall, SLEEP_RESUMED },
	{ SYS_nanosleep, SLEEP_RESUMED },
	{ SYS_clock_nanosleep, SLEEP_RESUMED },
	{ SYS_ppoll, SLEEP_RESUMED },
	{ SYS_pselect6, SLEEP_RESUMED },
	{ SYS_rt_sigsuspend, SLEEP_RESUMED },
	{ SYS_wait4, SLEEP_RESUMED },
	{ SYS_waitid, SLEEP_RESUMED },
	{ SYS_epoll_pwait, SLEEP_REPEATED, TIMED_BY_MS, 3 },
	{ SYS_epoll_pwait2, SLEEP_REPEATED, TIMED_BY_POINTER, 3 },
	{ SYS_rt_sigtimedwait, SLEEP_REPEATED, TIMED_BY_POINTER, 2 },
	{ SYS_accept, SLEEP_REPEATED },
	{ SYS_accept4, SLEEP_REPEATED },
	{ SYS_read, SLEEP_REPEATED, UNFIT_IF_FILE },
	{ SYS_readv, SLEEP_REPEATED, UNFIT_IF_FILE },
	{ SYS_recvfrom, SLEEP_REPEATED, UNFIT_IF_WAITALL, 3 },
	{ SYS_recvmsg, SLEEP_REPEATED, UNFIT_IF_WAITALL, 2 },
	/* A stop can meet these too, if the thread moves on just before it. */
	{ SYS_write, SLEEP_UNFIT },
	{ SYS_writev, SLEEP_UNFIT },
	{ SYS_sendto, SLEEP_UNFIT },
	{ SYS_sendmsg, SLEEP_UNFIT },
	{ SYS_semtimedop, SLEEP_UNFIT },
	{ SYS_io_getevents, SLEEP_UNFIT },
#ifdef SYS_semop
	{ SYS_semop, SLEEP_UNFIT },
#endif
/* Newer CPUs have none of these. */
#ifdef SYS_poll
	{ SYS_poll, SLEEP_RESUMED },
	{ SYS_select, SLEEP_RESUMED },
	{ SYS_pause, SLEEP_RESUMED },
	{ SYS_epoll_wait, SLEEP_REPEATED, TIMED_BY_MS, 3 },
#endif
};

static const struct sleep *find_sleep(const struct system_call *call)
{
	for (size_t i = 0; i < ARRAY_SIZE(sleeps); i++)
		if (sleeps[i].number == call->number)
			return &sleeps[i];
	return NULL;
}

/*
 * A stop ends a terminal's read with the bytes that have come so far, and what it does to another
 * device's or a file system's is up to that. Pipes, sockets and event descriptors are none of
 * these.
 */
static bool may_be_file(uint32_t tid, int fd)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/fd/%d", tid, fd);
	struct statx file;

	return statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE, &file) ||
	       S_ISCHR(file.stx_mode) || S_ISBLK(file.stx_mode) || S_ISREG(file.stx_mode);
}

enum sleep_kind sleep_kind_of(uint32_t tid, const struct system_call *call)
{
	const struct sleep *sleep = find_sleep(call);

	if (!sleep)
		return SLEEP_UNFIT;

	uint64_t argument = call->arguments[sleep->argument];

	if ((sleep->condition == TIMED_BY_MS && (int)argument >= 0) ||
	    (sleep->condition == TIMED_BY_POINTER && argument))
		return SLEEP_TIMED;
	if ((sleep->condition == UNFIT_IF_WAITALL && argument & MSG_WAITALL) ||
	    (sleep->condition == UNFIT_IF_FILE && may_be_file(tid, (int)argument)) ||
	    (sleep->condition == FIT_IF_WAIT_BITSET &&
	     ((int)argument & FUTEX_CMD_MASK) != FUTEX_WAIT_BITSET))
		return SLEEP_UNFIT;
	return sleep->kind;
}

bool sleep_may_be_repeated(const struct system_call *call)
{
	return find_sleep(call);
}
