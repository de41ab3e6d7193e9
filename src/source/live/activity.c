// SPDX-License-Identifier: GPL-2.0
#include "source/live/activity.h"

#include <inttypes.h>
#include <string.h>

#include "base/mem.h"
#include "source/live/kallsyms.h"
#include "source/live/locks.h"

/* The bits of sched_switch's prev_state. The next one up marks a task that was preempted. */
#define STATE_UNINTERRUPTIBLE 0x02
#define STATE_DEAD_OR_ZOMBIE 0x30
#define STATE_NOT_RUNNING 0xff
#define BLOCKING_SWITCH_FILTER "prev_state & 255"

struct activity {
	struct kallsyms *symbols;
	/* From a function's address to its text_id. */
	struct map functions;
};

enum switch_field {
	SWITCH_PREV_COMM,
	SWITCH_PREV_PRIO,
	SWITCH_PREV_STATE,
	SWITCH_NEXT_COMM,
	SWITCH_NEXT_TID,
	SWITCH_NEXT_PRIO,
};

enum wakeup_field {
	WAKEUP_COMM,
	WAKEUP_TID,
	WAKEUP_PRIO,
	WAKEUP_CPU,
};

static void emit(struct live *live, const struct decoded *decoded, struct event *event)
{
	const struct live_task *task = roster_get(&live->roster, decoded->tid);

	if (decoded->entry->time_ns < live->source.info.start_ns)
		return;
	event->time_ns = decoded->entry->time_ns;
	event->pid = task ? task->pid : 0;
	event->tid = decoded->tid;
	event->cpu = decoded->entry->cpu;
	live_emit(live, event);
}

static text_id field_text(struct live *live, const struct decoded *decoded, size_t field)
{
	size_t size;
	const char *text = decoded_text(decoded, field, &size);

	return names_add_text(live->names, text, size);
}

static text_id function_text(struct live *live, uint64_t address)
{
	text_id *known = map_get(&live->activity->functions, address, 0);

	if (!known) {
		AUTO_FREE char *number = mem_printf("%#" PRIx64, address);
		const char *name = kallsyms_find(live->activity->symbols, address) ?: number;

		known = mem_alloc(1, sizeof(*known));
		*known = names_add_text(live->names, name, strlen(name));
		map_put(&live->activity->functions, address, 0, known);
	}
	return *known;
}

static enum switch_state switch_state(uint64_t state)
{
	if (!(state & STATE_NOT_RUNNING))
		return SWITCH_PREEMPTED;
	if (state & STATE_DEAD_OR_ZOMBIE)
		return SWITCH_DEAD;
	return state & STATE_UNINTERRUPTIBLE ? SWITCH_UNINTERRUPTIBLE : SWITCH_SLEEPING;
}

static void take_switch(struct live *live, const struct decoded *decoded)
{
	if (decoded->entry->stream == LOST_STACKS) {
		locks_take_stack(live, decoded, STACK_AT_SWITCH);
		return;
	}

	struct event event = { .kind = EVENT_SWITCH };

	event.sched.tid = (uint32_t)decoded->values[SWITCH_NEXT_TID];
	event.sched.comm = field_text(live, decoded, SWITCH_NEXT_COMM);
	event.sched.prio = (int32_t)decoded->values[SWITCH_NEXT_PRIO];
	event.sched.cpu = decoded->entry->cpu;
	event.sched.prev_comm = field_text(live, decoded, SWITCH_PREV_COMM);
	event.sched.prev_prio = (int32_t)decoded->values[SWITCH_PREV_PRIO];
	event.sched.prev_state = switch_state(decoded->values[SWITCH_PREV_STATE]);
	emit(live, decoded, &event);
}

static void take_wakeup(struct live *live, const struct decoded *decoded)
{
	struct event event = { .kind = EVENT_WAKEUP };

	event.sched.tid = (uint32_t)decoded->values[WAKEUP_TID];
	event.sched.comm = field_text(live, decoded, WAKEUP_COMM);
	event.sched.prio = (int32_t)decoded->values[WAKEUP_PRIO];
	event.sched.cpu = (uint16_t)decoded->values[WAKEUP_CPU];
	emit(live, decoded, &event);
}

static void enter_irq(struct live *live, const struct decoded *decoded, enum irq_kind kind,
		      text_id name)
{
	struct event event = { .kind = EVENT_IRQ_ENTER,
			       .irq = { kind, (uint32_t)decoded->values[0], name } };

	emit(live, decoded, &event);
}

static void take_irq_entry(struct live *live, const struct decoded *decoded)
{
	enter_irq(live, decoded, IRQ_HARD, field_text(live, decoded, 1));
}

/* It is named after its event: "local_timer". */
static void take_vector_entry(struct live *live, const struct decoded *decoded)
{
	const char *name = decoded->format->name;

	enter_irq(live, decoded, IRQ_HARD,
		  names_add_text(live->names, name, strlen(name) - strlen("_entry")));
}

static void take_irq_exit(struct live *live, const struct decoded *decoded)
{
	emit(live, decoded, &(struct event){ .kind = EVENT_IRQ_EXIT, .irq.kind = IRQ_HARD });
}

static void take_softirq_entry(struct live *live, const struct decoded *decoded)
{
	static const char *const names[] = { "HI",	 "TIMER",   "NET_TX", "NET_RX",	 "BLOCK",
					     "IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU" };
	const char *name = decoded->values[0] < ARRAY_SIZE(names) ? names[decoded->values[0]] : "?";

	enter_irq(live, decoded, IRQ_SOFT, names_add_text(live->names, name, strlen(name)));
}

static void take_softirq_exit(struct live *live, const struct decoded *decoded)
{
	emit(live, decoded, &(struct event){ .kind = EVENT_IRQ_EXIT, .irq.kind = IRQ_SOFT });
}

static void take_nmi(struct live *live, const struct decoded *decoded)
{
	struct event event = { .kind = EVENT_NMI };

	event.irq.name = function_text(live, decoded->values[0]);
	event.irq.duration_ns = decoded->values[1];
	emit(live, decoded, &event);
}

static void take_work_start(struct live *live, const struct decoded *decoded)
{
	emit(live, decoded,
	     &(struct event){ .kind = EVENT_WORK,
			      .irq.name = function_text(live, decoded->values[0]) });
}

static void take_work_end(struct live *live, const struct decoded *decoded)
{
	emit(live, decoded, &(struct event){ .kind = EVENT_WORK });
}

static const struct trace_format switch_format = {
	"sched_switch",
	take_switch,
	{ "prev_comm", "prev_prio", "prev_state", "next_comm", "next_pid", "next_prio" },
};

/* Unlike sched_waking, this one never comes before the task has left its CPU. */
static const struct trace_format wakeup_format = {
	"sched_wakeup",
	take_wakeup,
	{ "comm", "pid", "prio", "target_cpu" },
};

static const struct trace_format nmi_format = {
	"nmi_handler",
	take_nmi,
	{ "handler", "delta_ns" },
};

#define VECTOR(name)                                                               \
	{                                                                          \
		"irq_vectors", { name "_entry", take_vector_entry, { "vector" } }, \
		{                                                                  \
			name "_exit", take_irq_exit                                \
		}                                                                  \
	}

/* A beginning is of no use without its end. */
static const struct span {
	const char *system;
	struct trace_format begin, end;
} spans[] = {
	{ "irq",
	  { "irq_handler_entry", take_irq_entry, { "irq", "name" } },
	  { "irq_handler_exit", take_irq_exit } },
	{ "irq",
	  { "softirq_entry", take_softirq_entry, { "vec" } },
	  { "softirq_exit", take_softirq_exit } },
	{ "workqueue",
	  { "workqueue_execute_start", take_work_start, { "function" } },
	  { "workqueue_execute_end", take_work_end } },
	VECTOR("local_timer"),
	VECTOR("reschedule"),
	VECTOR("call_function"),
	VECTOR("call_function_single"),
	VECTOR("irq_work"),
};

/* Returns the event's id, or 0 if it cannot be had. */
static int add_event(struct live *live, const char *system, const struct trace_format *format)
{
	int id = formats_add(live->formats, system, format);

	return id > 0 && !instance_enable(live->instance, system, format->name) ? id : 0;
}

void activity_add_events(struct live *live)
{
	int switch_id = add_event(live, "sched", &switch_format);

	if (!switch_id)
		return;
	live->source.info.has_sched = true;
	live->activity = mem_alloc(1, sizeof(*live->activity));
	live->activity->symbols = kallsyms_create("/proc/kallsyms");
	add_event(live, "sched", &wakeup_format);
	add_event(live, "nmi", &nmi_format);
	for (size_t i = 0; i < ARRAY_SIZE(spans); i++) {
		if (add_event(live, spans[i].system, &spans[i].end))
			add_event(live, spans[i].system, &spans[i].begin);
	}
	if (live->config.want_stacks)
		locks_add_spec(live, (struct perf_spec){ .id = switch_id,
							 .filter = BLOCKING_SWITCH_FILTER,
							 .stack_bytes = locks_stack_bytes(live),
							 .rings = RINGS_STACKS });
}

void activity_destroy(struct activity *activity)
{
	if (!activity)
		return;
	kallsyms_destroy(activity->symbols);
	map_clear(&activity->functions, free);
	free(activity);
}
