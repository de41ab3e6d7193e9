// SPDX-License-Identifier: GPL-2.0
/*
 * A wait is known to be the longest only at its end, when any number of others have passed. So the
 * latest spans are kept in one ring for each order of length, and short ones cannot push long ones
 * out. An excerpt takes the rings from the longest down, for as long as they reach back far enough.
 */
#include "view/html/excerpt.h"

#include "base/mem.h"
#include "model/record.h"

#define RING_SPANS 4096
/* Ring n has the spans from 4^n nanoseconds on, and the first ring those of no length too. */
#define RING_COUNT 32

struct recent_spans {
	struct kept_span *spans;
	/* How many it has ever been given. */
	size_t count;
	/* The latest end of those that were pushed out. */
	uint64_t dropped_until_ns;
};

struct excerpt *excerpt_create(void)
{
	struct excerpt *excerpt = mem_alloc(1, sizeof(*excerpt));

	excerpt->recent = mem_alloc(RING_COUNT, sizeof(*excerpt->recent));
	excerpt->spans = mem_alloc(EXCERPT_SPANS_MAX, sizeof(*excerpt->spans));
	return excerpt;
}

void excerpt_destroy(struct excerpt *excerpt)
{
	if (!excerpt)
		return;
	for (size_t i = 0; i < RING_COUNT; i++)
		free(excerpt->recent[i].spans);
	free(excerpt->recent);
	free(excerpt->spans);
	free(excerpt);
}

static uint64_t length_of(const struct kept_span *span)
{
	return sub_or_zero(span->end_ns, span->start_ns);
}

static bool belongs(const struct excerpt *excerpt, const struct kept_span *span)
{
	return span->end_ns >= excerpt->from_ns && span->start_ns <= excerpt->to_ns &&
	       length_of(span) >= excerpt->shortest_ns;
}

/* Leaves out the shortest spans, until there is room for one more. */
static void make_room(struct excerpt *excerpt)
{
	while (excerpt->count == EXCERPT_SPANS_MAX) {
		size_t kept = 0;

		excerpt->shortest_ns = MAX(2 * excerpt->shortest_ns, 1);
		for (size_t i = 0; i < excerpt->count; i++)
			if (belongs(excerpt, &excerpt->spans[i]))
				excerpt->spans[kept++] = excerpt->spans[i];
		excerpt->count = kept;
	}
}

static void offer(struct excerpt *excerpt, const struct kept_span *span)
{
	if (belongs(excerpt, span))
		make_room(excerpt);
	if (belongs(excerpt, span))
		excerpt->spans[excerpt->count++] = *span;
}

static void take(struct excerpt *excerpt)
{
	excerpt->count = 0;
	excerpt->shortest_ns = 0;
	excerpt->is_taken = true;
	for (size_t n = RING_COUNT; n-- > 0;) {
		const struct recent_spans *ring = &excerpt->recent[n];

		if (ring->count > RING_SPANS && ring->dropped_until_ns >= excerpt->from_ns) {
			excerpt->shortest_ns = MAX(excerpt->shortest_ns, UINT64_C(4) << 2 * n);
			return;
		}
		for (size_t i = 0; i < MIN(ring->count, RING_SPANS); i++)
			offer(excerpt, &ring->spans[i]);
	}
}

static void keep(struct excerpt *excerpt, const struct kept_span *span)
{
	struct recent_spans *ring =
		&excerpt->recent[(63 - __builtin_clzll(length_of(span) | 1)) / 2];

	if (!ring->spans)
		ring->spans = mem_alloc(RING_SPANS, sizeof(*ring->spans));

	struct kept_span *slot = &ring->spans[ring->count++ % RING_SPANS];

	ring->dropped_until_ns = MAX(ring->dropped_until_ns, slot->end_ns);
	*slot = *span;
}

/* A wait on a condition may well be idleness, so any wait for a lock with a holder outranks it. */
static bool is_longer(const struct kept_span *wait, const struct kept_span *longest)
{
	bool has_holder = lock_type_has_holder(wait->lock.type);

	if (!longest->lock.id)
		return true;
	if (has_holder != lock_type_has_holder(longest->lock.type))
		return has_holder;
	return wait->duration_ns > longest->duration_ns;
}

static void add(struct excerpt *excerpt, const struct kept_span *span)
{
	if (!span->is_hold && is_longer(span, &excerpt->longest)) {
		uint64_t margin_ns = length_of(span) / 3 + 1;

		excerpt->longest = *span;
		excerpt->from_ns = sub_or_zero(span->start_ns, margin_ns);
		excerpt->to_ns = span->end_ns + margin_ns;
		excerpt->is_taken = false;
	}
	/* Not at once, since each wait in a queue may be longer than the one before. */
	if (excerpt->longest.lock.id && !excerpt->is_taken && span->end_ns > excerpt->to_ns)
		take(excerpt);
	if (excerpt->is_taken)
		offer(excerpt, span);
	keep(excerpt, span);
}

void excerpt_add(struct excerpt *excerpt, const struct span *span)
{
	add(excerpt, &(struct kept_span){ .lock = *span->lock,
					  .start_ns = span->start_ns,
					  .end_ns = span->end_ns,
					  .duration_ns = span->duration_ns,
					  .woken_ns = span->woken_ns,
					  .tid = span->task->tid,
					  .waker_tid = span->waker_tid,
					  .comm = span->task->comm,
					  .site = span->site,
					  .is_hold = span->is_hold,
					  .is_read = span->is_read,
					  .failed = span->failed });
}

void excerpt_finish(struct excerpt *excerpt, const struct model *model)
{
	AUTO_FREE struct open_span *spans = NULL;
	size_t count = open_spans_list(model, 0, &spans);
	uint64_t now_ns = model_now_ns(model);

	for (const struct open_span *span = spans; span && span < spans + count; span++)
		if (span->selected && span->since_ns && !span->is_awake)
			add(excerpt,
			    &(struct kept_span){ .lock = *span->lock,
						 .start_ns = span->since_ns,
						 .end_ns = now_ns,
						 .duration_ns = sub_or_zero(now_ns, span->since_ns),
						 .tid = span->task.tid,
						 .comm = span->task.comm,
						 .site = span->site,
						 .is_hold = span->is_hold,
						 .is_read = span->is_read,
						 .is_open = true });
	if (!excerpt->longest.lock.id)
		return;
	if (!excerpt->is_taken)
		take(excerpt);
	excerpt->from_ns = MAX(excerpt->from_ns, MIN(model_config(model)->stream.start_ns,
						     excerpt->longest.start_ns));
	excerpt->to_ns = MIN(excerpt->to_ns, MAX(now_ns, excerpt->longest.end_ns));
}
