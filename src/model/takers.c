// SPDX-License-Identifier: GPL-2.0
/*
 * Several sites take the locks of one kind, and which of them were seen at any one lock is chance,
 * above all where only waits are seen. So sites are weighed over all such locks together. Each lock
 * picks the first by name of its weightiest sites. Then a site whose takings are mostly at locks
 * that picked another site gives way to that one.
 */
#include "model/takers.h"

#include <string.h>

#include "base/mem.h"
#include "model/state.h"

/* A site that is this many times rarer than another, at one lock or at all, does not decide. */
#define RARE_AT_LOCK_RATIO 16
#define RARE_OVERALL_RATIO 3

struct taker {
	uint64_t takings;
	/* The class that it gives way to, or NULL. */
	const struct lock_class *leader;
};

static uint64_t takings(const struct cell *cell)
{
	if (!cell->site)
		return 0;
	return MAX(cell->counts[COUNT_ATTEMPTS], cell->waits ? cell->waits->wait.count : 0);
}

static const struct lock_class *class_at(const struct model *model, const struct lock *lock,
					 const struct cell *cell)
{
	struct grouping *grouping = model->config.grouping;

	return grouping->class_of_site(grouping, cell->site, lock->info.type);
}

static struct taker *taker_of(const struct model *model, const struct lock_class *class)
{
	return map_get(&model->takers.sites, (uintptr_t) class, 0);
}

static uint64_t weight_of(const struct model *model, const struct lock_class *class)
{
	const struct taker *taker = taker_of(model, class);

	return taker ? taker->takings : 0;
}

static const struct lock_class *pick(const struct model *model, const struct lock *lock)
{
	const struct lock_class *first = NULL;
	uint64_t most = 1, heaviest = 0;

	for (const struct cell *cell = lock->cells; cell; cell = cell->next)
		most = MAX(most, takings(cell));
	for (const struct cell *cell = lock->cells; cell; cell = cell->next)
		if (takings(cell) * RARE_AT_LOCK_RATIO >= most)
			heaviest = MAX(heaviest, weight_of(model, class_at(model, lock, cell)));
	for (const struct cell *cell = lock->cells; cell; cell = cell->next) {
		if (takings(cell) * RARE_AT_LOCK_RATIO < most)
			continue;

		const struct lock_class *class = class_at(model, lock, cell);

		if (weight_of(model, class) * RARE_OVERALL_RATIO >= heaviest &&
		    (!first || (class != first && strcmp(class->key, first->key) < 0)))
			first = class;
	}
	return first;
}

static bool goes_by_takers(const struct model *model, const struct lock *lock)
{
	struct grouping *grouping = model->config.grouping;

	return !lock->class && !lock->initialised &&
	       !(lock->info.name &&
		 grouping->class_of_variable(grouping, lock->info.name, lock->info.type));
}

static void weigh(struct model *model, const struct lock *lock)
{
	for (const struct cell *cell = lock->cells; cell; cell = cell->next) {
		if (!takings(cell))
			continue;

		const struct lock_class *class = class_at(model, lock, cell);

		if (!taker_of(model, class))
			map_put(&model->takers.sites, (uintptr_t) class, 0,
				mem_alloc(1, sizeof(struct taker)));
		taker_of(model, class)->takings += takings(cell);
	}
}

/* `votes` has, for a site and a pick, the site's takings at the locks with that pick. */
static void vote(struct model *model, const struct lock *lock, struct map *votes)
{
	const struct lock_class *picked = pick(model, lock);

	for (const struct cell *cell = lock->cells; cell; cell = cell->next) {
		if (!takings(cell))
			continue;

		const struct lock_class *class = class_at(model, lock, cell);
		struct taker *taker = taker_of(model, class);
		uint64_t count = (uintptr_t)map_get(votes, (uintptr_t) class, (uintptr_t)picked) +
				 takings(cell);

		map_put(votes, (uintptr_t) class, (uintptr_t)picked, (void *)(uintptr_t)count);
		if (count > taker->takings / 2)
			taker->leader = picked;
	}
}

static void sum_takers(struct model *model)
{
	struct map votes = { 0 };

	takers_clear(&model->takers);
	model->takers.events = model->quality.events;
	for (size_t i = 0; i < model->lock_count; i++)
		if (goes_by_takers(model, model->locks[i]))
			weigh(model, model->locks[i]);
	for (size_t i = 0; i < model->lock_count; i++)
		if (goes_by_takers(model, model->locks[i]))
			vote(model, model->locks[i], &votes);
	map_clear(&votes, NULL);
}

const struct lock_class *takers_class(const struct model *model, const struct lock *lock)
{
	/* The sums are only a cache of what the cells say. */
	if (model->takers.events != model->quality.events)
		sum_takers((struct model *)model);

	const struct lock_class *picked = pick(model, lock);
	const struct taker *taker = taker_of(model, picked);

	return taker && taker->leader ? taker->leader : picked;
}

void takers_clear(struct takers *takers)
{
	map_clear(&takers->sites, free);
	takers->events = 0;
}
