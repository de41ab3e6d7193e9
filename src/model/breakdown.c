// SPDX-License-Identifier: GPL-2.0
#include "model/breakdown.h"

#include "base/mem.h"
#include "model/cell_walk.h"

struct breakdown_sums {
	struct breakdown *breakdown;
	/* Each part's number plus one. */
	struct map parts;
	uint64_t turn_ns;
	uint64_t queued_turn_ns;
};

/* A task that changes its name or priority stays one part. */
static void add_part(struct breakdown_sums *sums, const struct part *part)
{
	const struct activity *activity = &part->activity;
	struct breakdown *breakdown = sums->breakdown;
	uint64_t what = (uint64_t)activity->stack << 32 | activity->cause;
	uint64_t who = (uint64_t)(activity->cause == CAUSE_NMI ? activity->name : 0) << 32 |
		       activity->number;
	size_t number = (uintptr_t)map_get(&sums->parts, what, who);

	breakdown->cause_ns[activity->cause] += part->ns;
	if (number) {
		breakdown->parts[number - 1].ns += part->ns;
	} else if (part->ns) {
		breakdown->parts = mem_grow(breakdown->parts, breakdown->part_count, sizeof(*part));
		breakdown->parts[breakdown->part_count++] = *part;
		map_put(&sums->parts, what, who, (void *)(uintptr_t)breakdown->part_count);
	}
}

static void add_cell(void *context, const struct lock *lock, const struct cell *cell)
{
	struct breakdown_sums *sums = context;
	struct breakdown *breakdown = sums->breakdown;
	const struct cell_waits *waits = cell->waits;

	if (!waits)
		return;
	breakdown->wait_count += waits->wait.count;
	breakdown->total_ns += waits->wait.total_ns;
	breakdown->cause_ns[CAUSE_HANDOFF] += waits->handoff_ns;
	breakdown->read_ns += cell->is_read ? waits->caused_ns : 0;
	breakdown->holder_count += waits->caused_count;
	sums->turn_ns += waits->turn_ns;
	sums->queued_turn_ns += waits->queued_turn_ns;
	for (uint32_t i = 0; i < waits->cause_count; i++)
		add_part(sums, &waits->causes[i]);
	if (lock->worst &&
	    (!breakdown->worst || lock->worst->duration_ns > breakdown->worst->duration_ns))
		breakdown->worst = lock->worst;
}

void breakdown_build(struct breakdown *breakdown, const struct model *model,
		     const struct scope *scope)
{
	struct breakdown_sums sums = { breakdown };
	uint64_t known_ns = 0;

	*breakdown = (struct breakdown){ .queued_handoff_ns = UNKNOWN };
	cells_walk(model, &(struct cell_walk){ scope, add_cell, &sums }, false);
	map_clear(&sums.parts, NULL);
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		known_ns += breakdown->cause_ns[cause];
	breakdown->cause_ns[CAUSE_UNKNOWN] = sub_or_zero(breakdown->total_ns, known_ns);
	if (breakdown->part_count)
		parts_sort(breakdown->parts, breakdown->part_count);
	if (model->config.stream.has_sched)
		breakdown->queued_handoff_ns =
			(uint64_t)((unsigned __int128)breakdown->cause_ns[CAUSE_HANDOFF] *
				   sums.queued_turn_ns / MAX(sums.turn_ns, 1));
}

void breakdown_clear(struct breakdown *breakdown)
{
	free(breakdown->parts);
	*breakdown = (struct breakdown){ 0 };
}
