/* SPDX-License-Identifier: GPL-2.0 */
/* The machine's processes and threads, through libproc2. */
#pragma once

#include "base/base.h"

#define TASK_COMM_BYTES 16

struct task_entry {
	uint32_t pid;
	uint32_t tid;
	/* The kernel's bytes, not escaped. */
	char comm[TASK_COMM_BYTES];
	char state; /* 'R', 'S', 'Z', ... */
	bool is_kernel;
	/* From tasks_peek(): it has run no new program since it was forked. */
	bool is_fork;
};

/*
 * Lists the threads of the process that has the thread `tid`, or with 0 of every process. Rescans
 * until the list is stable. Returns their number, which is 0 if there is no such process, or a
 * negative errno. The caller frees *tasks.
 */
ssize_t tasks_list(uint32_t tid, struct task_entry **tasks);

/* Much quicker, but it lists only a process's thread ids, and may miss some while they change. */
size_t tasks_list_ids(uint32_t pid, uint32_t **tids);

struct process_entry {
	uint32_t pid;
	uint32_t parent_pid;
};

/* Lists every process that has not ended, in one scan. The caller frees *processes. */
size_t tasks_list_processes(struct process_entry **processes);

/* These three are quick: one look at /proc. This one fails for a thread that is on its way out. */
bool tasks_peek(uint32_t pid, uint32_t tid, struct task_entry *task);
/* Both include the threads that have exited but are not released yet. */
size_t tasks_count(uint32_t pid);
bool tasks_exists(uint32_t pid, uint32_t tid);

/* Whether /proc numbers tasks as this process's PID namespace does. */
bool tasks_proc_is_own(void);

struct task_status {
	uint32_t pid;
	uint32_t parent_pid;
	/* As the thread's own PID namespace counts. */
	uint32_t inner_pid;
	uint32_t inner_tid;
	char comm[TASK_COMM_BYTES];
	char state;
	/* How often it has left a CPU. */
	uint64_t switches;
};

/* False if the thread has ended. For `pid`, any thread of its process will do. */
bool tasks_read_status(uint32_t pid, uint32_t tid, struct task_status *status);
/* What a thread's own PID namespace calls it, or 0 if it is gone. */
uint32_t tasks_inner_tid(uint32_t pid, uint32_t tid);

/* The part of a CPU that a thread which is always ready to run would get just now, up to 1. */
double tasks_fair_share(void);
/* The CPU time that a live process has used, or UNKNOWN. */
uint64_t tasks_cpu_time_ns(uint32_t pid);
