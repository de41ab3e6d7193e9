/* SPDX-License-Identifier: GPL-2.0 */
/* The sched producer: what every CPU runs, and the stacks at which the targets block. */
#pragma once

#include "source/kernel/recorder.h"

/*
 * Adds it to the recorder's stream, with those of its events that this kernel has, and sets
 * info.has_sched. Returns 0, or a negative errno after reporting it.
 */
int sched_producer_add(struct recorder *recorder, bool want_stacks);
