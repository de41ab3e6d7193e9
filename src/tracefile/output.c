// SPDX-License-Identifier: GPL-2.0
#include "tracefile/output.h"

#include <errno.h>
#include <string.h>
#include <zstd.h>

#include "base/io.h"
#include "base/log.h"
#include "base/mem.h"
#include "tracefile/format.h"

/* Small enough to stay in the CPU's cache until the kernel copies it. */
#define BATCH_BYTES ((size_t)128 * 1024)

static bool is_compressed_name(const char *path)
{
	const char *dot = strrchr(path, '.');

	return dot && strcmp(dot, ".zst") == 0;
}

void output_init(struct output *output, const struct writer_config *config)
{
	const char *path = config->path;

	*output = (struct output){
		.fd = config->fd,
		.relay = config->relay,
		.path = mem_strdup(path && strcmp(path, "-") != 0 ? path : "standard output"),
		.buffer = mem_alloc(BATCH_BYTES + FORMAT_LINE_BYTES, 1),
	};
	if (!is_compressed_name(output->path))
		return;
	output->packed = mem_alloc(BATCH_BYTES, 1);
	output->zstd = ZSTD_createCCtx();
	if (!output->zstd) {
		output->error = log_error(-ENOMEM, "%s: no memory to compress it", output->path);
		return;
	}
	/* The fastest level: the traced program needs the CPUs. */
	ZSTD_CCtx_setParameter(output->zstd, ZSTD_c_compressionLevel, 1);
	ZSTD_CCtx_setParameter(output->zstd, ZSTD_c_checksumFlag, 1);
}

void output_clear(struct output *output)
{
	ZSTD_freeCCtx(output->zstd);
	free(output->packed);
	free(output->buffer);
	free(output->path);
}

static int report_failure(const struct output *output, int error)
{
	/* A reader that has seen enough, such as head, is no fault. */
	if (error == EPIPE)
		return -EPIPE;
	return log_error(
		-error,
		"cannot write %s: %s; what was written is kept and can be read. Make room, or write elsewhere (a .zst name compresses)",
		output->path, strerror(error));
}

static void write_all(struct output *output, const char *bytes, size_t size)
{
	const struct relay *relay = &output->relay;

	if (output->error)
		return;

	int error = relay->send ? relay->send(relay->context, bytes, size)
				: io_write_all(output->fd, bytes, size);

	output->error = error ? report_failure(output, -error) : 0;
}

static void write_compressed(struct output *output, ZSTD_EndDirective directive)
{
	ZSTD_inBuffer in = { output->buffer, output->used, 0 };
	bool done = false;

	while (!done && !output->error) {
		ZSTD_outBuffer out = { output->packed, BATCH_BYTES, 0 };
		size_t left = ZSTD_compressStream2(output->zstd, &out, &in, directive);

		if (ZSTD_isError(left))
			output->error = log_error(-EIO, "cannot compress %s: %s; use a plain name",
						  output->path, ZSTD_getErrorName(left));
		write_all(output, output->packed, out.pos);
		done = directive == ZSTD_e_continue ? in.pos == in.size : !left;
	}
}

static void drain(struct output *output, ZSTD_EndDirective directive)
{
	if (output->zstd)
		write_compressed(output, directive);
	else
		write_all(output, output->buffer, output->used);
	output->used = 0;
}

char *output_begin_line(struct output *output)
{
	if (output->used >= BATCH_BYTES)
		drain(output, ZSTD_e_continue);
	return output->buffer + output->used;
}

void output_end_line(struct output *output, char *end)
{
	*end++ = '\n';
	output->used = (size_t)(end - output->buffer);
}

int output_flush(struct output *output, bool last)
{
	drain(output, last ? ZSTD_e_end : ZSTD_e_flush);
	return output->error;
}
