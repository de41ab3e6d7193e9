// SPDX-License-Identifier: GPL-2.0
#include "source/filter/cpu_ring.h"

static struct cpu_ring *ring_of(struct merge_input *input)
{
	return container_of(input, struct cpu_ring, entry.input);
}

static void cpu_ring_release(struct merge_input *input)
{
	struct cpu_ring *ring = ring_of(input);

	if (ring->released != ring->current)
		__atomic_store_n(&ring->control->tail, ring->current, __ATOMIC_RELEASE);
	ring->released = ring->current;
}

/* The entry keeps the time of the last record before the gap, so it comes right after that one. */
static bool take_loss(struct cpu_ring *ring, uint32_t lost, uint64_t until_ns)
{
	ring->entry.kind = ENTRY_LOSS;
	ring->entry.lost_count = lost - ring->told_lost;
	ring->entry.lost_until_ns = until_ns;
	ring->told_lost = lost;
	return true;
}

static bool is_untold(const struct cpu_ring *ring, uint32_t lost)
{
	return (int32_t)(lost - ring->told_lost) > 0;
}

static const struct filter_record *record_at(const struct cpu_ring *ring, uint64_t position)
{
	size_t at = position & (ring->bytes - 1);

	return (const void *)(ring->chunks + at / FILTER_CHUNK_BYTES * ring->chunk_stride +
			      at % FILTER_CHUNK_BYTES);
}

static size_t size_of(const struct filter_record *record)
{
	return MAX(record->size, FILTER_EXIT_BYTES);
}

const struct filter_record *cpu_ring_preview_copy(struct cpu_ring *ring)
{
	uint64_t head = __atomic_load_n(&ring->control->head, __ATOMIC_ACQUIRE);
	uint64_t last_copy = __atomic_load_n(&ring->control->last_copy, __ATOMIC_RELAXED);

	ring->previewed = MAX(ring->previewed, ring->current);
	while (ring->previewed < head && ring->previewed <= last_copy) {
		const struct filter_record *record = record_at(ring, ring->previewed);

		ring->previewed += size_of(record);
		if (record->stack == FILTER_STACK_COPIED)
			return record;
	}
	return NULL;
}

static bool cpu_ring_step(struct merge_input *input)
{
	struct cpu_ring *ring = ring_of(input);

	ring->current = ring->next;
	if (ring->current == ring->head || ring->current - ring->released >= ring->bytes / 8)
		cpu_ring_release(input);
	if (ring->current == ring->head) {
		/* In this order, so that what is found lost came after all the records. */
		uint32_t lost = __atomic_load_n(&ring->control->lost, __ATOMIC_ACQUIRE);

		ring->head = __atomic_load_n(&ring->control->head, __ATOMIC_ACQUIRE);
		if (ring->current == ring->head)
			return is_untold(ring, lost) && take_loss(ring, lost, clock_now_ns());
	}

	const struct filter_record *record = record_at(ring, ring->current);

	if (is_untold(ring, record->lost))
		return take_loss(ring, record->lost, record->time_ns);
	ring->next = MIN(ring->current + size_of(record), ring->head);
	input->time_ns = record->time_ns;
	input->is_slow = record->stack == FILTER_STACK_COPIED;
	ring->entry.kind = ENTRY_TRACE;
	ring->entry.pid = record->pid;
	ring->entry.tid = record->tid;
	ring->entry.data = record;
	ring->entry.size = record->size;
	return true;
}

size_t cpu_ring_unread(const struct cpu_ring *ring)
{
	return __atomic_load_n(&ring->control->head, __ATOMIC_RELAXED) - ring->released;
}

static bool cpu_ring_is_pressed(struct merge_input *input)
{
	const struct cpu_ring *ring = ring_of(input);

	return cpu_ring_unread(ring) > ring->bytes / RING_PRESSED_SHARE;
}

void cpu_ring_init(struct cpu_ring *ring, struct filter_ring *control, const void *chunks,
		   size_t chunk_stride)
{
	static const struct merge_input_ops ops = { cpu_ring_step, cpu_ring_release,
						    cpu_ring_is_pressed };

	*ring = (struct cpu_ring){ { .input.ops = &ops, .has_task = true, .is_filtered = true },
				   control,
				   chunks,
				   control->bytes,
				   chunk_stride };
}
