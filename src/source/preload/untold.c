// SPDX-License-Identifier: GPL-2.0
/* Finds what threads are too busy, or too stuck, to tell: their holds and their queueing. */
#include "base/mem.h"
#include "source/futex/peek.h"
#include "source/preload/reader.h"
#include "source/stream/interposer.h"

/* A shorter hold is told of by its release. */
#define LASTING_NS (2 * NS_PER_MS)
#define LOOKS_PER_WAKE_UP 8
#define ORPHANS_MAX 65536

/* False if the entry is free, changed meanwhile or makes no sense. */
static bool copy_hold(struct channel_hold *copy, const struct channel_hold *hold)
{
	copy->since = LOAD(hold->since);
	copy->address = LOAD(hold->address);
	copy->site = LOAD(hold->site);
	copy->watched = LOAD(hold->watched);
	copy->cell = LOAD(hold->cell) % CHANNEL_CELLS;
	copy->op = LOAD(hold->op);
	return copy->address && LOAD(hold->address) == copy->address &&
	       LOAD(hold->since) == copy->since && channel_op_is_valid(copy->op);
}

static uint64_t now_ticks(const struct preload *preload)
{
	return ticker_ticks(&preload->ticker, stream_now_ns(preload->producer.stream));
}

static bool matters(const struct preload *preload, const struct channel_hold *hold)
{
	const struct channel_cell *cell = &preload->memory.header->cells[hold->cell];
	uint64_t age = sub_or_zero(now_ticks(preload), hold->since);

	return age > preload->settings.hold_threshold_ticks ||
	       (age > preload_ticks(preload, LASTING_NS) &&
		(LOAD(cell->waiters) || LOAD(cell->sleepers)));
}

static void send_owner(struct preload *preload, struct writer *writer, size_t at,
		       const struct channel_hold *hold)
{
	struct channel_record record = {
		.op = hold->op,
		.flags = hold->cell < CHANNEL_SHARED_CELLS ? RECORD_SHAREABLE : 0,
		.address = hold->address,
		.site = hold->site,
	};

	for (; writer->owned_count <= at; writer->owned_count++) {
		writer->owned =
			mem_grow(writer->owned, writer->owned_count, sizeof(*writer->owned));
		writer->owned[writer->owned_count] = 0;
	}
	if (writer->owned[at] == hold->since)
		return;
	writer->owned[at] = hold->since;

	struct event event = translate_lock(preload, writer, EVENT_OWNER, &record);

	event.lock.since_ns = MIN(ticker_ns(&preload->ticker, hold->since), event.time_ns);
	stream_emit(preload->producer.stream, &event);
}

/* Another thread may yet unlock it, after the slot has been given back. */
static void keep_orphan(struct traced_process *process, const struct channel_hold *hold)
{
	free(map_remove(&process->orphans, hold->address, 0));
	if (process->orphans.count < ORPHANS_MAX)
		map_put(&process->orphans, hold->address, 0, mem_copy(hold, 1, sizeof(*hold)));
}

/*
 * A hold that was sent must be seen to end. So it is marked first, and sent only if it is
 * still there at the next look: its thread, which reads the mark after the removal, cannot miss it.
 */
void watch_holds(struct preload *preload, struct writer *writer, bool all)
{
	uint32_t count = LOAD(writer->slot->hold_count);

	if (preload->settings.send_all || !writer->process || writer->process->has_given_up)
		return;
	for (size_t at = 0; at < MIN(count, CHANNEL_HOLDS); at++) {
		struct channel_hold hold;

		if (!copy_hold(&hold, &writer->body->holds[at]))
			continue;
		if (all)
			keep_orphan(writer->process, &hold);
		if (all || (hold.watched == hold.since && hold.since <= now_ticks(preload)))
			send_owner(preload, writer, at, &hold);
		else if (matters(preload, &hold))
			STORE(writer->body->holds[at].watched, hold.since);
	}
}

static bool copy_sleep(struct channel_sleep *copy, const struct channel_sleep *sleep)
{
	copy->mutex = LOAD(sleep->mutex);
	if (!copy->mutex)
		return false;
	copy->since = LOAD(sleep->since);
	copy->site = LOAD(sleep->site);
	copy->deadline = LOAD(sleep->deadline);
	copy->cond_cell = LOAD(sleep->cond_cell) % CHANNEL_CELLS;
	copy->shareable = LOAD(sleep->shareable);
	return true;
}

/* The latest time at which it may have been woken, or UNKNOWN if it surely sleeps on. */
static uint64_t latest_wake_up(const struct preload *preload, const struct channel_sleep *sleep)
{
	const struct channel_header *header = preload->memory.header;
	const struct channel_wake *wake = &header->wakes[sleep->cond_cell];
	uint64_t signal = LOAD(wake->signal_ticks);
	uint64_t woken = sleep->deadline ?: UNKNOWN;

	if (signal > sleep->since &&
	    LOAD(header->cells[sleep->cond_cell].sleepers) > LOAD(wake->unwoken))
		woken = MIN(woken, signal);
	return woken;
}

void watch_sleep(struct preload *preload, struct writer *writer, uint64_t until_ticks)
{
	struct channel_sleep sleep;
	struct futex_call call;

	if (writer->is_dead || writer->queued_ticks || !copy_sleep(&sleep, &writer->slot->sleep) ||
	    sleep.since == writer->queued.since)
		return;

	uint64_t woken = latest_wake_up(preload, &sleep);

	if (woken > until_ticks)
		return;
	if (woken != writer->woken_ticks)
		writer->looks = 0;
	writer->woken_ticks = woken;
	if (writer->looks == LOOKS_PER_WAKE_UP)
		return;
	writer->looks++;
	/* Only the kernel knows which of several sleepers a signal woke. */
	if (peek_call(writer->pid, writer->tid, &call) && call.address == sleep.mutex &&
	    LOAD(writer->slot->sleep.mutex) && LOAD(writer->slot->sleep.since) == sleep.since) {
		writer->queued = sleep;
		writer->queued_ticks = woken;
	}
}

void watch_send_queueing(struct preload *preload, struct writer *writer)
{
	struct channel_record record = {
		.op = OP_MUTEX_LOCK,
		.flags = writer->queued.shareable ? RECORD_SHAREABLE : 0,
		.address = writer->queued.mutex,
		.site = writer->queued.site,
	};

	writer->queued_ticks = 0;
	if (!writer->process)
		return;

	struct event event = translate_lock(preload, writer, EVENT_WAIT, &record);

	if (preload->settings.stack_bytes)
		event.lock.stack =
			watch_blocked_stack(&preload->producer, writer->pid, writer->tid);
	translate_wait(preload, writer, &event);
}

stack_id watch_blocked_stack(struct producer *producer, uint32_t pid, uint32_t tid)
{
	struct stream *stream = producer->stream;
	AUTO_FREE void *bytes = mem_alloc(PEEK_STACK_BYTES, 1);
	struct futex_call call;

	if (!peek_call(pid, tid, &call))
		return 0;
	peek_stack(tid, &call.sample, bytes);
	if (!peek_is_unmoved(pid, tid, &call))
		return 0;

	return interposer_hide(stream->names,
			       spaces_unwind(stream->spaces, pid, &call.sample, false, NULL), NULL);
}
