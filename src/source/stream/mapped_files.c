// SPDX-License-Identifier: GPL-2.0
#include "source/stream/mapped_files.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/mem.h"
#include "symbols/tasks.h"

#define MAX_MAPPINGS 16384

uint32_t process_living_thread(uint32_t pid)
{
	AUTO_FREE char *program = mem_printf("/proc/%u/exe", pid);
	AUTO_FREE struct task_entry *tasks = NULL;
	char byte;

	if (readlink(program, &byte, 1) > 0 || tasks_count(pid) <= 1)
		return pid;
	for (ssize_t left = tasks_list(pid, &tasks); left > 0; left--) {
		if (tasks[left - 1].state != 'Z')
			return tasks[left - 1].tid;
	}
	return pid;
}

void process_visit_code_files(uint32_t pid,
			      void (*visit)(void *context, uint32_t tid,
					    const struct mapping *mapping),
			      void *context)
{
	uint32_t tid = process_living_thread(pid);
	AUTO_FREE char *path = mem_printf("/proc/%u/maps", tid);
	AUTO_FCLOSE FILE *maps = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	while (maps && getline(&line, &size, maps) > 0) {
		struct mapping mapping;

		if (mapping_parse(line, &mapping) && mapping_is_code_file(&mapping))
			visit(context, tid, &mapping);
	}
}

static struct file_identity identify(int fd)
{
	struct file_identity identity = { 0 };
	struct statfs system;

	fstat(fd, &identity.status);
	identity.is_overlay = !fstatfs(fd, &system) && system.f_type == OVERLAYFS_SUPER_MAGIC;
	return identity;
}

/*
 * Uprobes go by the inode under an overlay, while stat gives each overlay a device of its own and
 * may use the inode number's high bits for the layer.
 */
static bool is_same_file(const struct file_identity *a, const struct file_identity *b)
{
	const struct stat *x = &a->status, *y = &b->status;

	if (x->st_dev == y->st_dev && x->st_ino == y->st_ino)
		return true;
	return (a->is_overlay || b->is_overlay) && (uint32_t)x->st_ino == (uint32_t)y->st_ino &&
	       x->st_size == y->st_size && x->st_mtim.tv_sec == y->st_mtim.tv_sec &&
	       x->st_mtim.tv_nsec == y->st_mtim.tv_nsec;
}

bool file_set_has(const struct file_set *set, int fd)
{
	struct file_identity identity = identify(fd);

	for (size_t i = 0; i < set->count; i++) {
		if (is_same_file(&identity, &set->files[i]))
			return true;
	}
	return false;
}

void file_set_add(struct file_set *set, int fd)
{
	set->files = mem_grow(set->files, set->count, sizeof(*set->files));
	set->files[set->count++] = identify(fd);
}

int file_set_open_new(struct file_set *set, uint32_t pid, const struct mapping *mapping)
{
	if (map_get(&set->mappings, mapping->device, mapping->inode))
		return -EEXIST;
	if (set->mappings.count == MAX_MAPPINGS)
		map_clear(&set->mappings, NULL);

	int fd = spaces_open_mapping(pid, mapping);

	if (fd >= 0)
		map_put(&set->mappings, mapping->device, mapping->inode, set);
	return fd;
}

void file_set_clear(struct file_set *set)
{
	map_clear(&set->mappings, NULL);
	free(set->files);
	*set = (struct file_set){ 0 };
}
