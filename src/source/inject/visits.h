/* SPDX-License-Identifier: GPL-2.0 */
/* Brings the preload library into running processes, and takes their calls away from it again. */
#pragma once

#include "source/inject/process.h"

/* Zeroed, it has none. An int is 0, or a negative errno after reporting it. */
struct visits {
	struct visit {
		struct live_process process;
		/* Its calls have been bound, and its program still runs. */
		bool is_on;
	} * all;
	size_t count;
};

/* Adds a process if it is fit for a visit. Changes nothing in it. */
int visits_add(struct visits *visits, uint32_t pid);
/* `library` is the library's path, and `channel_fd` the memory to share with it. */
int visits_begin(struct visits *visits, const char *library, int channel_fd);
/* A process whose program has ended since the last call, or 0. */
uint32_t visits_next_ended(struct visits *visits, bool *has_execed);
/* Call it after closing the channel. False if calls went uncounted. Safe to call twice. */
bool visits_end(struct visits *visits);
