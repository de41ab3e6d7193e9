/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The parts of the preload producer. Whatever they take from the shared memory they copy first and
 * check afterwards; sizes and places come from the producer's own settings.
 */
#pragma once

#include "source/inject/visits.h"
#include "source/preload/memory.h"
#include "source/preload/requests.h"
#include "source/preload/ticks.h"

#define SUMS_PER_BLOCK 64

/* What is kept for one program of one process. */
struct traced_process {
	/* The table of processes, and each writer. */
	uint32_t users;
	/* Its library has stopped, so what its slots say of holds is out of date. */
	bool has_given_up;
	uint64_t cpu_ns;
	/* From a chain to its place_id. */
	struct map sites;
	/* From a lock's address to the channel_hold that a dead thread left on it. */
	struct map orphans;
};

enum next_kind {
	NEXT_RECORD,
	NEXT_QUEUEING,
	NEXT_DEATH,
};

struct sum;

/* One slot, which is an input of the stream's merge, and the thread behind it. */
struct writer {
	struct merge_input input;
	struct channel_slot *slot;
	struct channel_body *body;
	uint32_t number;
	/* From here on all is 0 while the slot is free. */
	uint32_t pid;
	uint32_t tid;
	uint8_t level;
	/* NULL before its first record. */
	struct traced_process *process;
	/* Its last sums and holds have been sent. */
	bool is_retired;
	bool is_dead;
	/* The last moment at which it is known to have lived. */
	uint64_t alive_ticks;
	/* The slot's, as last read. */
	uint64_t lost;
	uint64_t cost_ns;

	uint64_t head;
	uint64_t tail;
	uint64_t told_tail;
	enum next_kind next_kind;
	/* Of anything but a record, only the time is set. */
	struct channel_record next;

	/* The lock of its open wait, or 0. */
	uint64_t waiting_for;
	char *maps;
	size_t maps_size;

	/* What was sent of each tally, in blocks that are allocated as needed. */
	struct sum **sums;
	uint64_t defined;
	uint64_t swept_activity;

	/* For each entry of its holds, the `since` of the last one sent as EVENT_OWNER. */
	uint64_t *owned;
	size_t owned_count;

	/* The condition wait in which it was last found queueing, and from when if that is news. */
	struct channel_sleep queued;
	uint64_t queued_ticks;
	/* The wake-up that was last looked into, and how often. */
	uint64_t woken_ticks;
	unsigned int looks;
};

struct preload {
	struct producer producer;
	struct channel_settings settings;
	struct memory memory;
	struct ticker ticker;
	struct requests *requests;
	/* For the heading; "" if the targets are no command. */
	char command[96];
	struct visits visits;

	/* By slot; NULL for one that was never used. */
	struct writer *writers[CHANNEL_SLOTS];
	uint32_t slots_used;
	/* Of each task's state in the stream's table. */
	size_t task_slot;
	/* From a pid to its traced_process. */
	struct map processes;
	/* From a lock to the sums of its present life. */
	struct map sums;
	/* It has put a target into the table of tasks itself. */
	bool has_targets;
	bool has_heard;

	/* The header's, as last read. */
	uint64_t lost;
	uint64_t cost_ns;
	/* What the library has measured of its own cost, and no event has told yet. */
	uint64_t untold_cost_ns;
	uint32_t told_refusals;
	uint64_t next_watch_ns;
	uint64_t next_tend_ns;
	uint64_t next_probe_ns;
	uint64_t next_visit_ns;
	uint64_t next_sweep_ns;
	uint64_t sweep_cost_ns;
	uint32_t sweep_at;
	uint64_t cpu_ns;
	uint64_t children_cpu_ns;

	/* What followed the record that is being handled. */
	uint64_t payload[CHANNEL_PAYLOAD_MAX / sizeof(uint64_t)];
};

static inline struct spaces *preload_spaces(const struct preload *preload)
{
	return preload->producer.stream->spaces;
}

static inline uint64_t preload_ticks(const struct preload *preload, uint64_t ns)
{
	return channel_ns_to_ticks(&preload->settings, ns);
}

/* The writer of a slot that is in use, or NULL. */
static inline struct writer *preload_writer(const struct preload *preload, uint32_t slot)
{
	struct writer *writer = preload->writers[slot];

	return writer && writer->tid ? writer : NULL;
}

/* slots.c */

/* Looks at every slot. Returns the time up to which all their records are there. */
uint64_t slots_scan(struct preload *preload, bool is_hurried);
/* Frees the writers. The merge must have let go of them. */
void slots_clear(struct preload *preload);

/* translate.c */

/* An event of the stream's present moment. */
struct event translate_event(const struct preload *preload, const struct writer *writer,
			     enum event_kind kind);
/* The same, with the operation, the lock and the site of a record. */
struct event translate_lock(struct preload *preload, const struct writer *writer,
			    enum event_kind kind, const struct channel_record *record);
/* Ends any other wait of the thread, and begins that of an EVENT_WAIT. */
void translate_wait(struct preload *preload, struct writer *writer, struct event *wait);
/* False if the record makes no sense. Its payload is in `preload`. */
bool translate_record(struct preload *preload, struct writer *writer,
		      const struct channel_record *record);

/* sites.c */

/* A record's site, be it a return address or the hash of a chain. */
place_id sites_find(struct preload *preload, const struct writer *writer, uint64_t site);
/* Finds the site in the stack of a RECORD_SITE, and tells the library how to do that itself. */
void sites_learn(struct preload *preload, const struct writer *writer,
		 const struct channel_record *record, struct stack_sample sample);

/* sums.c */

/* The writer's next tally is for the lock, site and operation of this EVENT_SUMMARY. */
void sums_define(struct preload *preload, struct writer *writer, const struct event *summary);
/* Sends what has changed in its tallies. Unless `all`, false if it has made no call since. */
bool sums_sweep(struct preload *preload, struct writer *writer, bool all);
/* Sends the rest of a lock's life, before the event that ends it. */
void sums_end_life(struct preload *preload, const struct event *end);
/* Frees its sums. */
void sums_forget(struct preload *preload, struct writer *writer);

/* untold.c */

/* Sends the holds that have lasted and matter, or with `all` every one. */
void watch_holds(struct preload *preload, struct writer *writer, bool all);
/* Sets queued_ticks if the thread was woken from a condition by then, and waits for the mutex. */
void watch_sleep(struct preload *preload, struct writer *writer, uint64_t until_ticks);
void watch_send_queueing(struct preload *preload, struct writer *writer);
stack_id watch_blocked_stack(struct producer *producer, uint32_t pid, uint32_t tid);

/* lives.c */

void lives_begin(struct preload *preload);
/* Makes sure that the stream knows a process. */
void lives_follow(struct preload *preload, uint32_t pid);
/* For a RECORD_PROCESS, before its writer joins. */
void lives_start_process(struct preload *preload, const struct writer *writer,
			 const struct channel_record *record, text_id comm);
/* At a writer's first record. */
void lives_join(struct preload *preload, struct writer *writer);
void lives_rename(struct preload *preload, const struct writer *writer, uint32_t tid, text_id comm);
/* Sends the last of a writer whose thread is dead. */
void lives_leave(struct preload *preload, struct writer *writer);
/* Lets go of a writer's process, which may be NULL. */
void lives_put_process(void *process);
void lives_on_exit(struct producer *producer, struct stream_task *task);
void lives_on_exec(struct producer *producer, struct stream_task *task);
/* Looks for the ends of the tasks that have no slot to show them. */
void lives_tend(struct preload *preload);
void lives_update_cpu_time(struct preload *preload);
