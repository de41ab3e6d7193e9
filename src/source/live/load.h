/* SPDX-License-Identifier: GPL-2.0 */
/* The CPU time that the targets use, and the governor that limits the probes' share of it. */
#pragma once

#include "source/live/state.h"

void load_start(struct live *live);
/* Brings source.target_cpu_ns up to date. */
void load_update(struct live *live);
/* After each round. May turn the probes off and set governor.switch_ns. */
void load_govern(struct live *live);
