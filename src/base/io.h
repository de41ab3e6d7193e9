/* SPDX-License-Identifier: GPL-2.0 */
#pragma once

#include "base/base.h"

/* Waits until all is written, even if `fd` does not block. Returns 0 or a negative errno. */
int io_write_all(int fd, const char *bytes, size_t size);
/* The run loop blocks the signals that stop splat. For waits outside it: whether one is pending. */
bool io_is_told_to_stop(void);
/*
 * Waits a moment for `fd`, which may be -1. Returns 1 if it is ready. Else returns -EINTR if splat
 * is told to stop, -ETIME from deadline_ns on, or 0 for the caller to try again.
 */
int io_wait(int fd, short events, uint64_t deadline_ns);
