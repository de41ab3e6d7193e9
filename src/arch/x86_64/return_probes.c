// SPDX-License-Identifier: GPL-2.0
/* Finds out whether the running kernel's return probes can kill a program. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "arch/x86_64/x86_64.h"

/*
 * Since Linux 6.11, a return probe on x86-64 makes the traced program call this system call. Until
 * the kernel exempted it, a seccomp filter that did not know it killed the program.
 */
#define SYSCALL_URETPROBE 335
#define FIRST_KERNEL_WITH_SYSCALL "6.11"
#define SHADOW_STACK_STATUS 0x5005

enum trial {
	TRIAL_FAILED = 1,
	TRIAL_REACHED,
	TRIAL_NO_SUCH_CALL,
};

/* The kernel answers the call with SIGILL when it does not come from a return probe. */
static void exit_as_reached(int signal)
{
	(void)signal;
	_exit(TRIAL_REACHED);
}

static bool forbid_syscall(void)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYSCALL_URETPROBE, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { ARRAY_SIZE(steps), steps };

	/* On a kernel without seccomp, no other program has a filter either. */
	return prctl(PR_GET_SECCOMP) < 0 || (!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
					     !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
}

static enum trial run_trial(bool with_filter)
{
	sigset_t others;

	prctl(PR_SET_DUMPABLE, 0);
	sigfillset(&others);
	sigdelset(&others, SIGILL);
	sigprocmask(SIG_SETMASK, &others, NULL);
	signal(SIGILL, exit_as_reached);
	if (with_filter && !forbid_syscall())
		return TRIAL_FAILED;
	if (syscall(SYSCALL_URETPROBE) >= 0 || errno == ENXIO)
		return TRIAL_REACHED;
	return errno == ENOSYS ? TRIAL_NO_SUCH_CALL : TRIAL_FAILED;
}

static enum trial try_in_child(bool with_filter)
{
	pid_t child = fork();
	int status;

	if (!child)
		_exit(run_trial(with_filter));
	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 || !WIFEXITED(status))
		return TRIAL_FAILED;
	return WEXITSTATUS(status);
}

static bool lacks_syscall(void)
{
	struct utsname system;

	if (prctl(PR_GET_SECCOMP) <= 0)
		return try_in_child(false) == TRIAL_NO_SUCH_CALL;
	/* splat's own filter hides the answer, which leaves only the version. */
	return !uname(&system) && strverscmp(system.release, FIRST_KERNEL_WITH_SYSCALL) < 0;
}

static bool has_shadow_stacks(void)
{
#ifdef SYS_arch_prctl
	unsigned long features;

	return !syscall(SYS_arch_prctl, SHADOW_STACK_STATUS, &features);
#else
	return false;
#endif
}

bool x86_64_return_probes_can_kill(void)
{
	if (try_in_child(true) == TRIAL_REACHED)
		return false;
	/* Return probes learnt about shadow stacks in the release that added the system call. */
	return !lacks_syscall() || has_shadow_stacks();
}
