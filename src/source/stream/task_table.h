/* SPDX-License-Identifier: GPL-2.0 */
/* The tasks that are alive at this point of the stream. Changes here send their own events. */
#pragma once

#include "base/map.h"
#include "model/event.h"
#include "symbols/spaces.h"
#include "symbols/tasks.h"

struct stream;

/* What is asked of /proc, as in symbols/tasks.h. A test may stand in for it. */
struct proc_ops {
	bool (*peek)(uint32_t pid, uint32_t tid, struct task_entry *task);
	ssize_t (*list)(uint32_t tid, struct task_entry **tasks);
	size_t (*list_ids)(uint32_t pid, uint32_t **tids);
	size_t (*count)(uint32_t pid);
	bool (*exists)(uint32_t pid, uint32_t tid);
};

extern const struct proc_ops real_proc;

enum pid_namespace {
	NAMESPACE_UNKNOWN,
	NAMESPACE_SAME,
	NAMESPACE_NESTED, /* below splat's */
};

struct stream_process {
	uint32_t pid;
	struct stream_task *tasks;
	enum pid_namespace pid_namespace;
	/* It maps a library whose lock functions are probed. */
	bool is_probed;
};

/* The probed call that a task is in, unless `op` is OP_NONE. */
struct probed_call {
	enum op op;
	uint64_t address;
	/* For a condition wait. */
	uint64_t mutex;
	uint64_t sp;
	/* What a return probe may have replaced on the stack, if there has been no gap since; or 0.
	 */
	uint64_t return_address;
	uint64_t gaps;
};

/* The defined function that a task is in, unless `definition` is NULL. */
struct defined_call {
	const struct definition *definition;
	/* Of a slow path, its EVENT_WAIT, or just the kind EVENT_OTHER_WAIT if it waits for no
	 * lock. Else its EVENT_CALL. */
	struct event event;
	uint64_t sp;
	uint64_t return_address;
	uint32_t site;
	/* Where it was entered. Like `return_address`, 0 where stacks are not copied. */
	uint64_t ip;
	/* It is a release, whose exit has no probe, and has unlocked nothing inside its lock yet.
	 */
	bool is_releasing;
	/* When /proc was last asked about the task, and when that showed it outside the call. */
	uint64_t looked_ns;
	uint64_t left_ns;
	/* The stack of a sleep has shown it outside the call, which is about to be ended. */
	bool is_left;
};

/* The word that lies where the call pushed its return address; UNKNOWN if the sample lacks it. */
uint64_t defined_call_pushed(const struct defined_call *call, const struct stack_sample *sample);

/* The trylock that a task has failed at, one time after another. */
struct retried_call {
	uint64_t address;
	uint64_t sp;
	uint64_t failures;
	/* Once the tries count as a wait, the stack pointer of the latest call in it; else 0. */
	uint64_t inner_sp;
};

struct stream_task {
	/* 0 if its process could not be learnt. */
	uint32_t pid;
	uint32_t tid;
	struct stream_process *process;
	struct stream_task *prev, *next;
	uint32_t inner_tid;
	text_id comm;
	/* The sink has been told its name. */
	bool is_announced;
	/* Its new threads and children are traced too. */
	bool is_followed;
	/* It has had a lock event. */
	bool has_locked;
	/* Nothing will report its exit, so /proc has to be checked for it. */
	bool needs_polling;
	/* When it was added. */
	uint64_t known_ns;
	/* Before this time only some of its records were written, so none is used. */
	uint64_t since_ns;
	/* When /proc was found to lack it; or 0. */
	uint64_t gone_ns;

	/* Its lock calls are probed, so each of its sleeps is sent as EVENT_BLOCK and UNBLOCK. */
	bool reports_blocks;
	bool is_blocked;
	struct probed_call call;
	/* The same for a function that definitions name. Its sleeps are part of that call. */
	struct defined_call defined;
	/* The stack pointer of a probed call that is only a part of a defined one; or 0. */
	uint64_t hidden_sp;
	/* In a condition wait whose `call.mutex` is a defined lock, the mutex inside that; or 0. */
	uint64_t inner_mutex;
	struct retried_call retried;

	max_align_t reserved[];
};

struct task_table {
	const struct proc_ops *proc;
	struct map tasks;
	struct map processes;
	size_t reserved_bytes;
	/* Exits or names may have been lost, so every task has to be checked against /proc. */
	bool is_stale;
	bool needs_polling;
	/* The earliest gone_ns of any task; or 0. */
	uint64_t expiry_ns;
};

/* Gives each task room for a producer's own state, zeroed. Call it before any task is added. */
size_t task_table_reserve(struct task_table *table, size_t bytes);
void task_table_clear(struct task_table *table);

/* `slot` is what task_table_reserve() returned. */
static inline void *task_state(struct stream_task *task, size_t slot)
{
	return (char *)task->reserved + slot;
}

static inline struct stream_task *task_table_get(const struct task_table *table, uint32_t tid)
{
	return map_get(&table->tasks, tid, 0);
}

/* The head of an event of this task. */
static inline struct event task_event(const struct stream_task *task, uint64_t time_ns,
				      uint16_t cpu)
{
	return (struct event){ .time_ns = time_ns, .pid = task->pid, .tid = task->tid, .cpu = cpu };
}

/* Of a `head` below, only the time, the ids and the CPU are read. */

/*
 * The task with the head's ids, added without an event if it is new. A known thread of another
 * process is an earlier owner of the id whose exit was lost, and is ended first.
 */
struct stream_task *stream_get_task(struct stream *stream, const struct event *head);
/* Takes the task's name from /proc. Returns false, and marks it as gone, if it is not there. */
bool stream_read_comm(struct stream *stream, struct stream_task *task);
/* Sends the task's name, unless the sink knows it. Call it before the task's first event. */
void stream_announce_task(struct stream *stream, struct stream_task *task,
			  const struct event *head);
void stream_rename_task(struct stream *stream, struct stream_task *task, const struct event *head,
			text_id comm);
/* The head is the child's. Without `parent` it is only added. */
struct stream_task *stream_fork_task(struct stream *stream, struct stream_task *parent,
				     const struct event *head);
void stream_exec_task(struct stream *stream, struct stream_task *task, const struct event *head,
		      text_id comm);
/* Frees the task, and with the last one its process and that one's mappings. */
void stream_end_task(struct stream *stream, struct stream_task *task, const struct event *head);

/* A task that is gone now may have entries on their way, so it ends when the stream gets here. */
void stream_mark_gone(struct stream *stream, struct stream_task *task);
void stream_expire_tasks(struct stream *stream);
/* Checks against /proc the tasks that need polling, or all of them if the table is stale. */
void stream_poll_tasks(struct stream *stream);

/* splat's number for a thread that the task's own PID namespace calls inner_tid, or 0. */
uint32_t task_outer_tid(const struct task_table *table, const struct stream_task *task,
			uint32_t inner_tid);
/* A sample of the task's stack, with the return address that a return probe has hidden. */
struct stack_sample stream_task_sample(const struct stream *stream, const struct stream_task *task,
				       const struct stack_sample *sample);
