// SPDX-License-Identifier: GPL-2.0
#include "source/kernel/hotplug.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/mem.h"

/*
 * The kernel makes this folder anew, with another inode, each time that the CPU comes online.
 * Returns 0 if it is gone, or if it is a container's imitation, whose inodes change at will.
 */
static uint64_t topology_inode(unsigned int cpu)
{
	char path[64];
	struct statfs mount;
	struct stat status;

	snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%u/topology", cpu);
	if (statfs(path, &mount) || mount.f_type != SYSFS_MAGIC || stat(path, &status))
		return 0;
	return status.st_ino;
}

void hotplug_watch(struct hotplug *hotplug, const struct cpu_list *online)
{
	for (size_t i = 0; i < online->count; i++) {
		map_put(&hotplug->cpus, online->ids[i], topology_inode(online->ids[i]), hotplug);
		/* It may be on its way offline at the next look. */
		map_put(&hotplug->cpus, online->ids[i], 0, hotplug);
	}
}

bool hotplug_finds_new_cpu(struct hotplug *hotplug)
{
	struct cpu_list online = { 0 };
	bool has_new = false;

	if (!hotplug->cpus.count || cpu_list_read(&online))
		return false;
	for (size_t i = 0; !has_new && i < online.count; i++)
		has_new = !map_get(&hotplug->cpus, online.ids[i], topology_inode(online.ids[i]));
	free(online.ids);
	if (has_new)
		hotplug_clear(hotplug);
	return has_new;
}

void hotplug_clear(struct hotplug *hotplug)
{
	map_clear(&hotplug->cpus, NULL);
}
