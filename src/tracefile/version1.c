// SPDX-License-Identifier: GPL-2.0
#include "tracefile/version1.h"

void version1_complete_stream(struct stream_info *info)
{
	info->has_counts = info->engine != ENGINE_FUTEX;
	/* Even the futex engine left out the sleeps that it did not take for lock waits. */
	info->has_sleeps = false;
}

static uint16_t uprobe_flags(const struct probe_cost *cost, const struct event *event)
{
	/* An exit was single-stepped, unless a return probe made it about as cheap as a call. */
	bool exits_were_stepped = cost->hold_ns / 3 > cost->event_ns / 2;

	if (event->kind == EVENT_CALL)
		return (event->flags & EVENT_MUTEX_ADAPTIVE) || event->op == OP_SPIN_LOCK
			       ? EVENT_MAY_SPIN
			       : 0;
	/* The exits of pthread_mutex_lock itself were probed on jumps. */
	if (event->kind == EVENT_RETURN && event->op == OP_MUTEX_LOCK &&
	    !(event->flags & EVENT_SHARED_EXIT))
		return exits_were_stepped ? EVENT_CHEAP : 0;
	return 0;
}

void version1_complete_event(const struct stream_info *info, enum engine *engine,
			     struct event *event)
{
	enum op_action action = op_table[event->op].action;
	bool is_contention = event->kind == EVENT_WAIT || event->kind == EVENT_WAIT_END ||
			     event->kind == EVENT_HANDOVER || event->kind == EVENT_OWNER;

	if (event->kind == EVENT_ENGINE)
		*engine = event->engine;
	else if (*engine == ENGINE_UPROBE)
		event->flags |= uprobe_flags(&info->cost, event);
	else if (event->kind == EVENT_CALL && action != ACTION_ACQUIRE && action != ACTION_RELEASE)
		event->flags |= EVENT_COSTLESS;
	else if (*engine == ENGINE_FUTEX && is_contention)
		event->flags |= EVENT_UNCOUNTED;
}
