// SPDX-License-Identifier: GPL-2.0
#include "source/uprobe/cost.h"

#include "probe/session.h"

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

void cost_samples_add(struct cost_samples *samples, const struct event *event, uint64_t time_ns)
{
	if (event->kind == EVENT_RETURN) {
		samples->return_ns = time_ns;
		return;
	}
	if (event->op == OP_MUTEX_UNLOCK && samples->call_ns && samples->return_ns) {
		add_timing(&samples->call, samples->return_ns - samples->call_ns);
		add_timing(&samples->hold, time_ns - samples->return_ns);
	}
	if (event->op == OP_MUTEX_LOCK && samples->unlock_ns)
		add_timing(&samples->event, time_ns - samples->unlock_ns);
	samples->unlock_ns = event->op == OP_MUTEX_UNLOCK ? time_ns : 0;
	samples->call_ns = event->op == OP_MUTEX_LOCK ? time_ns : 0;
	samples->return_ns = 0;
}

void cost_measure(struct cost_samples *samples, struct stream *stream)
{
	for (int batch = 0; batch < COST_BATCHES; batch++) {
		for (int i = 0; i < COST_PAIRS_IN_BATCH; i++)
			probe_calibration_pair();
		samples->unlock_ns = 0;
		stream_catch_up(stream);
	}
	if (!samples->call.count) {
		log_notice("cannot measure the cost of the probes, so times include it");
		return;
	}
	stream->source.info.cost = (struct probe_cost){
		.call_ns = median(&samples->call),
		.hold_ns = median(&samples->hold),
		.event_ns = median(&samples->event),
	};
}
