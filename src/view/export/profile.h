/* SPDX-License-Identifier: GPL-2.0 */
/* What the folded and pprof formats share: the waits by call chain. */
#pragma once

#include "view/label.h"
#include "view/view.h"

/* Stands at the outer end of a chain that could not be unwound to its end. */
#define PROFILE_CUT "[cut short]"

struct profile_sample {
	const struct chain *chain;
	struct backtrace backtrace;
	/* The frame to show where the backtrace is empty, or else NULL. */
	const char *stand_in;
	/* Raw bytes. */
	const char *process;
	const char *lock;
};

/* The samples add up to the total wait. Each is valid during its call. */
void profile_for_each(const struct snapshot *snapshot, const struct view_options *options,
		      void (*visit)(void *context, const struct profile_sample *sample),
		      void *context);
