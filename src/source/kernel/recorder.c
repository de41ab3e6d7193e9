// SPDX-License-Identifier: GPL-2.0
/* The recorder during a run: its entries, its losses and its periodic work. */
#include "source/kernel/recorder.h"

#include <libproc2/stat.h>
#include <sys/resource.h>

/* How long a record may take from its time stamp to its ring: generous, and when room is short. */
#define MARGIN_NS (10 * NS_PER_MS)
#define HURRIED_MARGIN_NS (500 * NS_PER_US)
#define FLOODED_NICE (-10)
#define PERIODIC_NS NS_PER_S
/* Looking for newcomers may take this fraction of splat's time. */
#define RESCAN_SHARE 200

static struct recorder *recorder_of(struct producer *producer)
{
	return container_of(producer, struct recorder, producer);
}

static void take_loss(struct recorder *recorder, const struct ring_entry *entry)
{
	struct stream *stream = recorder->producer.stream;
	uint64_t until_ns = entry->lost_until_ns;
	bool is_perf = entry->has_task && !entry->is_filtered;

	if (is_perf)
		recorder->told_lost[entry->stream] += entry->lost_count;
	if (is_perf && until_ns && !stream->is_distorted)
		recorder->has_counted_gap[entry->stream] = true;
	/* The count comes after its gap, and may come after the distorted time. */
	if (is_perf && !until_ns && !recorder->has_counted_gap[entry->stream])
		return;
	if (entry->stream == LOST_STACKS)
		recorder->stackless_until_ns[entry->cpu] =
			MAX(recorder->stackless_until_ns[entry->cpu], until_ns);
	/* The side band was in that ring. */
	if (is_perf && entry->stream == LOST_LOCKS && until_ns) {
		spaces_doubt(stream->spaces);
		stream->tasks.is_stale = true;
	}
	if (until_ns >= stream->source.info.start_ns || stream->gaps[entry->stream])
		stream_lose(stream, entry->stream, entry->lost_count, until_ns);
}

static void unpack_stack(struct recorder *recorder, struct ring_entry *entry)
{
	const struct filter_record *record = entry->data;

	entry->has_stack =
		known_chains_unpack(filter_chains(recorder->events.filter), record, &entry->stack);
	recorder->untold_stacks += record->stack == FILTER_STACK_CUT;
}

void recorder_take_entry(void *context, struct merge_input *input)
{
	struct recorder *recorder = context;
	struct ring_entry *entry = ring_entry_of(input);
	struct tep_record record = { .ts = input->time_ns,
				     .size = (int)entry->size,
				     .data = (void *)entry->data,
				     .cpu = entry->cpu,
				     .priv = entry };

	if (entry->kind == ENTRY_TRACE && entry->is_filtered)
		unpack_stack(recorder, entry);
	if (entry->kind == ENTRY_TRACE)
		tracepoints_dispatch(recorder->tracepoints, &record);
	else if (entry->kind == ENTRY_SIDE_BAND)
		recorder_take_side_band(recorder, entry);
	else
		take_loss(recorder, entry);
}

static uint64_t machine_busy_ns(void)
{
	struct stat_info *info = NULL;

	if (procps_stat_new(&info))
		return UNKNOWN;

	const struct stat_result *busy = procps_stat_get(info, STAT_TIC_SUM_BUSY);
	uint64_t ticks = busy ? busy->result.ull_int : UNKNOWN;

	procps_stat_unref(&info);
	return ticks == UNKNOWN ? UNKNOWN : ticks * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
}

static uint64_t targets_cpu_ns(struct recorder *recorder)
{
	if (recorder->targets.is_system)
		return machine_busy_ns();
	return recorder->events.filter ? filter_targets_cpu_ns(recorder->events.filter)
				       : task_events_cpu_ns(&recorder->events);
}

static void update_cpu_time(struct recorder *recorder)
{
	uint64_t cpu_ns = targets_cpu_ns(recorder);

	recorder->producer.stream->source.target_cpu_ns =
		cpu_ns == UNKNOWN ? UNKNOWN : sub_or_zero(cpu_ns, recorder->start_cpu_ns);
	if (recorder->events.filter)
		recorder->producer.stream->source.filter_ns =
			filter_cost_ns(recorder->events.filter);
}

/* A CPU that was offline at the start has no rings, and one that was since may have no events. */
static void check_cpus(struct recorder *recorder)
{
	struct stream *stream = recorder->producer.stream;

	if (!hotplug_finds_new_cpu(&recorder->hotplug))
		return;
	stream_notice_missed(
		stream, "a CPU has come online, and what runs on it is missed; start splat again");
	stream_lose(stream, LOST_LOCKS, 0, UINT64_MAX);
}

/* Returns false if some newcomers are left for the next round. */
static bool rescan(struct recorder *recorder)
{
	struct stream *stream = recorder->producer.stream;
	CLEANUP(targets_clear) struct targets found = { 0 };
	uint64_t begin_ns = clock_now_ns();

	if (begin_ns < recorder->next_rescan_ns)
		return true;
	/* A thread that is traced alone does not report its siblings' mappings. */
	map_for_each(slot, &stream->tasks.processes) {
		const struct stream_process *process = slot->value;

		if (!process->tasks->is_followed)
			spaces_read_proc(stream->spaces, process->pid);
	}
	targets_find_again(&recorder->targets, &found);

	uint64_t pause_ns = MIN((clock_now_ns() - begin_ns) * RESCAN_SHARE, 5 * NS_PER_S);
	bool is_done = attach_newcomers(recorder->attach, found.choices, found.count);

	recorder->next_rescan_ns = is_done ? begin_ns + pause_ns : 0;
	return is_done;
}

static void do_periodic_work(struct recorder *recorder)
{
	bool is_done = true;

	stream_poll_tasks(recorder->producer.stream);
	if (recorder->attach) {
		is_done = rescan(recorder);
		attach_review(recorder->attach);
	}
	task_events_prune(&recorder->events);
	update_cpu_time(recorder);
	check_cpus(recorder);
	recorder->next_periodic_ns = clock_now_ns() + (is_done ? PERIODIC_NS : 0);
}

static void recorder_on_start(struct producer *producer)
{
	struct recorder *recorder = recorder_of(producer);

	recorder->next_periodic_ns = clock_now_ns() + PERIODIC_NS;
	recorder->start_cpu_ns = targets_cpu_ns(recorder);
}

/* Where a task can be preempted inside the filter, the next one on that CPU passes it unseen. */
static void check_filter(struct recorder *recorder)
{
	struct stream *stream = recorder->producer.stream;
	uint64_t misses = filter_misses(recorder->events.filter);

	if (misses == recorder->filter_misses)
		return;
	if (!recorder->filter_misses)
		stream_notice_missed(
			stream,
			"the kernel has let some system calls bypass splat's filter, so waits may be missed; SPLAT_NO_BPF=1 avoids that, at a higher cost");
	recorder->filter_misses = misses;
	stream_lose(stream, LOST_LOCKS, 0, clock_now_ns());
}

/*
 * Among many busy threads, an equal share of a CPU is too little to keep up with their calls. As a
 * batch task splat still preempts none of them. A nice value that the user has chosen stays.
 */
static void claim_cpu(struct recorder *recorder, bool is_needed)
{
	if (is_needed == recorder->has_claimed_cpu || (is_needed && getpriority(PRIO_PROCESS, 0)))
		return;
	recorder->has_claimed_cpu = is_needed;
	setpriority(PRIO_PROCESS, 0, is_needed ? FLOODED_NICE : 0);
}

static uint64_t recorder_begin_round(struct producer *producer, uint64_t now_ns, bool is_hurried)
{
	struct recorder *recorder = recorder_of(producer);

	if (recorder->events.filter) {
		check_filter(recorder);
		claim_cpu(recorder,
			  !producer->stream->stop_ns && filter_is_flooded(recorder->events.filter));
		filter_look_ahead(recorder->events.filter, producer->stream);
	}
	return now_ns - (is_hurried ? HURRIED_MARGIN_NS : MARGIN_NS);
}

static bool recorder_end_round(struct producer *producer)
{
	struct recorder *recorder = recorder_of(producer);
	const struct targets *targets = &recorder->targets;
	const struct perf_rings *rings = &recorder->perf.sets[RINGS_LOCKS];
	struct stream *stream = producer->stream;

	if (!stream->stop_ns && recorder->attach)
		attach_keep_up(recorder->attach);
	/* With a command or PIDs for targets, no more can come. */
	if (!targets->is_system && !targets->comm && !targets->cgroup && !stream->tasks.tasks.count)
		stream_stop_at(stream, stream_now_ns(stream));
	if (!stream->stop_ns && clock_now_ns() >= recorder->next_periodic_ns)
		do_periodic_work(recorder);
	stream_lose(stream, LOST_STACKS, recorder->untold_stacks, 0);
	recorder->untold_stacks = 0;
	stream->source.duplicates = 0;
	for (size_t i = 0; i < rings->count; i++)
		stream->source.duplicates += rings->rings[i].duplicates;
	return false;
}

static void recorder_cut(struct producer *producer)
{
	struct recorder *recorder = recorder_of(producer);

	if (recorder->events.filter)
		filter_cut(recorder->events.filter);
	if (recorder->instance)
		instance_record(recorder->instance, false);
	task_events_disable(&recorder->events);
}

static void recorder_stop(struct producer *producer)
{
	claim_cpu(recorder_of(producer), false);
	update_cpu_time(recorder_of(producer));
}

/* A ring tells how much it lost only with its next record, which may never have come. */
static void recorder_finish(struct producer *producer)
{
	struct recorder *recorder = recorder_of(producer);
	struct stream *stream = producer->stream;
	const uint64_t *told = recorder->told_lost;
	uint64_t lost[RINGS_COUNT] = { 0 };

	if (recorder->has_counted_gap[LOST_LOCKS] || recorder->has_counted_gap[LOST_STACKS])
		task_events_losses(&recorder->events, lost);
	stream_lose(stream, LOST_LOCKS, sub_or_zero(lost[RINGS_LOCKS], told[LOST_LOCKS]), 0);
	stream_lose(stream, LOST_STACKS, sub_or_zero(lost[RINGS_STACKS], told[LOST_STACKS]), 0);
	if (recorder->instance)
		stream_lose(stream, recorder->instance_stream,
			    instance_untold_loss(recorder->instance), 0);
	if (recorder->attach)
		attach_review(recorder->attach);
	check_cpus(recorder);
}

static void recorder_on_exit(struct producer *producer, struct stream_task *task)
{
	task_events_on_exit(&recorder_of(producer)->events, task);
}

/* The instance cannot be removed while one of its files is open, nor a probe while it is in use. */
static void recorder_detach(struct producer *producer)
{
	struct recorder *recorder = recorder_of(producer);

	attach_destroy(recorder->attach);
	task_events_clear(&recorder->events);
	filter_destroy(recorder->events.filter);
	perf_clear(&recorder->perf);
	instance_destroy(recorder->instance);
	session_destroy(recorder->session);
	recorder->attach = NULL;
	recorder->events.filter = NULL;
	recorder->instance = NULL;
	recorder->session = NULL;
}

static void recorder_destroy(struct producer *producer)
{
	struct recorder *recorder = recorder_of(producer);

	tracepoints_destroy(recorder->tracepoints);
	targets_clear(&recorder->targets);
	free(recorder->stackless_until_ns);
	hotplug_clear(&recorder->hotplug);
	free(recorder);
}

const struct producer_ops recorder_ops = {
	.start = recorder_on_start,
	.begin_round = recorder_begin_round,
	.end_round = recorder_end_round,
	.cut = recorder_cut,
	.stop = recorder_stop,
	.finish = recorder_finish,
	.on_exit = recorder_on_exit,
	.detach = recorder_detach,
	.destroy = recorder_destroy,
};
