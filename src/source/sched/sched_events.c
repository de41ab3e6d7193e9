// SPDX-License-Identifier: GPL-2.0
#include "source/sched/sched_events.h"

#include <inttypes.h>

#include "arch/arch.h"
#include "base/mem.h"

static int take(const struct trace_fields *fields, const struct tep_record *record,
		struct event event)
{
	((struct sched_decoder *)fields->owner)->take(fields, record, &event);
	return 0;
}

static text_id text_of(const struct trace_fields *fields, const struct tep_record *record,
		       size_t field)
{
	return trace_text(fields, record, field, ((struct sched_decoder *)fields->owner)->names);
}

static text_id constant_text(const struct trace_fields *fields, const char *text, size_t length)
{
	return names_add_text(((struct sched_decoder *)fields->owner)->names, text, length);
}

static text_id function_of(const struct trace_fields *fields, const struct tep_record *record,
			   size_t field)
{
	struct sched_decoder *decoder = fields->owner;

	if (fields->at[field].kind != TRACE_NUMBER)
		return text_of(fields, record, field);

	uint64_t address = trace_number(fields, record, field);
	text_id *known = map_get(&decoder->functions, address, 0);

	if (!known) {
		AUTO_FREE char *number = mem_printf("%#" PRIx64, address);
		const char *name =
			address && tep_find_function_address(decoder->tep, address) == address
				? tep_find_function(decoder->tep, address)
				: number;

		known = mem_alloc(1, sizeof(*known));
		*known = constant_text(fields, name, strlen(name));
		map_put(&decoder->functions, address, 0, known);
	}
	return *known;
}

static enum switch_state switch_state(uint64_t state)
{
	if (!(state & TASK_STATE_NOT_RUNNING))
		return SWITCH_PREEMPTED;
	if (state & TASK_STATE_DEAD)
		return SWITCH_DEAD;
	return state & TASK_STATE_UNINTERRUPTIBLE ? SWITCH_UNINTERRUPTIBLE : SWITCH_SLEEPING;
}

TRACE_HANDLER(sched_switch_handler)
{
	enum {
		PREV_COMM,
		PREV_TID,
		PREV_PRIO,
		PREV_STATE,
		NEXT_COMM,
		NEXT_TID,
		NEXT_PRIO
	};
	struct event event = { .tid = (uint32_t)trace_number(context, record, PREV_TID),
			       .kind = EVENT_SWITCH };

	event.sched.tid = (uint32_t)trace_number(context, record, NEXT_TID);
	event.sched.comm = text_of(context, record, NEXT_COMM);
	event.sched.prio = (int32_t)trace_number(context, record, NEXT_PRIO);
	event.sched.cpu = (uint16_t)record->cpu;
	event.sched.prev_comm = text_of(context, record, PREV_COMM);
	event.sched.prev_prio = (int32_t)trace_number(context, record, PREV_PRIO);
	event.sched.prev_state = switch_state(trace_number(context, record, PREV_STATE));
	return take(context, record, event);
}

TRACE_HANDLER(sched_wakeup_handler)
{
	enum {
		COMM,
		TID,
		PRIO,
		CPU
	};
	struct event event = { .kind = EVENT_WAKEUP };

	event.sched.tid = (uint32_t)trace_number(context, record, TID);
	event.sched.comm = text_of(context, record, COMM);
	event.sched.prio = (int32_t)trace_number(context, record, PRIO);
	event.sched.cpu = (uint16_t)trace_number(context, record, CPU);
	return take(context, record, event);
}

/* Each such event has its number as its first field. */
static int enter_irq(const struct trace_fields *fields, const struct tep_record *record,
		     enum irq_kind kind, text_id name)
{
	return take(
		fields, record,
		(struct event){ .kind = EVENT_IRQ_ENTER,
				.irq = { kind, (uint32_t)trace_number(fields, record, 0), name } });
}

TRACE_HANDLER(irq_entry_handler)
{
	return enter_irq(context, record, IRQ_HARD, text_of(context, record, 1));
}

/* It is named after its event: "local_timer". */
TRACE_HANDLER(vector_entry_handler)
{
	const char *name = ((const struct trace_fields *)context)->tracepoint->name;

	return enter_irq(context, record, IRQ_HARD,
			 constant_text(context, name, strlen(name) - strlen("_entry")));
}

TRACE_HANDLER(irq_exit_handler)
{
	return take(context, record,
		    (struct event){ .kind = EVENT_IRQ_EXIT, .irq.kind = IRQ_HARD });
}

TRACE_HANDLER(softirq_entry_handler)
{
	static const char *const names[] = { "HI",	 "TIMER",   "NET_TX", "NET_RX",	 "BLOCK",
					     "IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU" };
	uint64_t vector = trace_number(context, record, 0);
	const char *name = vector < ARRAY_SIZE(names) ? names[vector] : "?";

	return enter_irq(context, record, IRQ_SOFT, constant_text(context, name, strlen(name)));
}

TRACE_HANDLER(softirq_exit_handler)
{
	return take(context, record,
		    (struct event){ .kind = EVENT_IRQ_EXIT, .irq.kind = IRQ_SOFT });
}

TRACE_HANDLER(nmi_handler)
{
	return take(context, record,
		    (struct event){ .kind = EVENT_NMI,
				    .irq = { .name = function_of(context, record, 0),
					     .duration_ns = trace_number(context, record, 1) } });
}

TRACE_HANDLER(work_start_handler)
{
	return take(
		context, record,
		(struct event){ .kind = EVENT_WORK, .irq.name = function_of(context, record, 0) });
}

TRACE_HANDLER(work_end_handler)
{
	return take(context, record, (struct event){ .kind = EVENT_WORK });
}

const struct tracepoint sched_switch_event = {
	"sched",
	"sched_switch",
	sched_switch_handler,
	{ "prev_comm", "prev_pid", "prev_prio", "prev_state", "next_comm", "next_pid",
	  "next_prio" },
};

/* Unlike sched_waking, this one never comes before the task has left its CPU. */
const struct tracepoint sched_wakeup_event = {
	"sched", "sched_wakeup", sched_wakeup_handler, { "comm", "pid", "prio", "target_cpu" }
};

/* clang-format off */
#define VECTOR(system, name, field) \
	{ { system, name "_entry", vector_entry_handler, { field } }, \
	  { system, name "_exit", irq_exit_handler } },

const struct sched_span sched_spans[] = {
	{ { "nmi", "nmi_handler", nmi_handler, { "handler", "delta_ns" } } },
	{ { "irq", "irq_handler_entry", irq_entry_handler, { "irq", "name" } },
	  { "irq", "irq_handler_exit", irq_exit_handler } },
	{ { "irq", "softirq_entry", softirq_entry_handler, { "vec" } },
	  { "irq", "softirq_exit", softirq_exit_handler } },
	{ { "workqueue", "workqueue_execute_start", work_start_handler, { "function" } },
	  { "workqueue", "workqueue_execute_end", work_end_handler } },
	ARCH_VECTORS(VECTOR)
};
/* clang-format on */

const size_t sched_span_count = ARRAY_SIZE(sched_spans);
