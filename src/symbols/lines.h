/* SPDX-License-Identifier: GPL-2.0 */
/* Source lines and inlined functions, from one file's DWARF. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/debug_file.h"

/* Damaged DWARF can nest and refer without end. */
#define LINES_MAX_NESTING 128

struct lines;
struct object;

/* Reads all that it needs from `fd` at once. NULL if the file has no usable DWARF. */
struct lines *lines_create(int fd, const struct debug_search *search);
void lines_destroy(struct lines *lines);
/*
 * Fills in function, file, line and inlined of 1 to NAMES_MAX_FRAMES zeroed frames, innermost
 * first, and is_wrapper of the inlined ones. Returns their number. The lines are the object's.
 */
size_t lines_describe(struct lines *lines, struct object *object, uint64_t pc,
		      struct frame *frames);
/* See variables_path(). Takes NULL for a file without DWARF. */
char *lines_variable_path(struct lines *lines, uint64_t start, uint64_t offset);

/* Visits a unit's entries, depth first. It passes over the children where `visit` returns false. */
void lines_walk(const Dwarf_Die *unit, bool (*visit)(void *context, Dwarf_Die *die), void *context);

/*
 * Opens DWARF, reading only the sections that `wanted` lists, as in " info abbrev ". The Elf must
 * outlive the result, but its descriptor need not. NULL on failure.
 */
Dwarf *lines_open_sections(Elf *elf, const char *wanted);
