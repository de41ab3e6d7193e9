// SPDX-License-Identifier: GPL-2.0
/* Gets the library into a process: by its path, or as a copy where the process cannot see that. */
#include "source/inject/load.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include "base/io.h"
#include "base/mem.h"
#include "source/preload/reach.h"
#include "symbols/tasks.h"

/* What the thread's system calls have shown. */
struct outcome {
	int64_t memfd;
	/* Of the last one that failed, or 0. */
	int error;
};

static void note_result(void *context, const struct system_call *call, const int64_t *result)
{
	struct outcome *outcome = context;

	if (result && call->number == SYS_memfd_create)
		outcome->memfd = *result;
	if (result && *result < 0 && call->number != SYS_futex)
		outcome->error = (int)*result;
}

static int call_with_text(struct borrow *borrow, uint64_t function, const char *text,
			  uint64_t flags, struct outcome *outcome)
{
	if (strlen(text) >= BORROW_DATA_BYTES ||
	    !live_process_write(borrow->process, borrow->data, text, strlen(text) + 1))
		return -EFAULT;
	return borrow_call(borrow, (struct remote_call){ function, { borrow->data, flags } },
			   &(struct call_watcher){ note_result, outcome });
}

/* As a global object it is asked for __gmon_start__, and so hears of each library that follows. */
static int open_library(struct borrow *borrow, struct live_process *process, const char *path)
{
	struct outcome outcome = { 0 };
	int error = call_with_text(borrow, process->libc.dlopen, path,
				   RTLD_NOW | RTLD_GLOBAL | RTLD_NODELETE, &outcome);

	if (error || !live_process_find_library(process))
		return error;
	/*
	 * The program must not find this failure when it next asks about one of its own. A call
	 * that succeeds clears it, and unlike dlerror() leaves errno alone.
	 */
	if (process->libc.dlerror)
		error = borrow_call(borrow,
				    (struct remote_call){ process->libc.dlopen, { 0, RTLD_LAZY } },
				    NULL);
	return error ?: outcome.error ?: -ELIBBAD;
}

static bool can_open(const struct borrow *borrow, const char *path)
{
	uint32_t tid = (uint32_t)borrow->tid;
	AUTO_FREE char *inside = mem_printf("/proc/%u/root%s", tid, path);
	uid_t uid = (uid_t)live_process_status(borrow->process, tid, "Uid");
	gid_t gid = (gid_t)live_process_status(borrow->process, tid, "Gid");
	struct stat ours, theirs;
	struct statvfs mount;

	/* dlopen() expands what follows a dollar sign. */
	return !strchr(path, '$') && strncmp(path, "/proc/", 6) != 0 && !stat(path, &ours) &&
	       !stat(inside, &theirs) && ours.st_dev == theirs.st_dev &&
	       ours.st_ino == theirs.st_ino && !statvfs(inside, &mount) &&
	       !(mount.f_flag & ST_NOEXEC) && (!uid || reach_can_read(path, uid, gid));
}

static int write_copy(const struct borrow *borrow, int64_t fd, const char *path)
{
	AUTO_FREE char *name = mem_printf("/proc/%d/fd/%d", borrow->tid, (int)fd);
	AUTO_CLOSE int from = open(path, O_RDONLY | O_CLOEXEC);
	AUTO_CLOSE int to = open(name, O_WRONLY | O_CLOEXEC);
	struct stat status;

	if (from < 0 || to < 0 || fstat(from, &status))
		return -errno;

	size_t size = (size_t)status.st_size;
	AUTO_FREE char *image = mem_alloc(size, 1);

	if (read(from, image, size) != status.st_size)
		return -EIO;
	if (borrow->process->has_merged_libc)
		reach_need_only_libc(image, size);
	return io_write_all(to, image, size);
}

/*
 * The loader knows an object by its name for good, and a debugger opens that name. So it is not
 * the usual /proc/self/fd/N, which the program may use later and a debugger has for itself.
 */
static int open_copy(struct borrow *borrow, struct live_process *process, const char *path)
{
	struct outcome outcome = { -ENOSYS };
	int error = call_with_text(borrow, process->libc.memfd_create, CHANNEL_LIBRARY, MFD_CLOEXEC,
				   &outcome);

	if (error || outcome.memfd < 0)
		return error ?: (int)outcome.memfd;
	error = borrow_defer(borrow,
			     (struct remote_call){ process->libc.syscall,
						   { SYS_close, (uint64_t)outcome.memfd } });

	AUTO_FREE char *name = mem_printf("/proc/self/task/%u/fd/%d",
					  tasks_inner_tid(process->pid, (uint32_t)borrow->tid),
					  (int)outcome.memfd);

	return error ?: write_copy(borrow, outcome.memfd, path) ?: open_library(borrow, process, name);
}

int load_library(struct borrow *borrow, struct live_process *process, const char *path)
{
	int error = live_process_find_library(process);

	if (error == -EPROTO)
		return live_process_refuse(process, error,
					   "it has the library of another version of splat");
	if (error && can_open(borrow, path))
		error = open_library(borrow, process, path);
	if (error && borrow->tid)
		error = open_copy(borrow, process, path);
	if (error == -ENOENT)
		return live_process_refuse(
			process, error,
			"it sees neither %s nor a /proc of its own, or lacks libdl.so.2", path);
	if (error == -ETIMEDOUT)
		return live_process_refuse(
			process, error,
			"its dlopen() is taking too long, and is left to end by itself");
	if (error == -ELIBBAD)
		return live_process_refuse(
			process, error,
			"its dlopen() failed, probably for lack of room for thread-local storage");
	return error ? live_process_refuse(process, error, "dlopen(): %s", strerror(-error)) : 0;
}
