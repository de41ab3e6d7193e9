// SPDX-License-Identifier: GPL-2.0
#include "base/mem.h"
#include "model/state.h"

/* The graph gets this part of the memory cap, and its search about as much again. */
#define CAP_DIVISOR 8
/* A million locks come from a few sites, and should not push out the locks of all other sites. */
#define KEPT_PER_SITE_PAIR 16
#define KEPT_MAX 16384
/* A thread that holds more is not looked at. */
#define HOLDS_WALKED_MAX 4096
#define NODE_BYTES (sizeof(struct order_node) + BLOCK_OVERHEAD + sizeof(struct map_slot))

const struct lock_order *model_lock_order(const struct model *model)
{
	return model->config.check_order ? &model->order.result : NULL;
}

static void count_bytes(struct model *model, size_t added, size_t removed)
{
	model->order.bytes += added - removed;
	model->bytes += added - removed;
}

static size_t nesting_bytes(const struct nesting *nesting)
{
	return sizeof(*nesting) + nesting->held_count * sizeof(struct order_step) + BLOCK_OVERHEAD +
	       sizeof(void *) + 2 * sizeof(struct map_slot);
}

static struct order_step step_of(struct model *model, const struct thread *thread,
				 struct lock *lock, place_id site, bool is_read)
{
	if (!lock->order_node) {
		lock->order_node = mem_alloc(1, sizeof(struct order_node));
		*lock->order_node = (struct order_node){
			.info = lock->info,
			.id = ++model->order.last_node_id,
			.end_serial = UNKNOWN,
			.users = 1,
			.is_initialised = lock->initialised && !lock->was_freed,
		};
		order_heap_add(&model->order, lock, thread->task->process->image);
		count_bytes(model, NODE_BYTES, 0);
	}
	lock->order_node->is_selected = lock->selected;
	lock->order_node->is_passed_around = lock->passed_around;
	return (struct order_step){ lock->order_node, site, is_read };
}

static void node_release(struct model *model, struct order_node *node)
{
	if (--node->users)
		return;
	count_bytes(model, 0, NODE_BYTES);
	free(node);
}

void order_end_lock(struct model *model, struct lock *lock)
{
	struct order_node *node = lock->order_node;

	if (!node)
		return;
	order_heap_remove(&model->order, lock);
	lock->order_node = NULL;
	model->order.kept_count -= node->is_kept;
	node->is_kept = false;
	node->end_serial = model->order.result.nestings + 1;
	node_release(model, node);
}

static uint64_t step_key(const struct order_step *step)
{
	return step->node->id << 1 | step->is_read;
}

/* The same in whatever order they were taken. */
static uint64_t hash_of_steps(const struct order_step *steps, uint32_t count)
{
	uint64_t sum = 0;

	for (uint32_t i = 0; i < count; i++)
		sum += order_mix(step_key(&steps[i]));
	return sum;
}

static void nesting_void(struct order_graph *graph, struct nesting *nesting)
{
	if (!nesting->is_void)
		map_remove(&graph->index, step_key(&nesting->wanted),
			   hash_of_steps(nesting->held, nesting->held_count));
	nesting->is_void = true;
}

static void nesting_destroy(struct model *model, struct nesting *nesting)
{
	nesting_void(&model->order, nesting);
	node_release(model, nesting->wanted.node);
	for (uint32_t i = 0; i < nesting->held_count; i++)
		node_release(model, nesting->held[i].node);
	count_bytes(model, 0, nesting_bytes(nesting));
	free(nesting);
}

enum node_rank {
	NODE_ENDED,
	NODE_ALIVE,
	NODE_KEPT,
};

static enum node_rank node_rank(const struct order_node *node)
{
	if (node->end_serial != UNKNOWN)
		return NODE_ENDED;
	return node->is_kept ? NODE_KEPT : NODE_ALIVE;
}

/* That of its best edge. */
static enum node_rank nesting_rank(const struct nesting *nesting)
{
	enum node_rank best = NODE_ENDED;

	for (uint32_t i = 0; i < nesting->held_count && !nesting->is_void; i++)
		best = MAX(best, node_rank(nesting->held[i].node));
	return MIN(best, node_rank(nesting->wanted.node));
}

/* Drops the nestings below a rank, oldest first, until the graph has only so many bytes. */
static void drop_below(struct model *model, enum node_rank least, size_t bytes)
{
	struct order_graph *graph = &model->order;
	size_t kept = 0;

	for (size_t i = 0; i < graph->count; i++) {
		struct nesting *nesting = graph->nestings[i];
		enum node_rank rank = nesting_rank(nesting);

		if (rank >= least || graph->bytes <= bytes) {
			graph->nestings[kept++] = nesting;
			continue;
		}
		graph->result.has_forgotten |= rank != NODE_ENDED;
		nesting_destroy(model, nesting);
	}
	graph->count = kept;
}

static void make_room(struct model *model)
{
	struct order_graph *graph = &model->order;
	size_t cap = model->config.max_bytes / CAP_DIVISOR;

	if (!cap || graph->bytes < graph->left_bytes + cap / 2 || graph->bytes < cap)
		return;
	order_search(graph, model->config.grouping);
	drop_below(model, NODE_ALIVE, 0);
	drop_below(model, NODE_KEPT, cap / 2);
	drop_below(model, NODE_KEPT + 1, cap * 3 / 2);
	graph->left_bytes = graph->bytes;
}

static void keep_node(struct order_graph *graph, struct order_node *node)
{
	if (node->is_kept || node->end_serial != UNKNOWN || graph->kept_count == KEPT_MAX)
		return;
	node->is_kept = true;
	graph->kept_count++;
}

static void keep_if_early(struct order_graph *graph, const struct nesting *nesting)
{
	place_id held_at = nesting->held[0].site;
	uintptr_t before = (uintptr_t)map_get(&graph->site_pairs, held_at, nesting->wanted.site);

	if (before == KEPT_PER_SITE_PAIR || graph->site_pairs.count == KEPT_MAX)
		return;
	map_put(&graph->site_pairs, held_at, nesting->wanted.site, (void *)(before + 1));
	keep_node(graph, nesting->wanted.node);
	for (uint32_t i = 0; i < nesting->held_count; i++)
		keep_node(graph, nesting->held[i].node);
}

static void nesting_add(struct model *model, struct thread *thread, struct order_step wanted,
			const struct order_step *held, uint32_t count)
{
	struct order_graph *graph = &model->order;
	uint64_t hash = hash_of_steps(held, count);

	if (!count || map_get(&graph->index, step_key(&wanted), hash))
		return;

	struct nesting *nesting = mem_alloc(1, sizeof(*nesting) + count * sizeof(*held));

	nesting->serial = ++graph->result.nestings;
	nesting->task = task_actor(thread->task);
	nesting->wanted = wanted;
	nesting->held_count = count;
	wanted.node->users++;
	for (uint32_t i = 0; i < count; i++) {
		nesting->held[i] = held[i];
		held[i].node->users++;
	}
	if (!thread->first_nesting || thread->nesting_gaps != model->gaps) {
		thread->first_nesting = nesting->serial;
		thread->nesting_gaps = model->gaps;
	}
	keep_if_early(graph, nesting);
	map_put(&graph->index, step_key(&wanted), hash, nesting);
	graph->nestings = mem_grow(graph->nestings, graph->count, sizeof(struct nesting *));
	graph->nestings[graph->count++] = nesting;
	count_bytes(model, nesting_bytes(nesting), 0);
	make_room(model);
}

static bool is_surely_held(const struct model *model, const struct hold *hold)
{
	return lock_is_counted(model, hold->lock) && !hold->lock->sparse && !hold_is_unsure(hold);
}

void order_on_call(struct model *model, const struct call *call)
{
	const struct hold *holds[ORDER_HOLDS_MAX];
	struct order_step held[ORDER_HOLDS_MAX];
	uint32_t count = 0, walked = 0;

	for (const struct hold *hold = LIST_FIRST(&call->thread->holds); hold;
	     hold = LIST_NEXT(hold, owner_link)) {
		/* Taking a lock again waits for nobody, or else is a deadlock already. */
		if (hold->lock == call->lock)
			return;
		if (++walked > HOLDS_WALKED_MAX) {
			model->order.result.is_cut = true;
			return;
		}
		if (is_surely_held(model, hold))
			holds[order_place(count++)] = hold;
	}
	count = MIN(count, ORDER_HOLDS_MAX);
	for (uint32_t i = 0; i < count; i++)
		held[i] = step_of(model, call->thread, holds[i]->lock, holds[i]->site,
				  holds[i]->is_read);

	struct order_step wanted =
		step_of(model, call->thread, call->lock, call->site, op_table[call->op].is_read);

	wanted.is_behind_writers = call->flags & EVENT_BEHIND_WRITERS;
	nesting_add(model, call->thread, wanted, held, count);
}

static void forget_told(struct model *model)
{
	while (model->order.told_count)
		node_release(model, model->order.told[--model->order.told_count].node);
}

void order_on_event(struct model *model, const struct event *event)
{
	struct order_graph *graph = &model->order;
	struct lock_ref ref = lock_ref_of(event);

	if (!model->config.check_order || !lock_type_has_holder(ref.type))
		return;

	struct thread *thread = thread_of(model, event);
	struct order_step step = step_of(model, thread, lock_use(model, thread, &ref), ref.site,
					 op_table[event->op].is_read);

	if (!(event->flags & EVENT_LOCK_TAKEN)) {
		step.is_behind_writers = event->flags & EVENT_BEHIND_WRITERS;
		nesting_add(model, thread, step, graph->told, graph->told_count);
		forget_told(model);
	} else if (graph->told_count < ORDER_HOLDS_MAX) {
		step.node->users++;
		graph->told[graph->told_count++] = step;
	}
}

/* That lock may be the common outer one which makes the thread's orders so far safe. */
void order_on_unseen_hold(struct model *model, struct thread *thread)
{
	struct order_graph *graph = &model->order;

	if (!thread->first_nesting || thread->nesting_gaps != model->gaps)
		return;
	for (size_t i = graph->count; i-- && graph->nestings[i]->serial >= thread->first_nesting;) {
		if (graph->nestings[i]->task.tid == thread->task->info.tid)
			nesting_void(graph, graph->nestings[i]);
	}
	thread->first_nesting = 0;
}

void order_destroy(struct model *model)
{
	struct order_graph *graph = &model->order;

	forget_told(model);
	for (size_t i = 0; i < graph->count; i++)
		nesting_destroy(model, graph->nestings[i]);
	for (size_t i = 0; i < graph->result.cycle_count; i++)
		free(graph->result.cycles[i].edges);
	free(graph->result.cycles);
	free(graph->nestings);
	map_clear(&graph->index, NULL);
	map_clear(&graph->heap, NULL);
	map_clear(&graph->site_pairs, NULL);
	map_clear(&graph->reported, NULL);
}
