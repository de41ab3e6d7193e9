// SPDX-License-Identifier: GPL-2.0
#include "analysis/repeats.h"

#include "base/mem.h"

static struct hit_pattern pattern_of(const struct model *model, const struct explanation *hit)
{
	struct grouping *grouping = model_config(model)->grouping;
	const struct record *record = hit->record;
	place_id site = record->holding_count ? record->holdings[0].site : 0;

	return (struct hit_pattern){
		.trigger = hit->trigger,
		.verdict = hit->verdict,
		.class = model_lock_class(model, record->lock.id),
		.holder_site = grouping && site ? grouping->same_line(grouping, site) : site,
		.is_caused_by_splat = hit->is_caused_by_splat,
	};
}

static struct hit_pattern *pattern_use(struct repeats *repeats, struct hit_pattern like)
{
	uint64_t kind = (uint64_t)like.holder_site << 32 | like.is_caused_by_splat << 24 |
			like.trigger << 16 | like.verdict;
	size_t number = (uintptr_t)map_get(&repeats->numbers, (uintptr_t)like.class, kind);

	if (number || repeats->count > PATTERNS_MAX)
		return &repeats->patterns[(number ?: repeats->count) - 1];
	if (repeats->count == PATTERNS_MAX)
		like = (struct hit_pattern){ .class = &lock_class_other };
	else
		map_put(&repeats->numbers, (uintptr_t)like.class, kind,
			(void *)(repeats->count + 1));
	like.number = (uint32_t)repeats->count + 1;
	repeats->patterns = mem_grow(repeats->patterns, repeats->count, sizeof(like));
	repeats->patterns[repeats->count] = like;
	return &repeats->patterns[repeats->count++];
}

void repeats_add(struct repeats *repeats, const struct model *model, struct explanation *hit)
{
	struct hit_pattern *pattern = pattern_use(repeats, pattern_of(model, hit));

	repeats->hit_count++;
	pattern->total_ns += hit->record->duration_ns;
	pattern->max_ns = MAX(pattern->max_ns, hit->record->duration_ns);
	hit->pattern = pattern->number;
	hit->occurrence = ++pattern->count;
}

static int compare_patterns(const void *left, const void *right)
{
	const struct hit_pattern *a = left;
	const struct hit_pattern *b = right;

	if (a->total_ns == b->total_ns)
		return (int)a->number - (int)b->number;
	return a->total_ns > b->total_ns ? -1 : 1;
}

struct hit_pattern *repeats_rank(const struct repeats *repeats)
{
	struct hit_pattern *ranked = mem_copy(repeats->patterns, repeats->count, sizeof(*ranked));

	qsort(ranked, repeats->count, sizeof(*ranked), compare_patterns);
	return ranked;
}

void repeats_clear(struct repeats *repeats)
{
	free(repeats->patterns);
	map_clear(&repeats->numbers, NULL);
	*repeats = (struct repeats){ 0 };
}
