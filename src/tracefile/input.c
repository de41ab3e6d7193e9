// SPDX-License-Identifier: GPL-2.0
#include "tracefile/input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/io.h"
#include "base/log.h"
#include "base/mem.h"
#include "tracefile/format.h"

/* Small enough to stay in the CPU's cache while it is parsed. */
#define CHUNK_BYTES ((size_t)128 * 1024)
#define MAGIC_BYTES 16
#define WAIT_SLICE_MS 50
/* For a last line's NUL, and for parsers that load whole words. */
#define SLACK_BYTES 16

struct unpacker {
	ZSTD_DCtx *zstd;
	ZSTD_inBuffer in;
	/* The decoder may have more to give without new input. */
	bool has_output;
	bool in_frame;
	/* What the decoder has asked for next. */
	size_t wanted_bytes;
	/* The first bytes may have come in two reads. */
	char packed[MAGIC_BYTES + CHUNK_BYTES];
};

void input_init(struct input *input, int fd, const char *name)
{
	struct stat status;

	*input = (struct input){ .fd = fd, .name = name };
	input->buffer = mem_alloc(SLACK_BYTES, 1);
	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
		input->total_bytes = (uint64_t)status.st_size;
}

void input_clear(struct input *input)
{
	if (!input->buffer)
		return;
	if (input->unpacker)
		ZSTD_freeDCtx(input->unpacker->zstd);
	free(input->unpacker);
	free(input->buffer);
	close(input->fd);
	*input = (struct input){ 0 };
}

static bool is_ready(const struct input *input, int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = input->fd, .events = POLLIN }, 1, timeout_ms) > 0;
}

static int check_signals(const struct input *input)
{
	if (input->is_in_run_loop || !io_is_told_to_stop())
		return 0;
	return log_error(-EINTR, "stopped while waiting for the start of %s", input->name);
}

int input_wait(const struct input *input, int timeout_ms)
{
	for (int64_t waited_ms = 0; timeout_ms < 0 || waited_ms < timeout_ms;
	     waited_ms += WAIT_SLICE_MS) {
		int error = check_signals(input);

		if (error)
			return error;
		if (is_ready(input, WAIT_SLICE_MS))
			return 1;
	}
	return 0;
}

/* Polls first, since O_NONBLOCK on standard input would outlive splat. */
static ssize_t read_chunk(struct input *input, char *to)
{
	if (!input->total_bytes && !is_ready(input, 0))
		return -EAGAIN;

	ssize_t size = read(input->fd, to, CHUNK_BYTES);

	if (size < 0 && (errno == EAGAIN || errno == EINTR))
		return -EAGAIN;
	if (size < 0)
		return log_error(-errno, "cannot read %s: %m", input->name);
	input->read_bytes += (uint64_t)size;
	input->at_end = !size;
	return size;
}

static ssize_t unpack_chunk(struct input *input, char *to)
{
	struct unpacker *unpacker = input->unpacker;
	ZSTD_outBuffer out = { to, CHUNK_BYTES, 0 };

	if (unpacker->in.pos == unpacker->in.size && !unpacker->has_output) {
		ssize_t size = read_chunk(input, unpacker->packed);

		if (size <= 0)
			return size;
		unpacker->in = (ZSTD_inBuffer){ unpacker->packed, (size_t)size, 0 };
	}

	/* One block at a time: a call that fails takes back all that it has made. */
	ZSTD_inBuffer in = unpacker->in;

	in.size = MIN(in.size, in.pos + MAX(unpacker->wanted_bytes, 1));

	size_t left = ZSTD_decompressStream(unpacker->zstd, &out, &in);

	if (ZSTD_isError(left))
		return log_error(
			-EBADMSG,
			"%s: its compressed data is damaged (%s), so the figures may be wrong or end early; copy it again",
			input->name, ZSTD_getErrorName(left));
	unpacker->in.pos = in.pos;
	unpacker->wanted_bytes = left;
	unpacker->in_frame = left;
	unpacker->has_output = left && out.pos == out.size;
	return (ssize_t)out.pos;
}

static void make_room(struct input *input)
{
	if (input->end + CHUNK_BYTES <= input->capacity)
		return;
	input->capacity = 2 * input->end + CHUNK_BYTES;
	input->buffer = mem_resize(input->buffer, input->capacity + SLACK_BYTES, 1);
}

/* Adds at most CHUNK_BYTES to the buffer. */
static int fill(struct input *input)
{
	int error = input->error ?: check_signals(input);

	if (error)
		return error;
	input->end -= input->start;
	if (input->start)
		memmove(input->buffer, input->buffer + input->start, input->end);
	input->start = 0;
	make_room(input);

	char *to = input->buffer + input->end;
	ssize_t size = input->unpacker ? unpack_chunk(input, to) : read_chunk(input, to);

	if (size < 0 && size != -EAGAIN)
		input->error = (int)size;
	if (size < 0)
		return (int)size;
	input->end += (size_t)size;
	memset(input->buffer + input->end, 0, SLACK_BYTES);
	return 0;
}

int input_peek(struct input *input, size_t size, int timeout_ms)
{
	while (input->end - input->start < size && !input->at_end) {
		int result = fill(input);

		if (result == -EAGAIN && !(result = input_wait(input, timeout_ms)))
			break;
		if (result < 0)
			return result;
	}
	return 0;
}

bool input_starts_with(const struct input *input, const char *bytes, size_t size)
{
	return input->end - input->start >= size &&
	       memcmp(input->buffer + input->start, bytes, size) == 0;
}

static int start_unpacking(struct input *input)
{
	struct unpacker *unpacker = mem_alloc(1, sizeof(*unpacker));

	input->unpacker = unpacker;
	unpacker->zstd = ZSTD_createDCtx();
	if (!unpacker->zstd)
		return log_error(-ENOMEM, "%s: no memory to decompress it", input->name);
	unpacker->in = (ZSTD_inBuffer){ memcpy(unpacker->packed, input->buffer, input->end),
					input->end, 0 };
	input->end = 0;
	input->at_end = false;
	return 0;
}

int input_begin(struct input *input)
{
	int error = input_peek(input, MAGIC_BYTES, -1);

	/* The second is a frame to skip, which pzstd writes first. */
	if (!error && (input_starts_with(input, "\x28\xb5\x2f\xfd", 4) ||
		       input_starts_with(input, "\x50\x2a\x4d\x18", 4)))
		error = start_unpacking(input);
	if (!error)
		error = input_peek(input, MAGIC_BYTES, -1);
	if (!error && input_starts_with(input, "\xef\xbb\xbf", 3))
		input->start += 3;
	return error;
}

bool input_is_cut(const struct input *input)
{
	return input->at_end && input->unpacker && input->unpacker->in_frame;
}

static int take_line(struct input *input, char *end, char **line, size_t *length)
{
	char *start = input->buffer + input->start;

	input->line_number++;
	input->line_is_cut = end == input->buffer + input->end;
	input->start += (size_t)(end - start) + !input->line_is_cut;
	while (end > start && (end[-1] == '\r' || end[-1] == ' ' || end[-1] == '\t'))
		end--;
	*end = '\0';
	*line = start;
	*length = (size_t)(end - start);
	return 1;
}

/* Drops what has been read of a line that is too long. */
static int skip_line(struct input *input, char **line, size_t *length)
{
	int error = input->start == input->end && !input->at_end ? fill(input) : 0;
	char *start = input->buffer + input->start;
	const char *end = memchr(start, '\n', input->end - input->start);

	input->is_skipping = !end && !input->at_end;
	input->start = end ? (size_t)(end + 1 - input->buffer) : input->end;
	*line = memset(start, 0, 1);
	*length = 0;
	return error ?: 1;
}

int input_line(struct input *input, char **line, size_t *length)
{
	while (!input->is_skipping) {
		char *start = input->buffer + input->start;
		size_t size = input->end - input->start;
		char *end = memchr(start, '\n', MIN(size, FORMAT_LINE_BYTES + 1));

		if (end)
			return take_line(input, end, line, length);
		if (size > FORMAT_LINE_BYTES) {
			input->is_skipping = true;
			return log_error(
				-EMSGSIZE,
				"%s: line %" PRIu64
				" is longer than the limit of %zu KiB; it is not a trace, or is damaged there",
				input->name, ++input->line_number, FORMAT_LINE_BYTES / 1024);
		}
		if (input->at_end)
			return size ? take_line(input, start + size, line, length) : 0;

		int error = fill(input);

		if (error)
			return error;
	}
	return skip_line(input, line, length);
}

static int copy_rest(struct input *input, int fd, const char *directory)
{
	while (input->start < input->end) {
		ssize_t written =
			write(fd, input->buffer + input->start, input->end - input->start);

		if (written < 0)
			return log_error(
				-errno,
				"cannot copy %s into %s: %m; set TMPDIR, or name the file itself",
				input->name, directory);
		input->start += (size_t)written;

		int error = input_peek(input, 1, -1);

		if (error)
			return error;
	}
	return 0;
}

int input_as_file(struct input *input)
{
	if (input->total_bytes && !input->unpacker) {
		int copy = fcntl(input->fd, F_DUPFD_CLOEXEC, 0);

		return copy < 0 ? log_error(-errno, "cannot read %s: %m", input->name) : copy;
	}

	const char *directory = secure_getenv("TMPDIR") ?: "/tmp";
	AUTO_FREE char *path = mem_printf("%s/splat-XXXXXX", directory);
	int fd = mkostemp(path, O_CLOEXEC);

	if (fd < 0)
		return log_error(-errno, "cannot copy %s into %s: %m; set TMPDIR", input->name,
				 directory);
	unlink(path);

	int error = copy_rest(input, fd, directory);

	if (error)
		close(fd);
	return error ?: fd;
}
