// SPDX-License-Identifier: GPL-2.0
#include "cli/signals.h"

#include <errno.h>
#include <sys/signalfd.h>

#include "base/io.h"
#include "base/log.h"

static sigset_t handled_signals(void)
{
	sigset_t set = io_stop_signals();

	sigaddset(&set, SIGCHLD);
	/* These are only kept from killing splat: the write that raised them fails. */
	sigaddset(&set, SIGPIPE);
	sigaddset(&set, SIGXFSZ);
	return set;
}

int signals_block(struct signals *signals)
{
	sigset_t set = handled_signals();

	/* Ignored, it would have the kernel throw the command's status away. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL },
		  &signals->old_child_action);
	sigprocmask(SIG_BLOCK, &set, &signals->old_mask);
	signals->fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	if (signals->fd < 0)
		return log_error(
			-errno,
			"cannot watch for signals: %m; check the limit on open files (ulimit -n)");
	/* No signal would end a wait for stderr now. */
	log_allow_backlog(true);
	return 0;
}

void signals_add_terminal(struct signals *signals)
{
	sigset_t set = handled_signals();

	sigaddset(&set, SIGWINCH);
	sigaddset(&set, SIGCONT);
	sigaddset(&set, SIGTSTP);
	sigprocmask(SIG_BLOCK, &set, NULL);
	signalfd(signals->fd, &set, 0);
}

int signals_next(const struct signals *signals)
{
	struct signalfd_siginfo info;

	return read(signals->fd, &info, sizeof(info)) == sizeof(info) ? (int)info.ssi_signo : 0;
}

void signals_suspend(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGTSTP);
	raise(SIGTSTP);
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
	pthread_sigmask(SIG_BLOCK, &set, NULL);
}

void signals_release(struct signals *signals)
{
	sigset_t set = io_stop_signals();

	if (signals->fd < 0)
		return;
	/* Those that came during the stop asked for what has now been done. */
	while (signals_next(signals))
		continue;
	close(signals->fd);
	signals->fd = -1;
	sigaddset(&set, SIGTSTP);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	log_allow_backlog(false);
}

void signals_restore(const struct signals *signals)
{
	sigaction(SIGCHLD, &signals->old_child_action, NULL);
	sigprocmask(SIG_SETMASK, &signals->old_mask, NULL);
}
