/* SPDX-License-Identifier: GPL-2.0 */
/* How the C libraries lay their locks out, and on which words and values they sleep. */
#pragma once

#include "locks/libc_layout.h"
#include "source/futex/classify.h"

/*
 * Each fills in all of a sleep but its stack, from the lock function that made the call. The op is
 * the untimed one. *cond_offset is what is known of the library so far; it starts as 0.
 */
struct sleep glibc_sleep(enum op function, const struct futex_call *call, uint32_t *cond_offset);
/* Before 2.25. `depth` counts the frames between the lock function and the kernel. */
struct sleep old_glibc_sleep(enum op function, const struct futex_call *call, size_t depth);
struct sleep musl_sleep(enum op function, const struct futex_call *call);
/* For a lock of no known layout. */
struct sleep plain_sleep(const struct futex_call *call);
