/* SPDX-License-Identifier: GPL-2.0 */
/* For the check of the lock order: only the freeing of its memory ends the life of a std::mutex. */
#pragma once

#include "base/base.h"

/* splat is to hear when this lock's memory is freed. */
void frees_watch_lock(uint64_t address);
/* Whether calls of free() can be led to frees_hook(). */
bool frees_can_be_watched(void);
void frees_hook(void *block);
