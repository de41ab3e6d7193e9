// SPDX-License-Identifier: GPL-2.0
/* The library's side of a visit. */
#include "preload/visit.h"

#include <sys/socket.h>
#include <sys/syscall.h>

#include "preload/rebind.h"
#include "preload/tracer.h"

static void serve(struct visit_request *request);

struct visit_entry visit_entry = { CHANNEL_MAGIC, serve };

static pthread_mutex_t *load_lock;

/* A descriptor, or a negative errno. */
static long receive_channel(int32_t sockets[2])
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = { 0 };
	struct msghdr message = { .msg_control = &control, .msg_controllen = sizeof(control) };
	long error = SYSCALL(SYS_socketpair, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, sockets);

	if (error)
		return error;
	error = SYSCALL(SYS_recvmsg, sockets[0], &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	SYSCALL(SYS_close, sockets[0]);
	SYSCALL(SYS_close, sockets[1]);
	if (error < 0)
		return error;
	return control.header.cmsg_type == SCM_RIGHTS ? *(int *)CMSG_DATA(&control.header)
						      : -EMFILE;
}

static void end_visit(void)
{
	if (!visit_entry.is_bound || !tracer_is_closed())
		return;
	tracer_suspend();
	visit_entry.missed = rebind_undo();
	channel_vacate();
	STORE(visit_entry.is_bound, false);
}

static enum visit_result begin_visit(struct visit_request *request)
{
	if (process.header && !process.is_visited)
		return VISIT_PRELOADED;
	if (!tracer_is_closed())
		return VISIT_TAKEN;
	if (!real_is_supported())
		return VISIT_OLD_LIBC;
	end_visit();
	process.is_visited = true;
	load_lock = (pthread_mutex_t *)request->load_lock;

	long fd = receive_channel(request->sockets);

	request->error = (uint32_t) - (fd < 0 ? fd : channel_adopt(fd));
	if (fd >= 0)
		SYSCALL(SYS_close, fd);
	if (request->error)
		return VISIT_NO_CHANNEL;
	STORE(visit_entry.is_bound, true);
	/* Calls are only passed on until all are bound, or a lock might count and its unlock not.
	 */
	if (rebind_all()) {
		end_visit();
		return VISIT_CANNOT_BIND;
	}
	tracer_resume(request->pid);
	return VISIT_DONE;
}

static void serve(struct visit_request *request)
{
	if (request->step == VISIT_END)
		end_visit();
	request->result = request->step == VISIT_BEGIN ? begin_visit(request) : VISIT_DONE;
}

bool visit_is_under_way(void)
{
	return LOAD(visit_entry.is_bound);
}

static void end_if_loader_is_free(void)
{
	if (libc.pthread_mutex_trylock(load_lock))
		return;
	/* Otherwise this thread is in the loader. */
	if (!mutex_is_nested(load_lock))
		end_visit();
	libc.pthread_mutex_unlock(load_lock);
}

/* It may run in any lock call, so it waits for nothing. A later call tries again. */
void visit_end_unasked(void)
{
	uint64_t all = UINT64_MAX, blocked;

	if (!LOAD(visit_entry.is_bound) || process_is_sandboxed() ||
	    lock_field(load_lock, GLIBC_MUTEX_WORD))
		return;
	/* A handler that left by a jump would keep the loader's lock. */
	SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &all, &blocked, sizeof(all));
	end_if_loader_is_free();
	SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, sizeof(all));
}
