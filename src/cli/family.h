/* SPDX-License-Identifier: GPL-2.0 */
#pragma once

#include <sys/types.h>

/*
 * Ends and reaps a child of splat, with its descendants: TERM, then KILL for those that stay. They
 * share splat's process group, to keep the terminal, so the group cannot be signalled. A child that
 * cannot be ended, such as a setuid one, is named and left.
 */
void family_end(pid_t child);
