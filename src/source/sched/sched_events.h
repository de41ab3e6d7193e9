/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The handlers of the scheduler's and the interrupts' events. Live runs and other recorders' files
 * both come here. Each handler's owner is a struct sched_decoder.
 */
#pragma once

#include "base/map.h"
#include "model/event.h"
#include "source/stream/tracepoints.h"

/* The bits of sched_switch's prev_state. With none of these set, the task was preempted. */
#define TASK_STATE_UNINTERRUPTIBLE 0x02
#define TASK_STATE_DEAD 0x30
#define TASK_STATE_NOT_RUNNING 0xff

struct sched_decoder {
	struct names *names;
	/* Has the kernel's symbols. Unused where the records give functions by name. */
	struct tep_handle *tep;
	/* Takes an event that still lacks its time, its task and its CPU. */
	void (*take)(const struct trace_fields *fields, const struct tep_record *record,
		     struct event *event);
	/* From a function's address to its text_id. Free the values. */
	struct map functions;
};

/* Something that begins and ends, or with no end.name a single event. */
struct sched_span {
	struct tracepoint begin, end;
};

extern const struct tracepoint sched_switch_event, sched_wakeup_event;
/* All the others. */
extern const struct sched_span sched_spans[];
extern const size_t sched_span_count;
