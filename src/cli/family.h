/* SPDX-License-Identifier: GPL-2.0 */
#pragma once

#include <sys/types.h>

/*
 * Ends a child of splat that is not reaped yet, and its descendants: TERM, then KILL for those that
 * stay. They share splat's process group, to keep the terminal, so the group cannot be signalled.
 */
void family_end(pid_t child);
