// SPDX-License-Identifier: GPL-2.0
#include "view/hints.h"

#include "base/mem.h"
#include "view/summary.h"

/* Waits below this share of a run do not explain why it was slow. */
#define SLIGHT_PERCENT 1
/* How many of the worst locks are named, to see whose they are. */
#define LOCKS_LOOKED_AT 20

static bool is_python(struct ranking *locks)
{
	size_t count = ranking_order(locks, 0, LOCKS_LOOKED_AT);

	for (size_t i = 0; i < count; i++)
		if (label_is_python(locks->names, ranking_row(locks, i)->lock))
			return true;
	return false;
}

static bool has_threads(const struct model *model)
{
	struct table tasks = { 0 };
	bool found = false;

	table_build(&tasks, model, BY_TASK, NULL, false);
	for (size_t i = 0; i < tasks.count; i++)
		found |= tasks.rows[i].task->tid != tasks.rows[i].task->pid;
	table_clear(&tasks);
	return found;
}

static char *about_types(const struct snapshot *snapshot, struct ranking *locks)
{
	const struct model_config *config = model_config(snapshot->model);

	if (config->types != LOCK_TYPES_DEFAULT || config->wants_lock)
		return NULL;
	if (is_python(locks))
		return mem_strdup(
			"Python waits for its GIL on a condition and for a threading.Lock on a semaphore; count them with --type cond,sem");
	/* Where sleeps are watched, those are among the other waits already. */
	if (config->stream.has_sleeps || snapshot->explanation || !has_threads(snapshot->model) ||
	    locks->total.stats.wait.total_ns >=
		    snapshot->status->duration_ns / 100 * SLIGHT_PERCENT)
		return NULL;
	return mem_strdup(
		"threads hardly waited for locks; --type all also counts conditions, semaphores and barriers");
}

/* The lock that was waited for most, or NULL. */
static const struct lock_info *worst_lock(struct ranking *locks)
{
	const struct row *row = ranking_order(locks, 0, 1) ? ranking_row(locks, 0) : NULL;

	return row && row->stats.wait.count && !row->lock->folded ? row->lock : NULL;
}

static char *about_symbols(struct ranking *locks)
{
	const struct lock_info *worst = worst_lock(locks);
	const struct frame *frame =
		worst ? names_frame(locks->names, worst->name ? worst->name : worst->origin) : NULL;

	if (!frame || frame->function || !frame->object || label_lock_role(locks->names, worst))
		return NULL;
	return mem_printf(
		"found no symbols for %s, so it shows as offsets; install its debug package (-dbgsym, -debuginfo), or use a build that is not stripped",
		label_base_name(frame->object));
}

static char *about_causes(const struct snapshot *snapshot)
{
	const struct explanation *explanation = snapshot->explanation;

	if (!explanation || explanation->cycle_length ||
	    !lock_type_has_holder(explanation->record->lock.type) ||
	    !explanation->breakdown_ns[CAUSE_UNKNOWN] ||
	    model_config(snapshot->model)->stream.has_sched)
		return NULL;
	return mem_strdup(
		"what a holder does is unknown without the scheduler's events; as root, --analyze and the thresholds record them");
}

struct hints hints_find_unseen(const struct snapshot *snapshot)
{
	struct quality quality = model_quality(snapshot->model);
	struct hints hints = { 0 };

	for (size_t i = 0; i < UNSEEN_NOTES_MAX && quality.unseen[i]; i++)
		hints.lines[hints.count++] =
			mem_strdup(names_text(snapshot->names, quality.unseen[i]));
	return hints;
}

struct hints hints_find_omitted(const struct snapshot *snapshot)
{
	CLEANUP(ranking_clear) struct ranking others = { 0 };
	struct hints hints = hints_find_unseen(snapshot);

	if (!summary_rank_others(&others, snapshot))
		return hints;

	const struct row *first = ranking_row(&others, 0);
	AUTO_FREE char *label = ranking_label(&others, first);

	hints.lines[hints.count++] = mem_printf(
		"this format leaves out the other waits, which outweigh the lock waits: %s in %s; see --by other",
		units_time(first->stats.wait.total_ns).text, label);
	return hints;
}

struct hints hints_find(const struct snapshot *snapshot)
{
	struct ranking locks = { 0 };
	struct hints hints = hints_find_unseen(snapshot);

	ranking_build(&locks, snapshot, &(struct query){ .by = BY_LOCK });

	char *found[] = { about_types(snapshot, &locks), about_symbols(&locks),
			  about_causes(snapshot) };

	for (size_t i = 0; i < ARRAY_SIZE(found); i++)
		if (found[i])
			hints.lines[hints.count++] = found[i];
	ranking_clear(&locks);
	return hints;
}

void hints_clear(struct hints *hints)
{
	while (hints->count)
		free(hints->lines[--hints->count]);
}
