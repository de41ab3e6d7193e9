// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "base/mem.h"
#include "model/state.h"

/* Up to this many cells, a lock's list is searched; that spares most locks a slot in the map. */
#define FEW_CELLS 8
/* Further stacks of one cell count as its site alone. */
#define STACKS_MAX 256
/* The stacks, preemptors or interrupts that a cell keeps for each cause. */
#define DETAILS_MAX 8
/* A histogram's word, with its part of the array's spare room. */
#define WORD_BYTES 12

uint64_t cell_key(const struct task *task, place_id site, bool is_read)
{
	return task->info.id << 33 | (uint64_t)site << 1 | is_read;
}

static void cell_index(struct model *model, const struct lock *lock, struct cell *cell)
{
	map_put(&model->cells, lock->info.id, cell_key(cell->task, cell->site, cell->is_read),
		cell);
}

struct cell *cell_find(const struct model *model, const struct lock *lock, const struct task *task,
		       place_id site, bool is_read)
{
	if (lock->indexed)
		return map_get(&model->cells, lock->info.id, cell_key(task, site, is_read));
	for (struct cell *cell = lock->cells; cell; cell = cell->next) {
		if (cell->task == task && cell->site == site && cell->is_read == is_read)
			return cell;
	}
	return NULL;
}

struct cell *cell_use(struct model *model, struct lock *lock, struct task *task, place_id site,
		      bool is_read)
{
	struct cell *cell = cell_find(model, lock, task, site, is_read);

	if (cell)
		return cell;
	cell = mem_alloc(1, sizeof(*cell));
	*cell = (struct cell){
		.task = task, .next = lock->cells, .site = site, .is_read = is_read
	};
	lock->cells = cell;
	lock->cell_count++;
	task->cell_count++;
	model->bytes += CELL_BYTES;
	if (lock->indexed) {
		cell_index(model, lock, cell);
	} else if (lock->cell_count > FEW_CELLS) {
		lock->indexed = true;
		for (struct cell *each = lock->cells; each; each = each->next)
			cell_index(model, lock, each);
	}
	return cell;
}

static struct cell_waits *waits_of(struct model *model, struct cell *cell)
{
	if (!cell->waits) {
		cell->waits = mem_alloc(1, sizeof(*cell->waits));
		model->bytes += sizeof(*cell->waits) + BLOCK_OVERHEAD;
	}
	return cell->waits;
}

static void add_time(struct model *model, struct times *times, uint64_t ns)
{
	size_t before = times->hist.used;

	times_add(times, ns, &model->config.linear);
	model->bytes += (times->hist.used - before) * WORD_BYTES;
}

static void merge_times(struct model *model, struct times *into, const struct times *from)
{
	size_t before = into->hist.used;

	times_merge(into, from, true);
	model->bytes += (into->hist.used - before) * WORD_BYTES;
}

/* Where the stack is among the sums, or belongs. */
static uint32_t find_stack(const struct stack_sums *sums, stack_id stack)
{
	uint32_t low = 0;
	uint32_t high = sums->count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (sums->sums[middle].stack < stack)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void add_stack(struct model *model, struct stack_sums *sums, struct stack_sum sum)
{
	uint32_t at = find_stack(sums, sum.stack);

	if (at < sums->count && sums->sums[at].stack == sum.stack) {
		sums->sums[at].count += sum.count;
		sums->sums[at].ns += sum.ns;
	} else if (sum.stack && sums->count >= STACKS_MAX) {
		add_stack(model, sums, (struct stack_sum){ 0, sum.count, sum.ns });
	} else {
		sums->sums = mem_grow(sums->sums, sums->count, sizeof(sum));
		memmove(&sums->sums[at + 1], &sums->sums[at], (sums->count++ - at) * sizeof(sum));
		sums->sums[at] = sum;
		model->bytes += sizeof(sum);
	}
}

/*
 * Of each cause only the longest parts keep their detail. The shortest gives way once more time
 * than its own has been refused, or a newcomer that comes in small pieces would never get a place.
 */
static void add_cause(struct model *model, struct cell_waits *waits, struct part part)
{
	struct part *shortest = NULL;
	unsigned int detailed = 0;

	for (struct part *kept = waits->causes; kept && kept < waits->causes + waits->cause_count;
	     kept++) {
		if (kept->activity.cause != part.activity.cause)
			continue;
		if (activity_equal(&kept->activity, &part.activity)) {
			kept->ns += part.ns;
			return;
		}
		if (activity_has_detail(&kept->activity) &&
		    (!detailed++ || kept->ns < shortest->ns))
			shortest = kept;
	}
	if (detailed < DETAILS_MAX || !activity_has_detail(&part.activity)) {
		waits->causes = mem_grow(waits->causes, waits->cause_count, sizeof(part));
		waits->causes[waits->cause_count++] = part;
		model->bytes += sizeof(part);
		return;
	}

	struct part shorter = part;

	if (shortest->ns < part.ns || shortest->ns - part.ns < waits->refused_ns) {
		shorter = *shortest;
		*shortest = part;
		waits->refused_ns = 0;
	} else {
		waits->refused_ns += part.ns;
	}
	activity_drop_detail(&shorter.activity);
	add_cause(model, waits, shorter);
}

void cell_add_hold(struct model *model, struct lock *lock, struct cell *cell, uint64_t ns)
{
	add_time(model, &cell->hold, ns);
	if (model->config.keep_recent)
		add_time(model, &cell_recent(model, lock, cell)->hold, ns);
}

static void add_wait(struct model *model, struct cell *cell, const struct wait_sum *wait)
{
	if (!cell)
		return;

	struct cell_waits *waits = waits_of(model, cell);

	waits->contended += wait->acquired;
	waits->handoff_ns += wait->handoff_ns;
	waits->handoff_count += wait->handoff_ns > 0;
	waits->turn_ns += wait->turn_ns;
	waits->queued_turn_ns += wait->queued_turn_ns;
	waits->unblamed_ns += wait->unblamed_ns;
	waits->unblamed_count += wait->unblamed_ns > 0;
	add_time(model, &waits->wait, wait->ns);
}

void cell_add_wait(struct model *model, struct lock *lock, struct cell *cell,
		   const struct wait_sum *wait)
{
	add_wait(model, cell, wait);
	add_wait(model, cell_recent(model, lock, cell), wait);
	if (wait->stack)
		add_stack(model, &cell->waits->waiting_stacks,
			  (struct stack_sum){ wait->stack, 1, wait->ns });
}

void cell_add_caused(struct model *model, struct lock *lock, struct cell *cell,
		     const struct part *part, uint64_t count)
{
	struct cell_waits *waits = waits_of(model, cell);
	struct cell *recent = cell_recent(model, lock, cell);

	waits->caused_ns += part->ns;
	waits->caused_count += count;
	if (part->activity.cause != CAUSE_UNKNOWN && !model->config.skip_causes)
		add_cause(model, waits, *part);
	if (recent)
		waits_of(model, recent)->caused_ns += part->ns;
}

void cell_add_caused_once(struct model *model, struct lock *lock, struct cell *cell,
			  const struct part *part)
{
	struct cell_waits *waits = waits_of(model, cell);

	cell_add_caused(model, lock, cell, part, waits->last_blamed != model->waits_ended);
	waits->last_blamed = model->waits_ended;
}

void cell_add_holding_stack(struct model *model, struct cell *cell, stack_id stack, uint64_t weight)
{
	struct cell_waits *waits = waits_of(model, cell);

	waits->last_holding_stack = stack;
	add_stack(model, &waits->holding_stacks, (struct stack_sum){ stack, 1, weight });
}

static void add_sums(struct model *model, struct cell *cell, const struct stats *sums)
{
	if (!cell)
		return;
	cell->counted = true;
	cell->counts[COUNT_ATTEMPTS] += sums->attempts;
	cell->counts[COUNT_TRIES] += sums->tries;
	cell->counts[COUNT_ACQUISITIONS] += sums->acquisitions;
	cell->counts[COUNT_FAILURES] += sums->failures;
	cell->counts[COUNT_RELEASES] += sums->releases;
	merge_times(model, &cell->hold, &sums->hold);
}

void cell_add_sums(struct model *model, struct lock *lock, struct cell *cell,
		   const struct stats *sums)
{
	add_sums(model, cell, sums);
	add_sums(model, cell_recent(model, lock, cell), sums);
}

static void merge_stacks(struct model *model, struct stack_sums *into,
			 const struct stack_sums *from)
{
	for (uint32_t i = 0; i < from->count; i++)
		add_stack(model, into, from->sums[i]);
}

void cell_merge(struct model *model, struct cell *into, const struct cell *from)
{
	into->counted |= from->counted;
	for (size_t i = 0; i < COUNTER_COUNT; i++)
		into->counts[i] += from->counts[i];
	merge_times(model, &into->hold, &from->hold);
	if (!from->waits)
		return;

	struct cell_waits *waits = waits_of(model, into);

	waits->contended += from->waits->contended;
	waits->handoff_ns += from->waits->handoff_ns;
	waits->handoff_count += from->waits->handoff_count;
	waits->turn_ns += from->waits->turn_ns;
	waits->queued_turn_ns += from->waits->queued_turn_ns;
	waits->unblamed_ns += from->waits->unblamed_ns;
	waits->unblamed_count += from->waits->unblamed_count;
	waits->caused_ns += from->waits->caused_ns;
	waits->caused_count += from->waits->caused_count;
	for (uint32_t i = 0; i < from->waits->cause_count; i++)
		add_cause(model, waits, from->waits->causes[i]);
	merge_times(model, &waits->wait, &from->waits->wait);
	merge_stacks(model, &waits->waiting_stacks, &from->waits->waiting_stacks);
	merge_stacks(model, &waits->holding_stacks, &from->waits->holding_stacks);
}

void cell_clear(struct model *model, struct cell *cell)
{
	struct cell_waits *waits = cell->waits;

	memset(cell->counts, 0, sizeof(cell->counts));
	model->bytes -= (size_t)cell->hold.hist.used * WORD_BYTES;
	times_clear(&cell->hold);
	if (!waits)
		return;
	model->bytes -= sizeof(*waits) + BLOCK_OVERHEAD +
			(size_t)waits->wait.hist.used * WORD_BYTES +
			(waits->waiting_stacks.count + waits->holding_stacks.count) *
				sizeof(struct stack_sum) +
			waits->cause_count * sizeof(struct part);
	times_clear(&waits->wait);
	free(waits->causes);
	free(waits->waiting_stacks.sums);
	free(waits->holding_stacks.sums);
	free(waits);
	cell->waits = NULL;
}

void cell_destroy(struct model *model, struct lock *lock, struct cell *cell)
{
	if (lock->indexed)
		map_remove(&model->cells, lock->info.id,
			   cell_key(cell->task, cell->site, cell->is_read));
	lock->cell_count--;
	cell->task->cell_count--;
	cell_clear(model, cell);
	model->bytes -= CELL_BYTES;
	free(cell);
}

struct stats cell_stats(const struct cell *cell)
{
	return (struct stats){
		.attempts = cell->counts[COUNT_ATTEMPTS],
		.tries = cell->counts[COUNT_TRIES],
		.acquisitions = cell->counts[COUNT_ACQUISITIONS],
		.failures = cell->counts[COUNT_FAILURES],
		.releases = cell->counts[COUNT_RELEASES],
		.contended = cell->waits ? cell->waits->contended : 0,
		.wait = cell->waits ? cell->waits->wait : (struct times){ 0 },
		.hold = cell->hold,
	};
}
