// SPDX-License-Identifier: GPL-2.0
#include "source/stream/merge.h"

#include "base/mem.h"

/* The clock is read after this many plain entries. A slow one counts for several. */
#define CLOCK_EVERY 64
#define SLOW_ENTRY 16

void merge_add(struct merge *merge, struct merge_input *input, merge_handler *handle, void *context)
{
	input->handle = handle;
	input->context = context;
	merge->inputs = mem_grow(merge->inputs, merge->count, sizeof(struct merge_input *));
	merge->inputs[merge->count++] = input;
}

static bool has_no_more(struct merge_input *input)
{
	(void)input;
	return false;
}

void merge_add_moment(struct merge *merge, struct merge_input *input, uint64_t time_ns,
		      merge_handler *handle, void *context)
{
	static const struct merge_input_ops ops = { .step = has_no_more };

	*input = (struct merge_input){ &ops, .has_entry = true, .time_ns = time_ns };
	merge_add(merge, input, handle, context);
}

void merge_clear(struct merge *merge)
{
	free(merge->inputs);
	heap_clear(&merge->due);
	*merge = (struct merge){ .now_ns = merge->now_ns };
}

bool merge_is_pressed(struct merge *merge)
{
	bool is_pressed = false;

	for (size_t i = 0; i < merge->count; i++) {
		struct merge_input *input = merge->inputs[i];

		is_pressed |= input->ops->is_pressed && input->ops->is_pressed(input);
	}
	return is_pressed;
}

static bool is_due(const struct merge_input *input, uint64_t watermark_ns)
{
	return input->has_entry && input->time_ns <= watermark_ns;
}

/* An input that is empty now can only get entries from after the watermark, so it sits out. */
static void gather(struct merge *merge, uint64_t watermark_ns)
{
	merge->due.count = 0;
	for (size_t i = 0; i < merge->count; i++) {
		struct merge_input *input = merge->inputs[i];

		if (!input->has_entry)
			input->has_entry = input->ops->step(input);
		if (is_due(input, watermark_ns))
			heap_push(&merge->due, (struct heap_entry){ input->time_ns, i, input });
	}
}

bool merge_round(struct merge *merge, uint64_t watermark_ns, uint64_t deadline_ns)
{
	gather(merge, watermark_ns);
	for (unsigned int work = 0; merge->due.count;) {
		struct merge_input *input = merge->due.entries[0].item;

		if (work >= CLOCK_EVERY) {
			if (clock_now_ns() >= deadline_ns)
				break;
			work = 0;
		}
		work += input->is_slow ? SLOW_ENTRY : 1;
		merge->now_ns = MAX(merge->now_ns, input->time_ns);
		input->handle(input->context, input);
		input->has_entry = input->ops->step(input);
		if (is_due(input, watermark_ns))
			heap_update_top(&merge->due, input->time_ns);
		else
			heap_pop(&merge->due);
	}
	for (size_t i = 0; i < merge->count; i++) {
		if (merge->inputs[i]->ops->release)
			merge->inputs[i]->ops->release(merge->inputs[i]);
	}
	if (!merge->due.count)
		merge->now_ns = MAX(merge->now_ns, watermark_ns);
	return !merge->due.count;
}
