// SPDX-License-Identifier: GPL-2.0
/*
 * Each lock that a nesting holds gives an arc to the one that it wants. A cycle of arcs is a
 * possible deadlock if its nestings can all be under way at once. Most programs have no cycle of
 * arcs at all, which takes linear time to find; the others are searched only within their
 * components.
 */
#include "base/mem.h"
#include "model/order.h"

#define CYCLES_MAX 100
/* About a second of comparing holds. */
#define WORK_MAX 200000000
/* A lock may be reached by an arc that can go on from there, after some that cannot. */
#define VISITS_MAX 8

struct arc {
	const struct nesting *nesting;
	const struct order_step *held;
};

struct vertex {
	struct order_node *node;
	/* Its arcs are those from here up to the next vertex's. */
	uint32_t first_arc;
	/* For Tarjan's algorithm. `component` is 0 until it is known. */
	uint32_t next_arc;
	uint32_t entered;
	uint32_t lowest;
	uint32_t component;
	/* The last search that reached it, and how often. */
	uint32_t search;
	uint32_t visits;
};

/* The end of a path, whose earlier arcs come before it in the queue. */
struct lead {
	const struct arc *arc;
	uint32_t before;
};

struct search {
	struct order_graph *graph;
	struct grouping *grouping;
	struct vertex *vertices;
	uint32_t vertex_count;
	struct arc *arcs;
	uint32_t arc_count;
	struct lead *queue;
	uint32_t queued;
	uint64_t work;
};

static struct vertex *vertex_of(const struct search *search, const struct order_node *node)
{
	return &search->vertices[node->number - 1];
}

static struct vertex *target_of(const struct search *search, const struct arc *arc)
{
	return vertex_of(search, arc->nesting->wanted.node);
}

/* With NULL it adds the vertex that ends the last one's arcs. */
static void vertex_add(struct search *search, struct order_node *node)
{
	if (node && node->number)
		return;
	search->vertices = mem_grow(search->vertices, search->vertex_count, sizeof(struct vertex));
	search->vertices[search->vertex_count] = (struct vertex){ node };
	if (node)
		node->number = ++search->vertex_count;
}

static void count_arc(struct search *search, const struct arc *arc)
{
	vertex_add(search, arc->held->node);
	vertex_add(search, arc->nesting->wanted.node);
	vertex_of(search, arc->held->node)->next_arc++;
}

static void place_arc(struct search *search, const struct arc *arc)
{
	search->arcs[vertex_of(search, arc->held->node)->next_arc++] = *arc;
}

static void for_each_arc(struct search *search, void (*take)(struct search *, const struct arc *))
{
	for (size_t i = 0; i < search->graph->count; i++) {
		const struct nesting *nesting = search->graph->nestings[i];

		for (uint32_t j = 0; j < nesting->held_count && !nesting->is_void; j++) {
			if (!nesting->held[j].node->is_passed_around)
				take(search, &(struct arc){ nesting, &nesting->held[j] });
		}
	}
}

static void build(struct search *search)
{
	for_each_arc(search, count_arc);
	vertex_add(search, NULL);
	for (uint32_t i = 0; i <= search->vertex_count; i++) {
		struct vertex *vertex = &search->vertices[i];

		vertex->first_arc = search->arc_count;
		search->arc_count += vertex->next_arc;
		vertex->next_arc = vertex->first_arc;
	}
	search->arcs = mem_alloc(search->arc_count, sizeof(struct arc));
	for_each_arc(search, place_arc);
}

/* Tarjan's two stacks. Recursion would be as deep as a chain of locks is long. */
struct descent {
	struct vertex **path;
	uint32_t depth;
	struct vertex **open;
	uint32_t open_count;
	uint32_t entered;
};

static void descent_enter(struct descent *descent, struct vertex *vertex)
{
	vertex->entered = vertex->lowest = ++descent->entered;
	vertex->next_arc = vertex->first_arc;
	descent->path[descent->depth++] = vertex;
	descent->open[descent->open_count++] = vertex;
}

static void descent_leave(struct descent *descent)
{
	struct vertex *vertex = descent->path[--descent->depth];

	while (vertex->lowest == vertex->entered && !vertex->component)
		descent->open[--descent->open_count]->component = vertex->entered;
	if (descent->depth) {
		struct vertex *outer = descent->path[descent->depth - 1];

		outer->lowest = MIN(outer->lowest, vertex->lowest);
	}
}

static void find_components(const struct search *search)
{
	AUTO_FREE struct vertex **path = mem_alloc(search->vertex_count, sizeof(struct vertex *));
	AUTO_FREE struct vertex **open = mem_alloc(search->vertex_count, sizeof(struct vertex *));
	struct descent descent = { .path = path, .open = open };

	for (uint32_t i = 0; i < search->vertex_count; i++) {
		if (!search->vertices[i].entered)
			descent_enter(&descent, &search->vertices[i]);
		while (descent.depth) {
			struct vertex *vertex = path[descent.depth - 1];

			if (vertex->next_arc == vertex[1].first_arc) {
				descent_leave(&descent);
				continue;
			}

			struct vertex *target =
				target_of(search, &search->arcs[vertex->next_arc++]);

			if (!target->entered)
				descent_enter(&descent, target);
			else if (!target->component)
				vertex->lowest = MIN(vertex->lowest, target->entered);
		}
	}
}

static bool keeps_out(const struct order_step *held, const struct order_step *other)
{
	return held->node == other->node &&
	       (!held->is_read || !other->is_read || other->is_behind_writers);
}

/* Whether two tasks can be in the two nestings at once. A lock that both need rules that out. */
static bool can_overlap(struct search *search, const struct arc *a, const struct arc *b)
{
	search->work += (uint64_t)a->nesting->held_count * b->nesting->held_count + 8;
	if (a->nesting->serial >= b->held->node->end_serial ||
	    b->nesting->serial >= a->held->node->end_serial || a->held->node == b->held->node)
		return false;
	for (uint32_t i = 0; i < a->nesting->held_count; i++) {
		for (uint32_t j = 0; j < b->nesting->held_count; j++) {
			if (keeps_out(&a->nesting->held[i], &b->nesting->held[j]))
				return false;
		}
	}
	return true;
}

static bool continues(struct search *search, uint32_t end, const struct arc *arc)
{
	if (!keeps_out(arc->held, &search->queue[end].arc->nesting->wanted))
		return false;
	for (uint32_t at = end; can_overlap(search, search->queue[at].arc, arc);
	     at = search->queue[at].before) {
		if (!at)
			return true;
	}
	return false;
}

static void enqueue(struct search *search, const struct arc *arc, uint32_t before)
{
	search->queue = mem_grow(search->queue, search->queued, sizeof(struct lead));
	search->queue[search->queued++] = (struct lead){ arc, before };
}

/* Breadth first, for the shortest cycle. If there is one, it ends with the last in the queue. */
static bool find_cycle(struct search *search, const struct arc *start)
{
	const struct vertex *goal = vertex_of(search, start->held->node);
	uint32_t number = (uint32_t)(start - search->arcs) + 1;

	search->queued = 0;
	enqueue(search, start, 0);
	for (uint32_t end = 0; end < search->queued && search->work < WORK_MAX; end++) {
		const struct vertex *from = target_of(search, search->queue[end].arc);

		for (uint32_t i = from->first_arc; i < from[1].first_arc; i++, search->work++) {
			const struct arc *arc = &search->arcs[i];
			struct vertex *to = target_of(search, arc);
			uint32_t visits = to->search == number ? to->visits : 0;

			if (to->component != goal->component || visits == VISITS_MAX ||
			    (to == goal && !keeps_out(start->held, &arc->nesting->wanted)) ||
			    !continues(search, end, arc))
				continue;
			to->search = number;
			to->visits = visits + 1;
			enqueue(search, arc, end);
			if (to == goal)
				return true;
		}
	}
	return false;
}

/* The same for locks that one piece of code makes, and takes at one line. */
static uint64_t pattern_of(const struct search *search, const struct order_step *step)
{
	struct grouping *grouping = search->grouping;
	const struct lock_info *info = &step->node->info;
	const struct lock_class *class = NULL;

	if (!grouping)
		return step->site;
	if (info->name)
		class = grouping->class_of_variable(grouping, info->name, info->type);
	if (!class && step->node->is_initialised)
		class = grouping->class_of_site(grouping, info->origin, info->type);
	return order_mix((uintptr_t) class) +
	       (step->site ? grouping->same_line(grouping, step->site) : 0);
}

static bool is_reported(const struct search *search, const struct arc *arc)
{
	return map_get(&search->graph->reported, pattern_of(search, arc->held),
		       pattern_of(search, &arc->nesting->wanted));
}

static struct order_edge edge_of(const struct arc *arc)
{
	const struct order_step *wanted = &arc->nesting->wanted;
	const struct order_node *held = arc->held->node;

	return (struct order_edge){
		.held = held->info,
		.wanted = wanted->node->info,
		.task = arc->nesting->task,
		.held_at = arc->held->site,
		.wanted_at = wanted->site,
		.holds_read = arc->held->is_read,
		.wants_read = wanted->is_read,
		.may_be_reused = !held->info.name && !held->is_initialised,
	};
}

static void report_cycle(const struct search *search)
{
	struct lock_order *result = &search->graph->result;
	struct order_cycle cycle = { .length = 1 };

	for (uint32_t at = search->queued - 1; at; at = search->queue[at].before)
		cycle.length++;
	cycle.edges = mem_alloc(cycle.length, sizeof(*cycle.edges));
	for (size_t i = cycle.length, at = search->queued - 1; i--; at = search->queue[at].before) {
		const struct arc *arc = search->queue[at].arc;

		cycle.edges[i] = edge_of(arc);
		map_put(&search->graph->reported, pattern_of(search, arc->held),
			pattern_of(search, &arc->nesting->wanted), result);
	}
	result->cycles = mem_grow(result->cycles, result->cycle_count, sizeof(cycle));
	result->cycles[result->cycle_count++] = cycle;
}

void order_search(struct order_graph *graph, struct grouping *grouping)
{
	struct search search = { graph, grouping };

	build(&search);
	find_components(&search);
	for (const struct arc *arc = search.arcs; arc && arc < search.arcs + search.arc_count;
	     arc++) {
		if (vertex_of(&search, arc->held->node)->component !=
			    target_of(&search, arc)->component ||
		    !arc->held->node->is_selected || is_reported(&search, arc))
			continue;

		bool is_found = find_cycle(&search, arc);

		if (is_found ? graph->result.cycle_count == CYCLES_MAX : search.work >= WORK_MAX) {
			graph->result.is_cut = true;
			break;
		}
		if (is_found)
			report_cycle(&search);
	}
	for (uint32_t i = 0; i < search.vertex_count; i++)
		search.vertices[i].node->number = 0;
	free(search.vertices);
	free(search.arcs);
	free(search.queue);
}
