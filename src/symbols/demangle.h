/* SPDX-License-Identifier: GPL-2.0 */
/* Makes a name for people of a linker's symbol. */
#pragma once

/*
 * Demangles C++ and Rust, and leaves out parameters, hashes, versions and the suffixes of a
 * compiler's clones. The caller frees the result.
 */
char *demangle_symbol(const char *symbol);
/* Shortens a C++ name in place: no ABI tags or anonymous namespaces, nor endless template
 * arguments. */
void demangle_tidy(char *name);
