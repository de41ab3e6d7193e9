/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Allocation that cannot fail: out of memory, splat says so and exits with status 1, and the
 * guardian removes its probes. Release everything with free().
 */
#pragma once

#include "base/base.h"

#define MEM_NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

/* For what another library has allocated. */
void *mem_or_exit(void *memory) MEM_NEVER_NULL;
/* Zeroed. */
void *mem_alloc(size_t count, size_t size) MEM_NEVER_NULL;
/* Like reallocarray(): the added part is not zeroed. */
void *mem_resize(void *old, size_t count, size_t size) MEM_NEVER_NULL;
void *mem_copy(const void *from, size_t count, size_t size) MEM_NEVER_NULL;
char *mem_strdup(const char *text) MEM_NEVER_NULL;
char *mem_printf(const char *format, ...) PRINTF_LIKE(1, 2) MEM_NEVER_NULL;

/*
 * Makes room for item number `count` in an array that only this function has ever grown, and
 * returns the array:  items = mem_grow(items, count, sizeof(*items)); items[count++] = item;
 */
void *mem_grow(void *items, size_t count, size_t size) MEM_NEVER_NULL;
