/* SPDX-License-Identifier: GPL-2.0 */
/* Writes text from a thread of its own, so that a slow reader never holds up the run loop. */
#pragma once

#include "base/base.h"

struct printer;

/* `fd` stays the caller's. Signals must be blocked already. */
struct printer *printer_create(int fd);
/* Waits until all is written. Returns the first error, a negative errno. */
int printer_destroy(struct printer *printer);

/* How much is still to be written. The caller keeps it in bounds. */
size_t printer_backlog(struct printer *printer);
/* Queues a copy. Returns the first error so far. */
int printer_add(struct printer *printer, const char *text, size_t size);
