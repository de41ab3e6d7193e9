/* SPDX-License-Identifier: GPL-2.0 */
/* The probes for probe_calibration_pair(). */
#pragma once

#include "probe/plan.h"

/* Fills an empty plan and returns a descriptor of splat's own file, or -1 if that is not found. */
int calibration_plan(struct plan *plan, enum exit_probes exit_probes);
