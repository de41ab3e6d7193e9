/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The parts of the preload engine's reading end. Whatever they take from the shared memory they
 * copy first and check afterwards; sizes and places come from the reader's own settings.
 */
#pragma once

#include "base/map.h"
#include "source/preload/memory.h"
#include "source/preload/ticks.h"

#define SUMS_PER_BLOCK 64

struct traced_process {
	uint32_t pid;
	/* Its slots that are in use. */
	uint32_t writers;
	/* The sink has heard of it. */
	bool is_announced;
	/* Its first thread has a slot. If not, only /proc can tell an exit from an exec. */
	bool has_leader;
	bool leader_has_exited;
	uint64_t next_look_ns;
	/* When its first thread was seen to be gone, or 0. */
	uint64_t gone_ns;
	uint64_t cpu_ns;
	/* From a chain to its place_id. */
	struct map sites;
	/* From a lock's address to the channel_hold that a dead thread left on it. */
	struct map orphans;
};

enum next_kind {
	NEXT_NOTHING,
	NEXT_RECORD,
	NEXT_QUEUEING,
	NEXT_DEATH,
};

struct sum;

/* The thread behind one slot. */
struct writer {
	struct channel_slot *slot;
	struct channel_body *body;
	uint32_t number;
	uint32_t pid;
	uint32_t tid;
	uint8_t level;
	/* NULL before its first record. */
	struct traced_process *process;
	bool is_dead;
	/* By an exec, before which its end was delivered. */
	bool is_replaced;
	/* The last moment at which it is known to have lived. */
	uint64_t alive_ticks;
	uint64_t lost;

	uint64_t head;
	uint64_t tail;
	enum next_kind next_kind;
	/* Of anything but a record, only the time is set. */
	struct channel_record next;

	/* The lock of its open wait, or 0. */
	uint64_t waiting_for;
	char *maps;
	size_t maps_size;

	/* What was delivered of each tally, in blocks that are allocated as needed. */
	struct sum **sums;
	uint64_t defined;
	uint64_t swept_activity;

	/* For each entry of its holds, the `since` of the last one delivered as EVENT_OWNER. */
	uint64_t *owned;
	size_t owned_count;

	/* The condition wait in which it was last found queueing, and from when if that is news. */
	struct channel_sleep queued;
	uint64_t queued_ticks;
	/* The wake-up that was last looked into, and how often. */
	uint64_t woken_ticks;
	unsigned int looks;
};

struct reader {
	struct source source;
	struct channel_settings settings;
	struct memory memory;
	struct ticker ticker;
	struct names *names;
	struct spaces *spaces;
	/* During a read. */
	const struct event_sink *sink;
	char command[96];

	/* By slot; NULL for a free one. */
	struct writer *writers[CHANNEL_SLOTS];
	uint32_t slots_used;
	/* Those with something to deliver, earliest first. */
	struct writer *heap[CHANNEL_SLOTS];
	size_t heap_count;
	/* From a pid to its traced_process, and from a tid and a level to its writer. */
	struct map processes;
	struct map threads;
	/* From a lock to the sums of its present life. */
	struct map sums;
	bool has_begun;
	bool has_heard;
	/* The command names a program that the library cannot be loaded into. */
	bool misses_some;

	/* source.now_ns on the library's clock. */
	uint64_t now_ticks;
	/* 0 until the source is stopped. */
	uint64_t stop_ticks;
	bool is_drained;
	bool is_idle;
	uint64_t lost;
	uint64_t next_watch_ns;
	uint64_t next_probe_ns;
	uint64_t next_sweep_ns;
	uint64_t sweep_cost_ns;
	uint32_t sweep_at;
	uint64_t cpu_ns;
	uint64_t children_cpu_ns;

	/* What followed the record that is being delivered. */
	uint64_t payload[CHANNEL_PAYLOAD_MAX / sizeof(uint64_t)];
};

/* merge.c */

/* Looks at every slot. Returns the time up to which all their records are there. */
uint64_t merge_scan(struct reader *reader, bool hurry);
/* Delivers all up to that time and returns true, or stops at `deadline_ns`. */
bool merge_deliver(struct reader *reader, uint64_t until_ticks, uint64_t deadline_ns);

/* translate.c */

/* An event of the stream's present moment. */
struct event translate_event(const struct reader *reader, const struct writer *writer,
			     enum event_kind kind);
/* The same, with the operation, the lock and the site of a record. */
struct event translate_lock(struct reader *reader, const struct writer *writer,
			    enum event_kind kind, const struct channel_record *record);
/* Ends any other wait of the thread, and begins that of an EVENT_WAIT. */
void translate_wait(struct reader *reader, struct writer *writer, struct event *wait);
/* False if the record makes no sense. Its payload is in the reader. */
bool translate_record(struct reader *reader, struct writer *writer,
		      const struct channel_record *record);

static inline void reader_deliver(const struct reader *reader, const struct event *event)
{
	reader->sink->deliver(reader->sink->context, event);
}

static inline uint64_t reader_ticks(const struct reader *reader, uint64_t ns)
{
	return channel_ns_to_ticks(&reader->settings, ns);
}

/* sums.c */

/* The writer's next tally is for the lock, site and operation of this EVENT_SUMMARY. */
void sums_define(struct reader *reader, struct writer *writer, const struct event *summary);
/* Delivers what has changed in its tallies. False if it has made no call since. */
bool sums_sweep(struct reader *reader, struct writer *writer);
/* Delivers the rest of a lock's life, before the event that ends it. */
void sums_end_life(struct reader *reader, const struct event *end);
/* Frees its sums, and delivers the rest of them first if asked. */
void sums_forget(struct reader *reader, struct writer *writer, bool deliver);

/* watch.c */

/* Delivers the holds that have lasted and matter, or with `all` every one. */
void watch_holds(struct reader *reader, struct writer *writer, bool all);
/* Sets queued_ticks if the thread was woken from a condition by then, and waits for the mutex. */
void watch_sleep(struct reader *reader, struct writer *writer, uint64_t until_ticks);
void watch_deliver_queueing(struct reader *reader, struct writer *writer);
stack_id watch_blocked_stack(struct reader *reader, uint32_t pid, uint32_t tid);

/* lives.c */

struct traced_process *lives_process(struct reader *reader, uint32_t pid);
/* At a writer's first record. */
void lives_join(struct reader *reader, struct writer *writer);
void lives_start_process(struct reader *reader, struct writer *writer,
			 const struct channel_record *record, text_id comm);
void lives_start_thread(struct reader *reader, struct writer *writer, text_id comm);
void lives_rename(struct reader *reader, const struct writer *writer, uint32_t tid, text_id comm);
/* Delivers the last of a dead thread, frees the writer and gives the slot back. */
void lives_end_thread(struct reader *reader, struct writer *writer);
/* Ends the processes that are gone. */
void lives_tend(struct reader *reader);
void lives_update_cpu_time(struct reader *reader);
uint64_t lives_children_cpu_ns(void);
void lives_clear(struct reader *reader);
