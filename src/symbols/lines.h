/* SPDX-License-Identifier: GPL-2.0 */
/* Source lines and inlined functions, from one file's DWARF. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/debug_file.h"

struct lines;

/* Reads all that it needs from `fd` at once. NULL if the file has no usable DWARF. */
struct lines *lines_create(int fd, const struct debug_search *search);
void lines_destroy(struct lines *lines);
/*
 * Fills in function, file, line and inlined of 1 to NAMES_MAX_FRAMES zeroed frames, innermost
 * first, and returns their number.
 */
size_t lines_describe(struct lines *lines, struct names *names, uint64_t pc, struct frame *frames);

/*
 * Opens DWARF, reading only the sections that `wanted` lists, as in " info abbrev ". The Elf must
 * outlive the result, but its descriptor need not. NULL on failure.
 */
Dwarf *lines_open_sections(Elf *elf, const char *wanted);
