/* SPDX-License-Identifier: GPL-2.0 */
/* Opens the files that traced programs name. Any path may lead anywhere, and any file may change.
 */
#pragma once

#include <gelf.h>

#include "symbols/spaces.h"

struct build_id {
	uint8_t bytes[BUILD_ID_MAX]; /* padded with zeros, as perf pads it */
	uint8_t size;
};

/* Opens a regular file without ever opening a device or a pipe. An fd or a negative errno. */
int files_open(const char *format, ...) PRINTF_LIKE(1, 2);
/* Finds a mapping's file away from its process, under `symfs` unless that is NULL. */
int files_open_saved(const char *symfs, const struct mapping *mapping);
/* A copy of the kernel's vdso. */
int files_open_vdso(void);
/* The length of a mapping's path without the kernel's " (deleted)". */
size_t files_path_length(const char *path);

/* NULL unless the file is ELF. It is read and never mapped, so truncating it raises no SIGBUS. */
Elf *files_elf(int fd);
/* NULL if there is none, or only a debug file's empty stand-in. */
Elf_Scn *files_section(Elf *elf, const char *name);
struct build_id files_build_id(int fd);
struct build_id files_make_build_id(const void *bytes, size_t size);
bool files_same_build_id(const struct build_id *a, const struct build_id *b);

static inline void cleanup_elf(Elf **elf)
{
	elf_end(*elf);
}

#define AUTO_ELF CLEANUP(cleanup_elf)
