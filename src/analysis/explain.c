// SPDX-License-Identifier: GPL-2.0
#include "analysis/explain.h"

#include "analysis/diagnosis.h"
#include "analysis/verdict.h"
#include "base/mem.h"
#include "model/table.h"

struct explanation *explanation_create(enum trigger trigger, struct record *record)
{
	struct explanation *explanation = mem_alloc(1, sizeof(*explanation));

	explanation->trigger = trigger;
	explanation->record = record;
	explanation->held_ns = UNKNOWN;
	explanation->verdict_record = record;
	explanation->culprit.prio = PRIO_UNKNOWN;
	breakdown_of(record, explanation->breakdown_ns);
	if (trigger == TRIGGER_DEADLOCK)
		explanation->verdict = VERDICT_DEADLOCK;
	else if (trigger != TRIGGER_WORST || record->duration_ns >= WORTH_A_VERDICT_NS)
		verdict_find(explanation);
	return explanation;
}

void explanation_destroy(struct explanation *explanation)
{
	if (!explanation)
		return;
	record_destroy(explanation->record);
	diagnosis_destroy(explanation->diagnosis);
	free(explanation->cycle);
	free(explanation->cpus);
	free(explanation);
}

static uint64_t most_waited_for(const struct model *model)
{
	struct table table = { 0 };
	const struct row *worst = NULL;

	table_build(&table, model, BY_LOCK, NULL, false);
	for (size_t i = 0; i < table.count; i++) {
		const struct row *row = &table.rows[i];

		if (row->stats.wait.count && !row->lock->folded &&
		    (!worst || row->stats.wait.total_ns > worst->stats.wait.total_ns))
			worst = row;
	}

	uint64_t lock_id = worst ? worst->lock->id : 0;

	table_clear(&table);
	return lock_id;
}

struct explanation *explain_worst(const struct model *model, uint64_t lock_id)
{
	struct lock_history history =
		record_lock_history(model, lock_id ? lock_id : most_waited_for(model));

	if (!history.worst)
		return NULL;

	struct explanation *explanation =
		explanation_create(TRIGGER_WORST, record_copy(history.worst));

	explanation->held_ns = history.held_ns;
	explanation->deepest_queue = history.deepest_queue;
	explanation->diagnosis =
		diagnosis_create(model, &(struct scope){ .lock_id = history.worst->lock.id });
	return explanation;
}
