/* SPDX-License-Identifier: GPL-2.0 */
/* The preload library's frames in stacks that were taken from outside. */
#pragma once

#include "symbols/spaces.h"

/*
 * The stack without the run of those frames that begins at its first or second place. Sets
 * *is_counted, unless that is NULL, to whether it begins inside a call that the library counts.
 */
stack_id interposer_hide(struct names *names, stack_id id, bool *is_counted);
