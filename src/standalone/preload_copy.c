// SPDX-License-Identifier: GPL-2.0
/*
 * The dynamic linker needs a path, and a daemon may keep that path in its environment long after
 * splat has gone. So it must be one that no other user can fill later, which rules out /tmp.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/standalone.h"
#include "source/preload/reach.h"

__asm__(".pushsection .rodata\n"
	"library_start: .incbin \"" PRELOAD_FILE "\"\n"
	"library_end:\n"
	".popsection");
extern const char library_start[], library_end[];

static char folder[PATH_MAX - NAME_MAX];
static char path[PATH_MAX];
static pid_t remover;
static int line_to_remover = -1;

static bool machine_has(const char *library)
{
	AUTO_FREE char *folders = mem_strdup(standalone_library_path());

	for (char *rest = folders; rest;) {
		AUTO_FREE char *file = mem_printf("%s/%s", strsep(&rest, ":"), library);

		if (!access(file, F_OK))
			return true;
	}
	return false;
}

static int write_library(int fd)
{
	if (fd < 0)
		return -errno;

	size_t size = (uintptr_t)library_end - (uintptr_t)library_start;
	AUTO_FREE char *image = mem_copy(library_start, size, 1);

	if (machine_has("libc.so.6") &&
	    !(machine_has("libpthread.so.0") && machine_has("libdl.so.2")))
		reach_need_only_libc(image, size);
	return io_write_all(fd, image, size);
}

static void remove_copy(void)
{
	unlink(path);
	rmdir(folder);
}

static void dismiss_remover(void)
{
	remove_copy();
	kill(remover, SIGKILL);
	waitpid(remover, NULL, 0);
}

/* Starts a child that removes the copy if splat is killed. */
static bool start_remover(void)
{
	int line[2];
	sigset_t all;
	char byte;

	if (pipe2(line, O_CLOEXEC))
		return false;
	remover = fork();
	if (!remover) {
		sigfillset(&all);
		sigprocmask(SIG_SETMASK, &all, NULL);
		setsid();
		prctl(PR_SET_NAME, "preload-remover");
		dup2(line[0], STDIN_FILENO);
		closefrom(STDOUT_FILENO);
		if (read(STDIN_FILENO, &byte, 1) <= 0)
			remove_copy();
		_exit(0);
	}
	close(line[0]);
	line_to_remover = line[1];
	if (remover < 0)
		cleanup_fd(&line_to_remover);
	return remover > 0 && !atexit(dismiss_remover);
}

static bool is_fit(const char *parent)
{
	struct stat status;
	struct statvfs mount;

	return parent && *parent == '/' && !strpbrk(parent, " :$") && !stat(parent, &status) &&
	       status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH)) &&
	       !statvfs(parent, &mount) && !(mount.f_flag & ST_NOEXEC);
}

static bool copy_under(const char *parent, const char *name)
{
	if (!is_fit(parent))
		return false;
	snprintf(folder, sizeof(folder), "%s/splat-XXXXXX", strcmp(parent, "/") != 0 ? parent : "");
	if (!mkdtemp(folder))
		return false;
	snprintf(path, sizeof(path), "%s/%s", folder, name);

	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	/* The command may run as another user. */
	if (!write_library(fd) && !fchmod(fd, 0444) && !chmod(folder, 0755) && start_remover())
		return true;
	remove_copy();
	return false;
}

/* Under /proc a process can open only the descriptors of its own user, unless it is root's. */
static int copy_into_memory(const char *name)
{
	int fd = memfd_create(name, MFD_CLOEXEC);
	int error = write_library(fd);

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", getpid(), fd);
	if (error)
		cleanup_fd(&fd);
	return error;
}

char *standalone_unpack_library(const char *name)
{
	const char *const parents[] = { "/run", "/var/cache", getenv("XDG_RUNTIME_DIR"), "/",
					"/dev" };
	static bool is_unpacked;

	for (size_t i = 0; !is_unpacked && i < ARRAY_SIZE(parents); i++)
		is_unpacked = copy_under(parents[i], name);

	int error = is_unpacked ? 0 : copy_into_memory(name);

	is_unpacked = !error;
	if (error)
		log_notice("cannot unpack %s: %s; use --engine uprobe or --engine futex", name,
			   strerror(-error));
	return error ? NULL : mem_strdup(path);
}
