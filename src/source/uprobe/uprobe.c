// SPDX-License-Identifier: GPL-2.0
#include "source/uprobe/uprobe.h"

#include <errno.h>

#include "base/mem.h"
#include "source/uprobe/copy_size.h"
#include "source/uprobe/cost.h"
#include "source/uprobe/defined_calls.h"
#include "source/uprobe/defined_files.h"
#include "source/uprobe/governor.h"
#include "source/uprobe/libc_calls.h"
#include "source/uprobe/libraries.h"
#include "source/uprobe/retries.h"

/* Enough for the frames between a caller and a defined function, whose wrappers are often not
 * inlined. */
#define DEFINED_STACK_BYTES 2048
/* Each late group takes grace periods to remove. */
#define MAX_LATE_GROUPS 32
/*
 * What an attach that can do without counts takes on: each is about a second's work. The kernel
 * visits every process that maps the library for each one that it patches.
 */
#define MAX_OPTIONAL_DESCRIPTORS 8192
#define MAX_OPTIONAL_PROCESSES 64

struct uprobe {
	struct producer producer;
	struct uprobe_config config;
	struct recorder *recorder;
	struct libraries *libraries;
	struct defined_files defined_files;
	struct defined_calls defined_calls;
	struct retries retries;
	uint32_t stack_bytes;
	size_t late_groups;
	size_t late_defined_groups;
	/* The groups that are enabled in the instance. The recorder's events.mutex guards these. */
	char **enabled_groups;
	size_t enabled_count;
	bool has_removed_probes;

	/* Set only while splat times its own probes, with the events that it opened on itself. */
	struct cost_samples *cost_samples;
	struct perf_events own_events;

	struct governor governor;
	/* From when the probes' records are ignored, or 0. */
	uint64_t dropped_ns;
	/* These bring that moment into the stream, and the one when the probes were out. */
	struct merge_input drop_begins, drop_ends;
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

static bool is_after_drop(const struct uprobe *uprobe, const struct tep_record *record)
{
	return uprobe->dropped_ns &&
	       MAX(record->ts, stream_now_ns(uprobe->producer.stream)) >= uprobe->dropped_ns;
}

static int take_probe(const struct trace_fields *fields, const struct tep_record *record,
		      struct probe_record *probe)
{
	struct uprobe *uprobe = fields->owner;
	const struct ring_entry *entry = record_entry(record);
	bool is_calibration = probe->probe & PROBE_CALIBRATION;
	struct event event = { 0 };

	probe->probe &= ~PROBE_CALIBRATION;
	if (is_after_drop(uprobe, record) || !probe_record_decode(probe, &event))
		return 0;
	if (is_calibration) {
		if (uprobe->cost_samples && record_tid(fields, record) == uprobe->recorder->own_pid)
			cost_samples_add(uprobe->cost_samples, &event, record->ts);
		return 0;
	}

	struct stream_task *task = recorder_begin_event(uprobe->recorder, fields, record, &event);

	if (!task)
		return 0;
	if (event.op == OP_FREE)
		stream_emit(uprobe->producer.stream, &event);
	else if (defined_calls_hide(&uprobe->defined_calls, task, &event))
		defined_calls_charge(&uprobe->defined_calls, task, &event);
	else if (!retries_hide(&uprobe->retries, task, probe, &event))
		libc_calls_send(uprobe->producer.stream, task, probe,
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

enum defined_field {
	DEFINED_SITE,
	DEFINED_VALUE,
	DEFINED_SP,
	DEFINED_UNLESS,
};

TRACE_HANDLER(defined_handler)
{
	const struct trace_fields *fields = context;
	struct uprobe *uprobe = fields->owner;
	const struct ring_entry *entry = record_entry(record);
	struct defined_entry call = { .site = (uint32_t)trace_number(fields, record, DEFINED_SITE),
				      .lock = trace_number(fields, record, DEFINED_VALUE),
				      .sp = trace_number(fields, record, DEFINED_SP),
				      .is_for_no_lock =
					      trace_number(fields, record, DEFINED_UNLESS),
				      .sample = entry->has_stack ? &entry->stack : NULL };
	struct event head = { 0 };

	if (is_after_drop(uprobe, record) || call.site >= uprobe->defined_files.site_count)
		return 0;

	struct stream_task *task = recorder_begin_event(uprobe->recorder, fields, record, &head);

	call.definition = uprobe->defined_files.sites[call.site].definition;
	if (task && call.definition)
		defined_calls_enter(&uprobe->defined_calls, task, &head, &call);
	else if (task)
		defined_calls_exit(&uprobe->defined_calls, task, &head, call.sp, call.lock);
	return 0;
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
static const struct tracepoint defined_event = {
	NULL, PROBE_CALL_EVENT, defined_handler, { "site", "value", "sp", "unless" }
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

static int enable_group(struct uprobe *uprobe, const struct probe_group *group,
			const struct tracepoint *event, uint32_t stack_bytes)
{
	HOLD_MUTEX(&uprobe->recorder->events.mutex);

	if (uprobe->has_removed_probes)
		return 0;
	if (uses_instance(uprobe)) {
		uprobe->enabled_groups =
			mem_grow(uprobe->enabled_groups, uprobe->enabled_count, sizeof(char *));
		uprobe->enabled_groups[uprobe->enabled_count++] = mem_strdup(group->name);
	}

	int error = add_event(uprobe, group->name, event, stack_bytes);

	return error || !group->has_returns ? error
					    : add_event(uprobe, group->name, &return_event, 0);
}

static int add_defined_group(struct uprobe *uprobe)
{
	struct defined_files *files = &uprobe->defined_files;
	struct probe_group group;

	if (!files->plan_count)
		return 0;

	int error = session_add_defined(uprobe->recorder->session, files->plans, files->plan_count,
					(uint32_t)files->site_count, &group);

	defined_files_commit(files);
	return error ?: enable_group(uprobe, &group, &defined_event, DEFINED_STACK_BYTES);
}

static int add_group(struct uprobe *uprobe, struct library *const *files, size_t count)
{
	struct probe_group group;
	struct probe_request request = {
		.libraries = files,
		.library_count = count,
		.types = uprobe->config.types,
		.wants_frees = uprobe->config.want_frees,
		.exit_probes = uprobe->config.exit_probes,
		.calibration = !uprobe->late_groups,
	};
	int error = session_add_probes(uprobe->recorder->session, &request, &group);

	return error ?: enable_group(uprobe, &group, &call_event, uprobe->stack_bytes);
}

/* On the whole system only the user's own definitions are worth patching every process for. */
static bool wants_defined_probes(const struct uprobe *uprobe)
{
	return !uprobe->recorder->targets.is_system ||
	       definitions_user_has(uprobe->defined_files.definitions, DEFINED_PROBES);
}

static void find_defined_functions(struct uprobe *uprobe)
{
	const struct recorder *recorder = uprobe->recorder;

	if (!wants_defined_probes(uprobe))
		return;
	if (recorder->targets.command_pid)
		defined_files_consider_command(&uprobe->defined_files,
					       recorder->config.target.command_argv);
	for (size_t i = 0; i < recorder->targets.count; i++) {
		uint32_t pid = recorder->targets.choices[i].pid;

		if (!uprobe->config.lib_count || !recorder->targets.is_system ||
		    libraries_cover(uprobe->libraries, pid))
			defined_files_consider_mapping(&uprobe->defined_files, pid, NULL);
	}
}

int uprobe_define(struct uprobe *uprobe)
{
	struct library *const *files;
	size_t count = libraries_take_new(uprobe->libraries, &files);
	int error = uses_instance(uprobe) ? recorder_use_instance(uprobe->recorder, LOST_LOCKS)
					  : recorder_prepare_for_probes(uprobe->recorder);

	find_defined_functions(uprobe);
	return error ?: add_group(uprobe, files, count) ?: add_defined_group(uprobe);
}

/* With no `files`, it is for the defined functions that have turned up. */
static int add_late_group(struct uprobe *uprobe, struct library *const *files, size_t count)
{
	struct recorder *recorder = uprobe->recorder;
	size_t first_spec = recorder->events.spec_count;

	tracepoints_begin(recorder->tracepoints, 0);

	int error = files ? add_group(uprobe, files, count) : add_defined_group(uprobe);

	if (!error && first_spec < recorder->events.spec_count)
		recorder_open_late(recorder, first_spec);
	/* The probes come to life one by one: until now a lock may show and its unlock not. */
	tracepoints_begin(recorder->tracepoints, error ? UINT64_MAX : clock_now_ns());
	uprobe->producer.stream->is_incomplete |= error != 0;
	return error;
}

static void probe_late_libc(struct uprobe *uprobe, uint32_t pid, const struct mapping *mapping)
{
	struct stream *stream = uprobe->producer.stream;
	struct library *const *files;

	libraries_consider(uprobe->libraries, pid, mapping);

	size_t count = libraries_take_new(uprobe->libraries, &files);

	if (!count)
		return;
	if (stream->stop_ns)
		stream_notice_missed(
			stream,
			"%s turned up too late to be probed, so its locks are not counted; name it with --lib",
			library_path(files[0]));
	else if (++uprobe->late_groups > MAX_LATE_GROUPS)
		stream_notice_missed(
			stream,
			"%s and later C libraries are not counted, as %d have turned up since the start; name the one you want with --lib",
			library_path(files[0]), MAX_LATE_GROUPS);
	else if (!add_late_group(uprobe, files, count) && stream_has_started(stream))
		stream_notice_missed(
			stream,
			"now probing %s too; its first operations may be missed, which --lib avoids",
			library_path(files[0]));
}

/* Until the probes are in, the built-in locks are still seen by their sleeps. The user's are not.
 */
static void probe_late_functions(struct uprobe *uprobe, uint32_t pid, const struct mapping *mapping)
{
	struct stream *stream = uprobe->producer.stream;
	struct defined_files *files = &uprobe->defined_files;

	defined_files_consider_mapping(files, pid, mapping);
	if (!files->plan_count)
		return;

	bool can_add = !stream->stop_ns && ++uprobe->late_defined_groups <= MAX_LATE_GROUPS;

	if (defined_files_plan_for_user(files) && stream_has_started(stream))
		stream_notice_missed(
			stream,
			"%s turned up after the start, so %s calls of its lock functions are missed; attach with -p once it is loaded",
			files->plans[0].path, can_add ? "the first" : "the");
	if (can_add)
		add_late_group(uprobe, NULL, 0);
	else
		defined_files_commit(files);
}

static void uprobe_on_mapping(struct producer *producer, uint32_t pid,
			      const struct mapping *mapping)
{
	struct uprobe *uprobe = uprobe_of(producer);
	bool has_libs = uprobe->config.lib_count;

	if (uprobe->dropped_ns)
		return;
	if (!has_libs && uprobe->late_groups <= MAX_LATE_GROUPS)
		probe_late_libc(uprobe, pid, mapping);
	if (wants_defined_probes(uprobe) && !(has_libs && uprobe->recorder->targets.is_system))
		probe_late_functions(uprobe, pid, mapping);
}

static bool uprobe_end_round(struct producer *producer)
{
	struct uprobe *uprobe = uprobe_of(producer);

	if (uprobe->defined_files.site_count && !producer->stream->stop_ns)
		defined_calls_check(&uprobe->defined_calls);
	return false;
}

static void uprobe_on_exec(struct producer *producer, struct stream_task *task)
{
	(void)producer;
	task->defined = (struct defined_call){ 0 };
	task->retried = (struct retried_call){ 0 };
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
	pthread_mutex_lock(&uprobe->recorder->events.mutex);
	perf_close(&uprobe->recorder->perf, &uprobe->own_events);
	pthread_mutex_unlock(&uprobe->recorder->events.mutex);
	map_for_each(slot, &uprobe->producer.stream->tasks.processes) {
		struct stream_process *process = slot->value;

		process->is_probed = process->pid != uprobe->recorder->targets.command_pid &&
				     libraries_cover(uprobe->libraries, process->pid);
	}
}

/* Any thread may call it. */
static void remove_probes(struct producer *producer)
{
	struct uprobe *uprobe = uprobe_of(producer);
	struct recorder *recorder = uprobe->recorder;

	pthread_mutex_lock(&recorder->events.mutex);

	size_t count = uprobe->has_removed_probes ? 0 : uprobe->enabled_count;

	uprobe->has_removed_probes = true;
	pthread_mutex_unlock(&recorder->events.mutex);
	task_events_close_probes(&recorder->events);
	for (size_t i = 0; i < count; i++)
		instance_disable_system(recorder->instance, uprobe->enabled_groups[i]);
}

static void remove_costly_probes(struct governor *governor)
{
	remove_probes(&container_of(governor, struct uprobe, governor)->producer);
}

int uprobe_govern(struct uprobe *uprobe)
{
	if (uprobe->config.max_overhead <= 0)
		return 0;
	if (!uprobe->producer.stream->source.info.has_sleeps) {
		log_notice(
			"the probes stay in whatever they cost, since this kernel has no events for the futex engine to take over");
		uprobe->config.max_overhead = 0;
		return 0;
	}
	uprobe->governor = (struct governor){ uprobe->recorder, uprobe->config.max_overhead,
					      uses_instance(uprobe), remove_costly_probes };
	return governor_start(&uprobe->governor);
}

static void begin_drop(void *context, struct merge_input *input)
{
	struct uprobe *uprobe = context;
	struct stream *stream = uprobe->producer.stream;

	stream->is_distorted = uprobe->config.skips_distortion;
	stream->has_dropped_probes = !stream->is_distorted;
	map_for_each(slot, &stream->tasks.tasks) {
		struct stream_task *task = slot->value;

		task->reports_blocks = task->is_blocked = false;
		task->call.op = OP_NONE;
		task->defined.definition = NULL;
	}
	stream_emit(stream, &(struct event){ input->time_ns, .kind = EVENT_ENGINE,
					     .engine = ENGINE_FUTEX });
	stream_notify(stream, on_drop);
}

static void end_drop(void *context, struct merge_input *input)
{
	struct stream *stream = context;

	(void)input;
	stream->is_distorted = false;
	stream->has_dropped_probes = true;
	stream_notify(stream, on_drop);
}

static void announce_drop(const struct uprobe *uprobe)
{
	log_notice(
		"the probes took %.0f%% of %s CPU time, over --max-overhead %g%%; going on with the futex engine, which sees only waits that sleep; --max-overhead 0 keeps counts and holds, at that cost",
		100 * uprobe->governor.share,
		uprobe->recorder->targets.is_system ? "all" : "the target's",
		100 * uprobe->config.max_overhead);
}

/*
 * Brings the governor's findings into the stream. To leave out a time that proves distorted, the
 * stream stays behind the last one that has not, unless that would overflow a ring for no reason.
 */
static uint64_t follow_governor(struct producer *producer, uint64_t now_ns, bool is_hurried)
{
	struct uprobe *uprobe = uprobe_of(producer);
	const struct governor *governor = &uprobe->governor;
	struct stream *stream = producer->stream;
	bool skips = uprobe->config.skips_distortion && uprobe->config.max_overhead > 0;

	if (governor->dropping_ns && !uprobe->dropped_ns) {
		uprobe->dropped_ns = MAX(skips ? governor->cleared_ns : governor->dropping_ns,
					 stream_now_ns(stream));
		merge_add_moment(&stream->merge, &uprobe->drop_begins, uprobe->dropped_ns,
				 begin_drop, uprobe);
		announce_drop(uprobe);
	}
	/* After a slow attach the probes may have been out before the stream began. */
	if (skips && uprobe->dropped_ns && governor->dropped_ns && !uprobe->drop_ends.ops)
		merge_add_moment(&stream->merge, &uprobe->drop_ends,
				 MAX(governor->dropped_ns, uprobe->dropped_ns + 1), end_drop,
				 stream);
	if (!skips || uprobe->dropped_ns || stream->stop_ns ||
	    (is_hurried && governor->cleared_ns && !governor->is_suspicious))
		return now_ns;
	return governor->cleared_ns;
}

static void uprobe_stop(struct producer *producer)
{
	urgent_join(&uprobe_of(producer)->governor.thread);
}

static void uprobe_detach(struct producer *producer)
{
	struct uprobe *uprobe = uprobe_of(producer);

	uprobe_stop(producer);
	remove_probes(producer);
	perf_close(&uprobe->recorder->perf, &uprobe->own_events);
}

static void uprobe_destroy(struct producer *producer)
{
	struct uprobe *uprobe = uprobe_of(producer);

	while (uprobe->enabled_count)
		free(uprobe->enabled_groups[--uprobe->enabled_count]);
	free(uprobe->enabled_groups);
	libraries_destroy(uprobe->libraries);
	defined_files_clear(&uprobe->defined_files);
	defined_calls_clear(&uprobe->defined_calls);
	retries_clear(&uprobe->retries);
	free(uprobe);
}

static const struct producer_ops uprobe_ops = {
	.begin_round = follow_governor,
	.end_round = uprobe_end_round,
	.on_exec = uprobe_on_exec,
	.cut = remove_probes,
	.stop = uprobe_stop,
	.on_mapping = uprobe_on_mapping,
	.detach = uprobe_detach,
	.destroy = uprobe_destroy,
};

static bool is_too_large(const struct recorder *recorder, const struct uprobe_config *config)
{
	const struct targets *targets = &recorder->targets;
	size_t cpus = (size_t)sysconf(_SC_NPROCESSORS_ONLN), threads = 0, processes = 0;

	if (!config->is_optional || !config->skips_distortion || config->max_overhead <= 0 ||
	    targets->is_system)
		return false;
	for (size_t i = 0; i < targets->count; i++) {
		threads += targets->choices[i].tid ? 1 : tasks_count(targets->choices[i].pid);
		processes += !i || targets->choices[i].pid != targets->choices[i - 1].pid;
	}
	if (threads * (cpus + 1) <= MAX_OPTIONAL_DESCRIPTORS && processes <= MAX_OPTIONAL_PROCESSES)
		return false;
	log_notice(
		"%zu threads in %zu process%s on %zu CPUs are too many for probes to go in quickly; using the futex engine, which sees only waits that sleep; --engine uprobe gives counts and holds",
		threads, processes, processes == 1 ? "" : "es", cpus);
	return true;
}

int uprobe_create(struct recorder *recorder, const struct uprobe_config *config,
		  struct uprobe **result)
{
	*result = NULL;
	if (is_too_large(recorder, config))
		return 0;

	struct stream *stream = recorder->producer.stream;
	struct libraries *libraries = libraries_create(recorder, config);
	int error = libraries_find(libraries);

	if (error || !libraries_are_usable(libraries)) {
		libraries_destroy(libraries);
		return error;
	}
	*result = mem_alloc(1, sizeof(**result));
	**result = (struct uprobe){
		.config = *config,
		.recorder = recorder,
		.libraries = libraries,
		.stack_bytes = copy_size_bytes(recorder),
		.defined_files = { names_definitions(stream->names), config->types },
		.defined_calls = { stream, config->want_stacks },
		.retries = { stream },
	};
	stream_add_producer(stream, &(*result)->producer, &uprobe_ops);
	return 0;
}
