/* SPDX-License-Identifier: GPL-2.0 */
#pragma once

#include <signal.h>

#include "base/base.h"

/* Waits until all is written, even if `fd` does not block. Returns 0 or a negative errno. */
int io_write_all(int fd, const char *bytes, size_t size);
/* The signals that stop splat. */
sigset_t io_stop_signals(void);
/* The run loop blocks those. For waits outside it: whether one is pending. */
bool io_is_told_to_stop(void);
/*
 * Waits a moment for `fd`, which may be -1. Returns 1 if it is ready. Else returns -EINTR if splat
 * is told to stop, -ETIME from deadline_ns on, or 0 for the caller to try again.
 */
int io_wait(int fd, short events, uint64_t deadline_ns);
