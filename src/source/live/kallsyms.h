/* SPDX-License-Identifier: GPL-2.0 */
/* The names of the kernel's functions. */
#pragma once

#include "base/base.h"

struct kallsyms;

/*
 * The kernel takes longer to write the file than a round of reading rings may last, so a thread
 * reads it meanwhile. Never NULL: a file that cannot be read has no names.
 */
struct kallsyms *kallsyms_create(const char *path);
void kallsyms_destroy(struct kallsyms *symbols);

/* The function that starts at the address, or NULL. The first call waits for the thread. */
const char *kallsyms_find(struct kallsyms *symbols, uint64_t address);
