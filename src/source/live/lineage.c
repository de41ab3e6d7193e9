// SPDX-License-Identifier: GPL-2.0
#include "source/live/lineage.h"

#include <errno.h>

#include "base/log.h"
#include "base/mem.h"
#include "source/live/census.h"
#include "source/live/taps.h"
#include "symbols/tasks.h"

/* How long a child that was adopted late may take to run for the first time. */
#define PROOF_NS NS_PER_S

struct seal {
	uint32_t tid;
	struct perf_events events;
};

struct suspect {
	uint32_t pid;
	/* Its parent's attach was over when it was heard of, so it ought to be counted already. */
	bool is_late;
	/* It may lack any event, not only those of libraries that turned up later. */
	bool is_blind;
	/* 0 until it is adopted. */
	uint64_t adopted_ns;
};

struct lineage {
	struct seal *seals;
	size_t seal_count;
	/* By tid. An adopted one stays while it may have missed something. */
	struct map suspects;
	size_t unadopted;
	/* The first spec that was added after the start, or 0. */
	size_t first_late_spec;
	/* Event ids only grow. Seals from this one on were opened after the newest spec. */
	uint64_t current_seal_id;
	bool has_noticed;
};

struct lineage *lineage_create(void)
{
	return mem_alloc(1, sizeof(struct lineage));
}

void lineage_destroy(struct live *live)
{
	struct lineage *lineage = live->lineage;

	if (!lineage)
		return;
	for (size_t i = 0; i < lineage->seal_count; i++)
		perf_close(&live->perf, &lineage->seals[i].events);
	map_clear(&lineage->suspects, free);
	free(lineage->seals);
	free(lineage);
	live->lineage = NULL;
}

static bool awaits_adoption(const struct lineage *lineage, const struct live_task *task)
{
	const struct suspect *suspect = map_get(&lineage->suspects, task->tid, 0);

	return suspect && !suspect->adopted_ns;
}

/* Children that are recorded from then on have all that the task has. */
static void clear_doubt(struct live_task *task, uint64_t time_ns)
{
	task->heirs.first_ns = MIN(task->heirs.first_ns, time_ns);
	task->heirs.all_ns = MIN(task->heirs.all_ns, time_ns);
}

/* Within a fork a task runs, or sleeps uninterruptibly. */
static bool clear_doubt_if_asleep(struct live_task *task)
{
	struct task_entry entry;

	if (tasks_peek(task->pid, task->tid, &entry) && (entry.state == 'R' || entry.state == 'D'))
		return false;
	clear_doubt(task, clock_now_ns());
	return true;
}

/* Without a seal, its next child is merely adopted for nothing. */
static void seal(struct live *live, struct live_task *task)
{
	static const struct perf_spec spec = { .has_switches = true };
	struct lineage *lineage = live->lineage;
	struct seal seal = { .tid = task->tid };

	if (!perf_open(&live->perf, &seal.events, &spec,
		       &(struct perf_task){ .tid = (int)task->tid, .follow = true }))
		perf_connect(&seal.events);

	uint64_t id = perf_first_id(&seal.events);

	task->heirs.seal_id = task->heirs.seal_id ?: id;
	if (id)
		lineage->current_seal_id = MIN(lineage->current_seal_id, id);
	lineage->seals = mem_grow(lineage->seals, lineage->seal_count, sizeof(seal));
	lineage->seals[lineage->seal_count++] = seal;
}

/* The command waits for the start, and forks nothing before it. */
static bool may_fork(const struct live *live, const struct live_task *task)
{
	return task->is_followed &&
	       (live_has_started(live) || task->tid != live->config.target.command_pid);
}

static int open_specs(struct live *live, struct live_task *task, size_t first)
{
	int error = taps_open(live, task, first);

	if (!first)
		task->since_ns = error ? UINT64_MAX : clock_now_ns();
	if (!may_fork(live, task))
		return error;
	if (!first)
		task->heirs.first_ns = UINT64_MAX;
	task->heirs.all_ns = UINT64_MAX;
	task->heirs.opened_ns = error ? 0 : clock_now_ns();
	if (!first)
		census_demand(live, task->pid);
	if (!error && !clear_doubt_if_asleep(task))
		seal(live, task);
	return error;
}

int lineage_attach(struct live *live, struct live_task *task)
{
	int error = open_specs(live, task, 0);

	if (error == -ESRCH)
		roster_mark_gone(&live->roster, task);
	else if (error)
		task->is_unheard = live->roster.has_unheard = true;
	return error == -ESRCH ? 0 : error;
}

void lineage_add_specs(struct live *live, size_t first)
{
	struct lineage *lineage = live->lineage;

	if (live->system_wide) {
		taps_complain(live, 0, taps_open(live, NULL, first));
		return;
	}
	lineage->first_late_spec = lineage->first_late_spec ?: first;
	lineage->current_seal_id = UINT64_MAX;
	map_for_each(slot, &live->roster.tasks) {
		struct live_task *task = slot->value;

		if (!awaits_adoption(lineage, task))
			taps_complain(live, task->tid, open_specs(live, task, first));
	}
}

static void acquit(struct lineage *lineage, uint32_t tid)
{
	AUTO_FREE struct suspect *suspect = map_remove(&lineage->suspects, tid, 0);

	lineage->unadopted -= suspect && !suspect->adopted_ns;
}

/* The task was born with the first events, and perhaps with all. */
static void credit(struct lineage *lineage, struct live_task *task, bool has_all)
{
	struct suspect *suspect = map_get(&lineage->suspects, task->tid, 0);

	task->since_ns = task->heirs.first_ns = 0;
	if (has_all)
		task->heirs.all_ns = 0;
	if (suspect)
		suspect->is_blind = false;
	if (suspect && (has_all || suspect->adopted_ns))
		acquit(lineage, task->tid);
}

static void suspect_task(struct lineage *lineage, struct live_task *task, bool is_late)
{
	struct suspect *suspect = mem_alloc(1, sizeof(*suspect));

	acquit(lineage, task->tid);
	*suspect = (struct suspect){ .pid = task->pid, .is_late = is_late, .is_blind = true };
	map_put(&lineage->suspects, task->tid, 0, suspect);
	lineage->unadopted++;
	task->since_ns = task->heirs.first_ns = task->heirs.all_ns = UINT64_MAX;
}

void lineage_take_child(struct live *live, struct live_task *parent, struct live_task *child,
			uint64_t time_ns)
{
	/* A parent with events of its own and inherited ones records its forks twice. */
	if (live->system_wide || child->heirs.is_born)
		return;
	child->heirs.is_born = true;

	bool has_all = parent && time_ns >= parent->heirs.all_ns;

	if (!has_all && !child->heirs.opened_ns)
		suspect_task(live->lineage, child,
			     parent && live_has_started(live) && parent->pid != live->newcomer_pid);
	if (!parent)
		return;
	if (time_ns >= parent->heirs.first_ns)
		credit(live->lineage, child, has_all);
	/* A thread is in one fork at a time. */
	if (parent->heirs.opened_ns && time_ns >= parent->heirs.opened_ns)
		clear_doubt(parent, time_ns);
}

void lineage_take_switch(struct live *live, const struct ring_entry *entry)
{
	const struct ring_stamp *stamp = (const void *)((const char *)entry->data + entry->size);
	struct live_task *task = roster_get(&live->roster, entry->tid);

	if (task && (!task->heirs.seal_id || stamp->id < task->heirs.seal_id))
		credit(live->lineage, task, stamp->id >= live->lineage->current_seal_id);
}

bool lineage_has_suspects(const struct live *live)
{
	return live->lineage->unadopted;
}

static void adopt(struct live *live, uint32_t tid, struct suspect *suspect)
{
	struct live_task *task = roster_get(&live->roster, tid);

	live->lineage->unadopted--;
	suspect->adopted_ns = clock_now_ns();
	/* Even one that is gone may have made threads unheard. */
	if (suspect->is_blind)
		census_demand(live, suspect->pid);
	if (task && suspect->is_blind)
		taps_complain(live, tid, lineage_attach(live, task));
	else if (task)
		taps_complain(live, tid, open_specs(live, task, live->lineage->first_late_spec));
}

/* The tids of the suspects, with a 0 after them, so that the caller can acquit as it goes. */
static uint32_t *list_suspects(const struct lineage *lineage)
{
	uint32_t *tids = mem_alloc(lineage->suspects.count + 1, sizeof(*tids));
	size_t count = 0;

	map_for_each(slot, &lineage->suspects)
		tids[count++] = (uint32_t)slot->a;
	return tids;
}

bool lineage_adopt(struct live *live)
{
	struct lineage *lineage = live->lineage;

	if (!lineage->unadopted)
		return false;

	AUTO_FREE uint32_t *tids = list_suspects(lineage);

	for (const uint32_t *tid = tids; *tid; tid++) {
		struct suspect *suspect = map_get(&lineage->suspects, *tid, 0);

		if (suspect->adopted_ns)
			continue;
		adopt(live, *tid, suspect);
		if (!suspect->is_late || !suspect->is_blind)
			acquit(lineage, *tid);
	}
	return true;
}

static struct live_task *doubted_owner(const struct live *live, const struct seal *seal)
{
	struct live_task *task = roster_get(&live->roster, seal->tid);

	return task && task->heirs.opened_ns && task->heirs.all_ns == UINT64_MAX ? task : NULL;
}

void lineage_check_doubts(struct live *live)
{
	for (size_t i = 0; i < live->lineage->seal_count; i++) {
		struct live_task *task = doubted_owner(live, &live->lineage->seals[i]);

		if (task)
			clear_doubt_if_asleep(task);
	}
}

bool lineage_has_doubts(const struct live *live)
{
	for (size_t i = 0; i < live->lineage->seal_count; i++) {
		if (doubted_owner(live, &live->lineage->seals[i]))
			return true;
	}
	return false;
}

static void judge_suspects(struct live *live)
{
	struct lineage *lineage = live->lineage;
	AUTO_FREE uint32_t *tids = list_suspects(lineage);

	for (const uint32_t *tid = tids; *tid; tid++) {
		const struct suspect *suspect = map_get(&lineage->suspects, *tid, 0);

		if (!live->has_ended &&
		    (!suspect->adopted_ns || live_stream_ns(live) < suspect->adopted_ns + PROOF_NS))
			continue;
		if (suspect->is_blind && !lineage->has_noticed) {
			lineage->has_noticed = true;
			live_notice_missed(
				live,
				"thread %u was being made while splat attached, so its first operations may be missed; attach again, or run the program as splat's command",
				*tid);
		}
		acquit(lineage, *tid);
	}
}

/* Closing a seal takes it from its heirs too, so none of them may still need it. */
static void close_seals(struct live *live)
{
	struct lineage *lineage = live->lineage;

	for (size_t i = lineage->seal_count; !lineage->suspects.count && i-- > 0;) {
		struct seal *seal = &lineage->seals[i];
		const struct live_task *task = roster_get(&live->roster, seal->tid);

		if (task && task->heirs.all_ns > live->merge.now_ns)
			continue;
		perf_close(&live->perf, &seal->events);
		*seal = lineage->seals[--lineage->seal_count];
	}
}

void lineage_conclude(struct live *live)
{
	judge_suspects(live);
	close_seals(live);
}
