/* SPDX-License-Identifier: GPL-2.0 */
/* What the names of C libraries' functions and files say about them. Names are demangled. */
#pragma once

#include "base/base.h"

/* Whether a name matches one of these shell patterns, each of which ends with a space. */
bool roles_matches(const char *patterns, const char *name);

/* A function of glibc or musl in which a thread can block or lock, for static programs. */
bool roles_is_c_library(const char *function);
/* A function of the C library that runs before main() or before a thread's own function. Most of
 * these names count only in a file that holds a C library. */
bool roles_is_start(const char *function, bool beside_c_library);
/* Whether a path is that of a C library. */
bool roles_is_c_library_file(const char *path);
/* Or that of glibc's loader. */
bool roles_is_loader_file(const char *path);
/* Or either of them. */
bool roles_is_system_file(const char *path);
/* Whether a type's name says that it is one lock: pthread_mutex_t, SpinLock, Mutex<int>. */
bool roles_is_lock_type(const char *type);
/* Whether a name has a word for a lock in it, as my_mutex_new has. */
bool roles_mentions_lock(const char *name);
/* The same for the locks that have a holder. */
bool roles_takes_lock(const char *function);
/* A C library's function as programs call it: "__GI___libc_read" gives "read". */
const char *roles_public_name(const char *function);
/* Whether it is one that holds none of the library's own locks, or only that of a stream. */
bool roles_keeps_no_lock(const char *function);
