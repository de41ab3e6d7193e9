/* SPDX-License-Identifier: GPL-2.0 */
/* Finds a thread that can call the loader and malloc() without meeting itself there. */
#pragma once

#include "source/inject/borrowed.h"

/*
 * Borrows such a thread, which then holds dl_load_lock until borrow_end(). Returns 0, or a negative
 * errno with the reason in *obstacle, in words that follow "it ".
 */
int safe_point_borrow(struct borrow *borrow, const struct live_process *process,
		      uint64_t patience_ns, const char **obstacle);
