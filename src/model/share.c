// SPDX-License-Identifier: GPL-2.0
#include "base/mem.h"
#include "model/state.h"

/* Up to this many, shares are searched one by one. */
#define FEW_SHARES 16

bool share_is_like(const struct share *a, const struct share *b)
{
	return a->task == b->task && a->site == b->site && a->is_read == b->is_read &&
	       activity_equal(&a->activity, &b->activity);
}

uint64_t share_hash(const struct share *share)
{
	const struct activity *activity = &share->activity;
	const uint64_t words[] = {
		share->task ? share->task->info.id : 0,
		(uint64_t)share->site << 32 | activity->cause << 1 | share->is_read,
		(uint64_t)activity->stack << 32 | activity->number,
		(uint64_t)activity->name << 32 | (uint32_t)activity->prio,
	};
	uint64_t hash = 0;

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		hash = (hash ^ hash >> 29 ^ words[i]) * UINT64_C(0x9e3779b97f4a7c15);
	return hash;
}

void shares_of_hold(const struct hold *hold, uint64_t from_ns, uint64_t to_ns, uint64_t total_ns,
		    void (*take)(void *context, const struct share *share), void *context)
{
	const struct thread *thread = hold->task ? hold->task->thread : NULL;
	struct share share = { .task = hold->task, .site = hold->site, .is_read = hold->is_read };
	uint64_t length_ns = to_ns - from_ns;
	uint64_t left_ns = total_ns;

	for (uint64_t n = thread ? thread->timeline.end : 0;
	     thread && n > thread->timeline.first && to_ns > from_ns;) {
		const struct phase *phase = timeline_phase(&thread->timeline, --n);

		if (phase->start_ns >= to_ns)
			continue;
		to_ns = MAX(phase->start_ns, from_ns);

		uint64_t earlier_ns = total_ns == length_ns
					      ? to_ns - from_ns
					      : (uint64_t)((unsigned __int128)(to_ns - from_ns) *
							   total_ns / length_ns);

		share.activity = phase->activity;
		share.ns = left_ns - earlier_ns;
		left_ns = earlier_ns;
		if (share.ns)
			take(context, &share);
	}
	share.activity = (struct activity){ .cause = CAUSE_UNKNOWN };
	share.ns = left_ns;
	if (share.ns)
		take(context, &share);
}

static struct share *shares_find(struct shares *shares, const struct share *like)
{
	for (uint32_t i = 0; i < MIN(shares->count, FEW_SHARES); i++) {
		if (share_is_like(&shares->items[i], like))
			return &shares->items[i];
	}
	if (shares->count < FEW_SHARES)
		return NULL;

	uint64_t hash = share_hash(like);
	uintptr_t number = (uintptr_t)map_get(&shares->index, hash, 0);

	if (number && share_is_like(&shares->items[number - 1], like))
		return &shares->items[number - 1];
	/* The caller is about to add it. */
	map_put(&shares->index, hash, 0, (void *)((uintptr_t)shares->count + 1));
	return NULL;
}

void shares_add(struct shares *shares, const struct share *share)
{
	if (!share->ns)
		return;

	struct share *same = shares_find(shares, share);

	if (same) {
		same->ns += share->ns;
		return;
	}
	if (shares->count == shares->capacity) {
		shares->capacity = shares->capacity ? shares->capacity * 2 : 4;
		shares->items = mem_resize(shares->items, shares->capacity, sizeof(*share));
	}
	shares->items[shares->count++] = *share;
}

static void take_share(void *shares, const struct share *share)
{
	shares_add(shares, share);
}

void shares_add_hold(struct shares *shares, const struct hold *hold, uint64_t from_ns,
		     uint64_t to_ns, uint64_t total_ns)
{
	shares_of_hold(hold, from_ns, to_ns, total_ns, take_share, shares);
}

void shares_fit(struct shares *shares, uint64_t total_ns)
{
	uint64_t sum_ns = 0;

	if (!shares->count)
		shares_add(shares,
			   &(struct share){ .ns = total_ns, .activity.cause = CAUSE_UNKNOWN });
	for (uint32_t i = 0; i < shares->count; i++)
		sum_ns += shares->items[i].ns;
	while (sum_ns != total_ns) {
		struct share *largest = &shares->items[0];

		for (uint32_t i = 1; i < shares->count; i++) {
			if (shares->items[i].ns > largest->ns)
				largest = &shares->items[i];
		}
		sum_ns -= largest->ns;
		largest->ns = sub_or_zero(total_ns, sum_ns);
		sum_ns += largest->ns;
	}
}

void shares_empty(struct shares *shares)
{
	shares->count = 0;
	if (shares->index.count)
		map_clear(&shares->index, NULL);
}

void shares_clear(struct shares *shares)
{
	shares_empty(shares);
	free(shares->items);
	*shares = (struct shares){ 0 };
}
