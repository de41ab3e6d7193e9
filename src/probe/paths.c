// SPDX-License-Identifier: GPL-2.0
/*
 * The proof is that each instruction has one phase and one stack depth, whichever path leads to it.
 * Probes go only where the phase changes, so no path can meet one too many or too few.
 */
#include "probe/paths.h"

#include "base/mem.h"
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

/* The frame, before an instruction. */
struct frame {
	/* How far the stack has grown since the entry. */
	int bytes;
	enum {
		BASE_CALLERS,
		BASE_LINKED, /* the frame pointer points to the caller's, saved first of all */
		BASE_LOST,
	} base;
};

struct state {
	enum phase phase;
	struct frame frame;
	/* A try or a tail jump can follow before anything happens to the lock. */
	bool is_early;
};

/* Where calls enter PHASE_OPEN. */
struct opening {
	const struct node *node;
	struct frame frame;
	int result;
};

struct placer {
	struct paths *paths;
	struct graph graph;
	/* One for each node. */
	struct state *states;
	struct opening *openings;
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

static struct frame frame_after(const struct node *node, struct frame frame)
{
	const struct insn *insn = &node->insn;

	if (insn->links_frame && frame.bytes == sizeof(uint64_t) && frame.base == BASE_CALLERS)
		return (struct frame){ frame.bytes, BASE_LINKED };
	if (insn->leaves_frame && frame.base == BASE_LINKED)
		return (struct frame){ 0, BASE_CALLERS };
	/* If an instruction that is not well known moves the stack, that shows at the return. */
	frame.bytes += insn->stack_growth;
	if (insn->changes & STATE_FRAME_POINTER)
		frame.base = BASE_LOST;
	return frame;
}

static bool moves_stack_unseen(const struct insn *insn)
{
	return insn->changes != STATE_ALL && insn->changes & STATE_STACK_POINTER &&
	       !insn->stack_growth && !insn->leaves_frame;
}

/* Returns whether the node is new, and so is still to be followed. */
static bool visit(struct placer *placer, const struct node *node, enum phase phase,
		  struct frame frame)
{
	if (!node || placer->failed)
		return false;

	struct state *state = state_of(placer, node);

	if (state->phase != PHASE_UNVISITED) {
		require(placer, state->phase == phase && state->frame.bytes == frame.bytes &&
					(phase != PHASE_UNSEEN || state->frame.base == frame.base));
		return false;
	}
	state->phase = phase;
	state->frame = frame;
	require(placer, !moves_stack_unseen(&node->insn));
	return require(placer, !frame.bytes || (node->insn.flow != FLOW_RETURN && !node->is_tail));
}

static void add_probe(struct placer *placer, const struct node *node, enum probe_role role, int arg)
{
	struct frame frame = state_of(placer, node)->frame;
	struct paths *paths = placer->paths;

	/* With the frame gone, the calling convention says that the frame pointer is the caller's.
	 */
	require(placer, role == ROLE_EXIT || frame.base != BASE_LOST || node->is_tail);
	require(placer, node->insn.is_probeable && frame.bytes >= 0 &&
				frame.bytes <= PROBE_MAX_FRAME_BYTES &&
				frame.bytes % sizeof(uint64_t) == 0);
	/* The kernel runs the probes on one instruction in no fixed order. */
	for (size_t i = 0; i < paths->count; i++)
		require(placer, paths->probes[i].address != node->insn.address);
	paths->probes = mem_grow(paths->probes, paths->count, sizeof(*paths->probes));
	paths->probes[paths->count++] = (struct path_probe){
		node->insn.address,
		role,
		{ (unsigned int)frame.bytes, arg != NO_RESULT, (unsigned int)arg },
		node->is_tail,
	};
}

static int result_after(const struct insn *insn, int result)
{
	if (insn->sets_result)
		return insn->result;
	return insn->changes & STATE_RESULT ? NO_RESULT : result;
}

/* What every path from a node returns, if none can wait on the way; or NO_RESULT. */
static int follow_result(const struct node *node, int result, int *steps)
{
	if (++*steps > MAX_RESULT_STEPS || node->is_tail || node->insn.may_wait)
		return NO_RESULT;
	if (node->insn.flow == FLOW_RETURN)
		return result;
	result = result_after(&node->insn, result);

	int first = follow_result(node->next ?: node->branch, result, steps);

	if (node->next && node->branch && first != NO_RESULT &&
	    follow_result(node->branch, result, steps) != first)
		return NO_RESULT;
	return first;
}

static int result_from(const struct node *node, int result)
{
	int steps = 0;

	return node ? follow_result(node, result, &steps) : NO_RESULT;
}

static void walk_done(struct placer *placer, const struct node *node, struct frame frame)
{
	if (!visit(placer, node, PHASE_DONE, frame))
		return;
	walk_done(placer, node->next, frame_after(node, frame));
	walk_done(placer, node->branch, frame_after(node, frame));
}

static bool is_done(const struct placer *placer, const struct node *node)
{
	return node && state_of(placer, node)->phase == PHASE_DONE;
}

/* The exit goes on the last instruction before the code that a free mutex runs through too. */
static void walk_open(struct placer *placer, const struct node *node, struct frame frame,
		      int result)
{
	if (!visit(placer, node, PHASE_OPEN, frame) || !require(placer, !node->is_tail))
		return;
	if (node->predecessors > 1)
		result = NO_RESULT;
	frame = frame_after(node, frame);
	if (node->insn.flow != FLOW_RETURN && !is_done(placer, node->next) &&
	    !is_done(placer, node->branch)) {
		walk_open(placer, node->next, frame, result_after(&node->insn, result));
		walk_open(placer, node->branch, frame, result_after(&node->insn, result));
		return;
	}
	result = result_from(node, result);
	require(placer, result != NO_RESULT);
	add_probe(placer, node, ROLE_EXIT, result);
	walk_done(placer, node->next, frame);
	walk_done(placer, node->branch, frame);
}

/* These are followed last, when all that is done without an exit probe is known. */
static void add_opening(struct placer *placer, struct opening opening)
{
	placer->openings =
		mem_grow(placer->openings, placer->opening_count, sizeof(struct opening));
	placer->openings[placer->opening_count++] = opening;
}

static void place_try(struct placer *placer, const struct node *try, struct frame frame)
{
	const struct node *test = try->next;

	if (!require(placer, test && test->predecessors == 1 && test->insn.is_emulated &&
				     test->insn.condition != CONDITION_OTHER) ||
	    !visit(placer, test, PHASE_UNSEEN, frame))
		return;

	bool branches_if_won = test->insn.condition == CONDITION_EQUAL;
	const struct node *won = branches_if_won ? test->branch : test->next;

	placer->has_try = true;
	require(placer, result_from(won, NO_RESULT) == 0);
	add_probe(placer, test, ROLE_SPIN_TRY, NO_RESULT);
	walk_done(placer, won, frame);
	add_opening(placer, (struct opening){ branches_if_won ? test->next : test->branch, frame,
					      NO_RESULT });
}

/*
 * The first emulated instruction in the straight line that only `first` leads to, if it has this
 * flow and nothing before it changes `kept`; or else `first`, which is single-stepped.
 */
static const struct node *advance(struct placer *placer, const struct node *first, enum flow flow,
				  unsigned int kept)
{
	const struct node *site = first;

	kept |= STATE_FIRST_ARGUMENT | STATE_FRAME;
	while (site->insn.flow == FLOW_NEXT && !(site->insn.changes & kept) && site->next &&
	       site->next->predecessors == 1)
		site = site->next;
	if (site->insn.flow != flow || !site->insn.is_emulated)
		return first;
	for (const struct node *node = first; node != site; node = node->next)
		visit(placer, node->next, PHASE_UNSEEN, state_of(placer, first)->frame);
	return site;
}

/* For a path that no try will tell of. */
static void place_start(struct placer *placer, const struct node *first, struct frame frame)
{
	/* A program with one thread takes a free mutex with a plain store. */
	bool takes_it = first->insn.word_use == WORD_STORE && result_from(first, NO_RESULT) == 0;
	const struct node *site = takes_it ? advance(placer, first, FLOW_JUMP, 0)
					   : advance(placer, first, FLOW_BRANCH, STATE_MEMORY);

	frame = frame_after(site, frame);
	if (takes_it) {
		add_probe(placer, site, ROLE_SPIN_TRY, PROBE_TRY_SUCCEEDED);
		walk_done(placer, site->next ?: site->branch, frame);
		return;
	}
	require(placer, site->insn.flow != FLOW_RETURN);
	add_probe(placer, site, ROLE_CALL, NO_RESULT);
	add_opening(placer,
		    (struct opening){ site->next, frame, result_after(&site->insn, NO_RESULT) });
	add_opening(placer, (struct opening){ site->branch, frame, NO_RESULT });
}

static void walk_unseen(struct placer *placer, const struct node *node, struct frame frame)
{
	if (!visit(placer, node, PHASE_UNSEEN, frame))
		return;
	if (node->is_tail) {
		add_probe(placer, node, ROLE_CALL, NO_RESULT);
	} else if (node->insn.word_use == WORD_COMPARE_AND_SWAP) {
		place_try(placer, node, frame);
	} else if (!state_of(placer, node)->is_early) {
		place_start(placer, node, frame);
	} else {
		walk_unseen(placer, node->next, frame_after(node, frame));
		walk_unseen(placer, node->branch, frame_after(node, frame));
	}
}

static bool is_early(const struct placer *placer, const struct node *node)
{
	const struct insn *insn = &node->insn;

	if (node->is_tail || insn->word_use == WORD_COMPARE_AND_SWAP)
		return true;
	if (insn->may_wait || insn->word_use != WORD_NONE || insn->changes & STATE_FIRST_ARGUMENT)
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

bool paths_place(struct paths *paths, struct code *code, const struct extent *function)
{
	struct placer placer = { paths };

	*paths = (struct paths){ 0 };
	if (graph_build(&placer.graph, code, function) && placer.graph.nodes->predecessors == 1) {
		placer.states = mem_alloc(placer.graph.count, sizeof(*placer.states));
		find_early_nodes(&placer);
		walk_unseen(&placer, placer.graph.nodes, (struct frame){ 0, BASE_CALLERS });
	}
	for (size_t i = 0; i < placer.opening_count; i++)
		walk_open(&placer, placer.openings[i].node, placer.openings[i].frame,
			  placer.openings[i].result);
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
