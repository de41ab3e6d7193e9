// SPDX-License-Identifier: GPL-2.0
/*
 * For LD_PRELOAD in splat. Before its ptrace() call number $AT_STEP it kills splat, or with
 * $AT_SIGNAL sends that signal to the thread. With $AT_FEW, most system calls of the thread are
 * no steps.
 */
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STOPS_PER_STEP 41

long ptrace(enum __ptrace_request request, ...)
{
	static long steps, stops;
	const char *signal = getenv("AT_SIGNAL"), *step = getenv("AT_STEP");
	va_list list;

	va_start(list, request);

	pid_t tid = va_arg(list, pid_t);
	void *address = va_arg(list, void *), *data = va_arg(list, void *);
	int is_stop = request == PTRACE_SYSCALL || request == PTRACE_GET_SYSCALL_INFO;

	va_end(list);
	if (step && (!is_stop || !getenv("AT_FEW") || stops++ % STOPS_PER_STEP == 0) &&
	    ++steps == strtol(step, NULL, 10))
		kill(signal ? tid : getpid(), signal ? (int)strtol(signal, NULL, 10) : SIGKILL);
	return syscall(SYS_ptrace, request, tid, address, data);
}
