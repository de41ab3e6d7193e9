// SPDX-License-Identifier: GPL-2.0
#include "probe/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <mntent.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <tracefs.h>

#include "arch/arch.h"
#include "base/mem.h"

static const struct obstacle no_rights = {
	-EACCES,
	"no rights to use tracefs",
	"run splat with sudo, or trace a command with --engine preload",
};
static const struct obstacle no_tracefs = {
	-ENODEV,
	"this kernel has no tracefs",
	"boot one with CONFIG_FTRACE, or trace a command with --engine preload",
};
static const struct obstacle read_only = {
	-EROFS,
	"tracefs is mounted read-only",
	"run 'mount -o remount,rw /sys/kernel/tracing', or trace a command with --engine preload",
};
static const struct obstacle locked_down = {
	-EPERM,
	"the kernel is locked down, which forbids tracing",
	"boot without lockdown=confidentiality, or trace a command with --engine preload",
};
static const struct obstacle no_uprobes = {
	-EOPNOTSUPP,
	"this kernel has no uprobe events",
	"boot one with CONFIG_UPROBE_EVENTS, or use --engine futex or --engine preload",
};
static const struct obstacle no_perf_rights = {
	-EACCES,
	"no rights to use perf events",
	"run splat with sudo (in a container: with CAP_PERFMON), or trace a command with --engine preload",
};
static const struct obstacle perf_for_admins = {
	-EACCES,
	"no rights to use perf events: with kernel.perf_event_paranoid above 2, CAP_PERFMON is not enough",
	"run splat with sudo (in a container: with CAP_SYS_ADMIN), set that sysctl to 2 and use CAP_PERFMON, or trace a command with --engine preload",
};
static const struct obstacle no_perf = {
	-EOPNOTSUPP,
	"this kernel has no perf events",
	"boot one with CONFIG_PERF_EVENTS, or trace a command with --engine preload",
};

/* The kernel gives it this fixed inode number. */
#define FIRST_PID_NAMESPACE 0xeffffffc

/* libtracefs's own test for this leaks the path that it finds. */
static bool is_tracefs_mounted(void)
{
	FILE *mounts = setmntent("/proc/mounts", "re");
	bool is_mounted = false;

	if (!mounts)
		return false;
	for (const struct mntent *mount; !is_mounted && (mount = getmntent(mounts));)
		is_mounted = !strcmp(mount->mnt_type, "tracefs");
	endmntent(mounts);
	return is_mounted;
}

const char *kernel_tracefs_path(void)
{
	/* Asked for the path, libtracefs would mount it. */
	return is_tracefs_mounted() ? tracefs_tracing_dir() : NULL;
}

/* 0, or the errno that using a file of tracefs in this way would give. */
static int tracefs_access(const char *name, int mode)
{
	const char *root = kernel_tracefs_path();

	if (!root)
		return ENOENT;

	AUTO_FREE char *path = mem_printf("%s/%s", root, name);

	/* Without AT_EACCESS, capabilities would not count for anyone but root. */
	return faccessat(AT_FDCWD, path, mode, AT_EACCESS) ? errno : 0;
}

bool kernel_has_tracefs_file(const char *name)
{
	return !tracefs_access(name, F_OK);
}

static bool file_has_text(const char *path, const char *text)
{
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	char line[256];

	while (file && fgets(line, sizeof(line), file)) {
		if (strstr(line, text))
			return true;
	}
	return false;
}

static bool may_mount(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	/* Root of a user namespace has the capability, but not for tracefs. */
	return !syscall(SYS_capget, &header, sets) &&
	       sets[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective & CAP_TO_MASK(CAP_SYS_ADMIN) &&
	       (access("/proc/self/uid_map", F_OK) ||
		file_has_text("/proc/self/uid_map", " 4294967295"));
}

const struct obstacle *kernel_tracefs_obstacle(void)
{
	if (file_has_text("/sys/kernel/security/lockdown", "[confidentiality]"))
		return &locked_down;
	if (!kernel_tracefs_path()) {
		if (!file_has_text("/proc/filesystems", "\ttracefs"))
			return &no_tracefs;
		return may_mount() ? NULL : &no_rights;
	}
	switch (tracefs_access("instances", W_OK | X_OK)) {
	case 0:
		return NULL;
	case EROFS:
		return &read_only;
	case ENOENT:
		/* A kernel that boots locked down leaves tracefs empty. */
		return &locked_down;
	default:
		return &no_rights;
	}
}

const struct obstacle *kernel_uprobe_obstacle(void)
{
	const struct obstacle *obstacle = kernel_tracefs_obstacle();

	if (obstacle)
		return obstacle;
	if (!kernel_tracefs_path())
		return access("/sys/bus/event_source/devices/uprobe", F_OK) ? &no_uprobes : NULL;

	int error = tracefs_access("uprobe_events", W_OK);

	if (error)
		return error == ENOENT ? &no_uprobes : &no_rights;
	return NULL;
}

/* The levels above 2 come from a patch in Debian's, Ubuntu's and Android's kernels. */
static bool perf_needs_admin(void)
{
	AUTO_FCLOSE FILE *file = fopen("/proc/sys/kernel/perf_event_paranoid", "re");
	char level[16];

	return file && fgets(level, sizeof(level), file) && strtol(level, NULL, 10) > 2;
}

const struct obstacle *kernel_perf_obstacle(void)
{
	struct perf_event_attr nothing = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(nothing),
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = true,
	};
	AUTO_CLOSE int fd =
		(int)syscall(SYS_perf_event_open, &nothing, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd >= 0)
		return NULL;
	if (errno != EACCES && errno != EPERM)
		return &no_perf;
	return perf_needs_admin() ? &perf_for_admins : &no_perf_rights;
}

bool kernel_in_first_pid_namespace(void)
{
	struct stat status;

	/* A kernel without PID namespaces has no such file. */
	return stat("/proc/self/ns/pid", &status) || status.st_ino == FIRST_PID_NAMESPACE;
}

bool kernel_return_probes_are_safe(void)
{
	return !arch_host->return_probes_can_kill || !arch_host->return_probes_can_kill();
}
