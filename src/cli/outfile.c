// SPDX-License-Identifier: GPL-2.0
#include "cli/outfile.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio_ext.h>
#include <string.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/mem.h"

int outfile_failed(const struct outfile *output, int error)
{
	bool full = error == -ENOSPC || error == -EDQUOT || error == -EFBIG;

	if (error == -EPIPE)
		return error;
	return log_error(error, "cannot write %s: %s; %s", output->path, strerror(-error),
			 full ? "make room, or choose another place with -o"
			      : "choose a file that you may write");
}

static int open_keeping(struct outfile *output)
{
	int flags = O_WRONLY | O_CLOEXEC | O_NOCTTY;
	int fd = open(output->path, flags | O_CREAT | O_EXCL, 0666);

	output->provisional = fd >= 0;
	return fd < 0 && errno == EEXIST ? open(output->path, flags | O_CREAT, 0666) : fd;
}

bool outfile_is(const struct outfile *output, const char *path)
{
	struct stat own, other;

	if (!output->is_regular || !path || fstat(fileno(output->file), &own) ||
	    (strcmp(path, "-") != 0 ? stat(path, &other) : fstat(STDIN_FILENO, &other)))
		return false;
	return other.st_dev == own.st_dev && other.st_ino == own.st_ino;
}

int outfile_open(struct outfile *output, const char *path, const char *input)
{
	bool is_stdout = !path || !strcmp(path, "-");
	struct stat file;

	*output =
		(struct outfile){ .path = is_stdout ? "to stdout" : path, .is_stdout = is_stdout };

	int fd = is_stdout ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3) : open_keeping(output);

	output->file = fd < 0 || fstat(fd, &file) ? NULL : fdopen(fd, "w");
	if (!output->file) {
		int error = outfile_failed(output, -errno);

		cleanup_fd(&fd);
		return error;
	}
	output->is_regular = !is_stdout && S_ISREG(file.st_mode);
	/* Only now: a link such as /dev/stdout leads nowhere once the file has been replaced. */
	output->real_path = output->is_regular ? realpath(path, NULL) : NULL;
	if (outfile_is(output, input))
		return log_error(-EEXIST,
				 "%s is the trace that is being read; choose another file to write",
				 path);
	return 0;
}

int outfile_begin(struct outfile *output)
{
	output->provisional = false;
	if (output->is_regular && ftruncate(fileno(output->file), 0))
		return outfile_failed(output, -errno);
	return 0;
}

int outfile_flush(struct outfile *output)
{
	if (!fflush(output->file) && !ferror(output->file))
		return 0;

	int error = errno ? -errno : -EIO;

	__fpurge(output->file);
	clearerr(output->file);
	return outfile_failed(output, error);
}

int outfile_close(struct outfile *output)
{
	int error = output->file && fclose(output->file) ? outfile_failed(output, -errno) : 0;

	if (output->provisional)
		unlink(output->path);
	free(output->real_path);
	*output = (struct outfile){ 0 };
	return error;
}

int outfile_check(const char *path, const char *input)
{
	struct outfile output;
	struct stat file;

	/* Opening and closing a pipe would end its reader. */
	if (!stat(path, &file) && S_ISFIFO(file.st_mode))
		return 0;

	int error = outfile_open(&output, path, input);

	outfile_close(&output);
	return error;
}

static int copy_rights(int from, int to)
{
	struct stat old;

	if (fstat(from, &old))
		return -1;
	/* Only root may give a file away. */
	(void)!fchown(to, old.st_uid, old.st_gid);
	return fchmod(to, old.st_mode & 0777);
}

int outfile_replace(struct outfile *output, const char *text, size_t size)
{
	/* Not *.prom, so a collector passes it over. */
	AUTO_FREE char *draft = mem_printf("%s.XXXXXX", output->real_path);
	AUTO_CLOSE int fd = mkostemp(draft, O_CLOEXEC);

	if (fd < 0)
		return outfile_failed(output, -errno);
	errno = ENOSPC;
	if (write(fd, text, size) != (ssize_t)size || copy_rights(fileno(output->file), fd) ||
	    rename(draft, output->real_path)) {
		int error = outfile_failed(output, -errno);

		unlink(draft);
		return error;
	}
	output->provisional = false;
	return 0;
}
