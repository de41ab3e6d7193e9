/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Makes sure that no thread of a target is overlooked. A thread that had no events yet made its
 * children unheard, and no listing of a process is whole while its threads come and go. So splat
 * goes on until the threads that it knows are as many as the kernel counts at one instant.
 */
#pragma once

#include "source/live/state.h"

/* The process may have threads that splat has not heard of. */
void census_demand(struct live *live, uint32_t pid);

/*
 * None of these may be called from within a round. An int is 0 or a negative errno, which is
 * reported only after the start.
 */

/* Adopts the suspects, and attaches to the rest of the processes whose census is due. */
int census_take(struct live *live);
/* As that, and gives forks that may be under way a moment to end. For just before the start. */
int census_take_last(struct live *live);
/* As that, if there is anything to do. For the end of each round. */
void census_keep_up(struct live *live);
