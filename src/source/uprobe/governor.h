/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A thread that has the probes taken out once they cost too much. It reads the kernel's counts of
 * their hits, so it does not depend on how far the stream has got.
 */
#pragma once

#include <stdatomic.h>

#include "base/urgent.h"
#include "source/kernel/recorder.h"

/* Zeroed but for the first four members. */
struct governor {
	struct recorder *recorder;
	/* As in struct uprobe_config. */
	double max_overhead;
	/* The probes are enabled in the instance, and not on each task. */
	bool uses_instance;
	/* Called in the governor's thread. */
	void (*remove_probes)(struct governor *governor);

	/* What it has found. Up to this time the probes cost no more than they may. */
	_Atomic uint64_t cleared_ns;
	/* They have cost too much since then, but not for long yet. */
	atomic_bool is_suspicious;
	/* When it began to remove them, with their share of the CPU time, and when they were out.
	 */
	_Atomic uint64_t dropping_ns;
	double share;
	_Atomic uint64_t dropped_ns;

	/* tasks_fair_share(), at the last look. */
	double fair_share;
	struct urgent_thread thread;
};

/* Returns 0, or a negative errno after reporting it. End it with urgent_join(). */
int governor_start(struct governor *governor);
