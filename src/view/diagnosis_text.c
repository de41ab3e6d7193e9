// SPDX-License-Identifier: GPL-2.0
#include "view/diagnosis_text.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/verdict.h"
#include "base/mem.h"
#include "view/analysis_text.h"
#include "view/verdict_text.h"

/* After the first, a class is explained only if it has this much of all the wait. */
#define CLASSES_SHOWN 3
#define CLASS_MIN_PERCENT 5
#define DETAILS_SHOWN 3
/* Blocking under a lock is the program's own doing, so this much is said even if it does not lead.
 */
#define BLOCKING_MIN_PERCENT 25
#define TIME_COLUMN 22
/* Enough of a stack to get from the system call to the code that made it. */
#define FRAMES_SHOWN 8

static struct figure percent_of(const struct breakdown *breakdown, uint64_t ns)
{
	return units_percent(units_share_ppm(ns, breakdown->total_ns));
}

/* The innermost function of a part's stack, or NULL. */
static const char *blocked_in(struct names *names, const struct part *part)
{
	struct backtrace backtrace = backtrace_of(names, part->activity.stack, 0);
	const char *function = backtrace.count ? backtrace.frames[0]->function : NULL;

	backtrace_clear(&backtrace);
	return function;
}

/* ", in fdatasync" if that is where most of the cause's time went, from whatever callers. */
static char *main_call(struct names *names, const struct breakdown *breakdown, enum cause cause)
{
	const char *leader = NULL;
	uint64_t ns = 0;

	for (size_t i = 0; i < breakdown->part_count; i++) {
		const struct part *part = &breakdown->parts[i];
		const char *function =
			part->activity.cause == cause ? blocked_in(names, part) : NULL;

		leader = leader ?: function;
		ns += function && !strcmp(function, leader) ? part->ns : 0;
	}
	if (ns <= breakdown->cause_ns[cause] / 2)
		return mem_strdup("");
	return mem_printf(", %s %s", ns == breakdown->cause_ns[cause] ? "in" : "mostly in", leader);
}

static char *about_handoff(const struct diagnosis *diagnosis)
{
	const struct breakdown *breakdown = &diagnosis->breakdown;
	const char *why = "each hold is shorter than the wake-up of the next waiter";

	if (diagnosis->is_oversubscribed)
		why = "woken waiters queue for a CPU, as there are too many threads for the CPUs";
	else if (breakdown->queued_handoff_ns == UNKNOWN)
		why = "either there are too many threads for the CPUs, or each turn waits for a wake-up, as in a convoy";
	else if (diagnosis->verdict == VERDICT_CONVOY)
		why = "a convoy, in which the whole queue stands still for each wake-up";
	return mem_printf("The lock is free for %s of the wait: %s.",
			  percent_of(breakdown, breakdown->cause_ns[CAUSE_HANDOFF]).text, why);
}

static char *about_run_queues(const struct diagnosis *diagnosis)
{
	return mem_printf(
		"The CPUs are oversubscribed: for %s of the wait, the holder or the next one queues for a CPU.",
		percent_of(&diagnosis->breakdown, diagnosis->run_queue_ns).text);
}

static char *about_nesting(struct names *names, const struct diagnosis *diagnosis)
{
	AUTO_FREE char *lock = label_lock(names, &diagnosis->inner_lock);
	AUTO_FREE char *inner =
		diagnosis->inner ? diagnosis_sentence(names, diagnosis->inner) : NULL;

	if (!inner)
		return mem_printf("The holder waits for another lock, %s, while it holds this one.",
				  lock);
	/* Every sentence begins with a word of splat's own. */
	*inner |= 'a' - 'A';
	return mem_printf("The holder waits for another lock, %s. There, %s", lock, inner);
}

static char *about_verdict(struct names *names, const struct diagnosis *diagnosis)
{
	const struct breakdown *breakdown = &diagnosis->breakdown;

	if (diagnosis->example)
		return verdict_sentence(names, diagnosis->example);
	if (diagnosis->inner_lock.id)
		return about_nesting(names, diagnosis);
	if (diagnosis->run_queue_ns && diagnosis->is_oversubscribed)
		return about_run_queues(diagnosis);
	if (diagnosis->cause == CAUSE_HANDOFF)
		return about_handoff(diagnosis);
	if (diagnosis->verdict == VERDICT_MIXED)
		return verdict_mixture(breakdown->cause_ns, breakdown->total_ns);
	if (diagnosis->verdict == VERDICT_CONVOY)
		return mem_printf("A convoy: holders compute, and the average wait sees %" PRIu64
				  " of them go first.",
				  breakdown->holder_count / breakdown->wait_count);

	AUTO_FREE char *deed = verdict_deed(names, diagnosis->verdict, &diagnosis->culprit,
					    diagnosis->is_oversubscribed);
	AUTO_FREE char *call = diagnosis->cause == CAUSE_LOCK
				       ? mem_strdup("")
				       : main_call(names, breakdown, diagnosis->cause);
	AUTO_FREE char *queues = diagnosis->run_queue_ns ? about_run_queues(diagnosis) : NULL;

	return mem_printf("The holder %s%s.%s%s", deed, call, queues ? " " : "", queues ?: "");
}

char *diagnosis_sentence(struct names *names, const struct diagnosis *diagnosis)
{
	const struct breakdown *breakdown = &diagnosis->breakdown;
	const uint64_t *ns = breakdown->cause_ns;
	enum cause blocked = ns[CAUSE_IO] >= ns[CAUSE_SLEEPING] ? CAUSE_IO : CAUSE_SLEEPING;

	if (diagnosis->verdict == VERDICT_NONE)
		return NULL;
	if (blocked == diagnosis->cause || diagnosis->example || diagnosis->inner ||
	    ns[blocked] < breakdown->total_ns / 100 * BLOCKING_MIN_PERCENT)
		return about_verdict(names, diagnosis);

	AUTO_FREE char *verdict = about_verdict(names, diagnosis);
	AUTO_FREE char *call = main_call(names, breakdown, blocked);

	return mem_printf("%s For %s the holder is %s%s.", verdict,
			  percent_of(breakdown, ns[blocked]).text, verdict_cause_words(blocked),
			  call);
}

const char *diagnosis_fix(const struct diagnosis *diagnosis)
{
	const struct diagnosis *root = diagnosis_root(diagnosis);

	return verdict_fix(root->verdict, &root->culprit, root->is_oversubscribed);
}

void diagnosis_print_verdict(struct page *page, struct names *names,
			     const struct diagnosis *diagnosis)
{
	AUTO_FREE char *sentence = diagnosis_sentence(names, diagnosis);

	analysis_print_sentence(page, sentence, diagnosis_fix(diagnosis));
}

static void put_figures(struct page *page, const struct breakdown *breakdown, const char *what,
			uint64_t ns)
{
	page_put(page, "  %s", what);
	page_pad_to(page, TIME_COLUMN);
	page_put(page, "%10s %6s", units_time_like(ns, breakdown->total_ns).text,
		 percent_of(breakdown, ns).text);
}

static bool is_worth_a_line(const struct breakdown *breakdown, const struct part *part)
{
	return part->ns >= breakdown->total_ns / 100 && activity_has_detail(&part->activity);
}

/* A cause that is all but one part has that on its own line. */
static void print_cause(struct page *page, struct names *names, const struct breakdown *breakdown,
			enum cause cause, uint64_t ns)
{
	size_t shown = 0;
	bool is_open = true;

	put_figures(page, breakdown, verdict_cause_words(cause), ns);
	for (size_t i = 0; i < breakdown->part_count && shown < DETAILS_SHOWN; i++) {
		const struct part *part = &breakdown->parts[i];

		if (cause_family(part->activity.cause) != cause ||
		    !is_worth_a_line(breakdown, part))
			continue;
		if (shown++ || ns - part->ns > breakdown->total_ns / 1000) {
			if (is_open)
				page_end_line(page);
			put_figures(page, breakdown, "  of which", part->ns);
		}
		analysis_print_activity(page, names, &part->activity, NULL, FRAMES_SHOWN);
		is_open = false;
	}
	if (is_open)
		page_end_line(page);
}

void diagnosis_print_causes(struct page *page, struct names *names,
			    const struct diagnosis *diagnosis)
{
	const struct breakdown *breakdown = &diagnosis->breakdown;
	struct cause_sum sums[CAUSE_COUNT];

	causes_rank(breakdown->cause_ns, sums);
	for (size_t i = 0; i < CAUSE_COUNT && sums[i].ns; i++)
		print_cause(page, names, breakdown, sums[i].cause, sums[i].ns);
}

static void print_class(struct page *page, const struct snapshot *snapshot, struct ranking *classes,
			const struct row *row)
{
	struct scope scope = ranking_row_scope(classes, row);
	AUTO_DIAGNOSIS struct diagnosis *diagnosis = diagnosis_create(snapshot->model, &scope);
	const struct breakdown *breakdown = &diagnosis->breakdown;
	AUTO_FREE char *label = ranking_label(classes, row);

	page_style(page, STYLE_TITLE);
	page_wrap(page, 3, "## %s over the whole run: %s in %" PRIu64 " wait%s ##", label,
		  units_time_like(breakdown->total_ns, breakdown->total_ns).text,
		  breakdown->wait_count, units_plural(breakdown->wait_count));
	diagnosis_print_causes(page, snapshot->names, diagnosis);
	diagnosis_print_verdict(page, snapshot->names, diagnosis);
	page_end_line(page);
}

size_t diagnosis_rank_classes(struct ranking *classes, const struct snapshot *snapshot)
{
	ranking_build(classes, snapshot,
		      &(struct query){ .by = BY_CLASS, .sort = { { COLUMN_WAIT_TOTAL }, 1 } });

	uint64_t least_ns = classes->total.stats.wait.total_ns / 100 * CLASS_MIN_PERCENT;
	size_t count = ranking_order(classes, 0, CLASSES_SHOWN);

	for (size_t i = 0; i < count; i++) {
		const struct times *wait = &ranking_row(classes, i)->stats.wait;

		if (!wait->count || (i && wait->total_ns < least_ns))
			return i;
	}
	return count;
}

bool diagnosis_suits(const struct row *row)
{
	if (!row->stats.wait.count)
		return false;
	if (row->lock)
		return row->lock->folded || lock_type_has_holder(row->lock->type);
	return row->class == &lock_class_other || lock_type_has_holder(row->class->type);
}

void diagnosis_print_classes(struct page *page, const struct snapshot *snapshot)
{
	CLEANUP(ranking_clear) struct ranking classes = { 0 };

	for (size_t i = 0, count = diagnosis_rank_classes(&classes, snapshot); i < count; i++)
		if (diagnosis_suits(ranking_row(&classes, i)))
			print_class(page, snapshot, &classes, ranking_row(&classes, i));
}
