/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Keeps track of which tasks have inherited all the events. For this folder only.
 *
 * A child inherits its parent's events early in fork(), and the kernel records its birth at the
 * end, any time later. So if events are opened on a thread that is not asleep, that thread may be
 * in the middle of a fork, and its next child may lack them: that child is "unconfirmed".
 *
 * Such a parent gets a marker, an event that is opened after all the others. A child that writes
 * through an inherited marker has everything. Any other gets events of its own, and the rings drop
 * the duplicates from those that it did inherit.
 */
#pragma once

#include "source/attach/attach.h"

struct attach {
	struct stream *stream;
	const struct attach_ops *ops;
	void *context;
	uint32_t command_pid;
	/* Of each task's struct inheritance. */
	size_t slot;

	struct marker *markers;
	size_t marker_count;
	/* Markers from this id on were opened after the newest event. */
	uint64_t current_marker_id;
	/* The number of the first event that was added after the start, or 0. */
	size_t first_late_event;
	/* By tid. One that has got events of its own stays while it may have missed something. */
	struct map unconfirmed;
	size_t unattached_count;

	/* The pids, as keys, of the processes that may have threads that splat has not heard of. */
	struct map unverified;
	/* The process that is being attached to after the start; or 0. */
	uint32_t newcomer_pid;

	bool has_told_late_thread;
	bool has_told_churn;
	bool has_told_newcomer;
};

static inline bool inherit_is_needed(const struct attach *attach)
{
	return !attach->ops->needs_threads || attach->ops->needs_threads(attach->context);
}

/* Opens all events on a task. Returns 0, also if it is gone, or a negative errno. */
int inherit_attach(struct attach *attach, struct stream_task *task);
/* Gives the unconfirmed children events of their own. Returns whether there were any. */
bool inherit_attach_unconfirmed(struct attach *attach);
/* Looks at the threads that may be in a fork. Returns whether one still may be. */
bool inherit_check_forks(struct attach *attach);
