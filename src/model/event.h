/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The plain events that every source delivers, in time order, and the model consumes. Fields that
 * a kind does not name are zero.
 */
#pragma once

#include "base/ids.h"
#include "base/op.h"
#include "base/provenance.h"

enum engine {
	ENGINE_UPROBE,
	ENGINE_FUTEX,
	ENGINE_PRELOAD,
	ENGINE_COUNT,
};

extern const char *const engine_names[ENGINE_COUNT];

enum event_kind {
	/* Every operation, from the uprobe engine, or the preload engine when it sends all. */

	/*
	 * op, lock.{address, name, shared, site, sp, owner}; lock.mutex* for a condition wait. For
	 * OP_FREE, lock.{address, size, sp}.
	 */
	EVENT_CALL,
	/* An ACTION_ACQUIRE call returned: lock.{sp, result}. It pairs with the call by sp. */
	EVENT_RETURN,
	/* The task found a lock taken and waits: lock.address is the futex word, inside the lock.
	 */
	EVENT_BLOCK,
	/* Its futex call returned. It may block again within the same lock call. */
	EVENT_UNBLOCK,
	/* The task's stack just now: stack.{id, reason}. */
	EVENT_STACK,

	/* Only contention, from the futex and preload engines. These count no attempt or release.
	 */

	/*
	 * op, lock.{address, name, shared, site, stack, owner}. An uncounted one that is under way
	 * may have lock.since_ns, by when it had begun.
	 */
	EVENT_WAIT,
	/* The task's wait is over: lock.result. */
	EVENT_WAIT_END,
	/*
	 * The task let go of a lock that others may wait for: op, lock.{address, name, shared,
	 * site, stack}. If the engine saw the acquisition, lock.since_ns is its time and lock.site
	 * its site.
	 */
	EVENT_HANDOVER,
	/*
	 * The task was found holding a lock: op (how it took it), lock.{address, name, shared}, and
	 * lock.{site, since_ns} if known. Any engine may send it. With lock.owner, the task only
	 * waits for the lock, and that thread held it in an ancestor when this process was forked.
	 */
	EVENT_OWNER,
	/*
	 * Operations that the task summed by itself since its last summary: op (the lock's type and
	 * mode), lock.{address, name, shared, site, sums}. Never stored in a trace. Without sums it
	 * has no task, and only lock.cost_ns: what observing was measured to cost beyond
	 * probe_cost.
	 */
	EVENT_SUMMARY,
	/*
	 * A way of nesting locks that the task's summaries would hide: op, lock.{address, name,
	 * shared, site}. One with EVENT_LOCK_TAKEN for each lock that it holds comes just before
	 * one for the lock that it asks for. Never stored in a trace.
	 */
	EVENT_ORDER,
	/*
	 * The task has just come out of a sleep that is no known lock wait, and that another traced
	 * task ended: op (for its type) and all of `other`. It stands alone, and changes no state.
	 */
	EVENT_OTHER_WAIT,

	/* The life of tasks. Sending one of these twice does no harm. */

	/* The task is new: task.{parent_pid, parent_tid}. It is a new process if pid == tid. */
	EVENT_FORK,
	/* The task's process runs a new program: task.comm. */
	EVENT_EXEC,
	/* The task's name, first or changed: task.comm. */
	EVENT_COMM,
	EVENT_EXIT,

	/* The kernel's doings, for the analysis. The task is whoever runs on the CPU; pid may be 0.
	 */

	/* The task leaves the CPU to sched.tid: all of sched. */
	EVENT_SWITCH,
	/* sched.tid can run again, and is queued on sched.cpu: sched.{tid, comm, prio, cpu}. */
	EVENT_WAKEUP,
	/* irq.{kind, number, name}; an exit needs only the kind. */
	EVENT_IRQ_ENTER,
	EVENT_IRQ_EXIT,
	/* An NMI handler has just ended: irq.{name, duration_ns}. */
	EVENT_NMI,
	/* A kworker starts the function irq.name, or has finished it if that is 0. */
	EVENT_WORK,

	/* The stream itself. These have no task. */

	/*
	 * From time_ns to lost.until_ns, events of lost.stream may be missing. lost.count is how
	 * many more are known to be gone; with until_ns 0 it only adds the count for an earlier
	 * gap. With both 0, some tasks' operations were or will be missed, uncounted.
	 */
	EVENT_LOST,
	/* Counting has ended. From here on only waits are seen, under the name of `engine`. */
	EVENT_ENGINE,
	/* A target may use a lock whose waits no producer can see. `note` tells the user of it. */
	EVENT_UNSEEN,
	EVENT_KIND_COUNT,
};

/* What an event is about. */
enum event_subject {
	SUBJECT_LOCK,
	SUBJECT_TASK,
	SUBJECT_KERNEL,
	SUBJECT_STREAM,
};

struct event_kind_info {
	enum event_subject subject;
	/* Its time ends up in a duration. The other kinds may come late without harm. */
	bool is_timed;
};

extern const struct event_kind_info event_kinds[EVENT_KIND_COUNT];

enum event_flag {
	/* CALL: the lock word showed the lock taken. For a condition wait these describe the mutex.
	 */
	EVENT_LOCK_TAKEN = 1 << 0,
	EVENT_MUTEX_RECURSIVE = 1 << 1,
	/* It refuses an unlock by anyone but its owner. */
	EVENT_MUTEX_CHECKED = 1 << 2,
	/* It spins before it blocks. */
	EVENT_MUTEX_ADAPTIVE = 1 << 3,
	/*
	 * CALL of OP_SPIN_LOCK or OP_MUTEX_LOCK: this is a try of the lock word, not the start of
	 * the function. Without EVENT_LOCK_TAKEN the task has the lock, and no RETURN follows. With
	 * it the task waits: for a spinlock until a try succeeds, for a mutex until its RETURN.
	 */
	EVENT_SPIN_TRY = 1 << 4,
	/* RETURN: code that is not a lock function also leaves here, so it may have no call. */
	EVENT_SHARED_EXIT = 1 << 5,
	/*
	 * WAIT: it began before time_ns, unseen. A RETURN or UNBLOCK ends it as WAIT_END does.
	 * WAIT_END: it may go on unseen, so its length is unknown.
	 */
	EVENT_UNDER_WAY = 1 << 6,
	/* HANDOVER: a read lock. */
	EVENT_READER = 1 << 7,
	/*
	 * WAIT, WAIT_END, HANDOVER, OWNER: the producer sees this lock only when a task sleeps for
	 * it, and counts none of its operations. The event has no measured cost.
	 * STACK: it is that of the task's wait for such a lock.
	 */
	EVENT_UNCOUNTED = 1 << 8,
	/* RETURN: its probe costs probe_cost.event_ns, as a call's does, and not an exit's. */
	EVENT_CHEAP = 1 << 9,
	/* CALL: it may wait by spinning, so no EVENT_BLOCK need come. */
	EVENT_MAY_SPIN = 1 << 10,
	/* CALL: reporting it cost its task nothing that was measured. */
	EVENT_COSTLESS = 1 << 11,
	/* CALL: a rwlock's word was read, and showed no reader and no writer. */
	EVENT_LOCK_FREE = 1 << 12,
	/* WAIT, WAIT_END: it is uncounted, but a probe saw it, at the cost of a call or a return.
	 */
	EVENT_PROBED = 1 << 13,
	/* CALL, ORDER: a read of a rwlock in which a queued writer keeps new readers out. */
	EVENT_BEHIND_WRITERS = 1 << 14,
};

enum stack_reason {
	STACK_AT_WAIT,	 /* about to wait for a lock */
	STACK_AT_WAKE,	 /* waking a waiter, after a release */
	STACK_AT_SWITCH, /* leaving the CPU; comes just before or after its EVENT_SWITCH */
};

enum switch_state {
	SWITCH_PREEMPTED,
	SWITCH_SLEEPING,
	SWITCH_UNINTERRUPTIBLE,
	SWITCH_DEAD,
};

enum irq_kind {
	IRQ_HARD,
	IRQ_SOFT,
};

enum lost_stream {
	LOST_LOCKS,  /* anything may be missing */
	LOST_KERNEL, /* only the kernel's doings */
	LOST_STACKS, /* only EVENT_STACK */
	LOST_SLEEPS, /* whole sleeps that could not be classified; always a count with no gap */
	LOST_STREAM_COUNT,
};

struct stats;

struct lock_event {
	uint64_t address;
	/* Nonzero in memory that processes share, and then the same for the lock in all of them. */
	uint64_t shared;
	union {
		/* The stack pointer at the function's first instruction. */
		uint64_t sp;
		uint64_t since_ns;
		/* Valid during delivery. `contended` and `wait` stay zero: waits come as events. */
		const struct stats *sums;
	};
	union {
		uint64_t mutex;
		uint64_t cost_ns;
	};
	uint64_t mutex_shared;
	place_id mutex_name;
	/* The global variable that the lock is or lies in; 0 on the heap or a stack. */
	place_id name;
	/* The caller, past any library wrappers. */
	place_id site;
	stack_id stack;
	/* The tid that the lock itself names as its holder, or 0. */
	uint32_t owner;
	union {
		/* 0 or a positive errno; -1 for a failed semaphore call and a barrier's last task.
		 */
		int32_t result;
		uint32_t size;
	};
};

struct other_wait_event {
	uint64_t since_ns;
	/* What it slept on, and the global variable that this is or lies in. */
	uint64_t address;
	place_id name;
	place_id site;
	stack_id stack;
	uint32_t waker_pid;
	uint32_t waker_tid;
	/* 0 where the waker's stack is not known. */
	place_id waker_site;
	stack_id waker_stack;
};

struct event {
	uint64_t time_ns;
	/* As splat's PID namespace numbers them. pid is 0 where the process is not recorded. */
	uint32_t pid;
	uint32_t tid;
	uint16_t cpu;
	uint8_t kind;	/* enum event_kind */
	uint8_t op;	/* enum op */
	uint16_t flags; /* enum event_flag */
	union {
		struct lock_event lock;
		struct other_wait_event other;
		struct {
			stack_id id;
			enum stack_reason reason;
		} stack;
		struct {
			uint32_t parent_pid;
			uint32_t parent_tid;
			text_id comm;
		} task;
		struct {
			uint32_t tid; /* 0 is the idle task */
			text_id comm;
			int32_t prio; /* the kernel's: below 100 is real-time, 120 is nice 0 */
			uint16_t cpu;
			text_id prev_comm;
			int32_t prev_prio;
			enum switch_state prev_state;
		} sched;
		struct {
			enum irq_kind kind;
			uint32_t number;
			text_id name;
			uint64_t duration_ns;
		} irq;
		struct {
			enum lost_stream stream;
			uint64_t count;
			uint64_t until_ns;
		} lost;
		enum engine engine;
		text_id note;
	};
};

static inline bool event_is_about(const struct event *event, enum event_subject subject)
{
	return event_kinds[event->kind].subject == subject;
}

static inline bool event_marks_incomplete(const struct event *event)
{
	return event->kind == EVENT_LOST && event->lost.stream == LOST_LOCKS &&
	       !event->lost.count && !event->lost.until_ns;
}

/* What observing costs, as measured. All zero where it was not measured. */
struct probe_cost {
	/* From CALL to RETURN of a lock that is free; taken off each wait. */
	uint32_t call_ns;
	/* From RETURN to the CALL of an unlock that follows at once; taken off each hold. */
	uint32_t hold_ns;
	/* From one CALL to the next; taken off a hold for each call inside it. */
	uint32_t event_ns;
	/* What one acquisition that is only summed slows its task. */
	uint32_t summed_ns;
};

/* What a stream of events can tell. A saved trace stores it. */
struct stream_info {
	enum engine engine;
	uint64_t start_ns;
	struct probe_cost cost;
	/* The lock types that were recorded. */
	unsigned int types;
	/* A call that waits says so with EVENT_BLOCK. Without, overlap with a hold decides. */
	bool has_blocks;
	/* Some producer counts every operation of the locks that it knows, as calls or as sums. */
	bool has_counts;
	/* Every sleep on a futex is watched, whatever lock or condition it is for. */
	bool has_sleeps;
	bool has_stacks;
	bool has_sched;
	/* What was traced, for headings: "./bank (4112)", "the whole system". */
	char target[128];
	struct provenance provenance;
};
