// SPDX-License-Identifier: GPL-2.0
#include "analysis/verdict.h"

#include <string.h>

#include "base/map.h"

/* A cause must lead, and make up this much of the time. */
#define LEADING_PERCENT 40
/* A waiter that saw this many others take the lock was kept by their number, not by one of them. */
#define CONVOY_TURNS 8
#define STARVING_READS 2

void breakdown_of(const struct record *record, uint64_t *breakdown_ns)
{
	memset(breakdown_ns, 0, CAUSE_COUNT * sizeof(*breakdown_ns));
	breakdown_ns[CAUSE_HANDOFF] = record->handoff_ns;
	for (size_t i = 0; i < record->holding_count; i++) {
		const struct holding *holding = &record->holdings[i];

		for (size_t j = 0; j < holding->part_count; j++)
			breakdown_ns[holding->parts[j].activity.cause] += holding->parts[j].ns;
	}
}

enum cause cause_family(enum cause cause)
{
	return cause == CAUSE_SOFTIRQ || cause == CAUSE_NMI ? CAUSE_IRQ : cause;
}

static int compare_sums(const void *left, const void *right)
{
	const struct cause_sum *a = left;
	const struct cause_sum *b = right;

	return a->ns == b->ns ? (int)a->cause - (int)b->cause : a->ns > b->ns ? -1 : 1;
}

void causes_rank(const uint64_t *cause_ns, struct cause_sum *sums)
{
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		sums[cause] = (struct cause_sum){ cause };
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		sums[cause_family(cause)].ns += cause_ns[cause];
	qsort(sums, CAUSE_COUNT, sizeof(*sums), compare_sums);
}

bool is_much_of(uint64_t whole_ns, uint64_t ns)
{
	return ns && (double)ns * 100 >= (double)whole_ns * LEADING_PERCENT;
}

enum cause leading_cause(const uint64_t *cause_ns, uint64_t whole_ns)
{
	struct cause_sum sums[CAUSE_COUNT];

	causes_rank(cause_ns, sums);
	return is_much_of(whole_ns, sums[0].ns) ? sums[0].cause : CAUSE_UNKNOWN;
}

enum verdict verdict_of_cause(enum cause cause)
{
	static const enum verdict by_cause[CAUSE_COUNT] = {
		[CAUSE_RUNNING] = VERDICT_LONG_SECTION,
		[CAUSE_SLEEPING] = VERDICT_SLEEP,
		[CAUSE_IO] = VERDICT_IO,
		[CAUSE_LOCK] = VERDICT_NESTED,
		[CAUSE_IRQ] = VERDICT_INTERRUPTED,
	};

	return by_cause[cause];
}

enum verdict verdict_without_leader(const uint64_t *cause_ns, uint64_t whole_ns)
{
	struct cause_sum sums[CAUSE_COUNT];

	causes_rank(cause_ns, sums);
	/* The unknown time could belong to any cause. */
	return !sums[1].ns || is_much_of(whole_ns, 2 * cause_ns[CAUSE_UNKNOWN]) ? VERDICT_NONE
										: VERDICT_MIXED;
}

/* The longest part with that cause, and its holder. */
static const struct part *longest_part(const struct record *record, enum cause cause,
				       const struct holding **holder)
{
	const struct part *longest = NULL;

	for (size_t i = 0; i < record->holding_count; i++) {
		for (size_t j = 0; j < record->holdings[i].part_count; j++) {
			const struct part *part = &record->holdings[i].parts[j];

			if (part->activity.cause != cause || (longest && part->ns <= longest->ns))
				continue;
			longest = part;
			*holder = &record->holdings[i];
		}
	}
	return longest;
}

/* One that will never unlock. */
static const struct holding *absent_holder(const struct record *record)
{
	for (size_t i = 0; i < record->holding_count; i++) {
		if (record->holdings[i].exited || record->holdings[i].forked)
			return &record->holdings[i];
	}
	return NULL;
}

static bool readers_held_it(const struct record *record)
{
	uint64_t ns = 0;

	for (size_t i = 0; i < record->holding_count; i++)
		ns += record->holdings[i].is_read ? record->holdings[i].ns : 0;
	return !record->is_hold && is_much_of(record->duration_ns, ns);
}

static bool is_convoy(const struct record *record)
{
	uint64_t held_ns = record->duration_ns - record->handoff_ns;

	if (record->is_hold || !is_much_of(record->duration_ns, held_ns))
		return false;
	if (record->holding_count >= CONVOY_HOLDERS)
		return record->overtaken + 1 >= CONVOY_HOLDERS &&
		       record->holdings[0].ns < held_ns / 2;
	return record->overtaken >= CONVOY_TURNS;
}

static bool outranks(int32_t prio, int32_t other)
{
	return prio != PRIO_UNKNOWN && other != PRIO_UNKNOWN && prio < other;
}

/* Who had the CPU while a record's holders were ready to run. */
struct preemption {
	uint64_t total_ns;
	/* The task that had it longest; or the idle CPU. */
	struct part leader;
	/* Under tasks that outrank the holder, and that the waiter outranks. */
	uint64_t inverted_ns;
};

static struct preemption preemption_of(const struct record *record, int32_t waiter_prio)
{
	struct preemption found = { 0 };
	struct map ns_by_tid = { 0 };

	for (const struct holding *holding = record->holdings;
	     holding < record->holdings + record->holding_count; holding++) {
		for (const struct part *part = holding->parts;
		     part < holding->parts + holding->part_count; part++) {
			const struct activity *by = &part->activity;

			if (by->cause != CAUSE_PREEMPTED)
				continue;

			uint64_t ns = (uintptr_t)map_get(&ns_by_tid, by->number, 0) + part->ns;

			map_put(&ns_by_tid, by->number, 0, (void *)(uintptr_t)ns);
			found.total_ns += part->ns;
			if (by->number != NUMBER_OTHERS && ns > found.leader.ns)
				found.leader = (struct part){ *by, ns };
			if (outranks(waiter_prio, by->prio) &&
			    outranks(by->prio, holding->task.prio))
				found.inverted_ns += part->ns;
		}
	}
	map_clear(&ns_by_tid, NULL);
	return found;
}

/* A task is the culprit only if it took more than all the others together. */
static enum verdict judge_preemption(struct explanation *explanation, const struct record *record)
{
	const struct record *first = explanation->record;
	int32_t waiter_prio = first->is_hold ? PRIO_UNKNOWN : first->task.prio;
	struct preemption found = preemption_of(record, waiter_prio);
	const struct activity *by = &found.leader.activity;
	bool is_inversion = found.inverted_ns > found.total_ns / 2 &&
			    outranks(waiter_prio, by->prio) &&
			    outranks(by->prio, explanation->verdict_holder->task.prio);

	if (is_inversion || found.leader.ns > found.total_ns / 2)
		explanation->culprit = (struct actor){ 0, by->number, by->name, by->prio };
	else
		explanation->is_oversubscribed = true;
	return is_inversion ? VERDICT_INVERSION : VERDICT_PREEMPTED;
}

/* What follows from who held the lock, whatever they were doing. */
static enum verdict judge_order(struct explanation *explanation, const struct record *record)
{
	const struct holding *absent = absent_holder(record);

	if (absent) {
		explanation->verdict_holder = absent;
		return absent->forked ? VERDICT_HOLDER_FORKED : VERDICT_HOLDER_EXITED;
	}
	if (!readers_held_it(record))
		return VERDICT_NONE;
	if (record->is_read && record->queued_writer.tid) {
		explanation->culprit = record->queued_writer;
		return VERDICT_QUEUED_WRITER;
	}
	return !record->is_read && record->overtaken >= STARVING_READS ? VERDICT_STARVED_WRITER
								       : VERDICT_NONE;
}

static enum verdict judge(struct explanation *explanation, const struct record *record)
{
	uint64_t cause_ns[CAUSE_COUNT];

	breakdown_of(record, cause_ns);
	explanation->verdict_record = record;
	explanation->verdict_holder = record->holding_count ? &record->holdings[0] : NULL;

	enum verdict verdict = judge_order(explanation, record);
	enum cause cause = leading_cause(cause_ns, record->duration_ns);

	if (verdict != VERDICT_NONE)
		return verdict;

	const struct part *part = longest_part(record, cause, &explanation->verdict_holder);

	/* Blocking or a lost CPU is the cause of a queue, if there is one, rather than its effect.
	 */
	if (cause == CAUSE_PREEMPTED && part)
		return judge_preemption(explanation, record);
	if (cause != CAUSE_IO && cause != CAUSE_SLEEPING && cause != CAUSE_LOCK &&
	    is_convoy(record))
		return VERDICT_CONVOY;
	if (cause == CAUSE_HANDOFF)
		return record->finished && !record->failed && record->holding_count
			       ? VERDICT_SLOW_HANDOFF
			       : VERDICT_NONE;
	return cause == CAUSE_UNKNOWN ? verdict_without_leader(cause_ns, record->duration_ns)
				      : verdict_of_cause(cause);
}

void verdict_find(struct explanation *explanation)
{
	explanation->verdict = judge(explanation, explanation->record);
	while (explanation->verdict == VERDICT_NESTED && explanation->verdict_holder &&
	       explanation->verdict_holder->nested) {
		struct explanation deeper = *explanation;

		deeper.verdict = judge(&deeper, explanation->verdict_holder->nested);
		if (deeper.verdict == VERDICT_NONE || deeper.verdict == VERDICT_MIXED)
			return;
		*explanation = deeper;
	}
}

/* By name, so that it holds for a trace and for a second splat too. */
static bool is_splat(const struct names *names, const struct activity *activity)
{
	const char *comm = names_text(names, activity->name);

	return activity->cause == CAUSE_PREEMPTED && comm &&
	       (!strcmp(comm, "splat") || !strncmp(comm, "splat-", strlen("splat-")));
}

static uint64_t lost_to_splat_ns(const struct record *record, const struct names *names)
{
	uint64_t total_ns = 0;

	for (const struct holding *holding = record->holdings;
	     holding < record->holdings + record->holding_count; holding++) {
		uint64_t ns = holding->nested ? lost_to_splat_ns(holding->nested, names) : 0;

		for (size_t i = 0; i < holding->part_count; i++)
			ns += is_splat(names, &holding->parts[i].activity) ? holding->parts[i].ns
									   : 0;
		total_ns += MIN(ns, holding->ns);
	}
	return total_ns;
}

void verdict_find_own_part(struct explanation *hit, const struct names *names)
{
	hit->splat_ns = lost_to_splat_ns(hit->record, names);
	hit->is_caused_by_splat = hit->splat_ns && hit->threshold_ns &&
				  hit->record->duration_ns <= hit->threshold_ns + hit->splat_ns;
}
