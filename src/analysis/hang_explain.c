// SPDX-License-Identifier: GPL-2.0
/* Puts a chain of waits into the terms of any other explanation. */
#include "analysis/hang.h"
#include "analysis/verdict.h"
#include "base/mem.h"

/* What a holder did between two looks is not known, so its time has no cause. */
static struct record *record_of(const struct seen_thread *waiter)
{
	const struct holder *holder = waiter->holder;
	struct record record = { waiter->lock,
				 waiter->task,
				 waiter->site,
				 waiter->stack,
				 .is_read = waiter->is_read,
				 .began_unseen = true,
				 .duration_ns = waiter->at_least_ns };
	struct holding holding = { .task.prio = PRIO_UNKNOWN, .ns = record.duration_ns };

	if (holder && holder->role == HOLDER_QUEUED_WRITER) {
		record.queued_writer = holder->task;
		holder = waiter->next ? waiter->next->holder : NULL;
	}
	if (holder) {
		holding.task = holder->task;
		holding.site = holder->site;
		holding.is_read = holder->role == HOLDER_READER;
		holding.forked = holder->state == HOLDER_FORKED;
		holding.exited = holder->state == HOLDER_EXITED;
	}
	holding.parts =
		mem_copy(&(struct part){ { CAUSE_UNKNOWN }, holding.ns }, 1, sizeof(struct part));
	holding.part_count = 1;
	record.holdings = mem_copy(&holding, 1, sizeof(holding));
	record.holding_count = 1;
	return mem_copy(&record, 1, sizeof(record));
}

static struct explanation *explain(const struct seen_thread *waiter, enum verdict verdict)
{
	struct explanation *explanation = explanation_create(
		verdict == VERDICT_DEADLOCK ? TRIGGER_DEADLOCK : TRIGGER_WAIT, record_of(waiter));

	explanation->verdict = verdict;
	explanation->is_from_look = true;
	return explanation;
}

static enum deadlock_kind deadlock_kind_of(const struct wait_chain *chain)
{
	static const enum deadlock_kind by_role[] = {
		[HOLDER_QUEUED_WRITER] = DEADLOCK_QUEUED_WRITER,
		[HOLDER_JOINED] = DEADLOCK_JOIN,
		[HOLDER_INTERRUPTED] = DEADLOCK_HANDLER,
	};
	enum deadlock_kind kind = DEADLOCK_LOCKS;

	if (!chain->threads[0]->next)
		return chain->threads[0]->is_refused ? DEADLOCK_REFUSED : DEADLOCK_NOBODY_LEFT;
	for (size_t i = 0; i < chain->root_count; i++)
		kind = MAX(kind, by_role[chain->threads[i]->holder->role]);
	return kind;
}

static void add_cycle(struct explanation *explanation, const struct wait_chain *chain)
{
	size_t length = chain->root_count;

	explanation->cycle = mem_alloc(length, sizeof(*explanation->cycle));
	explanation->cycle_length = length;
	for (size_t i = 0; i < length; i++) {
		const struct seen_thread *thread = chain->threads[i];
		const struct seen_thread *before = chain->threads[(i + length - 1) % length];

		explanation->cycle[i] =
			(struct cycle_link){ thread->task, thread->site, thread->stack,
					     thread->lock, before->lock, before->holder->site };
	}
}

static enum verdict verdict_of_root(const struct wait_chain *chain)
{
	static const enum verdict by_state[] = {
		[THREAD_RUNNING] = VERDICT_LONG_SECTION,   [THREAD_WAITING] = VERDICT_SLEEP,
		[THREAD_SLEEPING] = VERDICT_SLEEP,	   [THREAD_BLOCKED] = VERDICT_IO,
		[THREAD_STOPPED] = VERDICT_HOLDER_STOPPED,
	};
	const struct seen_thread *root = chain->threads[0];

	switch (chain->root) {
	case ROOT_DEADLOCK:
		return VERDICT_DEADLOCK;
	case ROOT_GONE:
		return root->holder->state == HOLDER_FORKED ? VERDICT_HOLDER_FORKED
							    : VERDICT_HOLDER_EXITED;
	case ROOT_HOLDER:
		return by_state[root->state];
	default:
		return VERDICT_NONE;
	}
}

struct explanation *chain_explain(const struct wait_chain *chain, const struct seen_thread *waiter)
{
	struct explanation *explanation = explain(waiter, verdict_of_root(chain));

	if (chain->root == ROOT_DEADLOCK) {
		explanation->deadlock_kind = deadlock_kind_of(chain);
		if (chain->threads[0]->next)
			add_cycle(explanation, chain);
	}
	return explanation;
}

struct explanation *hang_explain_sleep(const struct seen_thread *thread)
{
	return explain(thread, VERDICT_ALL_ASLEEP);
}
