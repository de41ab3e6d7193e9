// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "base/mem.h"
#include "model/state.h"

/* In event time, so that a saved trace gives the same figures as the run that wrote it. */
#define TICK_NS (100 * NS_PER_MS)
#define EVENTS_PER_SIZE_CHECK 1024

struct model *model_create(const struct model_config *config)
{
	const struct probe_cost *cost = &config->stream.cost;
	struct model *model = mem_alloc(1, sizeof(*model));

	model->config = *config;
	model->is_counting = config->stream.has_counts;
	/* From a call to the next unlock there is one probe of each kind. */
	model->return_cost_ns =
		(uint32_t)sub_or_zero((uint64_t)cost->call_ns + cost->hold_ns, cost->event_ns);
	model->fold_at_bytes = config->max_bytes ? config->max_bytes : SIZE_MAX;
	return model;
}

static void spares_destroy(struct model *model)
{
	for (struct call *call = model->spare_calls, *next; call; call = next) {
		next = call->outer;

		free(call);
	}
	for (struct hold *hold = LIST_FIRST(&model->spare_holds), *next; hold; hold = next) {
		next = LIST_NEXT(hold, owner_link);
		free(hold);
	}
}

static void rows_destroy(struct model *model)
{
	model->config.max_bytes = 0;
	locks_forget_unused(model);
	for (size_t i = 0; i < model->lock_count; i++) {
		struct lock *lock = model->locks[i];

		for (struct cell *cell = lock->cells, *next; cell; cell = next) {
			next = cell->next;
			cell_destroy(model, lock, cell);
		}
		lock_destroy(model, lock);
	}
	free(model->locks);
	for (struct task *task = LIST_FIRST(&model->tasks), *next; task; task = next) {
		next = LIST_NEXT(task, link);
		task_destroy(model, task);
	}
}

void model_destroy(struct model *model)
{
	if (!model)
		return;
	model->config.on_span = NULL;
	threads_destroy(model);
	cpus_destroy(model);
	interval_clear(model, &model->this_interval);
	interval_clear(model, &model->last_interval);
	rows_destroy(model);
	order_destroy(model);
	folded_locks_clear(&model->folded);
	takers_clear(&model->takers);
	other_waits_clear(&model->others);
	spares_destroy(model);
	map_clear(&model->threads, NULL);
	map_clear(&model->pids, NULL);
	map_clear(&model->addresses, NULL);
	map_clear(&model->cells, NULL);
	ledgers_destroy(model);
	shares_clear(&model->gathered);
	if (model->config.grouping)
		model->config.grouping->destroy(model->config.grouping);
	free(model);
}

/* A condition wait that is still going on did not refuse its arguments. */
static void settle_releases(struct model *model, uint64_t before_ns)
{
	map_for_each(slot, &model->threads) {
		const struct thread *thread = slot->value;

		for (struct call *call = thread->calls; call; call = call->outer) {
			if (call->retake == RETAKE_RELEASING && call->release.end_ns <= before_ns)
				hold_settle_release(model, call);
		}
	}
}

/* Gives up all that is under way. Calls stay, so that their returns are still counted. */
static void doubt_everything(struct model *model)
{
	model->gaps++;
	map_for_each(slot, &model->threads) {
		struct thread *thread = slot->value;

		thread_for_each_call(call, thread)
			call_doubt(model, call);
		holds_abandon(model, &thread->holds);
		thread->released_cell = NULL;
	}
	holds_abandon(model, &model->orphans);
}

static void on_lost(struct model *model, const struct event *event)
{
	uint64_t until_ns = event->lost.until_ns;

	if (event->lost.stream == LOST_STACKS)
		model->quality.lost_stacks += event->lost.count;
	else if (event->lost.stream == LOST_KERNEL)
		model->quality.lost_kernel_events += event->lost.count;
	else if (event->lost.stream == LOST_SLEEPS)
		model->quality.lost_sleeps += event->lost.count;
	else
		model->quality.lost += event->lost.count;
	model->quality.is_incomplete |= event_marks_incomplete(event);
	if (!until_ns || event->lost.stream == LOST_STACKS || event->lost.stream == LOST_SLEEPS)
		return;
	cpus_doubt(model);
	model->kernel_blind_until_ns = MAX(model->kernel_blind_until_ns, until_ns);
	if (event->lost.stream == LOST_KERNEL)
		return;
	doubt_everything(model);
	model->blind_until_ns = MAX(model->blind_until_ns, until_ns);
}

static void on_engine(struct model *model, __attribute__((unused)) const struct event *event)
{
	doubt_everything(model);
	map_for_each(slot, &model->threads)
		calls_abandon(model, slot->value);
	model->is_counting = false;
}

static void on_unseen(struct model *model, const struct event *event)
{
	text_id *notes = model->quality.unseen;
	size_t at = 0;

	while (at < UNSEEN_NOTES_MAX - 1 && notes[at] && notes[at] != event->note)
		at++;
	notes[at] = event->note;
}

static void (*const handlers[EVENT_KIND_COUNT])(struct model *, const struct event *) = {
	[EVENT_CALL] = call_on_call,
	[EVENT_RETURN] = call_on_return,
	[EVENT_BLOCK] = call_on_block,
	[EVENT_UNBLOCK] = call_on_unblock,
	[EVENT_STACK] = call_on_stack,
	[EVENT_WAIT] = sparse_on_wait,
	[EVENT_WAIT_END] = sparse_on_wait_end,
	[EVENT_HANDOVER] = sparse_on_handover,
	[EVENT_OWNER] = sparse_on_owner,
	[EVENT_SUMMARY] = sparse_on_summary,
	[EVENT_ORDER] = order_on_event,
	[EVENT_OTHER_WAIT] = other_on_wait,
	[EVENT_FORK] = task_on_fork,
	[EVENT_EXEC] = task_on_exec,
	[EVENT_COMM] = task_on_comm,
	[EVENT_EXIT] = task_on_exit,
	[EVENT_SWITCH] = cpu_on_switch,
	[EVENT_WAKEUP] = cpu_on_wakeup,
	[EVENT_IRQ_ENTER] = cpu_on_irq,
	[EVENT_IRQ_EXIT] = cpu_on_irq,
	[EVENT_NMI] = cpu_on_nmi,
	[EVENT_WORK] = cpu_on_work,
	[EVENT_LOST] = on_lost,
	[EVENT_ENGINE] = on_engine,
	[EVENT_UNSEEN] = on_unseen,
};

void model_advance(struct model *model, uint64_t now_ns)
{
	if (now_ns <= model->now_ns)
		return;
	model->now_ns = now_ns;
	if (now_ns < model->next_tick_ns)
		return;

	uint64_t tick_ns = now_ns - now_ns % TICK_NS;

	settle_releases(model, sub_or_zero(tick_ns, TICK_NS));
	model->next_tick_ns = tick_ns + TICK_NS;
}

void model_feed(struct model *model, const struct event *event)
{
	if (event->kind >= EVENT_KIND_COUNT || event->op >= OP_COUNT)
		return;

	bool late = event->time_ns < model->last_event_ns && event_kinds[event->kind].is_timed;

	model->quality.unordered += late;
	model->last_event_ns = MAX(model->last_event_ns, event->time_ns);
	/* A source that was wrong about its watermark has still delivered in order. */
	model->now_ns = MIN(model->now_ns, model->last_event_ns);
	model_advance(model, event->time_ns);
	model->doubtful = late || model->now_ns < model->blind_until_ns;
	handlers[event->kind](model, event);
	if (event_is_about(event, SUBJECT_STREAM))
		return;
	model->quality.kernel_events += event_is_about(event, SUBJECT_KERNEL);
	if (++model->quality.events % EVENTS_PER_SIZE_CHECK == 0 &&
	    model_bytes(model) > model->fold_at_bytes)
		model_fold(model);
}

static uint64_t count_open_holds(const struct hold_list *holds)
{
	uint64_t count = 0;

	for (const struct hold *hold = LIST_FIRST(holds); hold; hold = LIST_NEXT(hold, owner_link))
		count += hold->cell && hold->start_ns;
	return count;
}

void model_finish(struct model *model, uint64_t now_ns)
{
	model_advance(model, now_ns);
	settle_releases(model, UNKNOWN);
	order_search(&model->order, model->config.grouping);
	model->quality.unpaired += count_open_holds(&model->orphans);
	map_for_each(slot, &model->threads) {
		const struct thread *thread = slot->value;

		model->quality.unpaired += count_open_holds(&thread->holds);
		thread_for_each_call(call, thread)
			model->quality.unpaired += call->cell != NULL;
	}
}

static void lock_reset(struct model *model, struct lock *lock)
{
	for (struct cell *cell = lock->cells; cell; cell = cell->next)
		cell_clear(model, cell);
	for (struct hold *hold = LIST_FIRST(&lock->holds); hold; hold = LIST_NEXT(hold, lock_link))
		hold->cell = NULL;
	record_keep(model, &lock->worst, NULL);
	lock->deepest_queue = lock->waiting;
	lock->held_ns = 0;
	lock->lock_count = !lock->info.folded;
	lock->held_since_ns = model->now_ns;
}

void model_reset(struct model *model)
{
	ledgers_settle(model);
	settle_releases(model, UNKNOWN);
	for (size_t i = 0; i < model->lock_count; i++)
		lock_reset(model, model->locks[i]);
	map_for_each(slot, &model->threads) {
		const struct thread *thread = slot->value;

		thread_for_each_call(call, thread)
			call->cell = NULL;
	}
	for (struct task *task = LIST_FIRST(&model->tasks); task; task = LIST_NEXT(task, link)) {
		if (task->info.migrations != UNKNOWN)
			task->info.migrations = 0;
	}
	interval_clear(model, &model->this_interval);
	interval_clear(model, &model->last_interval);
	class_reset(&model->folded);
	takers_clear(&model->takers);
	other_waits_reset(&model->others);
	model->config.count_from_ns = model->now_ns;

	struct quality lasting = { .is_incomplete = model->quality.is_incomplete };

	memcpy(lasting.unseen, model->quality.unseen, sizeof(lasting.unseen));
	model->quality = lasting;
	model->probes_ns = 0;
}

void model_end_interval(struct model *model)
{
	ledgers_settle(model);
	interval_clear(model, &model->last_interval);
	model->last_interval = model->this_interval;
	model->this_interval = (struct interval){ 0 };
	interval_link(&model->last_interval);
	other_waits_end_interval(&model->others);
}

const struct model_config *model_config(const struct model *model)
{
	return &model->config;
}

struct quality model_quality(const struct model *model)
{
	const struct probe_cost *cost = &model->config.stream.cost;
	struct quality quality = model->quality;

	quality.probes_ns = UNKNOWN;
	if (cost->event_ns || cost->summed_ns)
		quality.probes_ns = model->probes_ns;
	return quality;
}

uint64_t model_now_ns(const struct model *model)
{
	return model->now_ns;
}

uint32_t model_gaps(const struct model *model)
{
	return model->gaps;
}

size_t model_waiters(const struct model *model)
{
	size_t count = 0;

	map_for_each(slot, &model->threads) {
		const struct call *call = call_waiting(slot->value);

		count += call && call->lock->selected;
	}
	return count;
}

const struct lock_info *model_find_lock(const struct model *model, uint64_t id)
{
	const struct lock *lock = lock_by_id(model, id);

	return lock ? &lock->info : NULL;
}

const struct lock_class *model_lock_class(const struct model *model, uint64_t id)
{
	const struct lock *lock = lock_by_id(model, id);

	return lock ? class_of_lock(model, lock) : &lock_class_other;
}

bool model_has_task(const struct model *model, uint32_t tid)
{
	return map_get(&model->threads, tid, 0);
}

text_id model_task_comm(const struct model *model, uint32_t tid)
{
	const struct thread *thread = map_get(&model->threads, tid, 0);

	return thread ? thread->task->info.comm : 0;
}
