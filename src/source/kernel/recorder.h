/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Records kernel events for the other producers. It owns the tracefs session, the perf rings and
 * the events on the targets, and keeps the stream's tasks and mappings current from perf's side
 * band. An int is 0, or a negative errno after reporting it; the stream undoes everything.
 */
#pragma once

#include "probe/session.h"
#include "source/kernel/hotplug.h"
#include "source/kernel/instance.h"
#include "source/kernel/task_events.h"
#include "source/stream/tracepoints.h"

/* All that it points to must outlive the stream. */
struct recorder_config {
	struct target target;
	/* Of each per-CPU ring, and of each copy of a stack; 0 for the defaults. */
	size_t buffer_bytes;
	size_t stack_bytes;
};

struct recorder {
	struct producer producer;
	struct recorder_config config;
	struct targets targets;
	uint32_t own_pid;
	/* The instance numbers tasks as the first PID namespace does, and splat is in that one. */
	bool shares_tids;

	struct session *session;
	struct tracepoints *tracepoints;
	/* NULL until a producer needs it. */
	struct instance *instance;
	struct perf perf;
	/* Its `filter` says whether the in-kernel filter is in use. */
	struct task_events events;
	/* NULL for the whole system. */
	struct attach *attach;

	/* The rest is private to this folder. */
	enum lost_stream instance_stream;
	size_t exec_slot;
	/* By CPU number: until when copies of stacks may be lost there. */
	uint64_t *stackless_until_ns;
	/* What perf's rings have reported lost so far. */
	uint64_t told_lost[LOST_STREAM_COUNT];
	/* Perf's rings have had a gap outside the distorted time, which the run leaves out. */
	bool has_counted_gap[LOST_STREAM_COUNT];
	/* The copies that the filter has had no room for in this round. */
	uint64_t untold_stacks;
	uint64_t filter_misses;
	bool has_claimed_cpu;
	uint64_t start_cpu_ns;
	uint64_t next_periodic_ns;
	uint64_t next_rescan_ns;
	struct hotplug hotplug;
};

/* Whether this process may record kernel events at all. Changes nothing and prints nothing. */
bool recorder_has_rights(void);
/* The same, and nothing in its namespaces stands in the way. */
bool recorder_can_run(void);

/* Adds it to the stream and finds the targets. Nothing in the kernel changes yet. */
int recorder_create(struct stream *stream, const struct recorder_config *config,
		    struct recorder **result);
/* The other producers add their events between these two; the sched producer only if announced. */
int recorder_open(struct recorder *recorder, bool wants_sched);
int recorder_map_rings(struct recorder *recorder);
/* Opens the events on the targets. */
int recorder_attach(struct recorder *recorder);
/* Starts recording, and the stream. */
int recorder_start(struct recorder *recorder);

/*
 * Registers an event's handler, which gets the struct ring_entry as its record's `priv`. `system`
 * is NULL for the tracepoint's own. Returns the event's id, or an unreported -ENOENT.
 */
int recorder_add_handler(struct recorder *recorder, const char *system,
			 const struct tracepoint *tracepoint, void *owner);
/* The same for the filter's records. The tracepoint's name is not used. */
void recorder_add_filter_handler(struct recorder *recorder, enum filter_event event,
				 const struct tracepoint *tracepoint, void *owner);
/* Makes sure of the instance. The first call says what is lost when its rings overflow. */
int recorder_use_instance(struct recorder *recorder, enum lost_stream stream);
/* Call it before adding the spec of a probe. */
int recorder_prepare_for_probes(struct recorder *recorder);
/* Opens the specs from `first` on, which were added after recorder_start(). */
void recorder_open_late(struct recorder *recorder, size_t first);
/* How much of a stack a spec should copy for unwinding. */
uint32_t recorder_stack_bytes(const struct recorder *recorder);

/*
 * The target that wrote a record, announced to the sink, and the head of an event of it. NULL if
 * the record is to be ignored.
 */
struct stream_task *recorder_begin_event(struct recorder *recorder,
					 const struct trace_fields *fields,
					 const struct tep_record *record, struct event *event);

static inline const struct ring_entry *record_entry(const struct tep_record *record)
{
	return record->priv;
}

static inline uint32_t record_tid(const struct trace_fields *fields,
				  const struct tep_record *record)
{
	const struct ring_entry *entry = record_entry(record);

	return entry->has_task ? entry->tid : (uint32_t)trace_read(&fields->tid, record);
}

/* Whether the copy of the stack that belongs with this record may have been lost. */
static inline bool recorder_may_lack_stack(const struct recorder *recorder,
					   const struct tep_record *record)
{
	return record->ts <= recorder->stackless_until_ns[record->cpu];
}

/* For this folder only. */
extern const struct producer_ops recorder_ops;
merge_handler recorder_take_entry;
void recorder_take_side_band(struct recorder *recorder, const struct ring_entry *entry);
/* Makes room in the tasks for what side_band.c keeps of them. */
size_t side_band_reserve(struct task_table *tasks);
