/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The model's insides; for src/model/ only.
 *
 * Processes, tasks, locks and cells are rows: they stay until they are folded. Threads, calls and
 * holds are what is going on now.
 */
#pragma once

#include <sys/queue.h>

#include "base/map.h"
#include "model/record.h"
#include "model/table.h"

LIST_HEAD(hold_list, hold);

struct process {
	struct process_info info;
	LIST_ENTRY(process) link;
	LIST_HEAD(, thread) threads;
	/* What its folded tasks become. */
	struct task *other_task;
	/* New at each exec, and part of its locks' keys. */
	uint64_t image;
	uint32_t task_count;
	bool leader_exited;
	bool used;
	/* Only while folding. */
	bool victim;
	uint32_t victim_count;
};

struct task {
	struct task_info info;
	LIST_ENTRY(task) link;
	struct process *process;
	/* NULL once it has ended. */
	struct thread *thread;
	/* A long recent wait, which may explain why others waited for this task. */
	struct record *nested;
	int32_t prio;
	/* It took part in a lock operation, so cells and shares may point to it. */
	bool used;
	uint32_t cell_count;
	/* Only while folding. */
	bool pinned;
	bool victim;
	struct weight {
		uint64_t wait_ns;
		uint64_t operations;
	} weight;
};

/* From start_ns to the next phase's start, a thread did one thing. */
struct phase {
	uint64_t start_ns;
	struct activity activity;
};

/* A ring of the latest phases. Phase number n is at n % capacity. */
struct timeline {
	struct phase *phases;
	uint32_t capacity;
	uint64_t first;
	uint64_t end;
};

struct thread {
	struct task *task;
	LIST_ENTRY(thread) link;
	/* Innermost first; more than one in a signal handler or a condition wait. */
	struct call *calls;
	/* Its wait for an uncounted lock. That begins and ends whatever calls are under way. */
	struct call *uncounted_wait;
	struct hold_list holds;
	/* How many probes it has hit, and what they cost it. */
	uint64_t hits;
	uint64_t probes_ns;
	uint16_t cpu;
	/* A lock has named it as its holder, and it has had no event: its process is a guess. */
	bool is_hearsay;

	/* Its last release, which a stack taken at the wake-up belongs to. */
	struct cell *released_cell;
	uint64_t released_weight;
	uint64_t released_hits;

	struct timeline timeline;
	struct activity scheduled;
	/* By enum irq_kind; CAUSE_RUNNING while there is none. */
	struct activity interrupts[2];
	/* A stack that came just before its EVENT_SWITCH. */
	stack_id switch_stack;
	/* While it is ready to run: the CPU that it waits for. */
	LIST_ENTRY(thread) ready_link;
	bool is_ready;
};

struct cpu {
	struct actor current;
	bool known;
	LIST_HEAD(, thread) ready;
};

enum counter {
	COUNT_ATTEMPTS,
	COUNT_TRIES,
	COUNT_ACQUISITIONS,
	COUNT_FAILURES,
	COUNT_RELEASES,
	COUNTER_COUNT,
};

struct stack_sum {
	stack_id stack;
	uint64_t count;
	uint64_t ns;
};

struct stack_sums {
	struct stack_sum *sums;
	uint32_t count;
};

/* The part of a cell that only contention needs. */
struct cell_waits {
	uint64_t contended;
	struct times wait;
	/* Of that wait: how much had no holder, and how much a holder that is not known. */
	uint64_t handoff_ns;
	uint64_t handoff_count;
	uint64_t unblamed_ns;
	uint64_t unblamed_count;
	struct stack_sums waiting_stacks;
	/* Others' wait while this cell's task held the lock, and in how many waits. */
	uint64_t caused_ns;
	uint64_t caused_count;
	uint64_t last_blamed; /* model.waits_ended then */
	/* Weights by which caused_ns is shared out among the stacks at release. */
	struct stack_sums holding_stacks;
	stack_id last_holding_stack;
};

/*
 * The counters of one lock, task, site and mode. Every figure is kept once, here, and every level
 * is a sum of cells.
 */
struct cell {
	struct task *task;
	struct cell *next;
	struct cell_waits *waits;
	place_id site;
	/* Where its twin for this interval may be, see struct interval. */
	uint32_t twin : 30;
	uint32_t is_read : 1;
	/* An engine that sees every operation counted here. */
	uint32_t counted : 1;
	uint64_t counts[COUNTER_COUNT];
	struct times hold;
};

/* One interval's part of the cells that changed in it. */
struct interval {
	struct twin {
		struct lock *lock;
		/* NULL once that has been folded. */
		struct cell *original;
		/* The lock's next twin, once interval_link() has run. */
		const struct twin *next;
		struct cell cell;
	} * twins;
	size_t count;
};

struct hold {
	struct lock *lock;
	struct task *task;
	/* NULL if it is not counted. */
	struct cell *cell;
	LIST_ENTRY(hold) lock_link;
	LIST_ENTRY(hold) owner_link;
	/* 0 if the acquisition was not seen. */
	uint64_t start_ns;
	/* Its thread's probes_ns at the start, less the cost of the probes at its own two ends. */
	uint64_t start_probes_ns;
	/* Its length times the waiters that it had. */
	uint64_t weight;
	place_id site;
	uint32_t depth;
	/* Its engine has promised to report the release, with or without waiters. */
	bool is_watched;
	bool is_read;
};

/* A release that has changed the lock's state and is still to be counted. */
struct release {
	/* A copy. Its start is 0 if the release has no duration. */
	struct hold hold;
	uint64_t end_ns;
	uint64_t duration_ns;
	bool selected;
	/* Of a recursive mutex, which stays held. */
	bool is_inner;
};

/* Time for which one holder, doing one thing, kept a waiter out. */
struct share {
	/* NULL if not known. */
	struct task *task;
	uint64_t ns;
	place_id site;
	bool is_read;
	struct activity activity;
};

struct shares {
	struct share *items;
	uint32_t count;
	uint32_t capacity;
};

/* An attempt to take a lock that has not returned yet. */
struct call {
	struct thread *thread;
	struct call *outer;
	/* NULL if the lock is not followed. */
	struct lock *lock;
	/* NULL if it is not counted. */
	struct cell *cell;
	uint64_t address;
	uint64_t sp;
	uint64_t start_ns;
	/* When it last came out of a futex call. */
	uint64_t woke_ns;
	place_id site;
	stack_id stack;
	uint32_t owner;
	uint32_t taken_before;
	uint32_t written_before;
	uint32_t queue_length;
	uint16_t flags;
	uint8_t op;

	bool queued;
	bool waiting; /* it had to wait */
	bool asleep;
	bool doubtful;	/* events may be missing, so it gives no duration */
	bool unseen;	/* it began before tracing */
	bool only_wait; /* it came as EVENT_WAIT */
	bool owner_died;
	bool ended_cheaply; /* by a try or on a jump: its last probe cost what a call's does */

	/*
	 * A condition wait is two calls: the wait, and inside it the retaking of the mutex, dormant
	 * until it begins. The release stays pending until it is clear that the function did not
	 * refuse.
	 */
	bool is_retake;
	bool dormant;
	bool release_pending;
	/* For the wait itself: when the retaking began. */
	uint64_t end_ns;

	/* call_push() zeroes only what comes before this. */
	TAILQ_ENTRY(call) queue_link;
	/* From its start to the start of the next call in the queue. */
	struct shares shares;
	struct actor queued_writer; /* once `waiting` */
	struct release release;	    /* while `release_pending` */
};

struct lock {
	struct lock_info info;
	uint64_t key[2];
	struct cell *cells;
	LIST_HEAD(, hold) holds;
	/* Blocking calls, oldest first, whether or not they turn out to wait. */
	TAILQ_HEAD(call_queue, call) queue;
	/* The queue's shares are complete up to here. */
	uint64_t charged_ns;
	uint64_t released_ns;
	uint32_t releaser_pid;
	uint32_t releaser_tid;
	/* Of an rwlock: the time with at least one holder. */
	uint64_t held_since_ns;
	uint64_t held_ns;
	struct record *worst;
	uint32_t cell_count;
	/* Calls and holds that point here. */
	uint32_t users;
	/* Acquisitions, and the exclusive ones among them; only differences count. */
	uint32_t taken;
	uint32_t written;
	uint32_t waiting;
	uint32_t deepest_queue;
	/* The model's count of gaps when this lock's state was last sure. */
	uint32_t sure_at;
	/* Where its first twin in the last interval may be. */
	uint32_t first_twin;
	/* It passes the filters. */
	bool selected : 1;
	/* Its cells are in model.cells. */
	bool indexed : 1;
	/* Its holders become known only when they hand it over. */
	bool sparse : 1;
	bool handed_over : 1;
	/* It has been unlocked by a task that did not hold it. */
	bool passed_around : 1;
	/* Only while folding. */
	bool victim : 1;
	uint8_t rank;
};

/* The last wait or hold handed to the on_span hook. */
struct span_source {
	const struct call *call;
	const struct hold *hold;
};

struct model {
	struct model_config config;
	/* The stream has counts, and no EVENT_ENGINE has ended them. */
	bool is_counting;
	struct quality quality;
	uint64_t now_ns;
	uint64_t last_event_ns;
	uint64_t next_tick_ns;
	/* Before this time, events may be missing. */
	uint64_t blind_until_ns;
	uint64_t kernel_blind_until_ns;
	uint32_t gaps;
	/* The event in hand is in a gap or out of order. */
	bool doubtful;
	uint64_t probes_ns;
	uint32_t return_cost_ns;
	uint64_t last_id;

	struct map threads; /* by tid */
	struct thread *last_thread;
	struct map pids;
	LIST_HEAD(, process) processes;
	LIST_HEAD(, task) tasks;
	struct map addresses; /* the current life of each lock, by its key */
	/* Locks that have been used, by rising id. */
	struct lock **locks;
	size_t lock_count;
	struct map cells; /* only those of locks with many */
	/* By lock_info.uncounted. */
	struct lock *other_locks[2];
	struct process *other_process;
	struct interval this_interval;
	struct interval last_interval;

	struct cpu **cpus;
	size_t cpu_count;
	struct map works; /* the function that each kworker runs, by tid */

	/* Calls that are waiting for a lock that has holders. */
	size_t waiting;
	/* Those of them whose lock names its holder only at the release. */
	size_t waiting_sparse;
	uint64_t waits_ended;
	struct call *spare_calls;
	/* Holds whose holder has ended, or is not known. */
	struct hold_list orphans;
	struct hold_list spare_holds;
	/* The shares of the wait in hand. */
	struct shares gathered;
	uint64_t gathered_handoff_ns;
	struct span_source span;

	/* An estimate, but for the maps' own slots. */
	size_t bytes;
	size_t timeline_bytes;
	size_t fold_at_bytes;
};

/* What malloc adds to each block, about. */
#define BLOCK_OVERHEAD 16
#define LOCK_BYTES (sizeof(struct lock) + sizeof(void *) + BLOCK_OVERHEAD)
#define CELL_BYTES (sizeof(struct cell) + BLOCK_OVERHEAD)
/* Kept free for each lock and task, so that the cap also covers a table and its sort keys. */
#define ROW_BYTES (sizeof(struct row) + 3 * sizeof(uint64_t))
#define TASK_BYTES (sizeof(struct task) + BLOCK_OVERHEAD + ROW_BYTES)

/* task.c: the lives of processes, tasks and threads. */

struct thread *thread_look_up(struct model *model, uint32_t pid, uint32_t tid);

/* The event's thread, made if need be. */
static inline struct thread *thread_of(struct model *model, const struct event *event)
{
	struct thread *last = model->last_thread;

	if (last && last->task->info.tid == event->tid && last->task->info.pid == event->pid)
		return last;
	return thread_look_up(model, event->pid, event->tid);
}

void task_on_fork(struct model *model, const struct event *event);
void task_on_exec(struct model *model, const struct event *event);
void task_on_comm(struct model *model, const struct event *event);
void task_on_exit(struct model *model, const struct event *event);
/* The holder that a lock names, or NULL for 0. It need not be a task that splat traces. */
struct task *task_of_owner(struct model *model, const struct lock *lock, uint32_t tid);
struct task *task_create(struct model *model, struct process *process, uint32_t tid);
void task_destroy(struct model *model, struct task *task);
struct process *process_create(struct model *model, uint32_t pid);
void threads_destroy(struct model *model);
/* `task` may be NULL. */
struct actor task_actor(const struct task *task);

/* lock.c: the lives of locks. */

struct lock_ref {
	enum lock_type type;
	uint64_t address;
	uint64_t shared;
	place_id name;
	place_id site;
	bool uncounted;
};

static inline struct lock_ref lock_ref_of(const struct event *event)
{
	const struct lock_event *lock = &event->lock;

	return (struct lock_ref){
		op_table[event->op].type,      lock->address, lock->shared, lock->name, lock->site,
		event->flags & EVENT_UNCOUNTED
	};
}

/* NULL if it has no current life. */
struct lock *lock_find(const struct model *model, const struct thread *thread,
		       const struct lock_ref *ref);
/* Makes it if need be. NULL for a kind of lock that is not followed. */
struct lock *lock_use(struct model *model, struct thread *thread, const struct lock_ref *ref);
void lock_on_init(struct model *model, const struct thread *thread, const struct lock_ref *ref);
void lock_on_destroy(struct model *model, const struct thread *thread, const struct lock_ref *ref);
struct lock *lock_create_other(struct model *model, bool uncounted);
struct lock *lock_by_id(const struct model *model, uint64_t id);
/* Its cells must be gone, and the caller takes it out of model->locks. */
void lock_destroy(struct model *model, struct lock *lock);
/* Frees the locks that were initialised and never used. */
void locks_forget_unused(struct model *model);

/* Whether all of the lock's operations are seen at present. */
static inline bool lock_is_counted(const struct model *model, const struct lock *lock)
{
	return model->is_counting && !lock->info.uncounted;
}

/* cell.c: counting. */

struct cell *cell_find(const struct model *model, const struct lock *lock, const struct task *task,
		       place_id site, bool is_read);
struct cell *cell_use(struct model *model, struct lock *lock, struct task *task, place_id site,
		      bool is_read);
/* The cell's part in this interval, or NULL if intervals are not kept. */
struct cell *cell_twin(struct model *model, struct lock *lock, struct cell *cell);

static inline void cell_count(struct model *model, struct lock *lock, struct cell *cell,
			      enum counter counter)
{
	cell->counts[counter]++;
	cell->counted = true;
	if (model->config.keep_recent)
		cell_twin(model, lock, cell)->counts[counter]++;
}

/* One finished wait, as its own cell counts it. */
struct wait_sum {
	uint64_t ns;
	uint64_t handoff_ns;
	uint64_t unblamed_ns;
	stack_id stack;
	bool acquired;
};

void cell_add_hold(struct model *model, struct lock *lock, struct cell *cell, uint64_t ns);
void cell_add_wait(struct model *model, struct lock *lock, struct cell *cell,
		   const struct wait_sum *wait);
void cell_add_caused(struct model *model, struct lock *lock, struct cell *cell, uint64_t ns);
void cell_add_holding_stack(struct model *model, struct cell *cell, stack_id stack,
			    uint64_t weight);
void cell_add_sums(struct model *model, struct lock *lock, struct cell *cell,
		   const struct stats *sums);
void cell_merge(struct model *model, struct cell *into, const struct cell *from);
void cell_clear(struct model *model, struct cell *cell);
/* The caller has taken it off the lock's list. */
void cell_destroy(struct model *model, struct lock *lock, struct cell *cell);
/* A view of the cell: the histograms stay the cell's. */
struct stats cell_stats(const struct cell *cell);
/* Chains each lock's twins, in an interval that takes no more. */
void interval_link(struct interval *interval);
/* The start of that chain, or NULL. `lock` may be NULL. */
const struct twin *interval_first(const struct interval *interval, const struct lock *lock);
/* Merges the twins that folding has made equal. Only an open interval's cells know their twins. */
void interval_compact(struct model *model, struct interval *interval, bool is_open);
void interval_clear(struct model *model, struct interval *interval);

/* hold.c: who holds what. */

/* `task` may be NULL. The hold has no start and is not counted, until the caller says otherwise. */
struct hold *hold_add(struct model *model, struct lock *lock, struct task *task, bool is_read);
/* Someone has probably taken the lock. Keeps those who wait on from counting it as free. */
void hold_add_unknown(struct model *model, struct lock *lock, bool is_read);
void hold_remove(struct model *model, struct hold *hold);
/* Removes a hold whose release will not be seen. */
void hold_abandon(struct model *model, struct hold *hold);
void holds_abandon(struct model *model, struct hold_list *holds);
struct hold *hold_of(const struct lock *lock, const struct task *task);
/* Abandons the holds that cannot go on now that the lock is taken this way. */
void holds_displace(struct model *model, struct lock *lock, bool is_read);
void hold_on_acquired(struct model *model, const struct call *call);
void hold_on_release(struct model *model, struct thread *thread, const struct event *event);
/* The release with which a condition wait begins; `retake` keeps it pending. */
void hold_release_for_wait(struct model *model, struct call *retake, const struct event *event);
void hold_settle_release(struct model *model, struct call *retake);
void hold_undo_release(struct model *model, struct call *retake);
/* Up to now, less the probes at its ends and those that its task hit meanwhile.
 */
uint64_t hold_duration_ns(const struct model *model, const struct hold *hold, bool at_own_unlock);
void hold_report(struct model *model, const struct hold *hold, uint64_t end_ns,
		 uint64_t duration_ns, stack_id stack);
void lock_note_release(struct model *model, struct lock *lock, const struct thread *thread);

/* call.c: attempts, as an engine that sees every operation reports them. */

void call_on_call(struct model *model, const struct event *event);
void call_on_return(struct model *model, const struct event *event);
void call_on_block(struct model *model, const struct event *event);
void call_on_unblock(struct model *model, const struct event *event);
void call_on_stack(struct model *model, const struct event *event);

/* frame.c: each thread's stack of calls. */

/* `lock` may be NULL. */
struct call *call_push(struct model *model, struct thread *thread, struct lock *lock,
		       const struct event *event);
/*
 * These take away a thread's innermost call or its uncounted wait; the second as one whose end was
 * not seen.
 */
void call_pop(struct model *model, struct call *call);
void call_abandon(struct model *model, struct call *call);
void calls_abandon(struct model *model, struct thread *thread);

static inline struct call *call_next(const struct call *call)
{
	return call == call->thread->uncounted_wait ? call->thread->calls : call->outer;
}

/* Visits the thread's uncounted wait, and then its calls. */
#define thread_for_each_call(call, thread)                                          \
	for (struct call *call = (thread)->uncounted_wait ?: (thread)->calls; call; \
	     call = call_next(call))

/* The call will give no duration. */
void call_doubt(struct model *model, struct call *call);
/* The thread's latest call or uncounted wait that is waiting, or NULL. */
struct call *call_waiting(const struct thread *thread);
/* Whether an operation that begins with this event is counted. */
bool event_is_selected(const struct model *model, const struct event *event);

/* sparse.c: contention, as an engine that sees only that reports it. */

void sparse_on_wait(struct model *model, const struct event *event);
void sparse_on_wait_end(struct model *model, const struct event *event);
/* Ends the wait that the thread was found in at the attach, if it still has one. */
void sparse_end_unseen_wait(struct model *model, struct thread *thread, const struct event *event);
void sparse_on_handover(struct model *model, const struct event *event);
void sparse_on_owner(struct model *model, const struct event *event);
void sparse_on_summary(struct model *model, const struct event *event);

/* queue.c: who kept whom waiting. */

void queue_join(struct call *call);
void queue_leave(struct call *call);
void queue_charge_holds(struct model *model, struct lock *lock);

/* Call it before the lock's holders change. */
static inline void queue_charge(struct model *model, struct lock *lock)
{
	if (!TAILQ_EMPTY(&lock->queue) && !LIST_EMPTY(&lock->holds))
		queue_charge_holds(model, lock);
	lock->charged_ns = model->now_ns;
}

/* Charges the time since lock->charged_ns to a hold that is number `place` of `sharers`. */
void queue_charge_hold(struct model *model, struct hold *hold, uint32_t place, uint32_t sharers);
/*
 * Fills `shares` with a call's, cut to duration_ns, and returns the rest: the hand-off. Where
 * acquisitions are not seen, only `acquired` shows that nobody else took the lock first. It charges
 * nothing: a holder's site may be known only at its release.
 */
uint64_t queue_gather(const struct model *model, const struct call *call, uint64_t duration_ns,
		      bool acquired, struct shares *shares);
/* Adds what a holder did in a stretch of time, scaled to add up to total_ns. */
void shares_add_stretch(struct shares *shares, const struct hold *hold, uint64_t from_ns,
			uint64_t to_ns, uint64_t total_ns);

/* wait.c: a call that has to wait. */

void wait_begin(struct model *model, struct call *call);
/* Counts and reports it. */
void wait_end(struct model *model, struct call *call, bool acquired);
/* Undoes wait_begin(), however the wait ends. */
void wait_leave(struct model *model, struct call *call);
uint64_t wait_duration_ns(const struct model *model, const struct call *call);

/* timeline.c: what each thread did when. */

/* Notes what the thread does from now on, as its state says. */
void timeline_update(struct model *model, struct thread *thread);
void timeline_add(struct model *model, struct thread *thread, uint64_t start_ns,
		  const struct activity *activity);
/* Gives the current phase its stack, if it is one of `cause`. */
void timeline_set_stack(struct thread *thread, enum cause cause, stack_id stack);
void timeline_clear(struct model *model, struct timeline *timeline);
bool activity_equal(const struct activity *a, const struct activity *b);

static inline struct phase *timeline_phase(const struct timeline *timeline, uint64_t number)
{
	return &timeline->phases[number & (timeline->capacity - 1)];
}

/* cpu.c: the scheduler and interrupts. */

void cpu_on_switch(struct model *model, const struct event *event);
void cpu_on_wakeup(struct model *model, const struct event *event);
void cpu_on_irq(struct model *model, const struct event *event);
void cpu_on_nmi(struct model *model, const struct event *event);
void cpu_on_work(struct model *model, const struct event *event);
void cpu_on_switch_stack(struct thread *thread, stack_id stack);
/* The thread runs its own code on this CPU. */
void cpu_note_running(struct model *model, struct thread *thread, uint16_t cpu);
void cpu_forget_thread(struct thread *thread);
/* Kernel events were lost: nothing is known of any CPU or thread. */
void cpus_doubt(struct model *model);
void cpus_destroy(struct model *model);

/* record.c */

/* From model->gathered, which the call's wait has just filled. */
struct record *record_of_wait(const struct model *model, const struct call *call, bool acquired);
/* Replaces a record that the model keeps. `record` may be NULL. */
void record_keep(struct model *model, struct record **slot, struct record *record);

/* fold.c */

size_t model_bytes(const struct model *model);
void model_fold(struct model *model);
