/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Changes the slots through which loaded objects call: in a visit, those of the functions that the
 * library exports, and for the check of the lock order, those of free(). The caller holds
 * dl_load_lock or is starting the program, so no object comes or goes and none is half relocated.
 */
#pragma once

#include "base/base.h"

/* These two return how many slots could not be changed. */
unsigned int rebind_all(void);
unsigned int rebind_object_at(const void *address);
/* Returns how many slots it found that should have led to the library and did not. */
unsigned int rebind_undo(void);
