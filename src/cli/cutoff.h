/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A thread that frees the targets as soon as the run is to stop. The main thread may be far behind
 * just then, or get no CPU.
 */
#pragma once

#include <stdatomic.h>

#include "base/urgent.h"
#include "source/source.h"

/* A zeroed struct does nothing. */
struct cutoff {
	struct urgent_thread thread;
	struct source *source;
	uint64_t length_ns;
	int signal_fd;
	/* It has cut the source, or is about to. */
	atomic_bool has_fired;
};

/*
 * Cuts the source at a stop signal, which stays pending, or length_ns after its start if that is
 * not 0. Returns 0, or a negative errno after reporting it.
 */
int cutoff_start(struct cutoff *cutoff, struct source *source, uint64_t length_ns);
/* Has the thread cut the source now, and waits for that. Safe to call twice. */
void cutoff_fire(struct cutoff *cutoff);
