// SPDX-License-Identifier: GPL-2.0
#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio_ext.h>
#include <string.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/mem.h"

int output_failed(const struct output *output, int error)
{
	bool full = error == -ENOSPC || error == -EDQUOT || error == -EFBIG;

	if (error == -EPIPE)
		return error;
	return log_error(error, "cannot write %s: %s; %s", output->path, strerror(-error),
			 full ? "make room, or choose another place with -o"
			      : "choose a file that you may write");
}

static int open_keeping(struct output *output)
{
	int flags = O_WRONLY | O_CLOEXEC | O_NOCTTY;
	int fd = open(output->path, flags | O_CREAT | O_EXCL, 0666);

	output->provisional = fd >= 0;
	return fd < 0 && errno == EEXIST ? open(output->path, flags | O_CREAT, 0666) : fd;
}

static bool is_file(const struct stat *file, const char *path)
{
	struct stat other;

	if (!path || (strcmp(path, "-") != 0 ? stat(path, &other) : fstat(STDIN_FILENO, &other)))
		return false;
	return other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

int output_open(struct output *output, const char *path, const char *input)
{
	bool is_stdout = !path || !strcmp(path, "-");
	struct stat file;

	*output = (struct output){ .path = is_stdout ? "to stdout" : path, .is_stdout = is_stdout };

	int fd = is_stdout ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3) : open_keeping(output);

	output->file = fd < 0 || fstat(fd, &file) ? NULL : fdopen(fd, "w");
	if (!output->file) {
		int error = output_failed(output, -errno);

		cleanup_fd(&fd);
		return error;
	}
	output->is_regular = !is_stdout && S_ISREG(file.st_mode);
	if (output->is_regular && is_file(&file, input))
		return log_error(-EEXIST,
				 "%s is the trace that is being read; choose another file to write",
				 path);
	return 0;
}

int output_begin(struct output *output)
{
	output->provisional = false;
	if (output->is_regular && ftruncate(fileno(output->file), 0))
		return output_failed(output, -errno);
	return 0;
}

int output_flush(struct output *output)
{
	if (!fflush(output->file) && !ferror(output->file))
		return 0;

	int error = errno ? -errno : -EIO;

	__fpurge(output->file);
	clearerr(output->file);
	return output_failed(output, error);
}

int output_close(struct output *output)
{
	int error = output->file && fclose(output->file) ? output_failed(output, -errno) : 0;

	if (output->provisional)
		unlink(output->path);
	*output = (struct output){ 0 };
	return error;
}

int output_check(const char *path, const char *input)
{
	struct output output;
	struct stat file;

	/* Opening and closing a pipe would end its reader. */
	if (!stat(path, &file) && S_ISFIFO(file.st_mode))
		return 0;

	int error = output_open(&output, path, input);

	output_close(&output);
	return error;
}

int output_replace(struct output *output, const char *text, size_t size)
{
	AUTO_FREE char *real = realpath(output->path, NULL);
	const char *path = real ? real : output->path;
	/* Not *.prom, so a collector passes it over. */
	AUTO_FREE char *draft = mem_printf("%s.XXXXXX", path);
	AUTO_CLOSE int fd = mkostemp(draft, O_CLOEXEC);
	struct stat old;

	if (fd < 0)
		return output_failed(output, -errno);
	errno = ENOSPC;
	if (write(fd, text, size) != (ssize_t)size || fstat(fileno(output->file), &old) ||
	    fchmod(fd, old.st_mode & 0777) || rename(draft, path)) {
		int error = output_failed(output, -errno);

		unlink(draft);
		return error;
	}
	output->provisional = false;
	return 0;
}
