// SPDX-License-Identifier: GPL-2.0
#include "source/uprobe/uprobe.h"

#include <errno.h>

#include "base/mem.h"
#include "source/uprobe/calls.h"
#include "source/uprobe/cost.h"
#include "source/uprobe/libraries.h"

/* Enough for the few small frames between a caller and the lock function. */
#define WRAPPER_STACK_BYTES 512
/* Each late group takes grace periods to remove. */
#define MAX_LATE_GROUPS 32
#define GOVERNOR_WINDOW_NS (500 * NS_PER_MS)

struct uprobe {
	struct producer producer;
	struct uprobe_config config;
	struct recorder *recorder;
	struct libraries *libraries;
	size_t late_groups;
	/* The groups that are enabled in the instance, ending with NULL; or NULL. */
	char **enabled_groups;
	size_t enabled_count;

	/* Set only while splat times its own probes, with the events that it opened on itself. */
	struct cost_samples *cost_samples;
	struct perf_events own_events;

	/* What the governor has seen since its window began. */
	uint64_t window_start_ns;
	uint64_t window_events;
	uint64_t window_lost;
	/* When the governor took the probes out, or 0. `drop` brings that moment into the stream.
	 */
	uint64_t dropped_ns;
	struct merge_input drop;
};

enum probe_field {
	FIELD_PROBE,
	FIELD_ARG,
	FIELD_SP,
	FIELD_LOCK,
	FIELD_CALLER,
	FIELD_CALLER2,
	FIELD_WORD,
	FIELD_OWNER,
	FIELD_KIND,
};

static struct uprobe *uprobe_of(struct producer *producer)
{
	return container_of(producer, struct uprobe, producer);
}

static int take_probe(const struct trace_fields *fields, const struct tep_record *record,
		      struct probe_record *probe)
{
	struct uprobe *uprobe = fields->owner;
	const struct ring_entry *entry = record_entry(record);
	bool is_calibration = probe->probe & PROBE_CALIBRATION;
	struct event event = { 0 };

	probe->probe &= ~PROBE_CALIBRATION;
	if ((uprobe->dropped_ns && record->ts >= uprobe->dropped_ns) ||
	    !probe_record_decode(probe, &event))
		return 0;
	if (is_calibration) {
		if (uprobe->cost_samples && record_tid(fields, record) == uprobe->recorder->own_pid)
			cost_samples_add(uprobe->cost_samples, &event, record->ts);
		return 0;
	}
	uprobe->window_events++;

	struct stream_task *task = recorder_begin_event(uprobe->recorder, fields, record, &event);

	if (task)
		calls_send(uprobe->producer.stream, task, probe,
			   entry->has_stack ? &entry->stack : NULL, &event);
	return 0;
}

TRACE_HANDLER(call_handler)
{
	struct probe_record probe = {
		.probe = (uint16_t)trace_number(context, record, FIELD_PROBE),
		.lock = trace_number(context, record, FIELD_LOCK),
		.arg = trace_number(context, record, FIELD_ARG),
		.sp = trace_number(context, record, FIELD_SP),
		.caller = trace_number(context, record, FIELD_CALLER),
		.caller2 = trace_number(context, record, FIELD_CALLER2),
		.word = (uint32_t)trace_number(context, record, FIELD_WORD),
		.owner = (uint32_t)trace_number(context, record, FIELD_OWNER),
		.kind = (uint32_t)trace_number(context, record, FIELD_KIND),
	};

	return take_probe(context, record, &probe);
}

TRACE_HANDLER(return_handler)
{
	struct probe_record probe = {
		.probe = (uint16_t)trace_number(context, record, FIELD_PROBE),
		.arg = trace_number(context, record, FIELD_ARG),
		.sp = trace_number(context, record, FIELD_SP),
	};

	return take_probe(context, record, &probe);
}

/* Their system is the name of each group of probes. */
static const struct tracepoint call_event = {
	NULL,
	PROBE_CALL_EVENT,
	call_handler,
	{ "probe", "arg", "sp", "lock", "caller", "caller2", "word", "owner", "kind" },
};
static const struct tracepoint return_event = {
	NULL, PROBE_RETURN_EVENT, return_handler, { "probe", "arg", "sp" }
};

/* The instance patches every process that maps the file, so only a system-wide run can use it. */
static bool uses_instance(const struct uprobe *uprobe)
{
	return uprobe->recorder->targets.is_system && uprobe->recorder->shares_tids;
}

static int add_event(struct uprobe *uprobe, const char *group, const struct tracepoint *event,
		     uint32_t stack_bytes)
{
	struct recorder *recorder = uprobe->recorder;
	int id = recorder_add_handler(recorder, group, event, uprobe);

	if (id < 0)
		return log_error(id, "cannot read the format of %s/%s; run 'splat doctor'", group,
				 event->name);
	if (!uses_instance(uprobe)) {
		task_events_add_spec(
			&recorder->events,
			(struct perf_spec){ id, .stack_bytes = stack_bytes, .is_probe = true });
		return 0;
	}

	int error = instance_enable(recorder->instance, group, event->name);

	if (error == -EINTR)
		return log_error(error,
				 "cannot enable %s/%s: perf is recording it; end that recording",
				 group, event->name);
	if (error)
		return log_error(error, "cannot enable %s/%s: %s; use --engine futex", group,
				 event->name, strerror(-error));
	return 0;
}

static int add_group(struct uprobe *uprobe, struct library *const *files, size_t count)
{
	struct probe_group group;
	struct probe_request request = { files, count, uprobe->config.types,
					 uprobe->config.exit_probes,
					 .calibration = !uprobe->late_groups };
	int error = session_add_probes(uprobe->recorder->session, &request, &group);

	if (error)
		return error;
	if (uses_instance(uprobe)) {
		uprobe->enabled_groups = mem_resize(uprobe->enabled_groups,
						    uprobe->enabled_count + 2, sizeof(char *));
		uprobe->enabled_groups[uprobe->enabled_count++] = mem_strdup(group.name);
		uprobe->enabled_groups[uprobe->enabled_count] = NULL;
	}
	error = add_event(uprobe, group.name, &call_event,
			  libraries_have_wrappers(uprobe->libraries) ? WRAPPER_STACK_BYTES : 0);
	return error || !group.has_returns ? error
					   : add_event(uprobe, group.name, &return_event, 0);
}

int uprobe_define(struct uprobe *uprobe)
{
	struct library *const *files;
	size_t count = libraries_take_new(uprobe->libraries, &files);
	int error = uses_instance(uprobe) ? recorder_use_instance(uprobe->recorder, LOST_LOCKS)
					  : recorder_prepare_for_probes(uprobe->recorder);

	return error ?: add_group(uprobe, files, count);
}

static void add_late_group(struct uprobe *uprobe, struct library *const *files, size_t count)
{
	struct recorder *recorder = uprobe->recorder;
	struct stream *stream = uprobe->producer.stream;
	size_t first_spec = recorder->events.spec_count;

	tracepoints_begin(recorder->tracepoints, 0);

	int error = add_group(uprobe, files, count);

	if (!error && first_spec < recorder->events.spec_count)
		recorder_open_late(recorder, first_spec);
	/* The probes come to life one by one: until now a lock may show and its unlock not. */
	tracepoints_begin(recorder->tracepoints, error ? UINT64_MAX : clock_now_ns());
	if (error)
		stream->is_incomplete = true;
	else if (stream_has_started(stream))
		stream_notice_missed(
			stream,
			"now probing %s too; its first operations may be missed, which --lib avoids",
			library_path(files[0]));
}

static void uprobe_on_mapping(struct producer *producer, uint32_t pid,
			      const struct mapping *mapping)
{
	struct uprobe *uprobe = uprobe_of(producer);
	struct library *const *files;

	if (uprobe->dropped_ns || uprobe->config.lib_count || uprobe->late_groups > MAX_LATE_GROUPS)
		return;
	libraries_consider(uprobe->libraries, pid, mapping);

	size_t count = libraries_take_new(uprobe->libraries, &files);

	if (!count)
		return;
	if (producer->stream->stop_ns)
		stream_notice_missed(
			producer->stream,
			"%s turned up too late to be probed, so its locks are not counted; name it with --lib",
			library_path(files[0]));
	else if (++uprobe->late_groups > MAX_LATE_GROUPS)
		stream_notice_missed(
			producer->stream,
			"%s and later C libraries are not counted, as %d have turned up since the start; name the one you want with --lib",
			library_path(files[0]), MAX_LATE_GROUPS);
	else
		add_late_group(uprobe, files, count);
}

/* The events stay open for now: closing the last user of an event waits for grace periods. */
int uprobe_measure_cost(struct uprobe *uprobe)
{
	struct recorder *recorder = uprobe->recorder;
	struct cost_samples samples = { 0 };
	int error = uses_instance(uprobe) ? instance_record(recorder->instance, true) : 0;

	for (size_t i = 0; !error && i < recorder->events.spec_count; i++) {
		if (recorder->events.specs[i].is_probe)
			error = perf_open(&recorder->perf, &uprobe->own_events,
					  &recorder->events.specs[i], &(struct perf_task){ 0 });
	}
	error = error ?: perf_connect(&uprobe->own_events);
	if (error)
		return perf_report(&recorder->perf, error, "locks");
	uprobe->cost_samples = &samples;
	cost_measure(&samples, uprobe->producer.stream);
	uprobe->cost_samples = NULL;
	perf_disable(&uprobe->own_events);
	if (uses_instance(uprobe))
		instance_record(recorder->instance, false);
	return 0;
}

void uprobe_on_attached(struct uprobe *uprobe)
{
	perf_close(&uprobe->recorder->perf, &uprobe->own_events);
	map_for_each(slot, &uprobe->producer.stream->tasks.processes) {
		struct stream_process *process = slot->value;

		process->is_probed = process->pid != uprobe->recorder->targets.command_pid &&
				     libraries_cover(uprobe->libraries, process->pid);
	}
}

static void remove_probes(struct producer *producer)
{
	struct uprobe *uprobe = uprobe_of(producer);

	task_events_close_probes(&uprobe->recorder->events);
	if (uprobe->enabled_groups)
		instance_disable_systems(uprobe->recorder->instance, uprobe->enabled_groups);
	uprobe->enabled_groups = NULL;
}

/* From here on the futex producer sends the waits of every lock. */
static void take_drop(void *context, struct merge_input *input)
{
	struct stream *stream = context;

	stream->has_dropped_probes = true;
	map_for_each(slot, &stream->tasks.tasks) {
		struct stream_task *task = slot->value;

		task->reports_blocks = task->is_blocked = false;
		task->call.op = OP_NONE;
	}
	stream_emit(stream, &(struct event){ input->time_ns, .kind = EVENT_ENGINE,
					     .engine = ENGINE_FUTEX });
}

static void drop_probes(struct uprobe *uprobe, double share)
{
	struct stream *stream = uprobe->producer.stream;

	if (!stream->source.info.has_sleeps) {
		log_notice(
			"the probes take %.0f%% of all CPU time, and this kernel has no events for the futex engine to take over; name a target",
			100 * share);
		uprobe->config.max_overhead = 0;
		return;
	}
	uprobe->dropped_ns = clock_now_ns();
	merge_add_moment(&stream->merge, &uprobe->drop, uprobe->dropped_ns, take_drop, stream);
	remove_probes(&uprobe->producer);
	log_notice(
		"the probes took %.0f%% of all CPU time, over --max-overhead %g%%; going on with the futex engine, which sees only waits that sleep",
		100 * share, 100 * uprobe->config.max_overhead);
}

/* The window is in the stream's time, so that catching up with a backlog does not look like load.
 */
static bool govern(struct producer *producer)
{
	struct uprobe *uprobe = uprobe_of(producer);
	struct stream *stream = producer->stream;
	uint64_t window_ns =
		stream_now_ns(stream) - MAX(uprobe->window_start_ns, stream->source.info.start_ns);

	if (!uprobe->recorder->targets.is_system || uprobe->config.max_overhead <= 0 ||
	    uprobe->dropped_ns || stream->stop_ns || window_ns < GOVERNOR_WINDOW_NS)
		return false;

	uint64_t events = uprobe->window_events + stream->lost[LOST_LOCKS] - uprobe->window_lost;
	double share = (double)events * stream->source.info.cost.event_ns /
		       ((double)window_ns * (double)uprobe->recorder->perf.cpus.count);

	uprobe->window_start_ns = stream_now_ns(stream);
	uprobe->window_events = 0;
	uprobe->window_lost = stream->lost[LOST_LOCKS];
	if (share > uprobe->config.max_overhead)
		drop_probes(uprobe, share);
	return false;
}

static void uprobe_detach(struct producer *producer)
{
	struct uprobe *uprobe = uprobe_of(producer);

	remove_probes(producer);
	perf_close(&uprobe->recorder->perf, &uprobe->own_events);
}

static void uprobe_destroy(struct producer *producer)
{
	libraries_destroy(uprobe_of(producer)->libraries);
	free(uprobe_of(producer));
}

static const struct producer_ops uprobe_ops = {
	.end_round = govern,
	.stop = remove_probes,
	.on_mapping = uprobe_on_mapping,
	.detach = uprobe_detach,
	.destroy = uprobe_destroy,
};

int uprobe_create(struct recorder *recorder, const struct uprobe_config *config,
		  struct uprobe **result)
{
	struct libraries *libraries = libraries_create(recorder, config);
	int error = libraries_find(libraries);

	*result = NULL;
	if (error || !libraries_are_usable(libraries)) {
		libraries_destroy(libraries);
		return error;
	}
	*result = mem_alloc(1, sizeof(**result));
	**result =
		(struct uprobe){ .config = *config, .recorder = recorder, .libraries = libraries };
	stream_add_producer(recorder->producer.stream, &(*result)->producer, &uprobe_ops);
	return 0;
}
