/* SPDX-License-Identifier: GPL-2.0 */
/* The scheduler's and the interrupts' events, which the analysis needs, and their handlers. */
#pragma once

#include "source/live/state.h"

/* Enables in the instance those that this kernel has. Sets live->activity and info.has_sched. */
void activity_add_events(struct live *live);
void activity_destroy(struct activity *activity);
