// SPDX-License-Identifier: GPL-2.0
#include "source/futex/kernel_locks.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/mem.h"
#include "source/futex/proc_locks.h"
#include "source/stream/lock_names.h"

#define FILES_MAX 4096
/* A file that was not found locked is looked for again no sooner than this. */
#define RECHECK_NS (5 * NS_PER_MS)

struct locked_file {
	uint64_t inode;
	/* 0 until it has been seen to be locked. */
	place_id name;
	uint64_t checked_ns;
};

/* A file that is known by other means than its descriptor; `name` is 0 if there is none. */
struct known_file {
	uint64_t key;
	place_id name;
};

static uint64_t key_of(uint64_t a, uint64_t b)
{
	return (a * UINT64_C(0x9e3779b97f4a7c15) + b) * UINT64_C(0xc2b2ae3d27d4eb4f) | 1;
}

/*
 * The descriptor is looked at some time after the call, and may be another file's by then. So
 * unless the call says that it is this one, a file counts only once it has been seen to be locked.
 */
static place_id name_file(struct futex_waits *waits, const char *link, uint64_t key, uint64_t inode,
			  bool is_sure)
{
	struct locked_file *file = map_get(&waits->files, key, 0);
	char path[PATH_MAX] = "";
	struct stat status;
	uint32_t holder;

	if (!file) {
		if (waits->files.count >= FILES_MAX)
			map_clear(&waits->files, free);
		file = mem_copy(&(struct locked_file){ inode }, 1, sizeof(*file));
		map_put(&waits->files, key, 0, file);
	}
	if (file->name || (!is_sure && clock_now_ns() < file->checked_ns + RECHECK_NS))
		return file->name;
	file->checked_ns = clock_now_ns();
	if ((is_sure || proc_locks_find(inode, 0, &holder)) &&
	    readlink(link, path, sizeof(path) - 1) > 0 && !stat(link, &status) &&
	    status.st_ino == inode)
		file->name = stream_lock_name(waits->stream, path);
	return file->name;
}

/* The files themselves have 0 for the second key. */
static void remember_file(struct futex_waits *waits, uint64_t a, uint64_t b,
			  const struct lock_event *lock)
{
	if (lock->name && waits->files.count < FILES_MAX)
		map_put(&waits->files, a, b,
			mem_copy(&(struct known_file){ lock->shared, lock->name }, 1,
				 sizeof(struct known_file)));
}

/* The call says which file it is, and any task that has that open tells its name for all. */
static void name_by_inode(struct futex_waits *waits, const char *link,
			  const struct futex_call *call, struct lock_event *lock)
{
	const struct known_file *known = map_get(&waits->files, call->inode, ~call->device);
	struct stat status;

	if (known) {
		lock->name = known->name;
		lock->shared = known->key;
	} else if (!stat(link, &status) && status.st_ino == call->inode) {
		lock->shared = key_of(status.st_dev, status.st_ino);
		lock->name = name_file(waits, link, lock->shared, status.st_ino, true);
		remember_file(waits, call->inode, ~call->device, lock);
	}
}

/*
 * The descriptor is often closed right after a release, and a task's last calls are handled after
 * its exit. Those are taken to be for the one file that it has been in every lock call so far.
 */
static void name_by_descriptor(struct futex_waits *waits, const char *link,
			       const struct event *head, const struct futex_call *call,
			       struct lock_event *lock)
{
	struct known_file *steady = map_get(&waits->files, (uint32_t)call->address, head->pid);
	struct task_entry task;
	struct stat status;
	bool is_open = !stat(link, &status);

	if (is_open) {
		lock->shared = key_of(status.st_dev, status.st_ino);
		lock->name = name_file(waits, link, lock->shared, status.st_ino, false);
	}
	if (!steady) {
		remember_file(waits, (uint32_t)call->address, head->pid, lock);
	} else if (is_open && lock->shared != steady->key) {
		steady->name = 0;
	} else if (!is_open && (futex_op_wakes(call->op) ||
				!tasks_peek(head->pid, head->tid, &task) || task.state == 'Z')) {
		lock->name = steady->name;
		lock->shared = steady->key;
	}
}

void kernel_lock_name(struct futex_waits *waits, const struct event *head,
		      const struct futex_call *call, struct lock_event *lock)
{
	int id = (int)call->address;
	char text[64];

	if (call->kind == CALL_SEMAPHORE) {
		snprintf(text, sizeof(text), "System V semaphore %d", id);
		lock->name = stream_lock_name(waits->stream, text);
		lock->shared = key_of(0, call->address);
		return;
	}
	snprintf(text, sizeof(text), "/proc/%u/fd/%d", head->tid, id);
	lock->name = 0;
	if (call->inode)
		name_by_inode(waits, text, call, lock);
	else
		name_by_descriptor(waits, text, head, call, lock);
	if (lock->name)
		return;
	if (call->inode) {
		snprintf(text, sizeof(text), "the file with inode %" PRIu64, call->inode);
		lock->shared = key_of(~call->device, call->inode);
	} else {
		snprintf(text, sizeof(text), "the file of descriptor %d", id);
		lock->shared = key_of(~(uint64_t)head->pid, call->address);
	}
	lock->name = stream_lock_name(waits->stream, text);
}

bool kernel_lock_owner(const struct futex_waits *waits, const struct event *wait,
		       struct event *owner)
{
	const struct locked_file *file = map_get(&waits->files, wait->lock.shared, 0);
	uint32_t pid = 0;

	if (!file || !proc_locks_find(file->inode, wait->pid, &pid) || !pid ||
	    (map_get(&waits->stream->tasks.processes, pid, 0) && tasks_count(pid) > 1))
		return false;
	*owner = (struct event){ .pid = pid,
				 .tid = pid,
				 .kind = EVENT_OWNER,
				 .op = wait->op,
				 .lock = { .name = wait->lock.name, .shared = wait->lock.shared } };
	return true;
}
