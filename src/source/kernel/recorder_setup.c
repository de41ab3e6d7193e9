// SPDX-License-Identifier: GPL-2.0
/* Sets the recorder up: its session and rings, and the events on the targets. */
#include <errno.h>
#include <tracefs.h>

#include "base/io.h"
#include "base/mem.h"
#include "probe/kernel.h"
#include "source/kernel/recorder.h"

#define KB ((size_t)1024)
#define MB (KB * KB)
/*
 * The most that one CPU's ring gets by default, on a machine of two CPUs. With more, the CPUs share
 * the same total, down to a quarter each. Only where one set of rings would then take more than
 * this fraction of the memory do they shrink further, to a sixteenth. The main ring holds a quarter
 * of a second of a thread that does nothing but lock.
 */
#define MEMORY_SHARE 32
#define MAIN_RING_BYTES (16 * MB)
/* The same where each record has a copy of the stack, and is six times as large. */
#define COPYING_RING_BYTES (64 * MB)
#define SIDE_RING_BYTES (4 * MB)
#define BIRTHS_RING_BYTES (64 * KB)
/* The instance's rings cannot wake splat, so they are read before they can fill. */
#define INSTANCE_BYTES_PER_MS (128 * KB)
#define MAPS_READING_NS (200 * NS_PER_MS)
#define DEFAULT_STACK_BYTES 8192
/* The filter copies only the part that is in use, and only until it knows the chain. */
#define FILTER_STACK_BYTES 32768
/* A record's size must fit 16 bits. */
#define MAX_STACK_BYTES 65024

/* Events carry the kernel's own clock and splat's own PIDs, and both must match what splat reads.
 */
static const struct obstacle *namespace_obstacle(void)
{
	static const struct obstacle time = {
		-ENOTSUP, "splat runs in a time namespace whose clock differs from the kernel's",
		"run it outside, or use --engine preload"
	};
	static const struct obstacle proc = { -ENOTSUP,
					      "/proc is not that of splat's PID namespace",
					      "mount one that is (unshare --mount-proc)" };
	AUTO_FCLOSE FILE *offsets = fopen("/proc/self/timens_offsets", "re");
	char text[64] = "";

	if (offsets && fgets(text, sizeof(text), offsets) && strpbrk(text, "123456789"))
		return &time;
	return tasks_proc_is_own() ? NULL : &proc;
}

bool recorder_has_rights(void)
{
	return !kernel_tracefs_obstacle() && !kernel_perf_obstacle();
}

bool recorder_can_run(void)
{
	return recorder_has_rights() && !namespace_obstacle();
}

int recorder_create(struct stream *stream, const struct recorder_config *config,
		    struct recorder **result)
{
	const struct obstacle *obstacle = namespace_obstacle();
	struct recorder *recorder = *result = mem_alloc(1, sizeof(*recorder));

	*recorder = (struct recorder){
		.config = *config,
		.own_pid = (uint32_t)getpid(),
		.shares_tids = kernel_in_first_pid_namespace(),
		.tracepoints = tracepoints_create(),
		.perf.poll_fd = -1,
		.events = { stream, &recorder->perf, config->target.command_pid },
		.exec_slot = side_band_reserve(&stream->tasks),
	};
	urgent_mutex_init(&recorder->events.mutex);
	stream_add_producer(stream, &recorder->producer, &recorder_ops);
	stream->has_side_band = true;
	if (obstacle)
		return log_error(obstacle->error, "%s; %s", obstacle->cause, obstacle->fix);

	int error = targets_find(&recorder->targets, &config->target);

	targets_notice_left_out(&recorder->targets);
	snprintf(stream->source.info.target, sizeof(stream->source.info.target), "%s",
		 recorder->targets.heading);
	if (!recorder->targets.is_system)
		recorder->attach = attach_create(stream, &task_events_ops, &recorder->events,
						 config->target.command_pid);
	return error;
}

static size_t ring_bytes(const struct recorder *recorder, size_t most)
{
	size_t count = recorder->perf.cpus.count, bytes = most;
	size_t memory = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)getpagesize();

	for (size_t cpus = 2; cpus < count && bytes > most / 4; cpus *= 2)
		bytes /= 2;
	while (bytes > most / 16 && bytes * count > memory / MEMORY_SHARE)
		bytes /= 2;
	return recorder->config.buffer_bytes ?: bytes;
}

static uint32_t copied_bytes(const struct recorder *recorder, size_t usual)
{
	size_t bytes = recorder->config.stack_bytes ?: usual;

	return (uint32_t)roundup(MIN(bytes, MAX_STACK_BYTES), sizeof(uint64_t));
}

/* This comes after the session, whose guardian would hold on to the filter's descriptors. */
static int try_filter(struct recorder *recorder, bool wants_sched)
{
	struct stream *stream = recorder->producer.stream;
	struct filter_config config = { &recorder->perf.cpus, ring_bytes(recorder, MAIN_RING_BYTES),
					copied_bytes(recorder, FILTER_STACK_BYTES),
					recorder->targets.is_system, wants_sched };
	const char *refusal;

	recorder->events.filter = filter_create(&config, &refusal);
	if (refusal) {
		log_debug("no in-kernel filter: %s", refusal);
		return 0;
	}

	int fd = filter_join_merge(recorder->events.filter, &stream->merge, recorder_take_entry,
				   recorder);
	int error = perf_wake_for(&recorder->perf, fd);

	return error ? perf_report(&recorder->perf, error, "anything") : 0;
}

int recorder_open(struct recorder *recorder, bool wants_sched)
{
	const struct cpu_list *cpus = &recorder->perf.cpus;
	int error = session_create(&recorder->session) ?: perf_init(&recorder->perf);

	if (error)
		return error;
	hotplug_watch(&recorder->hotplug, cpus);
	recorder->stackless_until_ns = mem_alloc(cpus->ids[cpus->count - 1] + 1U, sizeof(uint64_t));
	return try_filter(recorder, wants_sched);
}

void recorder_add_filter_handler(struct recorder *recorder, enum filter_event event,
				 const struct tracepoint *tracepoint, void *owner)
{
	AUTO_FREE char *format = filter_format(event);

	tracepoints_add(recorder->tracepoints, tracepoint, format, owner);
}

int recorder_add_handler(struct recorder *recorder, const char *system,
			 const struct tracepoint *tracepoint, void *owner)
{
	AUTO_FREE char *format = tracefs_event_file_read(NULL, system ?: tracepoint->system,
							 tracepoint->name, "format", NULL);

	return tracepoints_add(recorder->tracepoints, tracepoint, format, owner);
}

uint32_t recorder_stack_bytes(const struct recorder *recorder)
{
	return copied_bytes(recorder, DEFAULT_STACK_BYTES);
}

int recorder_use_instance(struct recorder *recorder, enum lost_stream lost)
{
	struct stream *stream = recorder->producer.stream;
	size_t bytes = ring_bytes(recorder, lost == LOST_LOCKS ? MAIN_RING_BYTES : SIDE_RING_BYTES);

	if (recorder->instance)
		return 0;
	if (lost == LOST_LOCKS)
		stream->idle_ns =
			MIN(stream->idle_ns, MAX(bytes / INSTANCE_BYTES_PER_MS, 2) * NS_PER_MS);
	recorder->instance_stream = lost;

	int error = instance_create(session_instance(recorder->session), &recorder->perf.cpus,
				    bytes, lost, &recorder->instance);

	if (!error)
		instance_join_merge(recorder->instance, &stream->merge, recorder_take_entry,
				    recorder);
	return error;
}

int recorder_prepare_for_probes(struct recorder *recorder)
{
	if (recorder->targets.is_system || recorder->perf.pins_contexts)
		return 0;

	int error = perf_map_rings(&recorder->perf, RINGS_BIRTHS, BIRTHS_RING_BYTES, 0);

	if (error)
		return error;
	error = keepers_create(&recorder->perf.sets[RINGS_BIRTHS], &recorder->events.keepers);
	if (error)
		return error;
	task_events_add_spec(&recorder->events, (struct perf_spec){ .rings = RINGS_BIRTHS });
	return 0;
}

/* Maps nothing if no spec writes to such rings. */
static int map_rings(struct recorder *recorder, enum ring_purpose purpose)
{
	const struct perf_rings *set = &recorder->perf.sets[purpose];
	size_t stack_bytes = 0;
	bool is_used = false, probes_copy = false;

	for (size_t i = 0; i < recorder->events.spec_count; i++) {
		const struct perf_spec *spec = &recorder->events.specs[i];

		is_used |= spec->rings == purpose;
		probes_copy |= spec->rings == purpose && spec->is_probe && spec->stack_bytes;
		stack_bytes = MAX(stack_bytes, spec->rings == purpose ? spec->stack_bytes : 0);
	}

	/* Beside the filter, these may have only the side band to carry. */
	size_t most = is_used ? MAIN_RING_BYTES : SIDE_RING_BYTES;
	size_t bytes = ring_bytes(recorder, probes_copy ? COPYING_RING_BYTES : most);
	int error = is_used || (purpose == RINGS_LOCKS && recorder->events.filter)
			    ? perf_map_rings(&recorder->perf, purpose, bytes, stack_bytes)
			    : 0;

	if (probes_copy) {
		recorder->producer.stream->source.copying_ring_bytes = bytes;
		recorder->producer.stream->source.probe_stack_bytes = stack_bytes;
	}
	for (size_t i = 0; !error && i < set->count; i++)
		merge_add(&recorder->producer.stream->merge, &set->rings[i].entry.input,
			  recorder_take_entry, recorder);
	return error;
}

int recorder_map_rings(struct recorder *recorder)
{
	int error = map_rings(recorder, RINGS_LOCKS) ?: map_rings(recorder, RINGS_STACKS);

	if (error || !recorder->events.filter)
		return error;
	error = task_events_open_side_band(&recorder->events);
	return error ? perf_report(&recorder->perf, error, "anything") : 0;
}

/* Forks and exits are recorded before the listing, so that no task falls between the two. */
static int attach_to_system(struct recorder *recorder)
{
	struct stream *stream = recorder->producer.stream;
	const struct targets *targets = &recorder->targets;
	AUTO_FREE struct task_entry *tasks = NULL;
	int error = task_events_ops.open_events(&recorder->events, NULL, 0);

	if (error)
		return perf_report(&recorder->perf, error, "the whole system");
	for (ssize_t left = tasks_list(0, &tasks); left > 0; left--) {
		const struct task_entry *task = &tasks[left - 1];

		if (task_is_traceable(task))
			stream_get_task(stream,
					&(struct event){ clock_now_ns(), task->pid, task->tid })
				->comm =
				names_add_text(stream->names, task->comm, sizeof(task->comm));
	}
	/* By its first event a process may be gone, so read as many as time allows, the youngest
	 * first. */
	for (uint64_t left = targets->count, end_ns = clock_now_ns() + MAPS_READING_NS;
	     left > 0 && clock_now_ns() < end_ns; left--) {
		if (map_get(&stream->tasks.processes, targets->choices[left - 1].pid, 0))
			spaces_read_proc(stream->spaces, targets->choices[left - 1].pid);
	}
	return 0;
}

static int attach_or_report(struct recorder *recorder, struct choice choice)
{
	int error = attach_choice(recorder->attach, choice);
	AUTO_FREE char *what = mem_printf("process %u", choice.pid);

	return error ? perf_report(&recorder->perf, error, what) : 0;
}

static int attach_to_targets(struct recorder *recorder)
{
	struct targets *targets = &recorder->targets;
	size_t listed = targets->count;
	int error = 0;

	if (targets->command_pid)
		error = attach_or_report(recorder, (struct choice){ .pid = targets->command_pid });
	/* After a signal the run ends as it starts. */
	for (size_t i = 0; !error && i < targets->count && !io_is_told_to_stop(); i++) {
		error = attach_or_report(recorder, targets->choices[i]);
		/* A child born between the listing and its parent's events has none. */
		if (i + 1 == listed && recorder->config.target.with_children)
			targets_add_descendants(targets);
	}
	if (error)
		return error;
	error = attach_settle(recorder->attach);
	return error ? perf_report(&recorder->perf, error, "a new thread") : 0;
}

int recorder_attach(struct recorder *recorder)
{
	return recorder->attach ? attach_to_targets(recorder) : attach_to_system(recorder);
}

int recorder_start(struct recorder *recorder)
{
	struct stream *stream = recorder->producer.stream;
	int error = task_events_connect(&recorder->events);

	if (!error && recorder->instance)
		error = instance_record(recorder->instance, true);
	if (error)
		return log_error(error, "cannot start recording: %s; run 'splat doctor'",
				 strerror(-error));
	if (recorder->events.filter)
		filter_start(recorder->events.filter);
	stream->source.fd = recorder->perf.poll_fd;
	stream_start(stream, clock_now_ns());
	return 0;
}

void recorder_open_late(struct recorder *recorder, size_t first)
{
	if (recorder->attach)
		attach_add_events(recorder->attach, first);
	else
		task_events_ops.report(&recorder->events, 0,
				       task_events_ops.open_events(&recorder->events, NULL, first));
}
