// SPDX-License-Identifier: GPL-2.0
#include "base/mem.h"
#include "model/state.h"

struct key {
	uint64_t space;
	uint64_t address;
};

/* The type is part of the key: memory is reused for another kind of lock without a call. A lock
 * with no address goes by its name. */
static struct key key_of(const struct thread *thread, const struct lock_ref *ref)
{
	if (ref->shared)
		return (struct key){ ref->type, ref->shared };
	return (struct key){ thread->task->process->image * LOCK_TYPE_COUNT + ref->type,
			     ref->address ?: ref->name };
}

struct lock *lock_find(const struct model *model, const struct thread *thread,
		       const struct lock_ref *ref)
{
	struct key key = key_of(thread, ref);

	return map_get(&model->addresses, key.space, key.address);
}

bool lock_name_is_stack(const struct model *model, place_id name)
{
	struct grouping *grouping = model->config.grouping;

	return name && grouping && grouping->is_stack(grouping, name);
}

static struct lock *lock_alloc(struct model *model)
{
	struct lock *lock = mem_alloc(1, sizeof(*lock));

	TAILQ_INIT(&lock->queue);
	TAILQ_INIT(&lock->writers);
	lock->sure_at = model->gaps;
	model->bytes += LOCK_BYTES;
	return lock;
}

static struct lock *lock_create(struct model *model, const struct thread *thread,
				const struct lock_ref *ref)
{
	struct lock *lock = lock_alloc(model);
	struct key key = key_of(thread, ref);
	bool on_stack = lock_name_is_stack(model, ref->name);

	lock->last_name = ref->name;
	lock->info = (struct lock_info){
		.address = ref->address,
		.pid = thread->task->info.pid,
		.name = on_stack ? 0 : ref->name,
		.on_stack = on_stack,
		.origin = ref->site,
		.type = (uint8_t)ref->type,
		.shared = ref->shared != 0,
	};
	lock->key[0] = key.space;
	lock->key[1] = key.address;
	lock->lock_count = 1;
	map_put(&model->addresses, key.space, key.address, lock);
	class_recall_evicted(model, lock);
	return lock;
}

static void lock_unmap(struct model *model, const struct lock *lock)
{
	if (map_get(&model->addresses, lock->key[0], lock->key[1]) == lock)
		map_remove(&model->addresses, lock->key[0], lock->key[1]);
}

void lock_destroy(struct model *model, struct lock *lock)
{
	lock_unmap(model, lock);
	order_end_lock(model, lock);
	record_keep(model, &lock->worst, NULL);
	model->bytes -= LOCK_BYTES;
	free(lock);
}

static void lock_list(struct model *model, struct lock *lock)
{
	lock->info.id = ++model->last_id;
	model->locks = mem_grow(model->locks, model->lock_count, sizeof(struct lock *));
	model->locks[model->lock_count++] = lock;
}

static bool is_followed(const struct model *model, enum lock_type type)
{
	/* A lock that the filters leave out can still be why another is held. */
	return lock_type_has_holder(type) || (model->config.types & LOCK_TYPE_BIT(type));
}

static bool is_wanted(const struct model *model, const struct lock *lock)
{
	const struct model_config *config = &model->config;

	return (config->types & LOCK_TYPE_BIT(lock->info.type)) &&
	       (!config->wants_lock || config->wants_lock(config->context, &lock->info));
}

static void lock_end_life(struct model *model, struct lock *lock)
{
	if (!lock->info.id) {
		lock_destroy(model, lock);
		return;
	}
	holds_displace(model, lock, false);
	order_end_lock(model, lock);
	lock_unmap(model, lock);
}

/* Returns NULL if the lock is gone: a library was unloaded, and another has taken its address. */
static struct lock *take_name(struct model *model, struct lock *lock, place_id name)
{
	struct grouping *grouping = model->config.grouping;

	lock->last_name = name;
	lock->info.on_stack |= !lock->info.name && lock_name_is_stack(model, name);
	if (!grouping || !lock->info.name || !TAILQ_EMPTY(&lock->queue) ||
	    !grouping->variables_differ(grouping, lock->info.name, name))
		return lock;
	lock_end_life(model, lock);
	return NULL;
}

struct lock *lock_use(struct model *model, struct thread *thread, const struct lock_ref *ref)
{
	if (!is_followed(model, ref->type))
		return NULL;

	struct lock *lock = lock_find(model, thread, ref);

	if (lock && ref->name && ref->name != lock->last_name)
		lock = take_name(model, lock, ref->name);
	if (!lock)
		lock = lock_create(model, thread, ref);
	if (!lock->info.origin && ref->site) {
		lock->info.origin = ref->site;
		/* It was first seen being released, and only now has a name to be chosen by. */
		if (lock->info.id && !lock->selected)
			lock->selected = is_wanted(model, lock);
	}
	lock->info.uncounted = ref->uncounted && (!lock->info.id || lock->info.uncounted);
	if (!lock->info.id) {
		lock_list(model, lock);
		lock->selected = is_wanted(model, lock);
	}
	thread->task->used = true;
	thread->task->process->used = true;
	return lock;
}

struct lock *lock_inherit(struct model *model, const struct thread *child, const struct lock *lock)
{
	const struct lock_info *info = &lock->info;
	struct lock_ref ref = { info->type, info->address, 0, info->name, info->origin };
	struct lock *copy = lock_find(model, child, &ref) ?: lock_create(model, child, &ref);

	if (!copy->info.id) {
		lock_list(model, copy);
		copy->selected = is_wanted(model, copy);
	}
	return copy;
}

void lock_on_init(struct model *model, const struct thread *thread, const struct lock_ref *ref)
{
	struct lock *old = lock_find(model, thread, ref);

	if (old)
		lock_end_life(model, old);
	if (!is_followed(model, ref->type))
		return;

	struct lock *lock = lock_create(model, thread, ref);

	/* Whatever was evicted from this address was another lock. */
	lock->info.origin = ref->site;
	lock->initialised = ref->site != 0;
	lock->class = NULL;
	lock->lock_count = 1;
}

void lock_on_destroy(struct model *model, const struct thread *thread, const struct lock_ref *ref)
{
	struct lock *lock = lock_find(model, thread, ref);

	/* It may have been evicted; the next lock at its address must not pass for it. */
	if (!lock && model->folded.evicted.count)
		lock = lock_create(model, thread, ref);
	/* Destroying a mutex that is held fails with EBUSY. */
	if (lock && (ref->type != LOCK_MUTEX || lock->sparse || LIST_EMPTY(&lock->holds)))
		lock_end_life(model, lock);
}

struct lock *lock_create_other(struct model *model, bool uncounted)
{
	struct lock *lock = lock_alloc(model);

	lock->info.folded = true;
	lock->info.uncounted = uncounted;
	lock->selected = true;
	lock_list(model, lock);
	return lock;
}

struct lock *lock_by_id(const struct model *model, uint64_t id)
{
	size_t low = 0;
	size_t high = model->lock_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (model->locks[middle]->info.id < id)
			low = middle + 1;
		else
			high = middle;
	}
	return low < model->lock_count && model->locks[low]->info.id == id ? model->locks[low]
									   : NULL;
}

void locks_forget_unused(struct model *model)
{
	AUTO_FREE struct lock **unused = NULL;
	size_t count = 0;

	map_for_each(slot, &model->addresses) {
		struct lock *lock = slot->value;

		if (lock->info.id)
			continue;
		unused = mem_grow(unused, count, sizeof(struct lock *));
		unused[count++] = lock;
	}
	for (size_t i = 0; i < count; i++) {
		class_note_evicted(model, unused[i]);
		lock_destroy(model, unused[i]);
	}
}
