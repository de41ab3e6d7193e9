/* SPDX-License-Identifier: GPL-2.0 */
#pragma once

#include "source/inject/borrowed.h"

/*
 * Has the borrowed thread load the library at `path`, unless the process has it already, and sets
 * process->entry. Returns 0, or a negative errno after reporting it.
 */
int load_library(struct borrow *borrow, struct live_process *process, const char *path);
