// SPDX-License-Identifier: GPL-2.0
#include <errno.h>

#include "base/mem.h"
#include "model/state.h"

/* How far a chain of locks is followed, and for how many of a wait's holders. */
#define NESTING_MAX 4
#define HOLDERS_NESTED 3

static void holdings_destroy(struct record *record)
{
	for (size_t i = 0; i < record->holding_count; i++) {
		free(record->holdings[i].parts);
		record_destroy(record->holdings[i].nested);
	}
	free(record->holdings);
}

void record_destroy(struct record *record)
{
	if (record)
		holdings_destroy(record);
	free(record);
}

static struct record *copy_to_depth(const struct record *record, unsigned int depth)
{
	if (!record || !depth)
		return NULL;

	struct record *copy = mem_copy(record, 1, sizeof(*record));

	copy->holdings = mem_copy(record->holdings, record->holding_count, sizeof(struct holding));
	for (size_t i = 0; i < copy->holding_count; i++) {
		struct holding *holding = &copy->holdings[i];

		holding->parts = mem_copy(holding->parts, holding->part_count, sizeof(struct part));
		holding->nested = copy_to_depth(holding->nested, depth - 1);
	}
	return copy;
}

struct record *record_copy(const struct record *record)
{
	return copy_to_depth(record, NESTING_MAX + 1);
}

static size_t record_bytes(const struct record *record)
{
	if (!record)
		return 0;

	size_t bytes = sizeof(*record) + 2 * (size_t)BLOCK_OVERHEAD;

	for (size_t i = 0; i < record->holding_count; i++) {
		const struct holding *holding = &record->holdings[i];

		bytes += sizeof(*holding) + holding->part_count * sizeof(struct part) +
			 BLOCK_OVERHEAD + record_bytes(holding->nested);
	}
	return bytes;
}

void record_keep(struct model *model, struct record **slot, struct record *record)
{
	model->bytes += record_bytes(record);
	model->bytes -= record_bytes(*slot);
	record_destroy(*slot);
	*slot = record;
}

/* One step in following a chain of locks. */
struct path {
	const struct task *waiter;
	const struct path *outer;
	unsigned int depth;
};

/* A holding while it is put together. */
struct draft {
	struct holding holding;
	const struct task *task;
	size_t order;
};

static struct record *gather_record(const struct model *model, const struct call *call,
				    enum wait_outcome outcome, const struct path *outer);

static int compare_longest_first(uint64_t a_ns, uint64_t b_ns, int tie)
{
	return a_ns == b_ns ? tie : a_ns > b_ns ? -1 : 1;
}

static int compare_parts(const void *left, const void *right)
{
	const struct part *a = left;
	const struct part *b = right;

	return compare_longest_first(a->ns, b->ns, (int)a->activity.cause - (int)b->activity.cause);
}

void parts_sort(struct part *parts, size_t count)
{
	qsort(parts, count, sizeof(*parts), compare_parts);
}

static int compare_drafts(const void *left, const void *right)
{
	const struct draft *a = left;
	const struct draft *b = right;

	return compare_longest_first(a->holding.ns, b->holding.ns, a->order < b->order ? -1 : 1);
}

static size_t drafts_of(const struct shares *shares, struct draft *drafts)
{
	struct map by_holder = { 0 };
	size_t count = 0;

	for (uint32_t i = 0; i < shares->count; i++) {
		const struct share *share = &shares->items[i];
		uint64_t site = (uint64_t)share->site << 1 | share->is_read;
		struct draft *draft = map_get(&by_holder, (uintptr_t)share->task, site);

		if (!share->ns)
			continue;
		if (!draft) {
			draft = &drafts[count];
			*draft = (struct draft){ { task_actor(share->task), share->site,
						   .is_read = share->is_read },
						 share->task,
						 count };
			count++;
			if (i + 1 < shares->count)
				map_put(&by_holder, (uintptr_t)share->task, site, draft);
		}

		struct holding *holding = &draft->holding;

		holding->ns += share->ns;
		holding->parts = mem_grow(holding->parts, holding->part_count, sizeof(struct part));
		holding->parts[holding->part_count++] = (struct part){ share->activity, share->ns };
	}
	map_clear(&by_holder, NULL);
	qsort(drafts, count, sizeof(*drafts), compare_drafts);
	return count;
}

static bool waited_for_lock(const struct holding *holding)
{
	for (size_t i = 0; i < holding->part_count; i++) {
		if (holding->parts[i].activity.cause == CAUSE_LOCK)
			return true;
	}
	return false;
}

/* A record may get its holders some time after it has ended. */
static bool begins_within(const struct record *record, uint64_t start_ns)
{
	return !record->finished || start_ns <= record->start_ns + record->duration_ns;
}

/* The longer of the holder's present wait and the one that it keeps, if they fall into `record`. */
static struct record *nested_wait(const struct model *model, const struct record *record,
				  const struct task *holder, const struct path *path)
{
	for (const struct path *step = path; step; step = step->outer) {
		if (step->waiter == holder)
			return NULL;
	}
	if (path->depth >= NESTING_MAX)
		return NULL;

	const struct record *kept = holder->nested;
	const struct call *call = holder->thread ? call_waiting(holder->thread) : NULL;

	if (kept && (kept->start_ns + kept->duration_ns < record->start_ns ||
		     !begins_within(record, kept->start_ns) || kept->lock.id == record->lock.id))
		kept = NULL;
	if (call && call->queued && begins_within(record, call->start_ns) &&
	    call->lock->info.id != record->lock.id &&
	    (!kept || wait_duration_ns(model, call) > kept->duration_ns))
		return gather_record(model, call, WAIT_OPEN, path);
	return copy_to_depth(kept, NESTING_MAX - path->depth);
}

static void record_fill(const struct model *model, struct record *record, const struct lock *lock,
			const struct shares *shares, const struct path *path, bool owner_died)
{
	AUTO_FREE struct draft *drafts = mem_alloc(shares->count, sizeof(*drafts));

	record->holding_count = drafts_of(shares, drafts);
	record->holdings = mem_alloc(record->holding_count, sizeof(struct holding));
	for (size_t i = 0; i < record->holding_count; i++) {
		struct holding *holding = &record->holdings[i];
		const struct task *task = drafts[i].task;

		*holding = drafts[i].holding;
		parts_sort(holding->parts, holding->part_count);
		if (!task)
			continue;

		const struct cell *cell =
			cell_find(model, lock, task, holding->site, holding->is_read);
		bool still_holds = hold_of(lock, task);

		holding->forked = task->is_left_behind;
		holding->exited = still_holds && !holding->forked && (owner_died || !task->thread);
		if (cell && cell->waits && !still_holds && !record->is_hold)
			holding->stack = cell->waits->last_holding_stack;
		if (i < HOLDERS_NESTED && waited_for_lock(holding))
			holding->nested = nested_wait(model, record, task, path);
	}
}

static struct record *record_of_call(const struct model *model, const struct call *call,
				     enum wait_outcome outcome)
{
	struct record *record = mem_alloc(1, sizeof(*record));

	*record = (struct record){
		.lock = call->lock->info,
		.task = task_actor(call->thread->task),
		.site = call->site,
		.stack = call->stack,
		.is_read = op_table[call->op].is_read,
		.finished = outcome != WAIT_OPEN,
		.failed = outcome == WAIT_FAILED,
		.began_unseen = call->sight == SEEN_UNDER_WAY,
		.sites_are_releases = call->flags & EVENT_UNCOUNTED,
		.start_ns = call->start_ns,
		.duration_ns = wait_duration_ns(model, call),
		.overtaken = (uint32_t)(call->lock->taken - call->taken_before),
		.queue_length = call->queue_length,
		.queued_writer = call->queued_writer,
	};
	if (outcome == WAIT_ACQUIRED)
		record->waker = call->waker;
	/* Where only releases are seen, the last of them was the waiter's own turn. */
	if (call->sight != SEEN_WHOLE)
		record->overtaken = sub_or_zero(record->overtaken, 1);
	return record;
}

static struct record *gather_record(const struct model *model, const struct call *call,
				    enum wait_outcome outcome, const struct path *outer)
{
	struct path path = { call->thread->task, outer, outer ? outer->depth + 1 : 0 };
	struct record *record = record_of_call(model, call, outcome);
	struct shares shares = { 0 };

	record->handoff_ns = queue_gather(model, call, record->duration_ns, outcome, &shares);
	record_fill(model, record, call->lock, &shares, &path, call->result == EOWNERDEAD);
	shares_clear(&shares);
	return record;
}

struct record *record_of_wait(const struct model *model, const struct call *call,
			      enum wait_outcome outcome)
{
	return gather_record(model, call, outcome, NULL);
}

struct record *record_without_holders(const struct model *model, const struct call *call,
				      enum wait_outcome outcome, uint64_t handoff_ns)
{
	struct record *record = record_of_call(model, call, outcome);
	struct share unknown = { .ns = record->duration_ns - handoff_ns,
				 .activity.cause = CAUSE_UNKNOWN };

	record->handoff_ns = handoff_ns;
	record_fill(model, record, call->lock, &(struct shares){ &unknown, 1 }, NULL, false);
	return record;
}

void record_set_holders(const struct model *model, struct record *record, const struct lock *lock,
			const struct shares *shares)
{
	holdings_destroy(record);
	record_fill(model, record, lock, shares, &(struct path){ 0 }, false);
}

static struct record *record_of_hold(const struct model *model, const struct hold *hold,
				     uint64_t end_ns, uint64_t duration_ns)
{
	struct record *record = mem_alloc(1, sizeof(*record));
	struct shares shares = { 0 };

	*record = (struct record){
		.lock = hold->lock->info,
		.task = task_actor(hold->task),
		.site = hold->site,
		.is_hold = true,
		.sites_are_releases = !lock_is_counted(model, hold->lock),
		.is_read = hold->is_read,
		.start_ns = hold->start_ns,
		.duration_ns = duration_ns,
		.queue_length = hold->lock->waiting,
		.queued_writer = task_actor(NULL),
	};
	shares_add_hold(&shares, hold, hold->start_ns, end_ns, duration_ns);
	record_fill(model, record, hold->lock, &shares, &(struct path){ 0 }, false);
	shares_clear(&shares);
	return record;
}

struct record *record_of_span(const struct model *model, const struct span *span)
{
	if (!span->is_hold)
		return record_of_wait(model, model->span.call,
				      span->failed ? WAIT_FAILED : WAIT_ACQUIRED);

	struct record *record =
		record_of_hold(model, model->span.hold, span->end_ns, span->duration_ns);

	record->finished = true;
	record->stack = span->stack;
	return record;
}

struct record *record_of_open_span(const struct model *model, const struct open_span *span)
{
	if (!span->is_hold)
		return record_of_wait(model, span->state, WAIT_OPEN);

	const struct hold *hold = span->state;
	struct hold seen = *hold;

	seen.start_ns = hold->start_ns ? hold->start_ns : model->now_ns;

	struct record *record =
		record_of_hold(model, &seen, model->now_ns, hold_duration_ns(model, &seen, false));

	record->began_unseen = !hold->start_ns;
	return record;
}
