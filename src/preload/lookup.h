/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Finds functions in the objects that glibc has loaded. dlsym() will not do: before glibc 2.34 it
 * allocates, which may come back here through the allocator's lock, and it clears dlerror().
 */
#pragma once

#include <link.h>

#include "base/base.h"

/* The value of an entry in the object's dynamic section, or 0. */
uintptr_t lookup_number(const struct link_map *object, long tag);
/* The same for an entry that is an address. */
const void *lookup_table(const struct link_map *object, long tag);
/* Whether it is glibc's libc or libpthread. */
bool lookup_is_glibc(const struct link_map *object);
bool lookup_is_own(const struct link_map *object);

/* Whether no other loaded object defines the function, so that any call of it leads to glibc's. */
bool lookup_is_only_in_glibc(const char *name);

/* With `is_old` these give the version that new programs are not linked to. NULL if there is none.
 */

/* glibc's own function. */
void *lookup_in_glibc(const char *name, bool is_old);
/* The function that the program would call without this library. */
void *lookup_next(const char *name, bool is_old);
/* This library's function. */
void *lookup_own(const char *name, bool is_old);
