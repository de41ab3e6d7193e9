/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the producers of a live run share: one merge by time, one table of tasks and one set of
 * address spaces. A producer adds its rings to the merge, and turns each entry into events when
 * its turn comes. To the run loop the stream is one source.
 */
#pragma once

#include "base/log.h"
#include "source/stream/holdback.h"
#include "source/stream/merge.h"
#include "source/stream/task_table.h"

struct producer;

/* Each may be NULL. */
struct producer_ops {
	/* The run has just started, and info.start_ns is set. */
	void (*start)(struct producer *producer);
	/*
	 * Returns the time up to which its inputs have all their entries. In a hurry, it should
	 * allow as little as it can for entries that are still being written.
	 */
	uint64_t (*begin_round)(struct producer *producer, uint64_t now_ns, bool is_hurried);
	/* Does periodic work. Returns true if some is left, which also delays the stream's end. */
	bool (*end_round)(struct producer *producer);
	/* Frees the targets of whatever slows them. Any thread may call it, and more than once. */
	void (*cut)(struct producer *producer);
	/* Ends recording. It comes after cut(). */
	void (*stop)(struct producer *producer);
	/* All entries up to the stop have been handled. */
	void (*finish)(struct producer *producer);

	/* The task is about to leave the table, and its EVENT_EXIT is still to come. */
	void (*on_exit)(struct producer *producer, struct stream_task *task);
	/* The task runs a new program, and its EVENT_EXEC is still to come. */
	void (*on_exec)(struct producer *producer, struct stream_task *task);
	/* An EVENT_LOST with a gap is about to be sent. */
	void (*on_gap)(struct producer *producer, const struct event *loss);
	/* The probes are going or gone: see is_distorted and has_dropped_probes. */
	void (*on_drop)(struct producer *producer);
	/* A target has made a mapping. With NULL, a process has become a target since the start. */
	void (*on_mapping)(struct producer *producer, uint32_t pid, const struct mapping *mapping);

	/* As in struct source_ops. Producers are detached and destroyed last one first. */
	stack_id (*blocked_stack)(struct producer *producer, uint32_t pid, uint32_t tid);
	void (*detach)(struct producer *producer);
	void (*destroy)(struct producer *producer);
};

/* A member of each producer's own struct. */
struct producer {
	const struct producer_ops *ops;
	struct stream *stream;
};

struct stream {
	struct source source;
	struct names *names;
	struct spaces *spaces;
	struct task_table tasks;
	struct merge merge;
	struct holdback holdback;
	struct producer **producers;
	size_t producer_count;

	/* The kernel reports the tasks' forks, exits, names and mappings: no other producer need.
	 */
	bool has_side_band;
	/* The probes cost too much and are on their way out. No wait counts meanwhile. */
	bool is_distorted;
	/* The probes are out, and from here on only waits are seen. */
	bool has_dropped_probes;
	/* The pause between rounds while no input is short of room. A producer may shorten it. */
	uint64_t idle_ns;
	/* How many gaps there have been since the start, and how many events were lost. */
	uint64_t gaps[LOST_STREAM_COUNT];
	uint64_t lost[LOST_STREAM_COUNT];
	/* Operations went unrecorded, in a number that nobody counted. */
	bool is_incomplete;
	/* 0 until recording ends. */
	uint64_t stop_ns;
	/* All entries up to the stop have been handled. */
	bool is_drained;
	/* Set only during a read. Between reads, events and mappings are held back. */
	const struct event_sink *sink;

	/* The rest is private. */
	_Atomic uint64_t cut_ns;
	struct map lock_names;
	struct held_mapping *held_mappings;
	size_t held_mapping_count;
	bool has_told_incomplete;
	bool has_ended;
};

/* Calls one operation of each producer that has it. */
#define stream_notify(stream, operation, ...)                         \
	for (size_t at_ = 0; at_ < (stream)->producer_count; at_++) { \
		struct producer *each_ = (stream)->producers[at_];    \
                                                                      \
		if (each_->ops->operation)                            \
			each_->ops->operation(each_, ##__VA_ARGS__);  \
	}

/*
 * `proc` is where facts about live tasks come from. With NULL the tasks are those of a recording,
 * and their files are looked for under `symfs`. Destroy it through source.ops.
 */
struct stream *stream_create(struct names *names, const struct proc_ops *proc, const char *symfs);
/* The stream owns the producer from here on. */
void stream_add_producer(struct stream *stream, struct producer *producer,
			 const struct producer_ops *ops);
/* Starts the run at start_ns. Earlier entries have only kept the tasks and mappings current. */
void stream_start(struct stream *stream, uint64_t start_ns);
void stream_stop(struct stream *stream);
/* Ends the run at a time that has passed, but is no earlier than stream_now_ns(). */
void stream_stop_at(struct stream *stream, uint64_t stop_ns);
/* Handles what the inputs hold, with no margin. False if some is left. Not from within a round. */
bool stream_catch_up(struct stream *stream);

static inline bool stream_has_started(const struct stream *stream)
{
	return stream->source.info.start_ns != UINT64_MAX;
}

/* How far the merge has got. source.now_ns is behind this while events are held back. */
static inline uint64_t stream_now_ns(const struct stream *stream)
{
	return MAX(stream->merge.now_ns, stream->source.info.start_ns);
}

/* Sends an event. One from before the start that is handled after it counts as at the start. */
static inline void stream_emit(struct stream *stream, struct event *event)
{
	if (!stream_has_started(stream))
		return;
	event->time_ns = MAX(event->time_ns, stream->source.info.start_ns);
	if (stream->sink && !holdback_count(&stream->holdback))
		stream->sink->deliver(stream->sink->context, event);
	else
		holdback_add(&stream->holdback, event, 0);
}

/* Reports a loss at the stream's present moment. The arguments are as in EVENT_LOST. */
void stream_lose(struct stream *stream, enum lost_stream lost, uint64_t count, uint64_t until_ns);

/* As log_notice(), for operations that may go unrecorded. The report then says so too. */
#define stream_notice_missed(stream, ...) ((stream)->is_incomplete = true, log_notice(__VA_ARGS__))
