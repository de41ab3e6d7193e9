// SPDX-License-Identifier: GPL-2.0
#include "source/futex/proc_locks.h"

#include <inttypes.h>
#include <string.h>

#include "base/mem.h"
#include "symbols/tasks.h"

struct file_lock {
	/* A waiter has the number of the lock that it waits for. */
	unsigned int number;
	bool is_waiter;
	/* -1 for the lock of an open file description. */
	int pid;
	uint64_t inode;
	uint64_t start;
};

/*
 * A holder's line is "3: FLOCK  ADVISORY  WRITE 812 fe:01:4711 0 EOF", and a waiter's has "->"
 * after the number. The device is not compared: on an overlay or btrfs, stat() gives another.
 */
static bool parse_lock(const char *line, struct file_lock *lock)
{
	char *rest;

	lock->number = (unsigned int)strtoul(line, &rest, 10);
	lock->is_waiter = strstr(rest, "->");
	/* NOLINTNEXTLINE(cert-err34-c): the kernel writes these numbers */
	return sscanf(rest + strspn(rest, ":-> "),
		      "%*[A-Z] %*s %*s %d %*x:%*x:%" SCNu64 " %" SCNu64, &lock->pid, &lock->inode,
		      &lock->start) == 3;
}

bool proc_locks_find(uint64_t inode, uint32_t except_pid, uint32_t *pid)
{
	AUTO_FCLOSE FILE *locks = fopen("/proc/locks", "re");
	bool is_locked = false;
	struct file_lock lock;

	*pid = 0;
	for (char line[256]; locks && !*pid && fgets(line, sizeof(line), locks);) {
		if (!parse_lock(line, &lock) || lock.is_waiter || lock.inode != inode)
			continue;
		is_locked = true;
		*pid = lock.pid > 0 && (uint32_t)lock.pid != except_pid ? (uint32_t)lock.pid : 0;
	}
	return is_locked;
}

/* Its start is UNKNOWN if it is not listed, as when it was taken in another PID namespace. */
static struct file_lock find_awaited(uint64_t inode, uint32_t waiter_pid)
{
	AUTO_FCLOSE FILE *locks = fopen("/proc/locks", "re");
	struct file_lock unlisted = { .inode = inode, .start = UNKNOWN }, held = unlisted, lock;

	for (char line[256]; locks && fgets(line, sizeof(line), locks);) {
		if (!parse_lock(line, &lock) || lock.inode != inode)
			continue;
		if (!lock.is_waiter)
			held = lock;
		else if (lock.number == held.number &&
			 (lock.pid < 0 || (uint32_t)lock.pid == waiter_pid))
			return held;
	}
	return unlisted;
}

static bool descriptor_has_lock(const char *directory, const char *name,
				const struct file_lock *wanted)
{
	AUTO_FREE char *path = mem_printf("%s/%s", directory, name);
	AUTO_FCLOSE FILE *info = fopen(path, "re");
	struct file_lock lock;

	for (char line[256]; info && fgets(line, sizeof(line), info);) {
		if (!strncmp(line, "lock:", 5) && parse_lock(line + 5, &lock) &&
		    lock.inode == wanted->inode &&
		    (wanted->start == UNKNOWN || lock.start == wanted->start))
			return true;
	}
	return false;
}

static bool process_has_lock(uint32_t pid, const struct file_lock *wanted)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/fdinfo", pid);
	AUTO_CLOSEDIR DIR *descriptors = opendir(path);

	if (!descriptors)
		return (uint32_t)wanted->pid == pid && tasks_exists(pid, pid);
	for (const struct dirent *entry; (entry = readdir(descriptors));) {
		if (descriptor_has_lock(path, entry->d_name, wanted))
			return true;
	}
	return false;
}

/* A lock goes with its descriptor, so the process that took it may have left it to another. */
uint32_t proc_locks_blocker(uint64_t inode, uint32_t waiter_pid)
{
	struct file_lock lock = find_awaited(inode, waiter_pid);

	if (lock.pid > 0 && process_has_lock((uint32_t)lock.pid, &lock))
		return (uint32_t)lock.pid;

	AUTO_FREE struct process_entry *processes = NULL;
	size_t count = tasks_list_processes(&processes);
	uint32_t own_pid = 0;

	for (size_t i = 0; i < count; i++) {
		if (!process_has_lock(processes[i].pid, &lock))
			continue;
		if (processes[i].pid != waiter_pid)
			return processes[i].pid;
		own_pid = lock.start == UNKNOWN ? 0 : waiter_pid;
	}
	return own_pid;
}
