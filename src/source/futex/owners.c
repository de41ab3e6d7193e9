// SPDX-License-Identifier: GPL-2.0
/*
 * Taking a free lock makes no futex call, so a holder shows itself only when it lets go. One that
 * never does is found by reading the lock. That happens in the present, while the events are still
 * some way behind: a sighting counts only if they then show no wake around it.
 */
#include <string.h>

#include "base/mem.h"
#include "source/futex/peek.h"
#include "source/futex/state.h"

#define LONG_WAIT_NS (20 * NS_PER_MS)
#define LOOK_EVERY_NS (10 * NS_PER_MS)
/* A round of looks stops after this long, and the next one goes on. */
#define LOOK_BUDGET_NS (5 * NS_PER_MS)
#define SIGHTINGS_MAX 4096

static bool is_due(const struct waiter *waiter, const struct word *lock, uint64_t now_ns)
{
	uint64_t since_ns = MAX(waiter->slept_ns, lock->woken_ns);

	return lock->looked_ns <= since_ns && now_ns >= since_ns + LONG_WAIT_NS;
}

static void look_at(struct futex_engine *engine, const struct waiter *waiter,
		    struct inner_tids *tids)
{
	const struct event *wait = &waiter->wait;
	struct sighting sighting = { .read_from_ns = clock_now_ns(), .waiter_tid = wait->tid };
	struct futex_call call;

	if (!peek_owner(wait, tids, &sighting.owner) || !peek_call(wait->pid, wait->tid, &call) ||
	    call.address != wait->lock.address + waiter->sleep.offset)
		return;
	sighting.owner.time_ns = clock_now_ns();
	engine->sightings = mem_grow(engine->sightings, engine->sighting_count, sizeof(sighting));
	engine->sightings[engine->sighting_count++] = sighting;
}

void owners_look(struct futex_engine *engine, uint64_t now_ns)
{
	if (now_ns < engine->next_look_ns)
		return;
	engine->next_look_ns = now_ns + LOOK_EVERY_NS;

	CLEANUP(inner_tids_clear) struct inner_tids tids = { 0 };
	uint64_t stop_ns = clock_now_ns() + LOOK_BUDGET_NS;

	map_for_each(slot, &engine->waiters) {
		const struct waiter *waiter = slot->value;
		struct word *lock = word_find(engine, waiter->lock);

		if (!waiter->sleep.names_owner || waiter->is_awake || !is_due(waiter, lock, now_ns))
			continue;
		if (engine->sighting_count >= SIGHTINGS_MAX)
			break;
		lock->looked_ns = now_ns;
		look_at(engine, waiter, &tids);
		if (clock_now_ns() > stop_ns)
			break;
	}
}

static bool still_stands(const struct futex_engine *engine, const struct sighting *sighting)
{
	const struct waiter *waiter = waiter_find(engine, sighting->waiter_tid);

	return waiter && !waiter->is_awake && waiter->slept_ns < sighting->read_from_ns &&
	       waiter->wait.lock.address == sighting->owner.lock.address &&
	       word_find(engine, waiter->lock)->woken_ns < sighting->read_from_ns;
}

void owners_release(struct futex_engine *engine, uint64_t now_ns)
{
	struct sighting *sightings = engine->sightings;
	size_t done = 0;

	for (; done < engine->sighting_count && sightings[done].owner.time_ns <= now_ns; done++) {
		const struct waiter *waiter = waiter_find(engine, sightings[done].waiter_tid);

		if (still_stands(engine, &sightings[done]))
			holdback_add(&engine->holdback, &sightings[done].owner);
		else if (waiter)
			word_find(engine, waiter->lock)->looked_ns = 0;
	}
	if (!done)
		return;
	engine->sighting_count -= done;
	memmove(sightings, sightings + done, engine->sighting_count * sizeof(*sightings));
}
