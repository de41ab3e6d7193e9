/* SPDX-License-Identifier: GPL-2.0 */
/* The names of the kernel's functions. */
#pragma once

#include "base/base.h"

struct kallsyms;

/*
 * Takes longer than a round of reading rings may, so call it before recording starts. Never NULL:
 * a file that cannot be read has no names.
 */
struct kallsyms *kallsyms_create(const char *path);
void kallsyms_destroy(struct kallsyms *symbols);

/* The function that starts at the address, or NULL. */
const char *kallsyms_find(const struct kallsyms *symbols, uint64_t address);
