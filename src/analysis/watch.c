// SPDX-License-Identifier: GPL-2.0
#include "analysis/watch.h"

#include "analysis/deadlock.h"
#include "base/map.h"
#include "base/mem.h"

#define LOOK_EVERY_NS (20 * NS_PER_MS)
/* What has passed a threshold gets this long to finish, since a whole wait explains more. */
#define GRACE_NS NS_PER_S
#define REPORTED_MAX 65536
/* A waiter may be out of its sleep only for a moment, so a broken cycle is looked at again. */
#define CONFIRM_AGAIN_NS (250 * NS_PER_MS)

struct watch {
	struct watch_config config;
	struct model *model;
	uint64_t next_look_ns;
	/* The start of each wait and hold that was a hit while under way, by task and kind. */
	struct map reported;
	/* Likewise the waits of the cycles that were found broken, and when that last happened. */
	struct map refuted;
	uint64_t refuted_ns;
	/* A cycle of the past. It is the hit, unless one of its tasks goes on to get its lock. */
	struct explanation *doubted;
	/*
	 * The oldest wait that is in its grace, as last seen, and the gaps until then. It is the
	 * hit if it ends with no duration, as when its task is killed or it began before the
	 * attach.
	 */
	struct record *graced;
	uint32_t graced_gaps;
	struct explanation *hit;
};

struct watch *watch_create(const struct watch_config *config, struct model *model)
{
	struct watch *watch = mem_alloc(1, sizeof(*watch));

	*watch = (struct watch){ .config = *config, .model = model, .next_look_ns = UNKNOWN };
	return watch;
}

void watch_destroy(struct watch *watch)
{
	if (!watch)
		return;
	explanation_destroy(watch->hit);
	explanation_destroy(watch->doubted);
	record_destroy(watch->graced);
	map_clear(&watch->reported, NULL);
	map_clear(&watch->refuted, NULL);
	free(watch);
}

static uint64_t task_key(uint32_t tid, bool is_hold)
{
	return (uint64_t)tid << 1 | is_hold;
}

static bool was_reported(const struct watch *watch, const struct open_span *span)
{
	return map_get(&watch->reported, task_key(span->task.tid, span->is_hold), span->since_ns);
}

static void set_graced(struct watch *watch, struct record *record)
{
	record_destroy(watch->graced);
	watch->graced = record;
	watch->graced_gaps = model_gaps(watch->model);
}

static bool is_graced(const struct watch *watch, uint32_t tid, bool is_hold, uint64_t start_ns)
{
	const struct record *graced = watch->graced;

	return graced && !is_hold && graced->task.tid == tid && graced->start_ns == start_ns;
}

static void note_reported(struct watch *watch, uint32_t tid, bool is_hold, uint64_t start_ns)
{
	if (is_graced(watch, tid, is_hold, start_ns))
		set_graced(watch, NULL);
	if (watch->reported.count >= REPORTED_MAX)
		map_clear(&watch->reported, NULL);
	map_put(&watch->reported, task_key(tid, is_hold), start_ns, watch);
}

static uint64_t threshold_ns(const struct watch *watch, bool is_hold)
{
	return is_hold ? watch->config.hold_ns : watch->config.wait_ns;
}

static void set_hit(struct watch *watch, struct explanation *hit, uint64_t passed_ns)
{
	hit->threshold_ns = passed_ns;
	if (watch->config.dump_tasks)
		hit->cpu_count = record_cpu_tasks(watch->model, &hit->cpus);
	watch->hit = hit;
}

static void set_threshold_hit(struct watch *watch, struct record *record)
{
	set_hit(watch, explanation_create(record->is_hold ? TRIGGER_HOLD : TRIGGER_WAIT, record),
		threshold_ns(watch, record->is_hold));
}

static bool is_in_cycle(const struct explanation *deadlock, uint32_t tid)
{
	for (size_t i = 0; i < deadlock->cycle_length; i++) {
		if (deadlock->cycle[i].task.tid == tid)
			return true;
	}
	return false;
}

/* Once one of them has been killed, the others may well get their locks. */
static bool are_all_alive(const struct watch *watch, const struct explanation *deadlock)
{
	for (size_t i = 0; i < deadlock->cycle_length; i++) {
		if (!model_has_task(watch->model, deadlock->cycle[i].task.tid))
			return false;
	}
	return true;
}

void watch_on_span(struct watch *watch, const struct span *span)
{
	if (watch->doubted && !span->is_hold && is_in_cycle(watch->doubted, span->task->tid) &&
	    are_all_alive(watch, watch->doubted)) {
		explanation_destroy(watch->doubted);
		watch->doubted = NULL;
	}
	if (is_graced(watch, span->task->tid, span->is_hold, span->start_ns))
		set_graced(watch, NULL);
	if (span->duration_ns <= threshold_ns(watch, span->is_hold) || watch->hit)
		return;
	if (!map_remove(&watch->reported, task_key(span->task->tid, span->is_hold), span->start_ns))
		set_threshold_hit(watch, record_of_span(watch->model, span));
}

/* When something under way becomes a hit, or UNKNOWN. */
static uint64_t threshold_due_ns(const struct watch *watch, const struct open_span *span,
				 uint64_t grace_ns)
{
	uint64_t limit_ns = threshold_ns(watch, span->is_hold);

	if (limit_ns == UNKNOWN || !span->selected || !span->since_ns || was_reported(watch, span))
		return UNKNOWN;
	return span->since_ns + limit_ns + grace_ns;
}

/* The end of its process must not turn a cycle that was found broken into a deadlock. */
static enum cycle_state confirm(struct watch *watch, const struct explanation *deadlock)
{
	const struct record *wait = deadlock->record;
	enum cycle_state state =
		watch->config.confirm ? watch->config.confirm(deadlock) : CYCLE_STANDS;

	if (state == CYCLE_STANDS ||
	    (state != CYCLE_BROKEN && !map_get(&watch->refuted, wait->task.tid, wait->start_ns)))
		return state;
	if (watch->refuted.count >= REPORTED_MAX)
		map_clear(&watch->refuted, NULL);
	map_put(&watch->refuted, wait->task.tid, wait->start_ns, watch);
	watch->refuted_ns = model_now_ns(watch->model);
	return CYCLE_BROKEN;
}

static struct explanation *find_confirmed(struct watch *watch, struct open_span *spans,
					  size_t count, enum cycle_state *state)
{
	struct explanation *deadlock;

	while ((deadlock = deadlock_find(watch->model, spans, count)) &&
	       (*state = confirm(watch, deadlock)) == CYCLE_BROKEN) {
		for (size_t i = 0; i < count; i++)
			spans[i].is_unsure |= is_in_cycle(deadlock, spans[i].task.tid);
		explanation_destroy(deadlock);
	}
	return deadlock;
}

/* When the search may go on after a cycle was found broken. */
static uint64_t next_search_ns(const struct watch *watch)
{
	return watch->refuted_ns ? watch->refuted_ns + CONFIRM_AGAIN_NS : 0;
}

static void report_deadlock(struct watch *watch, struct explanation *deadlock,
			    const struct open_span *spans, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (is_in_cycle(deadlock, spans[i].task.tid))
			note_reported(watch, spans[i].task.tid, spans[i].is_hold,
				      spans[i].since_ns);
	}
	if (watch->graced && is_in_cycle(deadlock, watch->graced->task.tid))
		set_graced(watch, NULL);
	watch->doubted = NULL;
	set_hit(watch, deadlock, 0);
}

static void look_for_deadlock(struct watch *watch, struct open_span *spans, size_t count)
{
	bool any_due = false;

	for (size_t i = 0; i < count; i++) {
		/* The search passes over cycles that have no counted wait. */
		if (!spans[i].is_hold && was_reported(watch, &spans[i]))
			spans[i].selected = false;
		any_due |= spans[i].selected &&
			   deadlock_due_ns(&spans[i]) <= model_now_ns(watch->model);
	}
	if (!any_due || model_now_ns(watch->model) < next_search_ns(watch))
		return;

	enum cycle_state state;
	struct explanation *deadlock = find_confirmed(watch, spans, count, &state);

	if (deadlock && state == CYCLE_PAST)
		watch->doubted = deadlock;
	else if (deadlock)
		report_deadlock(watch, deadlock, spans, count);
}

/* NULL if, with the probes' cost taken off, it is not over the threshold after all. */
static struct record *record_if_over(struct watch *watch, const struct open_span *span)
{
	struct record *record = record_of_open_span(watch->model, span);

	if (record->duration_ns > threshold_ns(watch, span->is_hold))
		return record;
	record_destroy(record);
	return NULL;
}

static void report_unfinished(struct watch *watch, struct record *record)
{
	note_reported(watch, record->task.tid, record->is_hold, record->start_ns);
	set_threshold_hit(watch, record);
}

/* Returns when the next one is due. */
static uint64_t look_for_overdue(struct watch *watch, const struct open_span *spans, size_t count,
				 uint64_t grace_ns)
{
	uint64_t now_ns = model_now_ns(watch->model);
	const struct open_span *overdue = NULL;
	uint64_t next_ns = UNKNOWN;

	for (size_t i = 0; i < count; i++) {
		uint64_t due_ns = threshold_due_ns(watch, &spans[i], grace_ns);

		if (due_ns <= now_ns && (!overdue || spans[i].since_ns < overdue->since_ns))
			overdue = &spans[i];
		next_ns = MIN(next_ns, due_ns > now_ns ? due_ns : UNKNOWN);
	}

	if (!overdue || watch->hit)
		return next_ns;

	struct record *record = record_if_over(watch, overdue);

	if (record)
		report_unfinished(watch, record);
	return next_ns;
}

/* Keeps `graced` current. Returns when to look again for that. */
static uint64_t follow_graced(struct watch *watch, const struct open_span *spans, size_t count)
{
	uint64_t now_ns = model_now_ns(watch->model);
	const struct open_span *oldest = NULL;

	if (watch->graced_gaps != model_gaps(watch->model))
		set_graced(watch, NULL);
	for (const struct open_span *wait = spans; wait && wait < spans + count; wait++) {
		if (!wait->is_hold && !wait->is_awake &&
		    threshold_due_ns(watch, wait, 0) != UNKNOWN &&
		    (!oldest || wait->since_ns < oldest->since_ns))
			oldest = wait;
	}

	uint64_t due_ns = oldest ? threshold_due_ns(watch, oldest, 0) : UNKNOWN;

	if (oldest && due_ns <= now_ns &&
	    (!watch->graced || oldest->since_ns <= watch->graced->start_ns))
		set_graced(watch, record_if_over(watch, oldest));
	return watch->graced ? now_ns : MAX(due_ns, now_ns);
}

static void end_grace(struct watch *watch, uint64_t grace_ns)
{
	struct record *record = watch->graced;

	if (!record || watch->hit ||
	    model_now_ns(watch->model) < record->start_ns + watch->config.wait_ns + grace_ns)
		return;
	watch->graced = NULL;
	report_unfinished(watch, record);
	watch->hit->is_out_of_sight = true;
}

/* `grace_ns` is 0 at the run's end. Returns when to look again if no event comes. */
static uint64_t look(struct watch *watch, uint64_t grace_ns)
{
	AUTO_FREE struct open_span *spans = NULL;
	size_t count = open_spans_list(watch->model, 0, &spans);
	uint64_t now_ns = model_now_ns(watch->model);

	if (!watch->doubted)
		look_for_deadlock(watch, spans, count);
	if (watch->doubted && (!grace_ns || !are_all_alive(watch, watch->doubted)))
		report_deadlock(watch, watch->doubted, spans, count);
	/* A wait that is overdue meanwhile must not end the run as a plain one. */
	if (watch->doubted)
		return UNKNOWN;

	uint64_t next_ns = look_for_overdue(watch, spans, count, grace_ns);
	uint64_t graced_ns = follow_graced(watch, spans, count);

	end_grace(watch, grace_ns);
	for (size_t i = 0; i < count; i++) {
		uint64_t cycle_ns = MAX(deadlock_due_ns(&spans[i]), next_search_ns(watch));

		next_ns = MIN(next_ns, cycle_ns > now_ns ? cycle_ns : UNKNOWN);
	}
	return watch->hit ? now_ns : MIN(next_ns, graced_ns);
}

static uint64_t look_after_ns(uint64_t time_ns)
{
	return time_ns > UNKNOWN - LOOK_EVERY_NS
		       ? UNKNOWN
		       : time_ns - time_ns % LOOK_EVERY_NS + LOOK_EVERY_NS;
}

void watch_advance(struct watch *watch, uint64_t now_ns, bool event_follows)
{
	while (watch->next_look_ns <= now_ns && watch->next_look_ns != UNKNOWN && !watch->hit) {
		model_advance(watch->model, watch->next_look_ns);
		watch->next_look_ns =
			watch->hit ? watch->next_look_ns : look_after_ns(look(watch, GRACE_NS));
	}
	if (watch->hit)
		return;
	if (!event_follows)
		model_advance(watch->model, now_ns);
	else if (watch->next_look_ns - now_ns > LOOK_EVERY_NS)
		watch->next_look_ns = look_after_ns(now_ns);
}

void watch_finish(struct watch *watch)
{
	if (!watch->hit)
		look(watch, 0);
}

struct explanation *watch_take_hit(struct watch *watch)
{
	struct explanation *hit = watch->hit;

	watch->hit = NULL;
	return hit;
}
