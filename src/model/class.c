// SPDX-License-Identifier: GPL-2.0
/*
 * Folding keeps the figures of classes exact in two ways. A folded lock is merged into a lock that
 * stands for its class. And one bit remembers its address, so that it returns to the same class,
 * and is not counted twice, if the program uses it again.
 */
#include "model/class.h"

#include "base/mem.h"
#include "model/state.h"

/* The memory cap allows one heir for this many of its bytes. */
#define CAP_BYTES_PER_HEIR 4096
#define SET_BITS 512

const struct lock_class lock_class_other = { "other", "other" };

/* The evicted locks, within one stretch of addresses, that have the same class. */
struct evicted_set {
	struct evicted_set *next;
	/* NULL for locks that were initialised and never used. */
	const struct lock_class *class;
	/* Where they were initialised, or 0. */
	place_id origin;
	uint64_t bits[SET_BITS / 64];
};

const struct lock_class *class_of_lock(const struct model *model, const struct lock *lock)
{
	struct grouping *grouping = model->config.grouping;
	const struct lock_info *info = &lock->info;
	const struct lock_class *class = lock->class;

	if (!grouping)
		return &lock_class_other;
	if (!class && info->name)
		class = grouping->class_of_variable(grouping, info->name, info->type);
	if (!class && !lock->initialised)
		class = takers_class(model, lock);
	return class ?: grouping->class_of_site(grouping, info->origin, info->type);
}

static struct lock *heir_for(struct model *model, const struct lock_class *class, bool uncounted)
{
	struct map *heirs = &model->folded.heirs;
	struct lock *heir = map_get(heirs, (uintptr_t) class, uncounted);

	if (heir)
		return heir;

	bool is_other = class == &lock_class_other;
	struct lock *other = is_other ? NULL : heir_for(model, &lock_class_other, uncounted);

	if (other && heirs->count >= model->config.max_bytes / CAP_BYTES_PER_HEIR)
		return other;
	heir = lock_create_other(model, uncounted);
	heir->class = class;
	heir->shown_as = other;
	map_put(heirs, (uintptr_t) class, uncounted, heir);
	return heir;
}

struct lock *class_heir(struct model *model, struct lock *lock)
{
	/* Its cells are about to go, and with them what tells its class. */
	lock->class = class_of_lock(model, lock);
	return heir_for(model, lock->class, lock->info.uncounted);
}

/* A lock's number among all that could lie in its address space. */
static uint64_t position_of(const struct lock *lock)
{
	bool is_one_word = lock->info.type == LOCK_SPIN || lock->info.type == LOCK_FUTEX;

	if (lock->info.shared)
		return lock->key[1];
	return lock->key[1] / (is_one_word ? sizeof(uint32_t) : sizeof(uint64_t));
}

void class_note_evicted(struct model *model, const struct lock *lock)
{
	struct folded_locks *folded = &model->folded;
	uint64_t position = position_of(lock);
	place_id origin = lock->initialised ? lock->info.origin : 0;
	struct evicted_set *first = map_get(&folded->evicted, lock->key[0], position / SET_BITS);
	struct evicted_set *set = first;

	if (map_get(&model->addresses, lock->key[0], lock->key[1]) != lock ||
	    (!origin && !lock->class))
		return;
	while (set && (set->class != lock->class || set->origin != origin))
		set = set->next;
	if (!set) {
		if (folded->evicted_bytes >= model->config.max_bytes / 4)
			return;
		set = mem_alloc(1, sizeof(*set));
		*set = (struct evicted_set){ first, lock->class, origin };
		map_put(&folded->evicted, lock->key[0], position / SET_BITS, set);
		folded->evicted_bytes +=
			sizeof(*set) + BLOCK_OVERHEAD + 2 * sizeof(struct map_slot);
	}
	set->bits[position % SET_BITS / 64] |= UINT64_C(1) << position % 64;
}

void class_recall_evicted(struct model *model, struct lock *lock)
{
	uint64_t position = position_of(lock);
	uint64_t bit = UINT64_C(1) << position % 64;
	struct evicted_set *set =
		map_get(&model->folded.evicted, lock->key[0], position / SET_BITS);

	while (set && !(set->bits[position % SET_BITS / 64] & bit))
		set = set->next;
	if (!set)
		return;
	set->bits[position % SET_BITS / 64] &= ~bit;
	lock->class = set->class;
	lock->lock_count = !set->class;
	lock->initialised = set->origin != 0;
	lock->info.origin = set->origin ?: lock->info.origin;
}

static void sets_destroy(void *first)
{
	for (struct evicted_set *set = first, *next; set; set = next) {
		next = set->next;
		free(set);
	}
}

void class_reset(struct folded_locks *folded)
{
	map_for_each(slot, &folded->evicted) {
		for (struct evicted_set *set = slot->value; set; set = set->next)
			set->class = NULL;
	}
}

void folded_locks_clear(struct folded_locks *folded)
{
	map_clear(&folded->heirs, NULL);
	map_clear(&folded->evicted, sets_destroy);
	folded->evicted_bytes = 0;
}
