/* SPDX-License-Identifier: GPL-2.0 */
/* What --on-threshold does at a hit. */
#pragma once

#include "cli/options.h"
#include "cli/outfile.h"
#include "cli/signals.h"
#include "tracefile/writer.h"

struct action_context {
	const struct signals *signals;
	struct names *names;
	const struct stream_info *stream;
	/* NULL unless options_keep_history(). */
	const struct history *history;
	uint64_t now_ns;
	/* The shell's stdout; -1 for splat's own. */
	int stdout_fd;
	/* Where every event is being written, if it is open. */
	const struct outfile *whole_trace;
	/* On the clock, or UNKNOWN: when to stop waiting for a shell or for a reader. */
	uint64_t deadline_ns;
};

struct actions;

struct actions *actions_create(const struct options *options);
void actions_destroy(struct actions *actions);

/* Each returns 0, or a negative errno after reporting it. */

/* Whether the files that the actions would write can be written; changes nothing. */
int actions_check(const struct options *options, const char *input);
/*
 * Runs them all in order, whichever fails. `hit` is NULL at a stop without one: then only -t acts.
 * A signal to stop ends a shell, and with it the hit's actions. The deadline only puts them off:
 * call actions_resume() before the next hit.
 */
int actions_run(struct actions *actions, const struct action_context *context,
		const struct explanation *hit);
/* Goes on with those that were put off, if any. */
int actions_resume(struct actions *actions, const struct action_context *context);
/* For a trace that has been written to `path`: says so if it names tasks that were not traced. */
void actions_tell_of_bystanders(const struct stream_info *stream, const char *path);
