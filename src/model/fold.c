// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps the model within its memory cap. The idle locks and ended tasks that matter least are
 * merged into "other" rows, cell by cell, so that every total stays exact.
 */
#include "model/state.h"

/* A rank is the size, in bits, of a row's wait, or below all of those of its count of operations.
 */
#define RANKS 130
#define ROUNDS_MAX 4

size_t model_bytes(const struct model *model)
{
	size_t slots = model->threads.capacity + model->pids.capacity + model->addresses.capacity +
		       model->cells.capacity;
	size_t recent = model->this_interval.count + model->last_interval.count;

	return model->bytes + model->timeline_bytes + model->folded.evicted_bytes +
	       slots * sizeof(struct map_slot) + recent * sizeof(struct recent_cell) +
	       model->lock_count * ROW_BYTES;
}

static void weight_add(struct weight *weight, const struct cell *cell)
{
	weight->operations += cell->counts[COUNT_ATTEMPTS] + cell->counts[COUNT_RELEASES];
	if (cell->waits)
		weight->wait_ns += cell->waits->wait.total_ns + cell->waits->caused_ns;
}

static uint8_t bit_count(uint64_t value)
{
	return value ? (uint8_t)(64 - __builtin_clzll(value)) : 0;
}

static uint8_t rank_of(const struct weight *weight)
{
	return weight->wait_ns ? 65 + bit_count(weight->wait_ns) : bit_count(weight->operations);
}

static void pin(struct task *task)
{
	if (task)
		task->pinned = true;
}

/* Ended tasks that a hold or a wait under way still points to cannot be folded yet. */
static void pin_tasks(struct model *model)
{
	for (struct task *task = LIST_FIRST(&model->tasks); task; task = LIST_NEXT(task, link)) {
		bool is_live_other = task->info.folded && !LIST_EMPTY(&task->process->threads);

		task->pinned = task->thread || is_live_other || task->process->info.folded;
		task->weight = (struct weight){ 0 };
		task->process->victim_count = 0;
	}
	for (struct hold *hold = LIST_FIRST(&model->orphans); hold;
	     hold = LIST_NEXT(hold, owner_link))
		pin(hold->task);
	for (const struct ledger *ledger = LIST_FIRST(&model->ledgers); ledger;
	     ledger = LIST_NEXT(ledger, link)) {
		for (size_t i = 0; i < ledger->count; i++)
			pin(ledger->entries[i].share.task);
	}
	map_for_each(slot, &model->threads) {
		struct thread *thread = slot->value;

		thread->released_cell = NULL;
		thread_for_each_call(call, thread) {
			if (call->retake == RETAKE_RELEASING)
				pin(call->release.hold.task);
		}
	}
}

static size_t lock_size(const struct lock *lock)
{
	return LOCK_BYTES + ROW_BYTES + lock->cell_count * CELL_BYTES;
}

static size_t task_size(const struct task *task)
{
	return TASK_BYTES + task->cell_count * CELL_BYTES;
}

static bool lock_can_fold(const struct lock *lock)
{
	return !lock->users && !lock->info.folded &&
	       !(lock->order_node && lock->order_node->is_kept);
}

/* Ranks every row, and adds up what folding each rank would free. */
static void rank_rows(struct model *model, size_t *rank_bytes)
{
	for (size_t i = 0; i < model->lock_count; i++) {
		struct lock *lock = model->locks[i];
		struct weight weight = { 0 };

		for (const struct cell *cell = lock->cells; cell; cell = cell->next) {
			weight_add(&weight, cell);
			weight_add(&cell->task->weight, cell);
		}
		lock->rank = rank_of(&weight);
		if (lock_can_fold(lock))
			rank_bytes[lock->rank] += lock_size(lock);
	}
	for (const struct task *task = LIST_FIRST(&model->tasks); task;
	     task = LIST_NEXT(task, link)) {
		if (!task->pinned)
			rank_bytes[rank_of(&task->weight)] += task_size(task);
	}
}

/* Rows below `rank` are folded, and of that rank as many as `bytes` allows. */
struct cut {
	unsigned int rank;
	size_t bytes;
};

static bool cut_takes(struct cut *cut, unsigned int rank, size_t size)
{
	if (rank != cut->rank)
		return rank < cut->rank;
	if (!cut->bytes)
		return false;
	cut->bytes = sub_or_zero(cut->bytes, size);
	return true;
}

static size_t mark_victims(struct model *model, size_t wanted_bytes)
{
	size_t rank_bytes[RANKS] = { 0 };
	struct cut cut = { 0, wanted_bytes };
	size_t count = 0;

	pin_tasks(model);
	rank_rows(model, rank_bytes);
	while (cut.rank < RANKS && rank_bytes[cut.rank] < cut.bytes)
		cut.bytes -= rank_bytes[cut.rank++];
	for (size_t i = 0; i < model->lock_count; i++) {
		struct lock *lock = model->locks[i];

		lock->victim = lock_can_fold(lock) && cut_takes(&cut, lock->rank, lock_size(lock));
		count += lock->victim;
	}
	for (struct task *task = LIST_FIRST(&model->tasks); task; task = LIST_NEXT(task, link)) {
		task->victim =
			!task->pinned && cut_takes(&cut, rank_of(&task->weight), task_size(task));
		task->process->victim_count += task->victim;
		count += task->victim;
	}
	return count;
}

struct task *other_task_of(struct model *model, struct process *process)
{
	if (!process->other_task) {
		process->other_task = task_create(model, process, 0);
		process->other_task->info.folded = true;
		process->other_task->used = true;
	}
	return process->other_task;
}

/* A process keeps its own totals for as long as any task of it is left. */
static void choose_heirs(struct model *model)
{
	for (struct process *process = LIST_FIRST(&model->processes); process;
	     process = LIST_NEXT(process, link)) {
		process->victim = process->victim_count == process->task_count;
		if (!process->victim && process->other_task)
			process->other_task->victim = false;
	}
}

static struct task *heir_of(struct model *model, struct task *task)
{
	if (!task->victim)
		return task;
	if (!task->process->victim)
		return other_task_of(model, task->process);
	if (!model->other_process) {
		model->other_process = process_create(model, 0);
		model->other_process->info.folded = true;
	}
	return other_task_of(model, model->other_process);
}

static struct lock *lock_heir(struct model *model, struct lock *lock)
{
	return lock->victim ? class_heir(model, lock) : lock;
}

/* Each process has sites of its own, so keeping them would let the last row grow without end. */
static place_id site_kept(const struct lock *lock, const struct task *task, place_id site)
{
	return lock->info.folded && task->process->info.folded ? 0 : site;
}

static void fold_cells(struct model *model, struct lock *lock)
{
	struct lock *heir = lock->cells ? lock_heir(model, lock) : lock;
	struct cell *victims = NULL;

	if (heir != lock)
		heir->lock_count += lock->lock_count;
	for (struct cell **link = &lock->cells; *link;) {
		struct cell *cell = *link;

		if (!lock->victim && !cell->task->victim) {
			link = &cell->next;
			continue;
		}
		*link = cell->next;
		cell->next = victims;
		victims = cell;
	}
	for (struct cell *cell = victims, *next; cell; cell = next) {
		struct task *task = heir_of(model, cell->task);
		place_id site = site_kept(heir, task, cell->site);

		next = cell->next;
		cell_merge(model, cell_use(model, heir, task, site, cell->is_read), cell);
		cell_destroy(model, lock, cell);
	}
}

static void fold_interval(struct model *model, struct interval *interval)
{
	for (size_t i = 0; i < interval->count; i++) {
		struct recent_cell *recent = &interval->cells[i];

		if (recent->lock->victim || recent->cell.task->victim)
			recent->original = NULL;
		recent->lock = lock_heir(model, recent->lock);
		recent->cell.task = heir_of(model, recent->cell.task);
		recent->cell.site = site_kept(recent->lock, recent->cell.task, recent->cell.site);
	}
	interval_compact(model, interval, interval == &model->this_interval);
}

static void destroy_victims(struct model *model)
{
	size_t kept = 0;

	for (size_t i = 0; i < model->lock_count; i++) {
		struct lock *lock = model->locks[i];

		if (!lock->victim) {
			model->locks[kept++] = lock;
			continue;
		}
		model->order.result.has_forgotten |=
			lock->order_node && lock->order_node->users > 1;
		class_note_evicted(model, lock);
		lock_destroy(model, lock);
	}
	model->lock_count = kept;
	for (struct task *task = LIST_FIRST(&model->tasks), *next; task; task = next) {
		next = LIST_NEXT(task, link);
		if (task->victim)
			task_destroy(model, task);
	}
}

/* Rows that never had a figure are not missed. */
static void count_evicted(struct model *model)
{
	for (size_t i = 0; i < model->lock_count; i++)
		model->quality.evicted += model->locks[i]->victim && model->locks[i]->cells;
	for (const struct task *task = LIST_FIRST(&model->tasks); task;
	     task = LIST_NEXT(task, link))
		model->quality.evicted += task->victim && task->cell_count && !task->info.folded;
}

static bool fold_round(struct model *model, size_t wanted_bytes)
{
	if (!mark_victims(model, wanted_bytes))
		return false;
	choose_heirs(model);
	count_evicted(model);
	fold_interval(model, &model->this_interval);
	fold_interval(model, &model->last_interval);
	interval_link(&model->last_interval);
	for (size_t i = 0; i < model->lock_count; i++)
		fold_cells(model, model->locks[i]);
	destroy_victims(model);
	return true;
}

void model_fold(struct model *model)
{
	size_t cap = model->config.max_bytes;
	size_t goal = cap - cap / 4;

	ledgers_settle(model);
	/* These have no figures to lose. */
	if (model->addresses.count > model->lock_count + cap / 4 / LOCK_BYTES)
		locks_forget_unused(model);
	for (int round = 0; round < ROUNDS_MAX && model_bytes(model) > cap - cap / 8; round++) {
		if (!fold_round(model, model_bytes(model) - goal))
			break;
	}
	/* What is left is all in use; trying again at once would only cost time. */
	model->fold_at_bytes = MAX(cap, model_bytes(model) + cap / 8);
}
