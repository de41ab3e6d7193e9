// SPDX-License-Identifier: GPL-2.0
#include "probe/guardian.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "arch/arch.h"
#include "probe/leftover.h"

/* Without "splat" in it, so that killing splat by name spares it. */
#define GUARDIAN_NAME "probe-guardian"
/* The kernel takes its time to close a dead process's perf events, and others may hold files. */
#define PATIENCE_NS (60 * NS_PER_S)

/* Whoever reads splat's output, or a pipe of its, must see the end when splat ends. */
static void keep_only_as_stdin(int fd)
{
	dup2(fd, STDIN_FILENO);
#ifdef SYS_close_range
	if (!syscall(SYS_close_range, STDIN_FILENO + 1, ~0U, 0))
		return;
#endif
	for (long other = sysconf(_SC_OPEN_MAX); other > STDIN_FILENO; other--)
		close((int)other);
}

static void ignore_signals(void)
{
	static const int ignored[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGPIPE };

	for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
		signal(ignored[i], SIG_IGN);
}

/* One byte, and room for a descriptor. */
struct parcel {
	struct msghdr message;
	struct iovec data;
	char byte;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static struct msghdr *parcel_init(struct parcel *parcel)
{
	*parcel = (struct parcel){ .message = { .msg_iov = &parcel->data,
						.msg_iovlen = 1,
						.msg_control = parcel->control,
						.msg_controllen = sizeof(parcel->control) },
				   .data = { &parcel->byte, 1 } };
	return &parcel->message;
}

static int guard(int socket, const char *session)
{
	struct parcel parcel;
	char byte = 0;

	ignore_signals();
	setsid();
	prctl(PR_SET_NAME, GUARDIAN_NAME);
	keep_only_as_stdin(socket);
	/* A working directory would keep its file system busy. */
	if (chdir("/") || write(STDIN_FILENO, &byte, 1) != 1)
		return EXIT_FAILURE;
	/* The descriptors that come with these stay open. */
	while (TEMP_FAILURE_RETRY(recvmsg(STDIN_FILENO, parcel_init(&parcel), 0)) > 0)
		continue;
	return leftover_remove(session, PATIENCE_NS) ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* The child keeps every signal blocked, so none of splat's handlers ever runs in it. */
static pid_t fork_deaf(void)
{
	sigset_t all, before;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);

	pid_t pid = fork();

	if (pid)
		sigprocmask(SIG_SETMASK, &before, NULL);
	return pid;
}

int guardian_start(struct guardian *guardian, const char *session)
{
	int ends[2];
	char ready;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return -errno;

	pid_t pid = fork_deaf();
	int error = pid < 0 ? -errno : -ECHILD;

	if (!pid)
		_exit(guard(ends[1], session));
	close(ends[1]);
	if (pid < 0) {
		close(ends[0]);
		return error;
	}
	*guardian = (struct guardian){ pid, ends[0] };
	if (TEMP_FAILURE_RETRY(read(guardian->socket, &ready, 1)) == 1)
		return 0;
	guardian_stop(guardian);
	return error;
}

static int open_probe(pid_t pid, const char *path, uint64_t file_offset)
{
	AUTO_FCLOSE FILE *file = fopen("/sys/bus/event_source/devices/uprobe/type", "re");
	char type[16];

	if (!file || !fgets(type, sizeof(type), file))
		return -ENOENT;

	struct perf_event_attr attr = { .type = (uint32_t)strtoul(type, NULL, 10),
					.size = sizeof(attr),
					.config1 = (uintptr_t)path,
					.config2 = file_offset };
	long fd = syscall(SYS_perf_event_open, &attr, pid, -1, -1, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : (int)fd;
}

int guardian_keep_probe(const struct guardian *guardian, const char *path, uint64_t file_offset)
{
#ifndef ARCH_TRAPS_OUTLIVE_PROBES
	guardian = NULL;
#endif
	if (!guardian)
		return 0;

	AUTO_CLOSE int fd = open_probe(guardian->pid, path, file_offset);
	struct parcel parcel;
	struct msghdr *message = parcel_init(&parcel);
	struct cmsghdr *control = CMSG_FIRSTHDR(message);

	if (fd < 0)
		return fd;
	*control = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(control), &fd, sizeof(fd));
	return sendmsg(guardian->socket, message, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

void guardian_stop(struct guardian *guardian)
{
	if (!guardian->pid)
		return;
	/* Unlike close(), this works even if another child has a copy of the descriptor. */
	shutdown(guardian->socket, SHUT_RDWR);
	close(guardian->socket);
	TEMP_FAILURE_RETRY(waitpid(guardian->pid, NULL, 0));
	guardian->pid = 0;
}
