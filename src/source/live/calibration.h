/* SPDX-License-Identifier: GPL-2.0 */
/* Measures what the probes cost, on splat's own thread and through the rings of the run. */
#pragma once

#include "source/live/state.h"

/*
 * Sets info.cost, before anything else is recorded. Leaves its events open in `events`: closing
 * the last user of an event waits for grace periods, so close them once the targets have theirs.
 * Returns 0, or a negative errno after reporting it.
 */
int calibration_run(struct live *live, struct perf_events *events);
void calibration_add(struct calibration *calibration, const struct event *event, uint64_t time_ns);
