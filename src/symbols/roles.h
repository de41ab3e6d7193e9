/* SPDX-License-Identifier: GPL-2.0 */
/* What the names of C libraries' functions and files say about them. Names are demangled. */
#pragma once

#include "base/base.h"

/* A function of glibc or musl in which a thread can block or lock, for static programs. */
bool roles_is_c_library(const char *function);
/* A function of the C library that runs before main() or before a thread's own function. Most of
 * these names count only in a file that holds a C library. */
bool roles_is_start(const char *function, bool beside_c_library);
/* Whether a path is that of a C library. */
bool roles_is_c_library_file(const char *path);
