// SPDX-License-Identifier: GPL-2.0
#include "cli/spool.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/mem.h"

struct spool {
	int fd;
	int old_stderr;
	off_t seen;
	char tail[512];
};

struct spool *spool_create(void)
{
	const char *directory = getenv("TMPDIR");
	int fd = open(directory ? directory : P_tmpdir, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	if (fd < 0)
		fd = memfd_create("splat-output", MFD_CLOEXEC);
	if (fd < 0)
		return NULL;
	fcntl(fd, F_SETFL, O_APPEND);

	struct spool *spool = mem_alloc(1, sizeof(*spool));

	spool->fd = fd;
	spool->old_stderr = -1;
	return spool;
}

void spool_destroy(struct spool *spool)
{
	char block[65536];
	off_t at = 0;

	if (!spool)
		return;
	if (spool->old_stderr >= 0) {
		dup2(spool->old_stderr, STDERR_FILENO);
		close(spool->old_stderr);
	}
	/* A child that the command left behind may go on writing, so only up to the present end. */
	for (off_t end = lseek(spool->fd, 0, SEEK_END); at < end;) {
		ssize_t size = pread(spool->fd, block, sizeof(block), at);

		if (size <= 0 || fwrite(block, 1, (size_t)size, stdout) != (size_t)size)
			break;
		at += size;
		if (at >= end && block[size - 1] != '\n')
			putchar('\n');
	}
	fflush(stdout);
	close(spool->fd);
	free(spool);
}

int spool_fd(const struct spool *spool)
{
	return spool->fd;
}

void spool_take_stderr(struct spool *spool)
{
	if (!isatty(STDERR_FILENO))
		return;
	spool->old_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3);
	if (spool->old_stderr >= 0)
		dup2(spool->fd, STDERR_FILENO);
}

const char *spool_new_line(struct spool *spool)
{
	const off_t room = sizeof(spool->tail) - 1;
	struct stat file;

	if (fstat(spool->fd, &file) || file.st_size == spool->seen)
		return NULL;
	spool->seen = file.st_size;

	ssize_t size = pread(spool->fd, spool->tail, (size_t)room, MAX(file.st_size - room, 0));

	while (size > 0 && (spool->tail[size - 1] == '\n' || spool->tail[size - 1] == '\r'))
		size--;
	if (size <= 0)
		return NULL;
	spool->tail[size] = '\0';

	const char *newline = strrchr(spool->tail, '\n');

	return newline ? newline + 1 : spool->tail;
}
