// SPDX-License-Identifier: GPL-2.0
#include "base/io.h"

#include <errno.h>
#include <poll.h>

#define WAIT_SLICE_MS 20

int io_write_all(int fd, const char *bytes, size_t size)
{
	while (size) {
		ssize_t done = write(fd, bytes, size);

		if (done < 0 && errno == EAGAIN)
			poll(&(struct pollfd){ fd, POLLOUT }, 1, -1);
		else if (done < 0 && errno != EINTR)
			return -errno;
		bytes += MAX(done, 0);
		size -= (size_t)MAX(done, 0);
	}
	return 0;
}

sigset_t io_stop_signals(void)
{
	struct sigaction hangup;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGQUIT);
	/* Under nohup. */
	if (sigaction(SIGHUP, NULL, &hangup) || hangup.sa_handler != SIG_IGN)
		sigaddset(&set, SIGHUP);
	return set;
}

bool io_is_told_to_stop(void)
{
	sigset_t stop = io_stop_signals();
	sigset_t pending;

	sigpending(&pending);
	sigandset(&pending, &pending, &stop);
	return !sigisemptyset(&pending);
}

int io_wait(int fd, short events, uint64_t deadline_ns)
{
	if (poll(&(struct pollfd){ fd, events }, 1, WAIT_SLICE_MS) > 0)
		return 1;
	if (io_is_told_to_stop())
		return -EINTR;
	return clock_now_ns() >= deadline_ns ? -ETIME : 0;
}
