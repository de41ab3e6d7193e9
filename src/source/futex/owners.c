// SPDX-License-Identifier: GPL-2.0
/*
 * Taking a free lock makes no futex call, so a holder shows itself only when it lets go. One that
 * never does is found by reading the lock. That happens in the present, while the events are still
 * some way behind: a sighting counts only if they then show no wake around it.
 */
#include <string.h>

#include "base/mem.h"
#include "source/futex/kernel_locks.h"

#define LONG_WAIT_NS (20 * NS_PER_MS)
#define LOOK_EVERY_NS (10 * NS_PER_MS)
/* A round of looks stops after this long, and the next one goes on. */
#define LOOK_BUDGET_NS (5 * NS_PER_MS)
#define SIGHTINGS_MAX 4096

/* The first word of the lock that a task sleeps for, if that lock names its owner; or NULL. */
static struct word *owned_lock(const struct futex_waits *waits, const struct waiter *waiter)
{
	if (!waiter || waiter->state != WAITER_ASLEEP || !waiter->sleep.names_owner ||
	    !sleep_is_sent(waits, &waiter->sleep))
		return NULL;
	return word_find(waits, waiter->lock);
}

static bool is_due(const struct waiter *waiter, const struct word *lock, uint64_t now_ns)
{
	uint64_t since_ns = MAX(waiter->slept_ns, lock->woken_ns);

	return lock->looked_ns <= since_ns && now_ns >= since_ns + LONG_WAIT_NS;
}

bool owners_read(const struct futex_waits *waits, const struct waiter *waiter,
		 struct inner_tids *tids, struct event *owner)
{
	bool is_found = waiter->sleep.names_owner &&
			(waiter->sleep.is_in_kernel ? kernel_lock_owner(waits, &waiter->wait, owner)
						    : peek_owner(&waiter->wait, tids, owner));

	owner->flags = waiter->wait.flags & EVENT_UNCOUNTED;
	return is_found;
}

void owners_announce(struct stream *stream, struct event *owner)
{
	struct stream_task *task = task_table_get(&stream->tasks, owner->tid);
	struct event name = { owner->time_ns, owner->pid, owner->tid, .kind = EVENT_COMM };
	struct task_entry entry;

	if (task) {
		stream_announce_task(stream, task, owner);
	} else if (owner->lock.shared && tasks_peek(owner->pid, owner->tid, &entry)) {
		/* The holder of a lock that processes share need not be a target. */
		name.task.comm = names_add_text(stream->names, entry.comm, sizeof(entry.comm));
		stream_emit(stream, &name);
	}
}

static void look_at(struct futex_waits *waits, const struct waiter *waiter, struct inner_tids *tids)
{
	struct sightings *sightings = &waits->sightings;
	const struct event *wait = &waiter->wait;
	struct sighting sighting = { .read_from_ns = clock_now_ns(), .waiter_tid = wait->tid };
	struct futex_call call;

	if (!owners_read(waits, waiter, tids, &sighting.owner) ||
	    !peek_call(wait->pid, wait->tid, &call) || call.address != waiter->call_address)
		return;
	sighting.owner.time_ns = clock_now_ns();
	sightings->items = mem_grow(sightings->items, sightings->count, sizeof(sighting));
	sightings->items[sightings->count++] = sighting;
}

void owners_look(struct futex_waits *waits, uint64_t now_ns)
{
	struct sightings *sightings = &waits->sightings;

	if (now_ns < sightings->next_look_ns)
		return;
	sightings->next_look_ns = now_ns + LOOK_EVERY_NS;
	sightings->count -= sightings->next;
	if (sightings->next)
		memmove(sightings->items, sightings->items + sightings->next,
			sightings->count * sizeof(*sightings->items));
	sightings->next = 0;

	CLEANUP(inner_tids_clear) struct inner_tids tids = { 0 };
	uint64_t stop_ns = clock_now_ns() + LOOK_BUDGET_NS;

	map_for_each(slot, &waits->waiters) {
		struct word *lock = owned_lock(waits, slot->value);

		if (!lock || !is_due(slot->value, lock, now_ns))
			continue;
		if (sightings->count >= SIGHTINGS_MAX || clock_now_ns() > stop_ns)
			break;
		lock->looked_ns = now_ns;
		look_at(waits, slot->value, &tids);
	}
}

static bool next_sighting(struct merge_input *input)
{
	struct sightings *sightings = container_of(input, struct sightings, input);

	if (sightings->next == sightings->count)
		return false;
	sightings->current = sightings->items[sightings->next++];
	input->time_ns = sightings->current.owner.time_ns;
	return true;
}

static void take_sighting(void *context, struct merge_input *input)
{
	struct futex_waits *waits = context;
	struct sighting *sighting = &container_of(input, struct sightings, input)->current;
	const struct waiter *waiter = waiter_find(waits, sighting->waiter_tid);
	struct word *lock = owned_lock(waits, waiter);

	if (lock && MAX(waiter->slept_ns, lock->woken_ns) < sighting->read_from_ns &&
	    waiter->wait.lock.address == sighting->owner.lock.address) {
		owners_announce(waits->stream, &sighting->owner);
		stream_emit(waits->stream, &sighting->owner);
	} else if (waiter && (lock = word_find(waits, waiter->lock))) {
		lock->looked_ns = 0;
	}
}

void owners_join_merge(struct futex_waits *waits)
{
	static const struct merge_input_ops ops = { .step = next_sighting };

	waits->sightings.input.ops = &ops;
	merge_add(&waits->stream->merge, &waits->sightings.input, take_sighting, waits);
}
