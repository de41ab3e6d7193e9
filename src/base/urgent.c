// SPDX-License-Identifier: GPL-2.0
#include "base/urgent.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/log.h"
#include "base/mem.h"

#define ROOMY_FDS 16384

/* Once there are threads, the table of descriptors waits for a grace period whenever it grows. */
static void widen_fd_table(int fd)
{
	int high = fcntl(fd, F_DUPFD_CLOEXEC, (int)MIN(sysconf(_SC_OPEN_MAX), ROOMY_FDS) - 1);

	cleanup_fd(&high);
}

int urgent_start(struct urgent_thread *thread, int priority, void *(*run)(void *), void *context)
{
	sigset_t all, before;

	thread->quit_fd = eventfd(0, EFD_CLOEXEC);

	int error = thread->quit_fd < 0 ? errno : 0;

	if (!error) {
		widen_fd_table(thread->quit_fd);
		sigfillset(&all);
		pthread_sigmask(SIG_SETMASK, &all, &before);
		error = pthread_create(&thread->id, NULL, run, context);
		pthread_sigmask(SIG_SETMASK, &before, NULL);
	}
	if (error) {
		cleanup_fd(&thread->quit_fd);
		return log_error(-error,
				 "cannot start a thread: %s; check 'ulimit -u' and 'ulimit -n'",
				 strerror(error));
	}
	pthread_setschedparam(thread->id, SCHED_FIFO, &(struct sched_param){ priority });
	thread->is_running = true;
	return 0;
}

enum urgent_wake urgent_sleep(const struct urgent_thread *thread, int fd, uint64_t until_ns)
{
	struct pollfd fds[] = { { thread->quit_fd, POLLIN }, { fd, POLLIN } };
	int ready;

	do {
		uint64_t wait_ns = sub_or_zero(until_ns, clock_now_ns());
		struct timespec timeout = { (time_t)(wait_ns / NS_PER_S),
					    (long)(wait_ns % NS_PER_S) };

		ready = ppoll(fds, ARRAY_SIZE(fds), until_ns == UNKNOWN ? NULL : &timeout, NULL);
	} while (ready < 0 && errno == EINTR);
	if (ready < 0 || fds[0].revents)
		return URGENT_QUIT;
	return ready ? URGENT_READABLE : URGENT_TIMEOUT;
}

void urgent_join(struct urgent_thread *thread)
{
	if (!thread->is_running)
		return;
	eventfd_write(thread->quit_fd, 1);
	pthread_join(thread->id, NULL);
	close(thread->quit_fd);
	thread->is_running = false;
}

void urgent_mutex_init(pthread_mutex_t *mutex)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
	pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
	if (!pthread_mutex_init(mutex, &attributes))
		return;
	pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_NONE);
	pthread_mutex_init(mutex, &attributes);
}
