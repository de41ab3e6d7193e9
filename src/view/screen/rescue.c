// SPDX-License-Identifier: GPL-2.0
#include "view/screen/rescue.h"

#include <signal.h>
#include <string.h>

#include "base/mem.h"

static const int fatal_signals[] = { SIGSEGV, SIGBUS,  SIGABRT, SIGFPE,	 SIGILL, SIGTRAP,
				     SIGSYS,  SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU };

/* A signal handler can be given no context. */
static struct {
	/* Of the process that armed it, so that a child leaves the terminal alone; 0 if disarmed.
	 */
	pid_t pid;
	int fd;
	struct termios modes;
	char reset[RESCUE_RESET_MAX];
	struct sigaction earlier[ARRAY_SIZE(fatal_signals)];
} rescue;

static void on_crash(int number)
{
	if (rescue.pid == getpid() && tcgetpgrp(rescue.fd) == getpgrp()) {
		tcsetattr(rescue.fd, TCSANOW, &rescue.modes);
		/* A terminal that is stopped takes nothing, and there is no time to wait for it. */
		(void)!write(rescue.fd, rescue.reset, strlen(rescue.reset));
	}
	rescue_disarm();
	raise(number);
}

void rescue_arm(int fd, const struct termios *modes, const char *reset)
{
	rescue_disarm();
	rescue.pid = getpid();
	rescue.fd = fd;
	rescue.modes = *modes;
	snprintf(rescue.reset, sizeof(rescue.reset), "%s", reset);
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++) {
		sigaction(fatal_signals[i], NULL, &rescue.earlier[i]);
		if (rescue.earlier[i].sa_handler != SIG_IGN)
			sigaction(fatal_signals[i], &(struct sigaction){ .sa_handler = on_crash },
				  NULL);
	}
}

void rescue_disarm(void)
{
	for (size_t i = 0; rescue.pid && i < ARRAY_SIZE(fatal_signals); i++)
		sigaction(fatal_signals[i], &rescue.earlier[i], NULL);
	rescue.pid = 0;
}
