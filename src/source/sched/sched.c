// SPDX-License-Identifier: GPL-2.0
#include "source/sched/sched.h"

#include "base/mem.h"
#include "source/sched/sched_events.h"
#include "source/stream/interposer.h"

#define BLOCKING_SWITCH_FILTER "prev_state & 255"

struct sched_producer {
	struct producer producer;
	struct recorder *recorder;
	struct sched_decoder decoder;
};

static void take_stack(struct sched_producer *sched, const struct trace_fields *fields,
		       const struct tep_record *record)
{
	struct stream *stream = sched->producer.stream;
	const struct ring_entry *entry = record_entry(record);
	struct event event = { .kind = EVENT_STACK, .stack.reason = STACK_AT_SWITCH };
	/* A task still leaves the CPU after its exit, and must not be taken for a new one. */
	const struct stream_task *task = task_table_get(&stream->tasks, entry->tid);

	/* Most of a machine's threads have nothing to do with the locks that are traced. */
	if (!entry->has_stack || !task || (sched->recorder->targets.is_system && !task->has_locked))
		return;
	task = recorder_begin_event(sched->recorder, fields, record, &event);
	if (!task)
		return;

	struct stack_sample sample = stream_task_sample(stream, task, &entry->stack);

	event.stack.id = spaces_unwind(stream->spaces, task->pid, &sample, true, NULL);
	if (stream->source.info.engine == ENGINE_PRELOAD)
		event.stack.id = interposer_hide(stream->names, event.stack.id, NULL);
	if (event.stack.id)
		stream_emit(stream, &event);
}

static void take_event(const struct trace_fields *fields, const struct tep_record *record,
		       struct event *event)
{
	struct sched_producer *sched = container_of(fields->owner, struct sched_producer, decoder);
	struct stream *stream = sched->producer.stream;

	if (record_entry(record)->stream == LOST_STACKS) {
		take_stack(sched, fields, record);
		return;
	}
	event->tid = record_tid(fields, record);

	const struct stream_task *task = task_table_get(&stream->tasks, event->tid);

	event->time_ns = record->ts;
	event->pid = task ? task->pid : 0;
	event->cpu = (uint16_t)record->cpu;
	if (record->ts >= stream->source.info.start_ns)
		stream_emit(stream, event);
	if (record_entry(record)->has_stack)
		take_stack(sched, fields, record);
}

static void sched_destroy(struct producer *producer)
{
	struct sched_producer *sched = container_of(producer, struct sched_producer, producer);

	map_clear(&sched->decoder.functions, free);
	free(sched);
}

/* Returns the event's id, or 0 if it cannot be had. */
static int enable(struct sched_producer *sched, const struct tracepoint *event)
{
	struct recorder *recorder = sched->recorder;
	int id = recorder_add_handler(recorder, NULL, event, &sched->decoder);

	return id > 0 && !instance_enable(recorder->instance, event->system, event->name) ? id : 0;
}

static bool use_filter(struct sched_producer *sched, bool want_stacks)
{
	struct recorder *recorder = sched->recorder;

	recorder_add_filter_handler(recorder, FILTER_SWITCH, &sched_switch_event, &sched->decoder);
	recorder_add_filter_handler(recorder, FILTER_WAKEUP, &sched_wakeup_event, &sched->decoder);
	if (want_stacks)
		filter_add_switch_stacks(recorder->events.filter);
	return true;
}

/* Returns false if this kernel has no event for switches. */
static bool use_instance(struct sched_producer *sched, bool want_stacks)
{
	struct recorder *recorder = sched->recorder;
	int switch_id = enable(sched, &sched_switch_event);

	if (!switch_id)
		return false;
	enable(sched, &sched_wakeup_event);
	if (want_stacks)
		task_events_add_spec(&recorder->events,
				     (struct perf_spec){ switch_id, BLOCKING_SWITCH_FILTER,
							 recorder_stack_bytes(recorder),
							 RINGS_STACKS });
	return true;
}

/* This and the first look-up, which sorts them, take longer than a round of reading rings may. */
static void read_kernel_symbols(struct tep_handle *tep)
{
	AUTO_FCLOSE FILE *file = fopen("/proc/kallsyms", "re");
	AUTO_FREE char *text = NULL;
	size_t size = 0;

	if (file && getdelim(&text, &size, '\0', file) > 0)
		tep_parse_kallsyms(tep, text);
	tep_find_function(tep, 0);
}

int sched_producer_add(struct recorder *recorder, bool want_stacks)
{
	static const struct producer_ops ops = { .destroy = sched_destroy };
	struct stream *stream = recorder->producer.stream;

	if (!recorder->shares_tids) {
		log_notice(
			"in a PID namespace the scheduler's events cannot be matched to tasks, so what holders do is unknown; run splat outside for that");
		return 0;
	}

	int error = recorder_use_instance(recorder, LOST_KERNEL);

	if (error)
		return error;

	struct sched_producer *sched = mem_alloc(1, sizeof(*sched));

	sched->recorder = recorder;
	sched->decoder =
		(struct sched_decoder){ stream->names, tracepoints_tep(recorder->tracepoints),
					take_event };
	stream_add_producer(stream, &sched->producer, &ops);
	stream->source.info.has_sched = recorder->events.filter ? use_filter(sched, want_stacks)
								: use_instance(sched, want_stacks);
	if (!stream->source.info.has_sched)
		return 0;
	read_kernel_symbols(sched->decoder.tep);
	/* A beginning is of no use without its end. */
	for (const struct sched_span *span = sched_spans; span < sched_spans + sched_span_count;
	     span++) {
		if (!span->end.name || enable(sched, &span->end))
			enable(sched, &span->begin);
	}
	return 0;
}
