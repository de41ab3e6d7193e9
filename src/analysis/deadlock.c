// SPDX-License-Identifier: GPL-2.0
#include "analysis/deadlock.h"

#include "base/map.h"
#include "base/mem.h"

#define SETTLE_NS (200 * NS_PER_MS)
/* Some programs lock a mutex twice on purpose, to sleep until another thread unlocks it. */
#define RELOCK_SETTLE_NS NS_PER_S

/* A waiting task. */
struct node {
	const struct open_span *wait;
	/* The next hold of its lock to follow, and the one last followed. */
	const struct edge *next_edge;
	const struct open_span *through;
	struct node *from;
	enum {
		NODE_NEW,
		NODE_ON_PATH,
		NODE_DONE
	} state;
};

struct edge {
	const struct open_span *hold;
	const struct edge *next;
};

struct graph {
	struct node *nodes;
	size_t node_count;
	struct edge *edges;
	struct map by_tid;
	struct map holds_by_lock;
	/* The locks for which a writer waits without a timeout. */
	struct map writers;
};

uint64_t deadlock_due_ns(const struct open_span *wait)
{
	if (wait->is_hold || wait->is_timed || wait->passed_around ||
	    !lock_type_has_holder(wait->lock->type))
		return UNKNOWN;
	return wait->since_ns + (wait->is_relock ? RELOCK_SETTLE_NS : SETTLE_NS);
}

static void graph_build(struct graph *graph, const struct open_span *spans, size_t count,
			uint64_t now_ns)
{
	graph->nodes = mem_alloc(count, sizeof(*graph->nodes));
	graph->edges = mem_alloc(count, sizeof(*graph->edges));
	for (size_t i = 0; i < count; i++) {
		if (deadlock_due_ns(&spans[i]) > now_ns)
			continue;

		struct node *node = &graph->nodes[graph->node_count++];

		node->wait = &spans[i];
		map_put(&graph->by_tid, node->wait->task.tid, 0, node);
		if (!node->wait->is_read)
			map_put(&graph->writers, node->wait->lock->id, 0, node);
	}
	for (size_t i = 0; i < count; i++) {
		const struct open_span *hold = &spans[i];

		if (!hold->is_hold || hold->exited || hold->forked || hold->is_unsure ||
		    !map_get(&graph->by_tid, hold->task.tid, 0))
			continue;
		graph->edges[i] =
			(struct edge){ hold, map_get(&graph->holds_by_lock, hold->lock->id, 0) };
		map_put(&graph->holds_by_lock, hold->lock->id, 0, &graph->edges[i]);
	}
}

static void graph_clear(struct graph *graph)
{
	free(graph->nodes);
	free(graph->edges);
	map_clear(&graph->by_tid, NULL);
	map_clear(&graph->holds_by_lock, NULL);
	map_clear(&graph->writers, NULL);
}

/* A reader waits for other readers only by way of a writer that is queued between them. */
static bool keeps_out(const struct graph *graph, const struct open_span *hold,
		      const struct open_span *wait)
{
	return !hold->is_read || !wait->is_read || map_get(&graph->writers, wait->lock->id, 0);
}

static struct node *enter(const struct graph *graph, struct node *node, struct node *from)
{
	node->state = NODE_ON_PATH;
	node->from = from;
	node->next_edge = map_get(&graph->holds_by_lock, node->wait->lock->id, 0);
	return node;
}

/* Depth first. Returns a node on a cycle, in which each node's `through` leads to the next. */
static struct node *search(const struct graph *graph, struct node *start)
{
	for (struct node *node = enter(graph, start, NULL); node;) {
		const struct edge *edge = node->next_edge;

		if (!edge) {
			node->state = NODE_DONE;
			node = node->from;
			continue;
		}
		node->next_edge = edge->next;
		if (!keeps_out(graph, edge->hold, node->wait))
			continue;

		struct node *holder = map_get(&graph->by_tid, edge->hold->task.tid, 0);

		node->through = edge->hold;
		if (holder->state == NODE_ON_PATH)
			return holder;
		if (holder->state == NODE_NEW)
			node = enter(graph, holder, node);
	}
	return NULL;
}

static const struct node *next_in_cycle(const struct graph *graph, const struct node *node)
{
	return map_get(&graph->by_tid, node->through->task.tid, 0);
}

/* Who has waited longest for a lock that the filters let through; NULL if nobody. */
static const struct node *first_of_cycle(const struct graph *graph, const struct node *start)
{
	const struct node *first = NULL;
	const struct node *node = start;

	do {
		if (node->wait->selected &&
		    (!first || node->wait->since_ns < first->wait->since_ns))
			first = node;
		node = next_in_cycle(graph, node);
	} while (node != start);
	return first;
}

static struct explanation *explain_cycle(struct model *model, const struct graph *graph,
					 const struct node *first)
{
	struct explanation *explanation =
		explanation_create(TRIGGER_DEADLOCK, record_of_open_span(model, first->wait));
	const struct node *node = first;
	size_t length = 0;

	do {
		const struct open_span *wait = node->wait;

		explanation->cycle =
			mem_grow(explanation->cycle, length, sizeof(struct cycle_link));
		explanation->cycle[length++] =
			(struct cycle_link){ wait->task, wait->site, wait->stack, *wait->lock };
		node = next_in_cycle(graph, node);
	} while (node != first);
	for (size_t i = 0; i < length; i++, node = next_in_cycle(graph, node)) {
		struct cycle_link *holder = &explanation->cycle[(i + 1) % length];

		holder->holds = *node->through->lock;
		holder->holds_site = node->through->site;
		holder->reader_count = node->through->is_read ? node->through->holder_count : 0;
	}
	explanation->cycle_length = length;
	return explanation;
}

struct explanation *deadlock_find(struct model *model, const struct open_span *spans, size_t count)
{
	struct explanation *explanation = NULL;
	struct graph graph = { 0 };

	graph_build(&graph, spans, count, model_now_ns(model));
	for (size_t i = 0; i < graph.node_count && !explanation; i++) {
		struct node *found =
			graph.nodes[i].state == NODE_NEW ? search(&graph, &graph.nodes[i]) : NULL;
		const struct node *first = found ? first_of_cycle(&graph, found) : NULL;

		if (first)
			explanation = explain_cycle(model, &graph, first);
		for (size_t j = 0; found && j < graph.node_count; j++) {
			if (graph.nodes[j].state == NODE_ON_PATH)
				graph.nodes[j].state = NODE_DONE;
		}
	}
	graph_clear(&graph);
	return explanation;
}
