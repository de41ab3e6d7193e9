/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Finds what the threads of live processes wait for, and who is in their way. It only reads /proc
 * and their memory: nothing is probed, stopped or signalled.
 */
#pragma once

#include "analysis/hang.h"
#include "symbols/names.h"

struct inspector;

/* `names` looks places up through it: destroy it only when no more names are needed. */
struct inspector *inspector_create(struct names *names);
/* Takes NULL. */
void inspector_destroy(struct inspector *inspector);

/*
 * Adds a process. Returns 0, or without reporting it: -ESRCH if it is gone or has no user space,
 * -EACCES if it may not be read, -ENOEXEC if it is for another CPU or word size.
 */
int inspector_add(struct inspector *inspector, uint32_t pid);
/*
 * Looks twice, a fifth of a second apart, and adds every thread to `hang`. It takes in the
 * processes that hold what the others wait for.
 */
void inspector_look(struct inspector *inspector, struct hang *hang);
