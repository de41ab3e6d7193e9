// SPDX-License-Identifier: GPL-2.0
#include "source/kernel/ring.h"

#include <string.h>

#include "base/mem.h"

struct lost_record {
	struct perf_event_header header;
	uint64_t id;
	uint64_t count;
	struct ring_stamp stamp;
};

struct sample_record {
	struct perf_event_header header;
	struct ring_stamp stamp;
	uint32_t raw_size;
	uint8_t raw[];
};

/*
 * The kernel tells of a loss only in front of the next record that fits, and by then other CPUs'
 * later events would be delivered. So note here whether it can have run out of room. The head is
 * read after the tail is written: whatever was refused under the old tail lies before it.
 */
static void hand_back(struct ring *ring)
{
	uint64_t old_tail = ring->released;

	if (ring->current == old_tail) {
		ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
		return;
	}
	ring->released = ring->current;
	__atomic_store_n(&ring->control->data_tail, ring->released, __ATOMIC_SEQ_CST);
	ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_SEQ_CST);
	if (ring->head - old_tail + ring->largest + sizeof(struct lost_record) < ring->size)
		return;
	ring->gap.at = ring->head;
	ring->gap.until_ns = clock_now_ns();
	ring->gap.is_open = true;
	ring->gap.is_told = false;
}

static const struct perf_event_header *record_at(struct ring *ring, uint64_t position)
{
	size_t offset = position & (ring->size - 1);
	const struct perf_event_header *header = (const void *)(ring->data + offset);
	size_t first = ring->size - offset;

	if (header->size <= first)
		return header;
	if (!ring->whole)
		ring->whole = mem_alloc(1, UINT16_MAX);
	memcpy(ring->whole, header, first);
	memcpy((char *)ring->whole + first, ring->data, header->size - first);
	return ring->whole;
}

/* The entry keeps the time of the last record before the gap, so it comes right after that one. */
static bool take_loss(struct ring *ring, uint64_t count, uint64_t until_ns)
{
	struct ring_entry *entry = &ring->entry;

	entry->kind = ENTRY_LOSS;
	entry->has_stack = false;
	entry->lost_count = count;
	entry->lost_until_ns = until_ns;
	return true;
}

static bool take_lost_record(struct ring *ring, const struct lost_record *record)
{
	if (!ring->gap.is_open || ring->gap.at != ring->current)
		return take_loss(ring, record->count, record->stamp.time_ns);
	if (ring->gap.is_told)
		return take_loss(ring, record->count, 0);
	return take_loss(ring, record->count, MIN(ring->gap.until_ns, record->stamp.time_ns));
}

/* A thread that both inherited an event and was given its own writes each record twice. */
static bool is_duplicate(const struct ring *ring, const struct sample_record *record)
{
	const struct ring_stamp *last = &ring->last.stamp;

	if (record->stamp.id == last->id && record->stamp.time_ns != last->time_ns)
		return false;
	return record->stamp.tid == last->tid && record->header.size == ring->last.record_size &&
	       record->raw_size == ring->last.raw_size &&
	       !memcmp(record->raw, ring->last.raw, MIN(record->raw_size, sizeof(ring->last.raw)));
}

static void remember(struct ring *ring, const struct sample_record *record)
{
	ring->last.stamp = record->stamp;
	ring->last.record_size = record->header.size;
	ring->last.raw_size = record->raw_size;
	memcpy(ring->last.raw, record->raw, MIN(record->raw_size, sizeof(ring->last.raw)));
}

/*
 * The raw bytes are followed by the ABI, the registers, the room for the stack, its copy, and how
 * much of that is valid. A task without user registers has only the ABI and a room of 0.
 */
static bool read_stack(struct stack_sample *stack, const uint64_t *tail, size_t size)
{
	const uint64_t *room = tail + 1 + __builtin_popcountll(arch_perf_mask(arch_host));
	size_t fixed = (size_t)(room + 2 - tail) * sizeof(*tail);
	uint64_t valid;

	if (size < fixed || *tail != PERF_SAMPLE_REGS_ABI_64 || *room > size - fixed)
		return false;
	memcpy(&valid, (const char *)(room + 1) + *room, sizeof(valid));
	*stack = arch_perf_sample(arch_host, tail + 1);
	stack->bytes = room + 1;
	stack->size = MIN(valid, *room);
	return true;
}

static void set_stamp(struct ring_entry *entry, const struct ring_stamp *stamp)
{
	entry->input.time_ns = stamp->time_ns;
	entry->pid = stamp->pid;
	entry->tid = stamp->tid;
}

static bool take_sample(struct ring *ring, const struct sample_record *record)
{
	struct ring_entry *entry = &ring->entry;
	size_t used = offsetof(struct sample_record, raw) + record->raw_size;

	if (used > record->header.size)
		return false;
	if (is_duplicate(ring, record)) {
		ring->duplicates++;
		return false;
	}
	remember(ring, record);
	set_stamp(entry, &record->stamp);
	entry->kind = ENTRY_TRACE;
	entry->data = record->raw;
	entry->size = record->raw_size;
	entry->has_stack = read_stack(&entry->stack, (const void *)(record->raw + record->raw_size),
				      record->header.size - used);
	return true;
}

static bool take_side_band(struct ring *ring, const struct perf_event_header *header)
{
	struct ring_entry *entry = &ring->entry;

	entry->kind = ENTRY_SIDE_BAND;
	entry->has_stack = false;
	entry->data = header;
	entry->size = header->size - sizeof(struct ring_stamp);
	set_stamp(entry, (const void *)((const char *)header + entry->size));
	return true;
}

static bool take(struct ring *ring, const struct perf_event_header *header)
{
	if (header->size < sizeof(*header) + sizeof(struct ring_stamp))
		return false;
	if (header->type == PERF_RECORD_SAMPLE)
		return take_sample(ring, (const void *)header);
	if (header->type == PERF_RECORD_LOST)
		return take_lost_record(ring, (const void *)header);
	return take_side_band(ring, header);
}

static bool take_open_gap(struct ring *ring)
{
	if (!ring->gap.is_open || ring->gap.is_told || ring->gap.at != ring->current)
		return false;
	ring->gap.is_told = true;
	return take_loss(ring, 0, ring->gap.until_ns);
}

static bool ring_step(struct merge_input *input)
{
	struct ring *ring = container_of(input, struct ring, entry.input);

	for (;;) {
		ring->current = ring->next;
		if (ring->current == ring->head || ring->current - ring->released >= ring->size / 8)
			hand_back(ring);
		if (ring->current == ring->head)
			return take_open_gap(ring);

		const struct perf_event_header *header = record_at(ring, ring->current);

		ring->next = header->size ? ring->current + header->size : ring->head;
		if (take(ring, header)) {
			input->is_slow = ring->entry.has_stack || ring->entry.kind != ENTRY_TRACE;
			return true;
		}
	}
}

static void ring_release(struct merge_input *input)
{
	hand_back(container_of(input, struct ring, entry.input));
}

static bool ring_is_pressed(struct merge_input *input)
{
	const struct ring *ring = container_of(input, struct ring, entry.input);

	return __atomic_load_n(&ring->control->data_head, __ATOMIC_RELAXED) - ring->released >
	       ring->size / RING_PRESSED_SHARE;
}

static const struct merge_input_ops ring_ops = {
	.step = ring_step,
	.release = ring_release,
	.is_pressed = ring_is_pressed,
};

void ring_init(struct ring *ring, struct perf_event_mmap_page *control, const void *data,
	       size_t size)
{
	*ring = (struct ring){
		.entry = { .input.ops = &ring_ops, .has_task = true },
		.control = control,
		.data = data,
		.size = size,
	};
}

void ring_clear(struct ring *ring)
{
	free(ring->whole);
	ring->whole = NULL;
}
