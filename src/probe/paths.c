// SPDX-License-Identifier: GPL-2.0
/*
 * The proof is that each instruction has one phase, whichever path leads to it.
 * Probes go only where the phase changes, so no path can meet one too many or too few.
 */
#include "probe/paths.h"

#include "base/mem.h"
#include "probe/context.h"
#include "probe/graph.h"

#define NO_RESULT (-1)
#define MAX_RESULT_STEPS 256

/* What the probes have told of a call by the time that it gets to an instruction. */
enum phase {
	PHASE_UNVISITED,
	PHASE_UNSEEN, /* nothing */
	PHASE_OPEN,   /* that it began */
	PHASE_DONE,   /* its result too */
};

struct state {
	enum phase phase;
	/* A try or a tail jump can follow before anything happens to the lock. */
	bool is_early;
};

struct placer {
	struct paths *paths;
	struct code *code;
	struct graph graph;
	/* One for each node. */
	struct state *states;
	/* Where calls enter PHASE_OPEN. */
	const struct node **openings;
	size_t opening_count;
	bool has_try;
	bool failed;
};

static struct state *state_of(const struct placer *placer, const struct node *node)
{
	return &placer->states[node - placer->graph.nodes];
}

static bool require(struct placer *placer, bool condition)
{
	placer->failed |= !condition;
	return condition;
}

static bool uses_word(const struct node *node, enum effect_kind kind)
{
	return context_uses_word(node->values, &node->insn, kind);
}

/* Returns whether the node is new, and so is still to be followed. */
static bool visit(struct placer *placer, const struct node *node, enum phase phase)
{
	if (!node || placer->failed)
		return false;

	struct state *state = state_of(placer, node);

	if (state->phase != PHASE_UNVISITED) {
		require(placer, state->phase == phase);
		return false;
	}
	state->phase = phase;
	return require(placer, !context_frame_bytes(node->values) ||
				       (node->insn.flow != FLOW_RETURN && !node->is_tail));
}

static void add_probe(struct placer *placer, const struct node *node, enum probe_role role,
		      struct probe_context context)
{
	struct paths *paths = placer->paths;

	require(placer, code_can_probe(placer->code, &node->insn));
	/* The kernel runs the probes on one instruction in no fixed order. */
	for (size_t i = 0; i < paths->count; i++)
		require(placer, paths->probes[i].address != node->insn.address);
	paths->probes = mem_grow(paths->probes, paths->count, sizeof(*paths->probes));
	paths->probes[paths->count++] =
		(struct path_probe){ node->insn.address, role, context, node->is_tail };
}

/* For ROLE_CALL, or for ROLE_SPIN_TRY where the lock is sure to be taken. */
static void add_call_probe(struct placer *placer, const struct node *node, enum probe_role role)
{
	struct probe_context context;

	require(placer, context_of_call(&context, node->values, false));
	require(placer, !node->is_tail || (!context.lock_register && !context.is_link_saved));
	context.has_arg = role == ROLE_SPIN_TRY;
	context.arg = context.has_arg ? PROBE_TRY_SUCCEEDED : 0;
	add_probe(placer, node, role, context);
}

static int follow_result(const struct node *node, const struct values *values, int *steps);

static int follow_way(const struct node *node, bool is_taken, struct values values, int *steps)
{
	values_apply(&values, &node->insn, is_taken);
	return follow_result(is_taken ? node->branch : node->next, &values, steps);
}

/* What every path from a node returns, if none can wait on the way; or NO_RESULT. */
static int follow_result(const struct node *node, const struct values *values, int *steps)
{
	struct value result = values->registers[values->ops->result];

	if (!node || ++*steps > MAX_RESULT_STEPS || node->is_tail || node->insn.may_wait)
		return NO_RESULT;
	if (node->insn.flow == FLOW_RETURN)
		return result.kind == VALUE_NUMBER && result.number >= 0 ? result.number
									 : NO_RESULT;

	int first = follow_way(node, !node->next, *values, steps);

	if (node->next && node->branch && first != NO_RESULT &&
	    follow_way(node, true, *values, steps) != first)
		return NO_RESULT;
	return first;
}

static int result_from(const struct node *node)
{
	return follow_result(node, node->values, &(int){ 0 });
}

static void walk_done(struct placer *placer, const struct node *node)
{
	if (!visit(placer, node, PHASE_DONE))
		return;
	walk_done(placer, node->next);
	walk_done(placer, node->branch);
}

static bool is_done(const struct placer *placer, const struct node *node)
{
	return node && state_of(placer, node)->phase == PHASE_DONE;
}

/* The exit goes on the last instruction before the code that a free mutex runs through too. */
static void walk_open(struct placer *placer, const struct node *node)
{
	if (!visit(placer, node, PHASE_OPEN) || !require(placer, !node->is_tail))
		return;
	if (node->insn.flow != FLOW_RETURN && !is_done(placer, node->next) &&
	    !is_done(placer, node->branch)) {
		walk_open(placer, node->next);
		walk_open(placer, node->branch);
		return;
	}

	int result = result_from(node), frame_bytes = context_frame_bytes(node->values);

	require(placer, result != NO_RESULT || node->insn.flow == FLOW_RETURN);
	require(placer, frame_bytes >= 0 && frame_bytes % sizeof(uint64_t) == 0);
	add_probe(placer, node, ROLE_EXIT,
		  (struct probe_context){ (unsigned int)frame_bytes, result != NO_RESULT,
					  (unsigned int)result });
	walk_done(placer, node->next);
	walk_done(placer, node->branch);
}

/* These are followed last, when all that is done without an exit probe is known. */
static void add_opening(struct placer *placer, const struct node *node)
{
	placer->openings = mem_grow(placer->openings, placer->opening_count, sizeof(void *));
	placer->openings[placer->opening_count++] = node;
}

/* The end of the straight line that only `first` leads to, and in which nothing waits. */
static const struct node *skip_line(const struct node *first, bool may_store)
{
	const struct node *node = first;

	while (node->insn.flow == FLOW_NEXT && !node->insn.may_wait &&
	       (may_store || !node->insn.writes_memory) && node->next &&
	       node->next->predecessors == 1)
		node = node->next;
	return node;
}

static void visit_line(struct placer *placer, const struct node *first, const struct node *last)
{
	for (const struct node *node = first; node != last; node = node->next)
		visit(placer, node->next, PHASE_UNSEEN);
}

/* Returns where a call goes on if the try fails. */
static const struct node *place_try(struct placer *placer, const struct node *try)
{
	if (!require(placer, try->next && try->next->predecessors == 1))
		return NULL;

	const struct node *test = skip_line(try->next, false);
	bool branches_if_won = test->insn.condition == CONDITION_EQUAL;
	struct probe_context context;

	if (!require(placer,
		     test->insn.is_emulated && context_of_try(&context, test->values, &test->insn)))
		return NULL;
	visit_line(placer, try, test);
	placer->has_try = true;
	require(placer, follow_way(test, branches_if_won, *test->values, &(int){ 0 }) == 0);
	add_probe(placer, test, ROLE_SPIN_TRY, context);
	walk_done(placer, branches_if_won ? test->branch : test->next);
	return branches_if_won ? test->next : test->branch;
}

/* Where `first` would be single-stepped, the end of its line will do if that has this flow. */
static const struct node *advance(struct placer *placer, const struct node *first, enum flow flow)
{
	const struct node *site = skip_line(first, flow == FLOW_JUMP);
	struct probe_context context;

	if (first->insn.is_emulated || site->insn.flow != flow || !site->insn.is_emulated ||
	    !context_of_call(&context, site->values, false))
		return first;
	visit_line(placer, first, site);
	return site;
}

/* A program with one thread takes a free mutex with a plain store. */
static bool takes_by_store(const struct node *first)
{
	const struct node *node = first, *last = skip_line(first, true);

	while (node != last && !uses_word(node, EFFECT_STORE_WORD))
		node = node->next;
	return uses_word(node, EFFECT_STORE_WORD) && result_from(first) == 0;
}

/* For a path that no try will tell of. */
static void place_start(struct placer *placer, const struct node *first)
{
	bool takes_it = takes_by_store(first);
	const struct node *site = advance(placer, first, takes_it ? FLOW_JUMP : FLOW_BRANCH);

	if (takes_it) {
		add_call_probe(placer, site, ROLE_SPIN_TRY);
		walk_done(placer, site->next ?: site->branch);
		return;
	}
	require(placer, site->insn.flow != FLOW_RETURN);
	add_call_probe(placer, site, ROLE_CALL);
	add_opening(placer, site->next);
	add_opening(placer, site->branch);
}

/* Whether the next probe on every path from here is that of a try. */
static bool leads_only_to_tries(const struct placer *placer, const struct node *node, int *steps)
{
	if (!node || uses_word(node, EFFECT_TRY))
		return true;
	if (++*steps > MAX_RESULT_STEPS || node->is_tail)
		return false;
	if (!state_of(placer, node)->is_early)
		return takes_by_store(node);
	return leads_only_to_tries(placer, node->next, steps) &&
	       leads_only_to_tries(placer, node->branch, steps);
}

static bool lacks_site(const struct placer *placer, const struct node *node)
{
	return node && !state_of(placer, node)->is_early && !node->insn.is_probeable;
}

static void walk_unseen(struct placer *placer, const struct node *node);

/* One way from this branch cannot take a probe at its start, so the other way gets one too many. */
static void place_start_before(struct placer *placer, const struct node *branch)
{
	bool is_next = lacks_site(placer, branch->next);
	const struct node *other = is_next ? branch->branch : branch->next;

	require(placer, leads_only_to_tries(placer, other, &(int){ 0 }));
	add_call_probe(placer, branch, ROLE_CALL);
	add_opening(placer, is_next ? branch->next : branch->branch);
	walk_unseen(placer, other);
}

static void walk_unseen(struct placer *placer, const struct node *node)
{
	if (!visit(placer, node, PHASE_UNSEEN))
		return;
	if (node->is_tail) {
		add_call_probe(placer, node, ROLE_CALL);
	} else if (uses_word(node, EFFECT_TRY)) {
		add_opening(placer, place_try(placer, node));
	} else if (!state_of(placer, node)->is_early) {
		place_start(placer, node);
	} else if (lacks_site(placer, node->next) || lacks_site(placer, node->branch)) {
		place_start_before(placer, node);
	} else {
		walk_unseen(placer, node->next);
		walk_unseen(placer, node->branch);
	}
}

static bool is_early(const struct placer *placer, const struct node *node)
{
	if (!node->values)
		return false;
	if (node->is_tail || uses_word(node, EFFECT_TRY))
		return true;
	if (node->insn.may_wait || uses_word(node, EFFECT_STORE_WORD))
		return false;
	return (node->next && state_of(placer, node->next)->is_early) ||
	       (node->branch && state_of(placer, node->branch)->is_early);
}

static void find_early_nodes(struct placer *placer)
{
	for (bool has_grown = true; has_grown;) {
		has_grown = false;
		for (size_t i = placer->graph.count; i--;) {
			if (!placer->states[i].is_early &&
			    is_early(placer, &placer->graph.nodes[i]))
				has_grown = placer->states[i].is_early = true;
		}
	}
}

static void walk_mutex(struct placer *placer, const struct node *entry)
{
	if (!require(placer, entry->predecessors == 1))
		return;
	find_early_nodes(placer);
	walk_unseen(placer, entry);
	for (size_t i = 0; i < placer->opening_count; i++)
		walk_open(placer, placer->openings[i]);
}

/* No way may lead out but by a try that wins, or the lock could be taken unseen. */
static void walk_spinlock(struct placer *placer, const struct node *node)
{
	if (!visit(placer, node, PHASE_UNSEEN) ||
	    !require(placer, node->insn.flow != FLOW_RETURN && !node->is_tail))
		return;
	if (uses_word(node, EFFECT_TRY)) {
		walk_spinlock(placer, place_try(placer, node));
	} else {
		walk_spinlock(placer, node->next);
		walk_spinlock(placer, node->branch);
	}
}

bool paths_place(struct paths *paths, struct code *code, const struct extent *function,
		 enum lock_type type)
{
	struct placer placer = { paths, code };

	*paths = (struct paths){ 0 };
	if (graph_build(&placer.graph, code, function)) {
		placer.states = mem_alloc(placer.graph.count, sizeof(*placer.states));
		(type == LOCK_SPIN ? walk_spinlock : walk_mutex)(&placer, placer.graph.nodes);
	}
	free(placer.openings);
	free(placer.states);
	graph_clear(&placer.graph);
	return placer.has_try && !placer.failed;
}

void paths_clear(struct paths *paths)
{
	free(paths->probes);
	*paths = (struct paths){ 0 };
}
