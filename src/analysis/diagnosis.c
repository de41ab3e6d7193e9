// SPDX-License-Identifier: GPL-2.0
#include "analysis/diagnosis.h"

#include "analysis/verdict.h"
#include "base/map.h"
#include "base/mem.h"

/* How far a chain of locks is followed. */
#define CHAIN_MAX 3

static struct diagnosis *diagnose(const struct model *model, const struct scope *scope,
				  unsigned int depth);

/* The task or lock that has more of a cause than all the others together, or NULL. */
static const struct activity *majority_of(const struct breakdown *breakdown, enum cause cause)
{
	const struct activity *found = NULL;
	struct map ns_by_number = { 0 };

	for (size_t i = 0; i < breakdown->part_count && !found; i++) {
		const struct activity *activity = &breakdown->parts[i].activity;

		if (activity->cause != cause || activity->number == NUMBER_OTHERS)
			continue;

		uint64_t ns = (uintptr_t)map_get(&ns_by_number, activity->number, 0) +
			      breakdown->parts[i].ns;

		map_put(&ns_by_number, activity->number, 0, (void *)(uintptr_t)ns);
		if (ns > breakdown->cause_ns[cause] / 2)
			found = activity;
	}
	map_clear(&ns_by_number, NULL);
	return found;
}

static bool has_long_queue(const struct breakdown *breakdown)
{
	return breakdown->holder_count >= CONVOY_HOLDERS * breakdown->wait_count;
}

static enum verdict judge_preemption(struct diagnosis *diagnosis)
{
	const struct activity *by = majority_of(&diagnosis->breakdown, CAUSE_PREEMPTED);

	if (by)
		diagnosis->culprit = (struct actor){ 0, by->number, by->name, by->prio };
	diagnosis->is_oversubscribed = !by;
	return VERDICT_PREEMPTED;
}

static enum verdict judge_handoff(struct diagnosis *diagnosis)
{
	const struct breakdown *breakdown = &diagnosis->breakdown;

	diagnosis->is_oversubscribed =
		breakdown->queued_handoff_ns != UNKNOWN &&
		breakdown->queued_handoff_ns > breakdown->cause_ns[CAUSE_HANDOFF] / 2;
	return !diagnosis->is_oversubscribed && has_long_queue(breakdown) ? VERDICT_CONVOY
									  : VERDICT_SLOW_HANDOFF;
}

static enum verdict judge_nesting(struct diagnosis *diagnosis, const struct model *model,
				  unsigned int depth)
{
	const struct activity *wait = majority_of(&diagnosis->breakdown, CAUSE_LOCK);
	const struct lock_info *lock = wait ? model_find_lock(model, wait->number) : NULL;

	if (!lock)
		return VERDICT_NESTED;
	diagnosis->inner_lock = *lock;
	if (depth == CHAIN_MAX)
		return VERDICT_NESTED;

	struct diagnosis *inner =
		diagnose(model, &(struct scope){ .lock_id = lock->id }, depth + 1);

	if (inner->verdict == VERDICT_NONE || inner->verdict == VERDICT_MIXED) {
		diagnosis_destroy(inner);
		return VERDICT_NESTED;
	}
	diagnosis->inner = inner;
	return inner->verdict;
}

/* Holders and woken waiters that queue for a CPU have the same cause. */
static enum verdict judge_without_leader(struct diagnosis *diagnosis)
{
	const struct breakdown *breakdown = &diagnosis->breakdown;
	uint64_t preempted_ns = breakdown->cause_ns[CAUSE_PREEMPTED];
	uint64_t queued_ns = breakdown->queued_handoff_ns;
	struct cause_sum sums[CAUSE_COUNT];

	if (queued_ns == UNKNOWN || !is_much_of(breakdown->total_ns, preempted_ns + queued_ns))
		return verdict_without_leader(breakdown->cause_ns, breakdown->total_ns);
	diagnosis->run_queue_ns = preempted_ns + queued_ns;
	causes_rank(breakdown->cause_ns, sums);
	/* A holder that blocks has to queue for a CPU afterwards, so that is the thing to cure. */
	if (sums[0].cause == CAUSE_IO || sums[0].cause == CAUSE_SLEEPING) {
		diagnosis->cause = sums[0].cause;
		return verdict_of_cause(sums[0].cause);
	}
	diagnosis->is_oversubscribed = true;
	diagnosis->cause = preempted_ns > queued_ns ? CAUSE_PREEMPTED : CAUSE_HANDOFF;
	return preempted_ns > queued_ns ? VERDICT_PREEMPTED : VERDICT_SLOW_HANDOFF;
}

/* Only a single wait can show these verdicts. They stand if the whole run bears them out. */
static bool is_typical(const struct diagnosis *diagnosis, const struct explanation *example)
{
	const struct breakdown *breakdown = &diagnosis->breakdown;

	switch (example->verdict) {
	case VERDICT_INVERSION:
		return diagnosis->cause == CAUSE_PREEMPTED ||
		       is_much_of(breakdown->total_ns, example->record->duration_ns);
	case VERDICT_STARVED_WRITER:
	case VERDICT_QUEUED_WRITER:
		return example->verdict_record == example->record &&
		       is_much_of(breakdown->total_ns, breakdown->read_ns);
	case VERDICT_HOLDER_EXITED:
	case VERDICT_HOLDER_FORKED:
		return is_much_of(breakdown->total_ns, example->record->duration_ns);
	default:
		return false;
	}
}

static bool adopt_example(struct diagnosis *diagnosis, const struct record *worst)
{
	struct explanation *example =
		worst ? explanation_create(TRIGGER_WORST, record_copy(worst)) : NULL;

	if (!example || !is_typical(diagnosis, example)) {
		explanation_destroy(example);
		return false;
	}
	diagnosis->example = example;
	diagnosis->culprit = example->culprit;
	return true;
}

static enum verdict judge(struct diagnosis *diagnosis, const struct model *model,
			  unsigned int depth)
{
	const struct breakdown *breakdown = &diagnosis->breakdown;

	if (breakdown->total_ns < WORTH_A_VERDICT_NS)
		return VERDICT_NONE;
	diagnosis->cause = leading_cause(breakdown->cause_ns, breakdown->total_ns);
	if (adopt_example(diagnosis, breakdown->worst))
		return diagnosis->example->verdict;
	switch (diagnosis->cause) {
	case CAUSE_RUNNING:
		return has_long_queue(breakdown) ? VERDICT_CONVOY : VERDICT_LONG_SECTION;
	case CAUSE_PREEMPTED:
		return judge_preemption(diagnosis);
	case CAUSE_HANDOFF:
		return judge_handoff(diagnosis);
	case CAUSE_LOCK:
		return judge_nesting(diagnosis, model, depth);
	case CAUSE_UNKNOWN:
		return judge_without_leader(diagnosis);
	default:
		return verdict_of_cause(diagnosis->cause);
	}
}

static struct diagnosis *diagnose(const struct model *model, const struct scope *scope,
				  unsigned int depth)
{
	struct diagnosis *diagnosis = mem_alloc(1, sizeof(*diagnosis));

	diagnosis->cause = CAUSE_UNKNOWN;
	diagnosis->culprit.prio = PRIO_UNKNOWN;
	breakdown_build(&diagnosis->breakdown, model, scope);
	diagnosis->verdict = judge(diagnosis, model, depth);
	diagnosis->breakdown.worst = NULL;
	return diagnosis;
}

struct diagnosis *diagnosis_create(const struct model *model, const struct scope *scope)
{
	return diagnose(model, scope, 0);
}

void diagnosis_destroy(struct diagnosis *diagnosis)
{
	if (!diagnosis)
		return;
	breakdown_clear(&diagnosis->breakdown);
	explanation_destroy(diagnosis->example);
	diagnosis_destroy(diagnosis->inner);
	free(diagnosis);
}

const struct diagnosis *diagnosis_root(const struct diagnosis *diagnosis)
{
	return diagnosis->inner ? diagnosis_root(diagnosis->inner) : diagnosis;
}
