/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Finds code that a pending return probe can break. A signal handler that takes a lock on another
 * stack makes the kernel drop the interrupted call's return address, and then kill the thread when
 * that call returns. One that unwinds or looks back stops at the kernel's trampoline.
 */
#pragma once

#include "base/base.h"

/* Whether the ELF file uses a function that such code needs. A program may contain it too. */
bool hazard_in_file(int fd, bool is_program);
