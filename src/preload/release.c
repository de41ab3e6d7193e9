// SPDX-License-Identifier: GPL-2.0
/* Releases that somebody must hear of, and the ends of locks' lives. */
#include "preload/calls.h"

/* Copying a stack takes longer than a shorter hold can have kept anyone waiting. */
#define HOLD_WITH_STACK_NS NS_PER_US

uint64_t release_tag(uint64_t address, uint16_t cell)
{
	return cell < CHANNEL_SHARED_CELLS ? address % ARCH_PAGE_MIN : address;
}

bool release_is_refused(const struct tracer *self, enum op op, const void *lock)
{
	return op == OP_MUTEX_UNLOCK && glibc_mutex_is_checked(mutex_kind(lock)) &&
	       real_owner(op, lock) != self->tid;
}

static void count_release(struct tracer *self, struct tally_key key)
{
	struct channel_tally *tally = tally_find(self, key);

	tally_count(tally, &tally->releases);
}

/* Whether threads in a condition wait may have queued behind the hold; if so, tells them. */
static bool note_long_hold(const struct channel_hold *hold, uint64_t now)
{
	struct channel_wake *wake = &process.header->wakes[hold->cell % CHANNEL_CELLS];

	if (!LOAD(cell_at(hold->cell)->sleepers) || hold_ns(hold->since, now) < WAKE_UP_NS)
		return false;
	wake->long_tag = release_tag(hold->address, hold->cell);
	wake->long_since = hold->since;
	wake->long_until = now;
	return true;
}

/* Field by field, since copying a struct that was written in pieces stalls the CPU. */
static void describe_handover(struct channel_record *record, const struct channel_hold *hold,
			      uint64_t address, uint32_t holder)
{
	record->kind = RECORD_HANDOVER;
	record->op = hold->op;
	record->flags = hold->cell < CHANNEL_SHARED_CELLS ? RECORD_SHAREABLE : 0;
	record->address = address;
	record->site = hold->site;
	record->other = hold->since;
	record->value = (int32_t)holder;
}

static void end_own_hold(struct tracer *self, struct release *release, struct channel_hold *hold,
			 uint64_t now)
{
	uint64_t ns = hold_ns(hold->since, now);
	bool is_awaited = note_long_hold(hold, now) || LOAD(cell_at(hold->cell)->waiters) ||
			  sub_or_zero(now, hold->since) > process.settings.hold_threshold_ticks;
	uint64_t address = hold->address;

	if (!process.settings.send_all)
		tally_add_hold(tally_for_hold(self, hold, tally_bucket_of(ns)), ns);
	hold_remove(self, hold);
	release->is_sent = is_awaited || LOAD(hold->watched) == hold->since;
	release->with_stack = release->is_sent && ns >= HOLD_WITH_STACK_NS;
	if (release->is_sent)
		describe_handover(&release->record, hold, address, self->slot->tid);
}

/* Another thread took the lock, or the parent did before a fork. */
static void end_foreign_hold(struct tracer *self, struct release *release, struct tally_key key,
			     uint64_t now)
{
	const void *lock = (void *)key.address;
	struct channel_hold hold = {
		.op = key.op,
		.cell = channel_cell_of(process.pid, key.address, real_is_shareable(key.op, lock)),
	};
	struct channel_hold stolen;
	uint32_t holder =
		hold_steal(key.address, process.is_nested ? 0 : real_owner(key.op, lock), &stolen);

	if (holder)
		hold = stolen;
	describe_handover(&release->record, &hold, key.address, holder ?: self->slot->tid);
	release->is_sent = true;
	if (process.settings.send_all)
		return;
	count_release(self, (struct tally_key){ key.address, hold.site, hold.op });
	if (holder) {
		struct channel_record record = release->record;

		record.kind = RECORD_FOREIGN_HOLD;
		record.other = hold_ns(hold.since, now);
		ring_post(self, &record, false);
	}
}

void release_begin(struct tracer *self, struct release *release, struct tally_key key,
		   struct channel_hold *hold, uint64_t now)
{
	release->is_sent = release->with_stack = false;
	if (key.op == OP_MUTEX_UNLOCK && mutex_is_nested((void *)key.address)) {
		if (!process.settings.send_all)
			count_release(self, hold ? tally_key_of(hold) : key);
	} else if (hold) {
		end_own_hold(self, release, hold, now);
	} else {
		end_foreign_hold(self, release, key, now);
	}
	if (release->with_stack)
		mappings_update(self);
}

/* The time is that before the unlock, but the record is written after it, outside the lock. */
static int unlock_and_send(struct tracer *self, enum op op, void *lock, struct release *release)
{
	release->record.ticks = ring_begin_after(self, release->record.ticks);

	int result = real_release(op, lock);

	ring_send(self, &release->record, release->with_stack);
	ring_end(self);
	tracer_leave(self);
	return result;
}

int release_watched(enum op op, void *lock, const struct channel_hold *hold)
{
	struct tracer *self = &thread.tracers[0];
	struct release release = { .record.ticks = ticks_now(), .with_stack = true };

	describe_handover(&release.record, hold, (uintptr_t)lock, self->slot->tid);
	return unlock_and_send(self, op, lock, &release);
}

static int release_traced(struct tracer *self, enum op op, void *lock, uint64_t now)
{
	struct channel_hold *hold = hold_find(self->slot, self->body, (uintptr_t)lock);
	struct tally_key key = { .address = (uintptr_t)lock, .op = op };
	struct release release;

	if (hold || !release_is_refused(self, op, lock)) {
		release_begin(self, &release, key, hold, now);
		if (process.settings.send_all) {
			key.site = site_of_call(self);
			release.record = record_of_call(self, key);
			release.record.flags |= RECORD_TAKEN;
		}
		release.record.ticks = now;
		if (process.settings.send_all || release.is_sent)
			return unlock_and_send(self, op, lock, &release);
	}
	tracer_leave(self);
	return real_release(op, lock);
}

int release_entered(enum op op, void *lock, uint64_t now)
{
	return release_traced(&thread.tracers[0], op, lock, now);
}

int release_slowly(enum op op, void *lock, const struct call_frame *frame)
{
	struct tracer *self = tracer_enter(LOCK_TYPE_BIT(type_of(op)), frame);

	return self ? release_traced(self, op, lock, ticks_now()) : real_release(op, lock);
}

void release_count_signal(struct tracer *self, enum op op, void *lock)
{
	struct tally_key key = { (uintptr_t)lock, site_of_call(self), op };
	bool shareable = real_is_shareable(op, lock);
	bool wakes = LOAD(cell_at(channel_cell_of(process.pid, key.address, shareable))->waiters);

	if (!process.settings.send_all)
		count_release(self, key);
	if (!process.settings.send_all && !wakes)
		return;

	struct channel_record record = process.settings.send_all
					       ? record_of_call(self, key)
					       : record_of_lock(RECORD_HANDOVER, key, shareable);

	/* The waker's stack is all the explanation that such a wait has. */
	if (wakes)
		mappings_update(self);
	ring_post(self, &record, wakes);
}

void release_life(enum op op, const void *lock, bool shareable, const struct call_frame *frame)
{
	struct tracer *self = tracer_enter(LOCK_TYPE_BIT(type_of(op)), frame);

	if (!self)
		return;

	struct tally_key key = { (uintptr_t)lock, site_of_call(self), op };
	uint64_t start = ticks_now();
	struct channel_record record = record_of_lock(RECORD_CALL, key, shareable);
	struct channel_hold *hold = hold_find(self->slot, self->body, key.address);

	if (hold)
		hold_remove(self, hold);
	/* The lock that was here before may have been private. */
	ADD(cell_at(channel_cell_of(process.pid, key.address, false))->life, 1);
	if (shareable)
		ADD(cell_at(channel_cell_of(process.pid, key.address, true))->life, 1);
	mappings_update_for(self, key.address, shareable);
	ring_make_room(self);
	ring_post(self, &record, false);
	tracer_charge_since(self, start);
	tracer_leave(self);
}
