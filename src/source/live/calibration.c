// SPDX-License-Identifier: GPL-2.0
#include "source/live/calibration.h"

#include "base/log.h"
#include "probe/session.h"

/* A batch fits the smallest ring. */
#define PAIRS_IN_BATCH 6
#define BATCHES 48

struct timings {
	uint32_t ns[BATCHES * PAIRS_IN_BATCH];
	size_t count;
};

struct calibration {
	struct timings call, hold, event;
	/* Of the pair under way; 0 for a step that has not come. */
	uint64_t call_ns;
	uint64_t return_ns;
	/* Of the pair before it, in the same batch; or 0. */
	uint64_t unlock_ns;
};

static void add_timing(struct timings *timings, uint64_t ns)
{
	if (timings->count < ARRAY_SIZE(timings->ns))
		timings->ns[timings->count++] = (uint32_t)MIN(ns, UINT32_MAX);
}

static int compare_ns(const void *a, const void *b)
{
	const uint32_t *left = a, *right = b;

	return (*left > *right) - (*left < *right);
}

static uint32_t median(struct timings *timings)
{
	qsort(timings->ns, timings->count, sizeof(*timings->ns), compare_ns);
	return timings->ns[timings->count / 2];
}

void calibration_add(struct calibration *calibration, const struct event *event, uint64_t time_ns)
{
	if (event->kind == EVENT_RETURN) {
		calibration->return_ns = time_ns;
		return;
	}
	if (event->op == OP_MUTEX_UNLOCK && calibration->call_ns && calibration->return_ns) {
		add_timing(&calibration->call, calibration->return_ns - calibration->call_ns);
		add_timing(&calibration->hold, time_ns - calibration->return_ns);
	}
	if (event->op == OP_MUTEX_LOCK && calibration->unlock_ns)
		add_timing(&calibration->event, time_ns - calibration->unlock_ns);
	calibration->unlock_ns = event->op == OP_MUTEX_UNLOCK ? time_ns : 0;
	calibration->call_ns = event->op == OP_MUTEX_LOCK ? time_ns : 0;
	calibration->return_ns = 0;
}

static void take_entry(void *context, const struct ring_entry *entry)
{
	struct live *live = context;

	if (entry->kind == ENTRY_TRACE)
		formats_dispatch(live->formats, entry);
}

static void run_batch(struct live *live)
{
	for (int i = 0; i < PAIRS_IN_BATCH; i++)
		probe_calibration_pair();
	live->calibration->unlock_ns = 0;
	merge_round(&live->merge, clock_now_ns(), UINT64_MAX, take_entry, live);
}

static int start_recording(struct live *live, struct perf_events *events)
{
	int error = 0;

	if (live_probes_in_instance(live))
		return instance_record(live->instance, true);
	for (size_t i = 0; !error && i < live->spec_count; i++) {
		if (live->specs[i].is_probe)
			error = perf_open(&live->perf, events, &live->specs[i],
					  &(struct perf_task){ 0 });
	}
	return error ?: perf_connect(events);
}

int calibration_run(struct live *live, struct perf_events *events)
{
	struct calibration calibration = { 0 };
	int error = start_recording(live, events);

	if (error)
		return perf_report(&live->perf, error, "locks");
	live->calibration = &calibration;
	for (int i = 0; i < BATCHES; i++)
		run_batch(live);
	live->calibration = NULL;
	perf_disable(events);
	if (live_probes_in_instance(live))
		instance_record(live->instance, false);
	if (!calibration.call.count) {
		log_notice("cannot measure the cost of the probes, so times include it");
		return 0;
	}
	live->source.info.cost = (struct probe_cost){
		.call_ns = median(&calibration.call),
		.hold_ns = median(&calibration.hold),
		.event_ns = median(&calibration.event),
	};
	return 0;
}
