// SPDX-License-Identifier: GPL-2.0
/*
 * midfork stuck|busy: a process whose thread cannot be told to be outside a fork at an attach.
 *   stuck  It is inside one, past the point where a child inherits its events, until the file
 *          "gate" exists. The child makes a thread, which waits for a lock once "go" exists.
 *   busy   It runs without a pause until "gate" exists, and then forks a child that locks at once.
 *
 * Trace "stuck" with the futex engine only. On Linux 6.1 and 6.12, placing a uprobe waits for that
 * fork, and meanwhile holds up every other fork on the machine.
 */
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "sample.h"

#define PAIRS 100
/* Neither process outlives a test that fails. */
#define LIFE_S 240

static pthread_mutex_t child_lock = PTHREAD_MUTEX_INITIALIZER;
static int fault_fd;

static void await_file(const char *name)
{
	while (access(name, F_OK))
		usleep(1000);
}

static void lock_pairs(void)
{
	for (int i = 0; i < PAIRS; i++) {
		pthread_mutex_lock(&child_lock);
		pthread_mutex_unlock(&child_lock);
	}
	printf("child_lock.acquisitions=%d\nchild_lock.releases=%d\n", PAIRS, PAIRS);
	exit(0);
}

static void want_lock(struct thread *self)
{
	await_file("go");
	must(timed(self, pthread_mutex_lock(&child_lock)));
	must(pthread_mutex_unlock(&child_lock));
}

static void keep_thread_waiting(void)
{
	struct thread waiter = { 0 };

	alarm(LIFE_S);
	must(pthread_mutex_lock(&child_lock));
	thread_start(&waiter, "waiter", want_lock);
	await(is_blocked(&waiter));
	must(pthread_mutex_unlock(&child_lock));
	threads_join(&waiter, 1);
	exit(0);
}

/* The forking thread holds the locks of malloc and stdio meanwhile. */
static void *hold_fork_up(void *unused)
{
	struct uffd_msg message;

	if (poll(&(struct pollfd){ fault_fd, POLLIN, 0 }, 1, -1) != 1 ||
	    write(STDOUT_FILENO, "ready=1\n", 8) != 8)
		_exit(1);
	await_file("gate");
	if (read(fault_fd, &message, sizeof(message)) != sizeof(message))
		_exit(1);
	close((int)message.arg.fork.ufd);
	return unused;
}

/* A fork waits until whoever handles the process's page faults has heard of it. */
static int make_forks_wait(void)
{
	size_t size = (size_t)getpagesize();
	void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct uffdio_api api = { .api = UFFD_API, .features = UFFD_FEATURE_EVENT_FORK };
	struct uffdio_register range = { .range = { (unsigned long)page, size },
					 .mode = UFFDIO_REGISTER_MODE_MISSING };
	pthread_t thread;

	fault_fd = (int)syscall(SYS_userfaultfd, O_NONBLOCK);
	return fault_fd < 0 || ioctl(fault_fd, UFFDIO_API, &api) ||
	       ioctl(fault_fd, UFFDIO_REGISTER, &range) ||
	       pthread_create(&thread, NULL, hold_fork_up, NULL);
}

static void fork_stuck(void)
{
	if (make_forks_wait()) {
		printf("ready=0\n");
		exit(0);
	}
	if (!fork())
		keep_thread_waiting();
}

static void fork_busy(void)
{
	printf("ready=1\n");
	fflush(stdout);
	/* Asking for a file that is missing stays in the kernel's cache, and never sleeps. */
	while (access("gate", F_OK))
		continue;
	if (!fork())
		lock_pairs();
}

int main(int argc, char **argv)
{
	int status;

	if (argc != 2)
		return 64;
	alarm(LIFE_S);
	if (!strcmp(argv[1], "stuck"))
		fork_stuck();
	else
		fork_busy();
	return wait(&status) < 0 || status;
}
