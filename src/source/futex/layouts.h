/* SPDX-License-Identifier: GPL-2.0 */
/* How the C libraries lay their locks out, and on which words and values they sleep. */
#pragma once

#include "source/futex/classify.h"

/* Where a lock names the thread that holds it. */
#define GLIBC_MUTEX_OWNER 8
#define GLIBC_RWLOCK_WRITER 24

/* The word that an internal lock, a plain mutex and Rust's Mutex have while a task sleeps. */
#define WORD_CONTENDED 2

/*
 * Each fills in all of a sleep but its stack, from the lock function that made the call. The op is
 * the untimed one. *cond_offset is what is known of the library so far; it starts as 0.
 */
struct sleep glibc_sleep(enum op function, const struct futex_call *call, uint32_t *cond_offset);
struct sleep musl_sleep(enum op function, const struct futex_call *call);
/* For a lock of no known layout. */
struct sleep plain_sleep(const struct futex_call *call);
