/* SPDX-License-Identifier: GPL-2.0 */
/* Keeps splat off its targets' CPUs, so that it does not cause the waits that it reports. */
#pragma once

#include "cli/options.h"
#include "source/stream/task_table.h"

/* Call it before any target is touched. Returns 0, or a negative errno after reporting it. */
int housekeeping_check(const struct options *options);
/*
 * Moves splat to the CPUs of -H, or else to those on which no target is measured, if there are
 * such. It also gives up the right to preempt a task on waking. Call it after the command's fork.
 */
void housekeeping_begin(const struct options *options, const struct task_table *targets);
/* Between these two the calling thread runs as splat was started, for a child to inherit. */
void housekeeping_pause(void);
void housekeeping_resume(void);
