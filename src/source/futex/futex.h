/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The futex producer. It sees every lock when a task sleeps for it, and sends the waits of those
 * that no other producer counts, and the other waits. For a task whose lock calls are probed, it
 * also says when the call blocks and where.
 */
#pragma once

#include "source/kernel/recorder.h"

struct futex_config {
	unsigned int types;
	/* Send EVENT_STACK for probed calls. Uncounted waits have their stacks in any case. */
	bool want_stacks;
	/* Leave out the processes that map no probed library. */
	bool only_probed;
	/* The calls that pass through the preload library are counted there. */
	bool interposer;
};

/*
 * Adds it to the recorder's stream, before any other spec. Sets info.has_sleeps, unless this kernel
 * has no events for system calls.
 */
void futex_producer_add(struct recorder *recorder, const struct futex_config *config);
