/* SPDX-License-Identifier: GPL-2.0 */
/* What --on-threshold does at a hit. */
#pragma once

#include "cli/options.h"
#include "cli/signals.h"
#include "source/writer.h"

struct action_context {
	const struct options *options;
	const struct signals *signals;
	struct names *names;
	const struct stream_info *stream;
	/* NULL unless options_keep_history(). */
	const struct history *history;
	uint64_t now_ns;
	/* The shell's stdout; -1 for splat's own. */
	int stdout_fd;
};

/* Each returns 0, or a negative errno after reporting it. */

/* Whether the files that the actions would write can be written; changes nothing. */
int actions_check(const struct options *options, const char *input);
/* Runs them all in order, whichever fails. `hit` is NULL at a stop without one: then only -t acts.
 */
int actions_run(const struct action_context *context, const struct explanation *hit);
