// SPDX-License-Identifier: GPL-2.0
/* hold_thread TID: stops that one thread, and none of its siblings, until this program is ended. */
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "sample.h"

int main(int argc, char **argv)
{
	pid_t tid = (pid_t)argument(argc, argv, 1, 0);

	must((int)ptrace(PTRACE_SEIZE, tid, NULL, NULL));
	must((int)ptrace(PTRACE_INTERRUPT, tid, NULL, NULL));
	must(waitpid(tid, NULL, __WALL) == tid ? 0 : -1);
	report("held", (uint64_t)tid);
	fflush(stdout);
	pause();
	return 0;
}
