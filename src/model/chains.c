// SPDX-License-Identifier: GPL-2.0
#include "base/mem.h"
#include "model/cell_walk.h"

struct chain_list {
	struct chain *chains;
	size_t count;
	/* A scope of one site has no part in the wait that no site is to blame for. */
	bool with_blameless;
};

static void add_chain(struct chain_list *list, struct chain chain, stack_id stack, uint64_t count,
		      uint64_t ns)
{
	if (!count && !ns)
		return;
	chain.stack = stack;
	chain.count = count;
	chain.wait_ns = ns;
	list->chains = mem_grow(list->chains, list->count, sizeof(chain));
	list->chains[list->count++] = chain;
}

static void add_waiter_chains(void *context, const struct lock *lock, const struct cell *cell)
{
	if (!cell->waits)
		return;

	struct chain chain = { &lock->info, &cell->task->process->info, cell->site };
	const struct stack_sums *stacks = &cell->waits->waiting_stacks;
	uint64_t count = cell->waits->wait.count;
	uint64_t ns = cell->waits->wait.total_ns;

	for (uint32_t i = 0; i < stacks->count; i++) {
		add_chain(context, chain, stacks->sums[i].stack, stacks->sums[i].count,
			  stacks->sums[i].ns);
		count -= stacks->sums[i].count;
		ns -= stacks->sums[i].ns;
	}
	add_chain(context, chain, 0, count, ns);
}

static uint64_t part_of(uint64_t whole, uint64_t weight, uint64_t all_weight)
{
	return all_weight ? (uint64_t)((unsigned __int128)whole * weight / all_weight) : 0;
}

/* A site's blame is exact; its stacks share it by how long each kept how many waiting. */
static void add_holder_chains(void *context, const struct lock *lock, const struct cell *cell)
{
	const struct cell_waits *waits = cell->waits;

	if (!waits)
		return;

	struct chain chain = { &lock->info, &cell->task->process->info, cell->site };
	uint64_t count = waits->caused_count;
	uint64_t ns = waits->caused_ns;
	uint64_t weight = 0;

	for (uint32_t i = 0; i < waits->holding_stacks.count; i++)
		weight += waits->holding_stacks.sums[i].ns;
	for (uint32_t i = 0; i < waits->holding_stacks.count; i++) {
		const struct stack_sum *sum = &waits->holding_stacks.sums[i];
		uint64_t own_count = part_of(count, sum->ns, weight);
		uint64_t own_ns = part_of(ns, sum->ns, weight);

		add_chain(context, chain, sum->stack, own_count, own_ns);
		count -= own_count;
		ns -= own_ns;
		weight -= sum->ns;
	}
	add_chain(context, chain, 0, count, ns);
	if (!((const struct chain_list *)context)->with_blameless)
		return;
	chain.site = 0;
	add_chain(context, chain, 0, waits->unblamed_count, waits->unblamed_ns);
	chain.blame = BLAME_HANDOFF;
	add_chain(context, chain, 0, waits->handoff_count, waits->handoff_ns);
}

size_t chains_build(const struct model *model, const struct scope *scope, bool by_blame,
		    struct chain **chains)
{
	struct scope cells = scope ? *scope : (struct scope){ 0 };
	struct chain_list list = { .with_blameless = !cells.has_site };

	cells_walk(model,
		   &(struct cell_walk){ &cells, by_blame ? add_holder_chains : add_waiter_chains,
					&list },
		   false);
	*chains = list.chains;
	return list.count;
}
