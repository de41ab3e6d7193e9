// SPDX-License-Identifier: GPL-2.0
#include "source/live/merge.h"

#include "base/mem.h"

/* Plain entries between two looks at the clock. One that is unwound or mapped counts for many. */
#define CLOCK_EVERY 64
#define DEAR_ENTRY 16

void merge_add(struct merge *merge, struct reader *reader)
{
	merge->readers = mem_grow(merge->readers, merge->count, sizeof(struct reader *));
	merge->heap = mem_grow(merge->heap, merge->count, sizeof(struct reader *));
	merge->readers[merge->count++] = reader;
}

void merge_clear(struct merge *merge)
{
	free(merge->readers);
	free(merge->heap);
	*merge = (struct merge){ .now_ns = merge->now_ns };
}

bool merge_is_pressed(struct merge *merge)
{
	bool pressed = false;

	for (size_t i = 0; i < merge->count; i++)
		pressed |= merge->readers[i]->ops->is_pressed(merge->readers[i]);
	return pressed;
}

static void sift_down(struct reader **heap, size_t count, size_t at)
{
	struct reader *moving = heap[at];

	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		if (child + 1 < count &&
		    heap[child + 1]->entry.time_ns < heap[child]->entry.time_ns)
			child++;
		if (moving->entry.time_ns <= heap[child]->entry.time_ns)
			break;
		heap[at] = heap[child];
	}
	heap[at] = moving;
}

static bool is_due(const struct reader *reader, uint64_t watermark_ns)
{
	return reader->has_entry && reader->entry.time_ns <= watermark_ns;
}

/* A ring that is empty now can only get entries from after the watermark: it sits this round out.
 */
static size_t gather(struct merge *merge, uint64_t watermark_ns)
{
	size_t count = 0;

	for (size_t i = 0; i < merge->count; i++) {
		struct reader *reader = merge->readers[i];

		if (!reader->has_entry)
			reader->has_entry = reader->ops->step(reader);
		if (is_due(reader, watermark_ns))
			merge->heap[count++] = reader;
	}
	for (size_t at = count / 2; at-- > 0;)
		sift_down(merge->heap, count, at);
	return count;
}

bool merge_round(struct merge *merge, uint64_t watermark_ns, uint64_t deadline_ns,
		 void (*handle)(void *context, const struct ring_entry *entry), void *context)
{
	size_t count = gather(merge, watermark_ns);

	for (unsigned int work = 0; count;) {
		struct reader *reader = merge->heap[0];
		const struct ring_entry *entry = &reader->entry;

		if (work >= CLOCK_EVERY) {
			if (clock_now_ns() >= deadline_ns)
				break;
			work = 0;
		}
		work += entry->has_stack || entry->kind != ENTRY_TRACE ? DEAR_ENTRY : 1;
		merge->now_ns = MAX(merge->now_ns, entry->time_ns);
		handle(context, entry);
		reader->has_entry = reader->ops->step(reader);
		if (!is_due(reader, watermark_ns))
			merge->heap[0] = merge->heap[--count];
		sift_down(merge->heap, count, 0);
	}
	for (size_t i = 0; i < merge->count; i++) {
		if (merge->readers[i]->ops->release)
			merge->readers[i]->ops->release(merge->readers[i]);
	}
	if (!count)
		merge->now_ns = MAX(merge->now_ns, watermark_ns);
	return !count;
}
