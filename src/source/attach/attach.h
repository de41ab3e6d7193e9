/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Gets perf events onto every thread of the targets exactly once, while threads come and go. It
 * reaches the kernel only through struct attach_ops and the stream's struct proc_ops.
 *
 * An int is 0 or a negative errno. Nothing here may be called from within a round of the merge, but
 * for the two attach_on_*() functions.
 */
#pragma once

#include "source/kernel/targets.h"
#include "source/stream/stream.h"

struct attach_ops {
	/* Opens the events from number `first` on. -ESRCH says that the task is gone. */
	int (*open_events)(void *context, const struct stream_task *task, size_t first);
	/*
	 * Opens one more inherited event, which records each time that a task gets a CPU. Its
	 * records carry *id, which is 0 after a failure and higher for each later marker.
	 */
	void *(*open_marker)(void *context, uint32_t tid, uint64_t *id);
	void (*close_marker)(void *context, void *marker);
	/* Tells the user that a thread that turned up during the run cannot be traced. */
	void (*report)(void *context, uint32_t tid, int error);
	/* These two may be NULL. Tells the in-kernel filter of a target, before its threads are
	 * listed. */
	void (*select)(void *context, struct choice choice);
	/* False while the filter does all the work, so that nothing has to be inherited. */
	bool (*needs_threads)(void *context);
};

struct attach;

/* `command_pid` is a task that forks nothing before the start, or 0. */
struct attach *attach_create(struct stream *stream, const struct attach_ops *ops, void *context,
			     uint32_t command_pid);
void attach_destroy(struct attach *attach);

/* Attaches to all of a process's threads, or to one. A task that is gone is no error. */
int attach_choice(struct attach *attach, struct choice choice);
/* Gives the forks that may be under way a moment to end. Call it just before the start. */
int attach_settle(struct attach *attach);
/* During the run: attaches to those that are not traced yet. False if some are left for later. */
bool attach_newcomers(struct attach *attach, const struct choice *choices, size_t count);
/* Opens the events from number `first` on, which are new, on every task. */
void attach_add_events(struct attach *attach, size_t first);

/* A task has been born. `parent` is NULL if its fork was not recorded. */
void attach_on_birth(struct attach *attach, struct stream_task *parent, struct stream_task *child,
		     uint64_t time_ns);
/* A task has written a record through the marker with this id. */
void attach_on_marker(struct attach *attach, struct stream_task *task, uint64_t id);

/* After each round: attaches to the children that may lack events. */
void attach_keep_up(struct attach *attach);
/*
 * Now and then, and at the end: closes the markers that have served. Marks the run incomplete if a
 * thread got its events late and may have locked before.
 */
void attach_review(struct attach *attach);
