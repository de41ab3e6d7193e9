// SPDX-License-Identifier: GPL-2.0
#include "source/inject/visits.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/log.h"
#include "base/mem.h"
#include "source/inject/load.h"
#include "source/inject/safe_point.h"
#include "source/stream/mapped_files.h"

#define BEGIN_PATIENCE_NS (2 * NS_PER_S)
#define END_PATIENCE_NS NS_PER_S
/* A process that locks within this time undoes the binding itself, and no thread is borrowed. */
#define UNASKED_END_NS (50 * NS_PER_MS)
#define PAUSE_US 1000

static const char *const refusals[] = {
	[VISIT_UNANSWERED] = "the library did not answer",
	[VISIT_TAKEN] = "another splat is tracing it in this way",
	[VISIT_PRELOADED] = "it was started under the preload engine",
	[VISIT_OLD_LIBC] = "it has a glibc older than 2.28",
	[VISIT_NO_CHANNEL] = "it cannot map the memory to share with splat",
	[VISIT_CANNOT_BIND] = "it has sealed or write-protected the slots of its lock functions",
};

struct delivery {
	const struct borrow *borrow;
	int channel_fd;
	int error;
};

static int send_descriptor(int socket, int fd)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(fd))];
	} control = { .header = { CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr message = { .msg_control = &control, .msg_controllen = sizeof(control) };

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

/* This way needs no name that both sides can see, and no rights of the process over splat. */
static void deliver_channel(void *context, const struct system_call *call, const int64_t *result)
{
	struct delivery *delivery = context;
	const struct live_process *process = delivery->borrow->process;
	struct visit_request request;

	if (result || call->number != SYS_recvmsg ||
	    !live_process_read(process, delivery->borrow->data, &request, sizeof(request)))
		return;

	AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, process->pid, 0);
	AUTO_CLOSE int socket =
		pidfd < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, pidfd, request.sockets[1], 0);

	delivery->error = socket < 0 ? -errno : send_descriptor(socket, delivery->channel_fd);
}

static bool read_entry(const struct live_process *process, struct visit_entry *entry)
{
	return live_process_read(process, process->entry, entry, sizeof(*entry));
}

static int ask_library(struct borrow *borrow, struct visit_request *request,
		       const struct call_watcher *watcher)
{
	const struct live_process *process = borrow->process;
	struct visit_entry entry;

	request->pid = process->pid;
	request->load_lock = process->libc.load_lock;
	if (!read_entry(process, &entry) ||
	    !live_process_write(process, borrow->data, request, sizeof(*request)))
		return -ESRCH;

	int error = borrow_call(
		borrow, (struct remote_call){ (uintptr_t)entry.serve, { borrow->data } }, watcher);

	if (!error && !live_process_read(process, borrow->data, request, sizeof(*request)))
		return -ESRCH;
	return error;
}

static int bind_calls(struct borrow *borrow, int channel_fd)
{
	struct visit_request request = { VISIT_BEGIN };
	struct delivery delivery = { borrow, channel_fd };
	int error =
		ask_library(borrow, &request, &(struct call_watcher){ deliver_channel, &delivery });

	if (!error && request.result == VISIT_DONE)
		return 0;
	if (delivery.error)
		return live_process_refuse(borrow->process, delivery.error,
					   "pidfd_getfd(), which came with Linux 5.6: %s",
					   strerror(-delivery.error));
	if (error || request.result >= ARRAY_SIZE(refusals))
		request = (struct visit_request){ .error = (uint32_t)-error };
	return live_process_refuse(borrow->process, -EIO, "%s%s%s", refusals[request.result],
				   request.error ? ": " : "",
				   request.error ? strerror((int)request.error) : "");
}

static int begin_visit(struct visit *visit, const char *library, int channel_fd)
{
	AUTO_FREE struct borrow *borrow = mem_alloc(1, sizeof(*borrow));
	struct live_process *process = &visit->process;
	const char *obstacle;
	int error = safe_point_borrow(borrow, process, BEGIN_PATIENCE_NS, &obstacle);
	uint64_t start_ns = clock_now_ns();

	if (error)
		return live_process_refuse(process, error, "it %s", obstacle);
	error = load_library(borrow, process, library) ?: bind_calls(borrow, channel_fd);
	visit->is_on = !error;

	pid_t tid = borrow->tid;

	borrow_end(borrow);
	log_debug("borrowed thread %d for %.1f ms", tid,
		  (double)(clock_now_ns() - start_ns) / NS_PER_MS);
	return error;
}

int visits_add(struct visits *visits, uint32_t pid)
{
	visits->all = mem_grow(visits->all, visits->count, sizeof(*visits->all));

	struct visit *visit = &visits->all[visits->count++];

	visit->is_on = false;
	return live_process_open(&visit->process, pid);
}

int visits_begin(struct visits *visits, const char *library, int channel_fd)
{
	int error = 0;

	for (size_t at = 0; !error && at < visits->count; at++)
		error = begin_visit(&visits->all[at], library, channel_fd);
	return error;
}

uint32_t visits_next_ended(struct visits *visits, bool *has_execed)
{
	for (size_t at = 0; at < visits->count; at++) {
		struct visit *visit = &visits->all[at];
		struct visit_entry entry;

		if (!visit->is_on || read_entry(&visit->process, &entry))
			continue;

		AUTO_FREE char *program = mem_printf("/proc/%u/exe", visit->process.pid);

		visit->is_on = false;
		*has_execed = !access(program, F_OK);
		return visit->process.pid;
	}
	return 0;
}

static bool is_bound(const struct live_process *process)
{
	struct visit_entry entry;

	return read_entry(process, &entry) && entry.is_bound;
}

static void ask_to_end(const struct live_process *process)
{
	AUTO_FREE struct borrow *borrow = mem_alloc(1, sizeof(*borrow));
	const char *obstacle = "did not answer";

	if (!safe_point_borrow(borrow, process, END_PATIENCE_NS, &obstacle)) {
		ask_library(borrow, &(struct visit_request){ VISIT_END }, NULL);
		borrow_end(borrow);
	} else if (is_bound(process)) {
		log_notice(
			"the lock calls of process %u still pass through the preload library, uncounted, since it %s; %s",
			process->pid, obstacle,
			live_process_status(process, process_living_thread(process->pid), "Seccomp")
				? "they will until it is restarted"
				: "its next one puts that right");
	}
}

/* Returns whether all calls were counted, as far as is known. */
static bool end_visit(const struct live_process *process, uint64_t deadline_ns)
{
	struct visit_entry entry;

	while (is_bound(process) && clock_now_ns() < deadline_ns)
		usleep(PAUSE_US);
	if (is_bound(process))
		ask_to_end(process);
	if (!read_entry(process, &entry) || entry.is_bound || !entry.missed)
		return true;
	log_notice(
		"some lock calls of process %u went past the preload library, probably those of a library that it loaded meanwhile; trace it again",
		process->pid);
	return false;
}

bool visits_end(struct visits *visits)
{
	uint64_t deadline_ns = clock_now_ns() + UNASKED_END_NS;
	bool is_whole = true;

	for (size_t at = 0; at < visits->count; at++) {
		if (visits->all[at].is_on)
			is_whole &= end_visit(&visits->all[at].process, deadline_ns);
		live_process_close(&visits->all[at].process);
	}
	free(visits->all);
	*visits = (struct visits){ 0 };
	return is_whole;
}
