/* SPDX-License-Identifier: GPL-2.0 */
/* Builds ELF files for the tests of src/probe. They are never run. Any failure fails the test. */
#pragma once

#include "probe/image.h"

/* Returns a descriptor of what `compiler`, with its options, makes of `source` on its stdin. */
int toolchain_build(const char *compiler, const char *source);

/*
 * The same for a library from x86-64 assembly, where "function NAME" and "end NAME" enclose an
 * exported function, "hidden NAME" and "end_hidden" one that only unwind data shows, and "mark
 * NAME" names a place. Jump to ".LNAME" to avoid the PLT.
 */
int toolchain_assemble(const char *soname, const char *assembly);

/* The address of a function or a mark; 0 if there is none. */
uint64_t toolchain_address(const struct image *image, const char *name);

/* Runs a shell command, which must succeed. */
void toolchain_run(const char *format, ...) PRINTF_LIKE(1, 2);
