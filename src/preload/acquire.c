// SPDX-License-Identifier: GPL-2.0
/* Attempts that need more than a tally: they wait, fail, have a deadline, or are sent whole. */
#include "preload/calls.h"
#include "preload/nestings.h"

/* From a try that was not made, for a lock that seems to be free. */
#define TRY_SKIPPED (-1)
/* A longer look-up was interrupted. */
#define LOOK_UP_MAX_NS (2 * NS_PER_US)

static bool is_shareable(const struct attempt *attempt)
{
	return attempt->cell < CHANNEL_SHARED_CELLS;
}

static int32_t reported_owner(enum op op, const void *lock)
{
	return process.is_nested ? 0 : (int32_t)real_owner(op, lock);
}

static uint16_t mutex_flags(const pthread_mutex_t *mutex)
{
	return (mutex_is_recursive(mutex) ? RECORD_RECURSIVE : 0) |
	       (glibc_mutex_is_checked(mutex_kind(mutex)) ? RECORD_CHECKED : 0);
}

struct channel_record record_of_lock(enum record_kind kind, struct tally_key key, bool shareable)
{
	return (struct channel_record){
		.kind = kind,
		.op = key.op,
		.flags = lock_flags(key.address, shareable),
		.address = key.address,
		.site = key.site,
	};
}

struct channel_record record_of_call(struct tracer *self, struct tally_key key)
{
	const void *lock = (void *)key.address;
	bool shareable = real_is_shareable(key.op, lock);
	struct channel_record record = record_of_lock(RECORD_CALL, key, shareable);

	mappings_update_for(self, key.address, shareable);
	record.value = reported_owner(key.op, lock);
	if (type_of(key.op) == LOCK_MUTEX)
		record.flags |= mutex_flags(lock);
	if (real_reads_behind_writers(key.op, lock))
		record.flags |= RECORD_BEHIND_WRITERS;
	return record;
}

struct attempt attempt_begin(struct tracer *self, struct tally_key key, pthread_mutex_t *mutex)
{
	struct attempt attempt = { self, key };

	if (!process.settings.send_all) {
		attempt.tally = tally_find(self, key);
		attempt.cell = attempt.tally->cell;
		tally_count(attempt.tally, &attempt.tally->attempts);
		nestings_check(self, key, attempt.cell);
		return attempt;
	}

	struct channel_record record = record_of_call(self, key);

	if (mutex) {
		record.other = (uintptr_t)mutex;
		record.value = reported_owner(OP_MUTEX_LOCK, mutex);
		record.flags |= mutex_flags(mutex) | RECORD_TAKEN;
		if (real_is_shareable(OP_MUTEX_LOCK, mutex)) {
			record.flags |= RECORD_OTHER_SHAREABLE;
			mappings_update_for(self, record.other, true);
		}
	}
	attempt.cell = channel_cell_of(process.pid, key.address, record.flags & RECORD_SHAREABLE);
	ring_make_room(self);
	ring_post(self, &record, false);
	return attempt;
}

void attempt_end(const struct attempt *attempt, int result, bool succeeded)
{
	struct channel_record record = { .kind = RECORD_RETURN, .value = result };

	if (!attempt->tally)
		ring_post(attempt->self, &record, false);
	else if (succeeded)
		attempt->tally->acquisitions++;
	else
		attempt->tally->failures++;
}

void attempt_hold(const struct attempt *attempt, int result)
{
	struct tracer *self = attempt->self;
	uint16_t tally = attempt->tally ? tally_number(self, attempt->tally) : 0;

	if (type_of(attempt->key.op) == LOCK_MUTEX && mutex_is_nested((void *)attempt->key.address))
		return;

	struct channel_hold *hold = hold_add(self, attempt->key, tally, attempt->cell);

	/* splat may still take the dead thread for the holder. */
	if (hold && result == EOWNERDEAD && attempt->tally) {
		struct channel_record record =
			record_of_lock(RECORD_OWNER, attempt->key, is_shareable(attempt));

		record.other = hold->watched = hold->since;
		ring_post(self, &record, false);
	}
}

void wait_begin(const struct attempt *attempt)
{
	struct tracer *self = attempt->self;
	struct channel_record record =
		record_of_lock(RECORD_WAIT, attempt->key, is_shareable(attempt));

	self->waiting_in = cell_at(attempt->cell);
	self->waiting_for = attempt->key.address;
	ADD(self->waiting_in->waiters, 1);
	mappings_update_for(self, attempt->key.address, is_shareable(attempt));
	ring_make_room(self);
	STORE(self->slot->activity, self->slot->activity + 1);
	/* The owner is read after the time, so that its release cannot seem to come before. */
	self->waiting_since = record.ticks = ring_begin(self);
	record.value = reported_owner(attempt->key.op, (void *)attempt->key.address);
	ring_send(self, &record, true);
	ring_end(self);
}

void wait_end(struct tracer *self, int result)
{
	struct channel_record record = {
		.kind = RECORD_WAIT_END,
		.address = self->waiting_for,
		.value = result,
	};

	if (!self->waiting_in)
		return;
	ring_post(self, &record, false);
	ADD(self->waiting_in->waiters, -1);
	self->waiting_in = NULL;
}

/* Whether the real function answers at once, though the lock is taken. */
static bool will_not_wait(const struct attempt *attempt, struct deadline deadline)
{
	const void *lock = (void *)attempt->key.address;

	if (real_owner(attempt->key.op, lock) == attempt->self->tid &&
	    (type_of(attempt->key.op) == LOCK_RWLOCK || mutex_is_recursive(lock) ||
	     (mutex_kind(lock) & GLIBC_KIND_TYPE_MASK) == GLIBC_KIND_ERRORCHECK))
		return true;
	return !real_deadline_is_valid(deadline);
}

static int try_carefully(enum op op, void *lock)
{
	/*
	 * A sanitizer must see the program's own call and no other. A try of a mutex with a
	 * priority ceiling changes the thread's scheduling state even if it fails.
	 */
	if (real.is_interposed || mutex_kind(lock) & GLIBC_KIND_CEILING)
		return real_seems_taken(op, lock) ? EBUSY : TRY_SKIPPED;

	/* glibc's trylock leaves an unrecoverable mutex locked, which its other calls do not. */
	int result = real.pthread_mutex_timedlock(lock, &(struct timespec){ 0 });

	return result == ETIMEDOUT ? EBUSY : result;
}

static int try_first(enum op op, void *lock, struct deadline deadline)
{
	/* glibc reads a mutex's time limit only if it has to wait, so it may be any pointer. */
	if (type_of(op) == LOCK_MUTEX)
		deadline.time = NULL;
	if (!real_deadline_is_valid(deadline))
		return EINVAL;
	/* The kernel checks the limit even for a mutex whose owner has died, which a try would get.
	 */
	if (op == OP_MUTEX_TIMEDLOCK && mutex_kind(lock) & GLIBC_KIND_INHERIT &&
	    lock_field(lock, GLIBC_MUTEX_WORD))
		return real_seems_taken(op, lock) ? EBUSY : TRY_SKIPPED;
	if (!op_is_try(op) &&
	    (real.is_interposed || (type_of(op) == LOCK_MUTEX && mutex_needs_care(lock))))
		return try_carefully(op, lock);
	return acquire_try_plainly(op, lock);
}

static bool has_acquired(int result)
{
	return !result || result == EOWNERDEAD;
}

/*
 * The library's own work inside each hold makes others wait, and where holds are short that is most
 * of the waiting. The thread takes the others' holds to be like its own.
 */
static void charge_wait(const struct attempt *attempt)
{
	const struct channel_tally *tally = attempt->tally;
	uint64_t ns = ns_since(attempt->self->waiting_since);
	uint64_t added_ns =
		channel_ticks_to_ns(&process.settings, 2 * process.settings.hold_cost_ticks);
	uint64_t held_ns = tally->total_ns / (tally->acquisitions + 1);

	if (tally->acquisitions)
		tracer_charge(attempt->self,
			      MIN(ns, STEP_MAX_NS) * added_ns / (held_ns + added_ns + 1));
}

static void send_holder(struct tracer *self, const struct channel_hold *hold, uint32_t tid,
			uint64_t ticks)
{
	struct channel_record record =
		record_of_lock(RECORD_OWNER, tally_key_of(hold), hold->cell < CHANNEL_SHARED_CELLS);

	record.ticks = ticks;
	record.value = (int32_t)tid;
	ring_send(self, &record, false);
}

/* A holder tells of its release only if somebody still waits then. */
static void name_holders(const struct attempt *attempt)
{
	struct tracer *self = attempt->self;
	const void *lock = (void *)attempt->key.address;

	if (ns_since(self->waiting_since) < WAKE_UP_NS)
		return;

	/* The holds are read after the time, so that their releases cannot seem to come before. */
	uint64_t ticks = ring_begin(self);
	uint32_t owner = (uint32_t)reported_owner(attempt->key.op, lock), at = 0, tid;
	struct channel_hold hold;

	while ((tid = hold_find_next(&at, attempt->key.address, owner, &hold)))
		send_holder(self, &hold, tid, ticks);
	ring_end(self);
}

/* Any error of the try is left to the real function to repeat, in its own words. */
static int finish(const struct attempt *attempt, struct deadline deadline, int result)
{
	enum op op = attempt->key.op;

	if (!has_acquired(result) && !op_is_try(op)) {
		if (result == EBUSY && !will_not_wait(attempt, deadline))
			wait_begin(attempt);
		result = real_acquire(op, (void *)attempt->key.address, deadline);
		if (!tracer_is_current(attempt->self)) {
			attempt->self->frame = NULL;
			return result;
		}
		if (attempt->tally && attempt->self->waiting_in)
			charge_wait(attempt);
		if (attempt->tally && attempt->self->waiting_in && result == ETIMEDOUT)
			name_holders(attempt);
		wait_end(attempt->self, result);
	}
	attempt_end(attempt, result, has_acquired(result));
	if (has_acquired(result))
		attempt_hold(attempt, result);
	tracer_leave(attempt->self);
	return result;
}

int acquire_after_try(enum op op, void *lock, struct channel_tally *tally, int result)
{
	struct attempt attempt = {
		&thread.tracers[0], { (uintptr_t)lock, tally->site, op }, tally, tally->cell
	};

	tally_count(tally, &tally->attempts);
	return finish(&attempt, NO_DEADLINE, result);
}

static int acquire_traced(struct tracer *self, enum op op, void *lock, struct deadline deadline)
{
	struct tally_key key = { (uintptr_t)lock, site_of_call(self), op };
	struct attempt attempt = attempt_begin(self, key, NULL);

	/* A caller only seems to be a wrapper until splat has judged it. */
	if (key.site != self->frame->site)
		self->wrapper_site = self->frame->site;
	else if (key.site == self->wrapper_site)
		self->wrapper_site = 0;
	return finish(&attempt, deadline, try_first(op, lock, deadline));
}

int acquire_entered(enum op op, void *lock)
{
	return acquire_traced(&thread.tracers[0], op, lock, NO_DEADLINE);
}

static __attribute__((noinline)) uint64_t time_look_up(struct tracer *self, struct tally_key key)
{
	uint64_t start = channel_ordered_ticks(&process.settings);

	arch_ticks_fence();

	const volatile struct channel_tally *tally = tally_look_up(self, key);

	if (tally)
		(void)tally->buckets[0];
	return channel_ordered_ticks(&process.settings) - start;
}

/* splat knows what a call costs with all in the cache, as it is for the second look-up. */
int acquire_with_timing(enum op op, void *lock)
{
	struct tracer *self = &thread.tracers[0];
	struct tally_key key = { (uintptr_t)lock, site_of_call(self), op };
	uint64_t cold = time_look_up(self, key);
	uint64_t ns =
		channel_ticks_to_ns(&process.settings, sub_or_zero(cold, time_look_up(self, key)));

	self->calls_until_timing = CALLS_PER_TIMING;
	if (ns < LOOK_UP_MAX_NS) {
		tracer_charge(self, ns * CALLS_PER_TIMING);
		self->cold_ns = (uint32_t)(7 * (uint64_t)self->cold_ns + ns) / 8;
	}
	return acquire_entered(op, lock);
}

int acquire_slowly(enum op op, void *lock, struct deadline deadline, const struct call_frame *frame)
{
	struct tracer *self = tracer_enter(LOCK_TYPE_BIT(type_of(op)), frame);

	return self ? acquire_traced(self, op, lock, deadline) : real_acquire(op, lock, deadline);
}
