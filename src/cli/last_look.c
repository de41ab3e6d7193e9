// SPDX-License-Identifier: GPL-2.0
/* What becomes of the waits that have not ended when a run does. */
#include "analysis/open_waits.h"

#include "cli/run.h"
#include "source/inspect/inspect.h"

/* The events know neither what a holder does now, nor of a hold that began before they did. */
static void look_at_long_waits(struct run *run)
{
	AUTO_FREE uint32_t *pids = NULL;
	size_t count = run->input ? 0 : open_waits_processes(run->model, &pids);
	bool has_any = false;

	if (!count)
		return;
	run->inspector = inspector_create(run->names);
	for (size_t i = 0; i < count; i++)
		has_any |= !inspector_add(run->inspector, pids[i]);
	if (has_any)
		inspector_look(run->inspector, &run->open_waits);
}

/* A thread that waits in a deadlock which the events did not show; after a hit, the hit's. */
static const struct seen_thread *find_deadlocked(const struct run *run)
{
	const struct explanation *hit = run->explanation;
	const struct hang *hang = &run->open_waits;
	const struct seen_thread *thread = hang->chain_count ? hang->chains[0]->threads[0] : NULL;

	if (hit && (hit->cycle_length || hit->record->is_hold))
		return NULL;
	if (hit && run->halted)
		thread = hit->record->finished ? NULL
					       : map_get(&hang->by_tid, hit->record->task.tid, 0);
	return thread && thread->chain && thread->chain->root == ROOT_DEADLOCK ? thread : NULL;
}

void open_waits_find(struct run *run)
{
	if (!run->skip_backlog && !run->error)
		look_at_long_waits(run);
	open_waits_add(&run->open_waits, run->model);
	hang_analyze(&run->open_waits);

	const struct seen_thread *thread = find_deadlocked(run);

	if (!thread)
		return;
	explanation_destroy(run->explanation);
	run->explanation = chain_explain(thread->chain, thread);
	run->any_hit = true;
	if (run->halted)
		run->status.reason = STOP_DEADLOCK;
}
