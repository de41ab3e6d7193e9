/* SPDX-License-Identifier: GPL-2.0 */
/* What only the static build has. In the ordinary one, these functions' addresses are NULL. */
#pragma once

#define IS_STANDALONE (standalone_unpack_library != NULL)

/*
 * Makes a file of the preload library that is inside the program. It lasts until splat ends, in
 * whatever way. Returns its path, which the caller frees, or NULL after reporting why not.
 */
char *standalone_unpack_library(const char *name) __attribute__((weak));
/* The folders where distributions keep the C library, with colons between them. */
const char *standalone_library_path(void) __attribute__((weak));
