// SPDX-License-Identifier: GPL-2.0
#include "probe/graph.h"

#include "base/mem.h"

#define MAX_FUNCTION_BYTES 4096

struct builder {
	struct graph *graph;
	struct code *code;
	const struct extent *function;
	/* For each byte of the function, the node that starts there. */
	struct node **starts;
};

/* Finds or adds the node at an address. NULL outside the function. */
static struct node *node_at(struct builder *builder, uint64_t address)
{
	if (!extent_has(builder->function, address))
		return NULL;

	struct node **start = &builder->starts[address - builder->function->start];

	if (!*start) {
		*start = &builder->graph->nodes[builder->graph->count++];
		(*start)->insn.address = address;
	}
	return *start;
}

static bool link_branch(struct builder *builder, struct node *node)
{
	node->branch = node_at(builder, node->insn.target);
	if (node->branch || code_never_returns(builder->code, node->insn.target))
		return true;
	node->is_tail = node->insn.flow == FLOW_JUMP;
	return node->is_tail;
}

static bool link_node(struct builder *builder, struct node *node)
{
	const struct insn *insn = &node->insn;

	if (!code_decode(builder->code, insn->address, &node->insn) ||
	    insn->flow == FLOW_COMPUTED_JUMP)
		return false;
	if ((insn->flow == FLOW_BRANCH || insn->flow == FLOW_JUMP) && !link_branch(builder, node))
		return false;
	if (insn->flow == FLOW_JUMP || insn->flow == FLOW_RETURN || insn->flow == FLOW_TRAP ||
	    (insn->flow == FLOW_CALL && code_never_returns(builder->code, insn->target)))
		return true;
	node->next = node_at(builder, insn->address + insn->size);
	return node->next || insn->flow == FLOW_CALL;
}

static bool is_dead_end(const struct node *node)
{
	return node && !node->next && !node->branch && !node->is_tail &&
	       node->insn.flow != FLOW_RETURN;
}

static void cut_dead_ends(struct graph *graph)
{
	for (bool has_cut = true; has_cut;) {
		has_cut = false;
		for (struct node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
			has_cut |= is_dead_end(node->next) || is_dead_end(node->branch);
			if (is_dead_end(node->next))
				node->next = NULL;
			if (is_dead_end(node->branch))
				node->branch = NULL;
		}
	}
}

static void count_predecessors(struct graph *graph)
{
	graph->nodes[0].predecessors++;
	for (struct node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
		if (node->next)
			node->next->predecessors++;
		if (node->branch)
			node->branch->predecessors++;
	}
}

/* A probe on one of two instructions that share bytes could corrupt the other. */
static bool has_overlap(const struct builder *builder)
{
	uint64_t end = 0;

	for (size_t at = 0; at < builder->function->end - builder->function->start; at++) {
		if (builder->starts[at] && at < end)
			return true;
		if (builder->starts[at])
			end = at + builder->starts[at]->insn.size;
	}
	return false;
}

static void flow_into(struct node *to, const struct node *from, bool is_taken, bool *has_changed)
{
	if (!to)
		return;

	struct values after = *from->values;

	values_apply(&after, &from->insn, is_taken);
	*has_changed |= !to->values || values_join(to->values, &after);
	to->values = to->values ?: mem_copy(&after, 1, sizeof(after));
}

static void find_values(struct graph *graph, const struct arch *arch)
{
	graph->nodes->values = mem_alloc(1, sizeof(struct values));
	values_start(graph->nodes->values, arch);
	for (bool has_changed = true; has_changed;) {
		has_changed = false;
		for (struct node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
			if (!node->values)
				continue;
			flow_into(node->next, node, false, &has_changed);
			flow_into(node->branch, node, true, &has_changed);
		}
	}
}

bool graph_build(struct graph *graph, struct code *code, const struct extent *function)
{
	size_t size = function->end - function->start;

	*graph = (struct graph){ 0 };
	if (size > MAX_FUNCTION_BYTES)
		return false;

	AUTO_FREE struct node **starts = mem_alloc(size, sizeof(*starts));
	struct builder builder = { graph, code, function, starts };

	graph->nodes = mem_alloc(size, sizeof(*graph->nodes));
	node_at(&builder, function->start);
	for (size_t i = 0; i < graph->count; i++) {
		if (!link_node(&builder, &graph->nodes[i]))
			return false;
	}
	cut_dead_ends(graph);
	count_predecessors(graph);
	find_values(graph, code_arch(code));
	return !has_overlap(&builder) &&
	       !code_may_enter(code, (struct extent){ function->start + 1, function->end },
			       *function);
}

void graph_clear(struct graph *graph)
{
	for (size_t i = 0; i < graph->count; i++)
		free(graph->nodes[i].values);
	free(graph->nodes);
	*graph = (struct graph){ 0 };
}
