/* SPDX-License-Identifier: GPL-2.0 */
/* One run of top, hist, trace or report: a source feeds the model, and views show it. */
#pragma once

#include "analysis/repeats.h"
#include "analysis/watch.h"
#include "cli/actions.h"
#include "cli/command.h"
#include "cli/cutoff.h"
#include "cli/display.h"
#include "cli/lock_filter.h"
#include "cli/outfile.h"
#include "cli/printer.h"
#include "cli/trace_sites.h"
#include "tracefile/writer.h"

/* Returns the exit status. */
int run_main(const struct options *options);

/* What follows is shared by run.c, start.c, feed.c and advice.c. */

struct run {
	const struct options *options;
	/* The trace being read; NULL for a live run. */
	const char *input;
	struct signals signals;
	struct identity identity;
	struct display *display;
	struct names *names;
	struct source *source;
	struct cutoff cutoff;
	struct command *command;
	struct lock_filter *lock_filter;
	/* Zeroed unless a trace is read with wrappers of the user's. */
	struct trace_sites sites;
	struct model *model;
	struct watch *watch;
	struct actions *actions;

	/* For trace and -D. */
	struct outfile trace;
	struct writer *writer;
	/* Unless the trace goes to a regular file: its reader may be slow. */
	struct printer *trace_printer;
	struct history *history;

	/* In the events' time: the figures cover from_ns up to end_ns, which is UNKNOWN until a
	 * stop. */
	uint64_t from_ns;
	uint64_t end_ns;
	uint64_t next_refresh_ns;
	/* When the command's own process ended, or 0. The run goes on while it has descendants. */
	uint64_t command_end_ns;
	bool follows_descendants;
	/* The targets' CPU time before from_ns. */
	uint64_t cpu_before_ns;
	uint64_t filter_before_ns;
	struct run_status status;
	/* The output, if it is a pipe. */
	int pipe_fd;
	bool stopping;
	/* The source has given its last event. */
	bool drained;
	/* The source sends counts and holds as sums. */
	bool is_summed;
	/* The source was left unread because the output's reader was behind. */
	bool was_held_up;
	/* When the source was last read, and the longest time between two reads. */
	uint64_t read_ns;
	uint64_t longest_pause_ns;
	/* The signal that stopped the run, or 0. */
	int stop_signal;
	bool interrupted;
	bool skip_backlog;
	/* A hit has ended the run: later events are not looked at. */
	bool halted;
	bool any_hit;
	/* The run goes on after that, and its report is still written. */
	bool action_failed;
	size_t hits_without_actions;
	struct explanation *explanation;
	struct repeats repeats;
	/* Filled at the end. The inspector may be NULL. */
	struct hang open_waits;
	struct inspector *inspector;
	/* The first error: a negative errno that has been reported. */
	int error;
};

/* start.c. Opens outputs and the source, and starts the command. Returns 0 or a reported error. */
int run_start(struct run *run);

/* engines.c. Builds the live source, and forks the command but does not start it. Likewise. */
int engine_open(struct run *run, bool want_stacks, bool want_sched);

/* feed.c: what becomes of each event. */

void feed_create_model(struct run *run);
struct event_sink feed_sink(struct run *run);
/* No event before now_ns is still to come. */
void feed_advance(struct run *run, uint64_t now_ns);
/* No event is to come at all. */
void feed_finish(struct run *run);
/* The run so far; it points into `run`. */
struct snapshot feed_snapshot(struct run *run);
/* Runs the actions that are due once the probes are gone. */
void feed_act(struct run *run);

/* last_look.c. Fills run->open_waits, and takes a deadlock among them for the run's hit. */
void open_waits_find(struct run *run);

/* advice.c. The notices that follow the result: what it lacks, and what to try next. */
void advice_give(const struct run *run);

static inline void run_keep_error(struct run *run, int error)
{
	run->error = run->error ? run->error : error;
}
