// SPDX-License-Identifier: GPL-2.0
/*
 * A lock such as a std::mutex is never initialised or destroyed by a call, so only the freeing of
 * its memory tells it from the next one at its address. This finds the graph's locks in a block.
 */
#include "base/mem.h"
#include "model/state.h"

#define GRANULE_SHIFT 9

static uint64_t granule_of(const struct order_node *node)
{
	return node->info.address >> GRANULE_SHIFT;
}

void order_heap_add(struct order_graph *graph, struct lock *lock, uint64_t image)
{
	struct order_node *node = lock->order_node;

	if (lock->info.name || lock->info.shared || lock->info.on_stack)
		return;
	node->image = image;
	node->neighbour = map_get(&graph->heap, image, granule_of(node));
	map_put(&graph->heap, image, granule_of(node), lock);
}

void order_heap_remove(struct order_graph *graph, const struct lock *lock)
{
	const struct order_node *node = lock->order_node;
	struct lock *before = map_get(&graph->heap, node->image, granule_of(node));

	if (before == lock && node->neighbour) {
		map_put(&graph->heap, node->image, granule_of(node), node->neighbour);
	} else if (before == lock) {
		map_remove(&graph->heap, node->image, granule_of(node));
	} else {
		while (before && before->order_node->neighbour != lock)
			before = before->order_node->neighbour;
		if (before)
			before->order_node->neighbour = node->neighbour;
	}
}

static void end_locks_from(struct model *model, struct lock *lock, const struct lock_event *block)
{
	for (struct lock *next; lock; lock = next) {
		next = lock->order_node->neighbour;
		if (lock->info.address - block->address < block->size) {
			order_end_lock(model, lock);
			lock->was_freed = true;
		}
	}
}

/* For a block with more granules than the graph has. */
static void end_locks_by_search(struct model *model, uint64_t image, const struct lock_event *block)
{
	AUTO_FREE struct lock **firsts = mem_alloc(model->order.heap.count, sizeof(struct lock *));
	size_t count = 0;

	map_for_each(slot, &model->order.heap) {
		if (slot->a == image)
			firsts[count++] = slot->value;
	}
	while (count)
		end_locks_from(model, firsts[--count], block);
}

void order_on_free(struct model *model, const struct thread *thread, const struct lock_event *block)
{
	const struct map *heap = &model->order.heap;
	uint64_t image = thread->task->process->image;
	uint64_t first = block->address >> GRANULE_SHIFT;
	uint64_t count = (block->size >> GRANULE_SHIFT) + 2;

	if (!heap->count)
		return;
	if (count > heap->capacity) {
		end_locks_by_search(model, image, block);
		return;
	}
	for (uint64_t i = 0; i < count; i++)
		end_locks_from(model, map_get(heap, image, first + i), block);
}
