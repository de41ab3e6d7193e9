/* SPDX-License-Identifier: GPL-2.0 */
/* The state that the parts of the live source share. */
#pragma once

#include "base/log.h"
#include "source/futex.h"
#include "source/live.h"
#include "source/live/anchors.h"
#include "source/live/formats.h"
#include "source/live/instance.h"
#include "source/live/roster.h"

/* A mapping that was learnt while there was no sink. It owns its path. */
struct held_mapping {
	uint32_t pid;
	struct mapping mapping;
};

/* What was found out between two reads, for the next one to deliver first. */
struct outbox {
	struct event *events;
	size_t event_count;
	struct held_mapping *mappings;
	size_t mapping_count;
};

struct governor {
	uint64_t window_start_ns;
	uint64_t window_events;
	/* When the futex engine took over, while the stream has not got there yet; else 0. */
	uint64_t switch_ns;
};

struct live {
	struct source source;
	struct live_config config;
	struct names *names;
	struct spaces *spaces;
	struct futex_engine *futex;
	/* The engine at this point of the stream. */
	enum engine engine;
	/* Set only during a read. */
	const struct event_sink *sink;
	struct outbox outbox;

	uint32_t own_pid;
	bool system_wide;
	/* The instance numbers tasks as the first PID namespace does, and splat is in that one. */
	bool shares_tids;
	/* The targets' lock calls go through wrappers that only a stack copy sees past. */
	bool has_wrappers;

	struct session *session;
	struct formats *formats;
	struct instance *instance;
	struct perf perf;
	struct merge merge;

	/* What is opened on each target. The first carries the side band. */
	struct perf_spec *specs;
	size_t spec_count;
	/* The groups of probes that are enabled in the instance instead. */
	struct probe_group *groups;
	size_t group_count;
	int futex_entry_id;

	struct roster roster;
	struct targets *targets;
	struct taps *taps;
	struct lineage *lineage;
	/* The pids whose census is due, as keys; and whether one has ever failed. */
	struct map uncounted;
	bool has_lost_count;
	/* The process that is being attached to after the start; or 0. */
	uint32_t newcomer_pid;
	struct anchors *anchors;
	struct libraries *libraries;
	struct activity *activity;
	/* Set only while splat times its own probes. */
	struct calibration *calibration;
	struct governor governor;

	/* Records that perf's rings have reported lost, and the gaps so far, by stream. */
	uint64_t told_lost[LOST_STACKS + 1];
	uint64_t gaps[LOST_STACKS + 1];
	uint64_t start_busy_ns;
	/* The pause between reads while no ring is short of room. */
	uint64_t idle_ns;
	uint64_t chores_ns;
	bool has_new_cpus;
	/* Operations went unrecorded, in a number that nobody counted; and the sink knows. */
	bool is_incomplete;
	bool has_told_incomplete;
	/* 0 until recording ends. */
	uint64_t stop_ns;
	bool has_ended;
};

static inline bool live_probes_in_instance(const struct live *live)
{
	return live->system_wide && live->shares_tids;
}

static inline enum lost_stream live_instance_stream(const struct live *live)
{
	bool has_probes =
		live_probes_in_instance(live) && live->source.info.engine == ENGINE_UPROBE;

	return has_probes ? LOST_LOCKS : LOST_KERNEL;
}

static inline bool live_has_started(const struct live *live)
{
	return live->source.info.start_ns != UINT64_MAX;
}

/* What the side band tells from before the start counts as happening at the start. */
static inline void live_emit(struct live *live, struct event *event)
{
	if (!live->sink)
		return;
	event->time_ns = MAX(event->time_ns, live->source.info.start_ns);
	if (live->engine == ENGINE_FUTEX)
		futex_engine_pass(live->futex, event);
	else
		live->sink->deliver(live->sink->context, event);
}

/* How far the merge has got. source.now_ns may be behind: the futex engine holds events back. */
static inline uint64_t live_stream_ns(const struct live *live)
{
	return MAX(live->merge.now_ns, live->source.info.start_ns);
}

extern const struct source_ops live_ops;

/* Takes what the rings hold, leaving no margin. False if some is left. Not from within a round. */
bool live_catch_up(struct live *live);
/* A spaces_config.on_mapping whose context is the live source. */
void live_take_mapping(void *context, uint32_t pid, const struct mapping *mapping);
/* As log_notice(), for operations that may go unrecorded. The report says so too. */
#define live_notice_missed(live, ...) ((live)->is_incomplete = true, log_notice(__VA_ARGS__))
/* Records that `count` events are gone, outside any gap. */
void live_count_lost(struct live *live, enum lost_stream stream, uint64_t count);
