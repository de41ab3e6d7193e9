/* SPDX-License-Identifier: GPL-2.0 */
/* A buffer of lines in front of a file, compressed if its name ends in ".zst". */
#pragma once

#include "tracefile/writer.h"

struct output {
	int fd;
	struct relay relay;
	char *path;
	/* The first failure, already reported. Nothing is written after it. */
	int error;
	char *buffer;
	size_t used;
	struct ZSTD_CCtx_s *zstd;
	char *packed;
};

void output_init(struct output *output, const struct writer_config *config);
void output_clear(struct output *output);

/* Where the next line goes. There is room for FORMAT_LINE_BYTES. */
char *output_begin_line(struct output *output);
void output_end_line(struct output *output, char *end);
/* Afterwards the file holds every line and can be read. Returns output->error. */
int output_flush(struct output *output, bool last);
