/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A visit is one run of splat on a process that was started without the library. splat has one of
 * its threads load the library and call it. The library is never unloaded, since threads may be
 * asleep inside it, and serves all later visits too.
 */
#pragma once

#include "preload/channel.h"

enum visit_step {
	/* Takes the channel, and binds the process's lock calls to the library. */
	VISIT_BEGIN,
	/* Gives them back to the C library, unless another visit has begun. */
	VISIT_END,
};

enum visit_result {
	VISIT_UNANSWERED,
	VISIT_DONE,
	VISIT_TAKEN,
	VISIT_PRELOADED,
	VISIT_OLD_LIBC,
	VISIT_NO_CHANNEL,
	VISIT_CANNOT_BIND,
};

struct visit_request {
	uint32_t step;
	uint32_t result;
	/* With VISIT_NO_CHANNEL, an errno. */
	uint32_t error;
	/* As splat knows the process. */
	uint32_t pid;
	/* The address of the loader's dl_load_lock, which the calling thread holds. */
	uint64_t load_lock;
	/*
	 * The library makes this pair and reads the first without waiting. splat stops it on the
	 * way into that call, and sends the channel's descriptor through a copy of the second.
	 */
	int32_t sockets[2];
};

/* The library's ELF header has this as its entry point, so splat finds it in memory alone. */
struct visit_entry {
	uint64_t magic;
	void (*serve)(struct visit_request *request);
	/* Calls go to the library. This and `missed` change only under dl_load_lock. */
	uint32_t is_bound;
	/* How many slots the end of the last visit found that did not lead to the library. */
	uint32_t missed;
};
