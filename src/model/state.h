/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The model as a whole. This header and those of its parts are for src/model/ only.
 *
 * Processes, tasks, locks and cells are rows: they stay until they are folded. Threads, calls and
 * holds are what is going on now.
 */
#pragma once

#include "base/map.h"
#include "model/call.h"
#include "model/class.h"
#include "model/cpu.h"
#include "model/fold.h"
#include "model/fork.h"
#include "model/interval.h"
#include "model/lock.h"
#include "model/order.h"
#include "model/other_wait.h"
#include "model/sparse.h"
#include "model/table.h"
#include "model/takers.h"
#include "model/wait.h"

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
	struct folded_locks folded;
	struct takers takers;
	struct other_waits others;
	struct order_graph order;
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
	LIST_HEAD(, ledger) ledgers, spare_ledgers;
	/* The shares of the wait in hand. */
	struct shares gathered;
	/* The work spent lately on nested waits that had many holders. */
	size_t nesting_work;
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

/* The event's thread, made if need be. */
static inline struct thread *thread_of(struct model *model, const struct event *event)
{
	struct thread *last = model->last_thread;

	if (last && last->task->info.tid == event->tid && last->task->info.pid == event->pid)
		return last;
	return thread_look_up(model, event->pid, event->tid);
}

/* Whether all of the lock's operations are seen at present. */
static inline bool lock_is_counted(const struct model *model, const struct lock *lock)
{
	return model->is_counting && !lock->info.uncounted;
}

static inline void cell_count(struct model *model, struct lock *lock, struct cell *cell,
			      enum counter counter)
{
	cell->counts[counter]++;
	cell->counted = true;
	if (model->config.keep_recent)
		cell_recent(model, lock, cell)->counts[counter]++;
}

static inline struct cell *share_cell(struct model *model, struct lock *lock,
				      const struct share *share)
{
	return cell_use(model, lock, share->task, share->site, share->is_read);
}

/* Call it before the lock's holders change. */
static inline void queue_charge(struct model *model, struct lock *lock)
{
	if (!TAILQ_EMPTY(&lock->queue) && !LIST_EMPTY(&lock->holds))
		queue_charge_holds(model, lock);
	lock->charged_ns = model->now_ns;
}
