// SPDX-License-Identifier: GPL-2.0
/* same_pid COMMAND...: runs it twice under one PID. Needs root. */
#include <linux/sched.h>
#include <signal.h>
#include <sys/wait.h>

#include "sample.h"

/* With 0, under any PID. */
static pid_t run_as(pid_t pid, char **argv)
{
	struct clone_args arguments = {
		.exit_signal = SIGCHLD,
		.set_tid = pid ? (uintptr_t)&pid : 0,
		.set_tid_size = !!pid,
	};
	pid_t child = (pid_t)syscall(SYS_clone3, &arguments, sizeof(arguments));
	int status;

	must(child < 0 ? -1 : 0);
	if (!child) {
		execv(argv[0], argv);
		_exit(EXIT_FAILURE);
	}
	must(waitpid(child, &status, 0) < 0 || status ? ECHILD : 0);
	return child;
}

int main(int argc, char **argv)
{
	must(argc < 2 ? EINVAL : 0);
	report("pid", run_as(run_as(0, argv + 1), argv + 1));
	return 0;
}
