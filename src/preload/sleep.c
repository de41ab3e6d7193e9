// SPDX-License-Identifier: GPL-2.0
/* Conditions, semaphores and barriers. */
#include "preload/calls.h"

#define COND_TYPES (LOCK_TYPE_BIT(LOCK_COND) | LOCK_TYPE_BIT(LOCK_MUTEX))
#define FARTHEST_DEADLINE_S (INT64_C(1) << 28)

/*
 * What follows a real call must also run if that is cancelled. These are the cleanups that glibc
 * itself uses there: they run on a longjmp too, and need no libgcc_s loaded into the program.
 */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
void _pthread_cleanup_push(struct _pthread_cleanup_buffer *buffer, void (*run)(void *), void *with);
void _pthread_cleanup_pop(struct _pthread_cleanup_buffer *buffer, int execute);
/* NOLINTEND(bugprone-reserved-identifier) */

struct cond_sleep {
	struct tracer *self;
	/* Its `self` is NULL if the call is neither counted nor sent as a condition's. */
	struct attempt on_cond;
	/* The taking back of the mutex. */
	struct tally_key retake;
	uint16_t cond_cell;
	uint16_t mutex_cell;
	uint64_t since;
	uint64_t deadline;
	int result;
};

static bool is_wanted(enum lock_type type)
{
	return process.settings.types & LOCK_TYPE_BIT(type);
}

static uint16_t cell_of(enum op op, const void *lock)
{
	return channel_cell_of(process.pid, (uintptr_t)lock, real_is_shareable(op, lock));
}

/* The deadline in ticks, or 0 for never. */
static uint64_t deadline_ticks(struct deadline deadline, clockid_t own_clock, uint64_t now)
{
	struct timespec time;

	if (!deadline.time)
		return 0;
	clock_gettime(deadline.has_clock ? deadline.clock : own_clock, &time);
	if (deadline.time->tv_sec < time.tv_sec)
		return now;
	if (deadline.time->tv_sec - time.tv_sec > FARTHEST_DEADLINE_S)
		return 0;

	uint64_t ns = (uint64_t)(deadline.time->tv_sec - time.tv_sec) * NS_PER_S +
		      (uint64_t)deadline.time->tv_nsec;

	return now +
	       channel_ns_to_ticks(&process.settings, sub_or_zero(ns, (uint64_t)time.tv_nsec));
}

static void give_up_mutex(const struct cond_sleep *sleep, uint64_t now)
{
	struct tracer *self = sleep->self;
	struct tally_key key = { .address = sleep->retake.address, .op = OP_MUTEX_UNLOCK };
	struct release release;

	release_begin(self, &release, key, hold_find(self->slot, self->body, key.address), now);
	if (release.is_sent && !process.settings.send_all)
		ring_post(self, &release.record, release.with_stack);
}

static void fall_asleep(struct cond_sleep *sleep, struct deadline deadline, clockid_t own_clock)
{
	struct channel_slot *slot = sleep->self->slot;

	sleep->since = ticks_now();
	sleep->deadline = deadline_ticks(deadline, own_clock, sleep->since);
	ADD(cell_at(sleep->mutex_cell)->sleepers, 1);
	ADD(cell_at(sleep->cond_cell)->sleepers, 1);
	ADD(process.header->wakes[sleep->cond_cell].unwoken, 1);
	slot->sleep = (struct channel_sleep){
		.site = sleep->retake.site,
		.since = sleep->since,
		.deadline = sleep->deadline,
		.cond_cell = sleep->cond_cell,
		.shareable = sleep->mutex_cell < CHANNEL_SHARED_CELLS,
	};
	STORE(slot->sleep.mutex, sleep->retake.address);
	STORE(slot->activity, slot->activity + 1);
}

static void stop_sleeping(const struct cond_sleep *sleep)
{
	struct channel_wake *wake = &process.header->wakes[sleep->cond_cell];
	uint32_t sleepers = ADD(cell_at(sleep->cond_cell)->sleepers, -1);

	ADD(cell_at(sleep->mutex_cell)->sleepers, -1);
	STORE(sleep->self->slot->sleep.mutex, 0);
	/* A thread that left without a signal needs none any more. */
	if (LOAD(wake->unwoken) > sleepers)
		STORE(wake->unwoken, sleepers);
}

/*
 * glibc takes the mutex back out of sight. But the thread was woken no later than the last signal,
 * or its deadline, and if a hold then went on for longer than waking takes, it queued behind that.
 * Returns since when, or 0 if nothing shows that it queued.
 */
static uint64_t queued_since(const struct cond_sleep *sleep)
{
	const struct channel_wake *mutex = &process.header->wakes[sleep->mutex_cell];
	uint64_t woken = LOAD(process.header->wakes[sleep->cond_cell].signal_ticks);

	if (sleep->result == ETIMEDOUT)
		woken = sleep->deadline;
	if (woken < sleep->since || sleep->result == ECANCELED ||
	    mutex->long_tag != release_tag(sleep->retake.address, sleep->mutex_cell))
		return 0;
	return hold_ns(MAX(woken, mutex->long_since), mutex->long_until) < WAKE_UP_NS ? 0 : woken;
}

/* These records are dated back, which splat allows for by staying behind while threads sleep. */
static void send_queueing(const struct cond_sleep *sleep, uint64_t since)
{
	struct tracer *self = sleep->self;
	struct channel_record record = record_of_lock(RECORD_WAIT, sleep->retake,
						      sleep->mutex_cell < CHANNEL_SHARED_CELLS);
	struct channel_record end = {
		.kind = RECORD_WAIT_END,
		.ticks = since,
		.address = self->waiting_for,
		.value = sleep->result,
	};

	record.ticks = since;
	record.flags |= RECORD_RETAKE;
	if (self->waiting_in)
		ring_send(self, &end, false);
	ring_send(self, &record, true);
}

static void retake_mutex(const struct cond_sleep *sleep)
{
	struct tracer *self = sleep->self;
	int result = sleep->result == ETIMEDOUT || sleep->result == ECANCELED ? 0 : sleep->result;
	bool succeeded = !result || result == EOWNERDEAD;
	struct attempt attempt = { self, sleep->retake, .cell = sleep->mutex_cell };

	if (!process.settings.send_all) {
		attempt = attempt_begin(self, sleep->retake, NULL);
		attempt_end(&attempt, result, succeeded);
	}
	if (succeeded)
		attempt_hold(&attempt, result);
}

static void end_queueing(const struct cond_sleep *sleep)
{
	uint64_t since = queued_since(sleep);
	struct channel_record end = { .kind = RECORD_WAIT_END, .address = sleep->retake.address };

	if (since)
		send_queueing(sleep, since);
	if (since || hold_ns(sleep->since, ticks_now()) >= CHANNEL_LONG_SLEEP_NS / 2)
		ring_post(sleep->self, &end, false);
	stop_sleeping(sleep);
}

static void wake_up(void *context)
{
	const struct cond_sleep *sleep = context;

	if (!tracer_is_current(sleep->self))
		return;
	if (is_wanted(LOCK_MUTEX))
		end_queueing(sleep);
	wait_end(sleep->self, sleep->result);
	/* A cancelled wait ends like one that timed out: in vain, but with the mutex. */
	if (sleep->on_cond.self)
		attempt_end(&sleep->on_cond, sleep->result == ECANCELED ? ETIMEDOUT : sleep->result,
			    !sleep->result || sleep->result == EOWNERDEAD);
	if (is_wanted(LOCK_MUTEX))
		retake_mutex(sleep);
	tracer_leave(sleep->self);
}

/* A call that fails before it touches the mutex. */
static int refuse_sleep(struct tracer *self, const struct cond_functions *version,
			struct tally_key key, pthread_mutex_t *mutex, struct deadline deadline)
{
	int result = real_cond_wait(version, (void *)key.address, mutex, deadline);

	if (is_wanted(LOCK_COND)) {
		struct attempt attempt = attempt_begin(self, key, mutex);

		attempt_end(&attempt, result, false);
	}
	tracer_leave(self);
	return result;
}

int sleep_on_cond(const struct cond_functions *version, enum op op, pthread_cond_t *cond,
		  pthread_mutex_t *mutex, struct deadline deadline, const struct call_frame *frame)
{
	struct tracer *self = tracer_enter(COND_TYPES, frame);

	if (!self)
		return real_cond_wait(version, cond, mutex, deadline);

	uint64_t now = ticks_now();
	struct tally_key key = { (uintptr_t)cond, site_of_call(self), op };

	if (!real_deadline_is_valid(deadline) || release_is_refused(self, OP_MUTEX_UNLOCK, mutex))
		return refuse_sleep(self, version, key, mutex, deadline);

	struct _pthread_cleanup_buffer cleanup;
	struct cond_sleep sleep = {
		.self = self,
		.retake = { (uintptr_t)mutex, key.site, OP_MUTEX_LOCK },
		.cond_cell = cell_of(op, cond),
		.mutex_cell = cell_of(OP_MUTEX_LOCK, mutex),
		.result = ECANCELED,
	};

	if (is_wanted(LOCK_MUTEX)) {
		give_up_mutex(&sleep, now);
		fall_asleep(&sleep, deadline,
			    version == &real.cond ? cond_clock(cond) : CLOCK_REALTIME);
	}
	if (is_wanted(LOCK_COND) || process.settings.send_all)
		sleep.on_cond = attempt_begin(self, key, mutex);
	if (is_wanted(LOCK_COND))
		wait_begin(&sleep.on_cond);
	_pthread_cleanup_push(&cleanup, wake_up, &sleep);
	sleep.result = real_cond_wait(version, cond, mutex, deadline);
	_pthread_cleanup_pop(&cleanup, true);
	return sleep.result;
}

static void note_signal(enum op op, const pthread_cond_t *cond)
{
	uint16_t cell = cell_of(op, cond);
	struct channel_wake *wake = &process.header->wakes[cell];
	uint32_t unwoken = LOAD(cell_at(cell)->sleepers) ? LOAD(wake->unwoken) : 0;

	if (!unwoken)
		return;
	STORE(wake->signal_ticks, ticks_now());
	while (unwoken && !__atomic_compare_exchange_n(&wake->unwoken, &unwoken,
						       op == OP_COND_SIGNAL ? unwoken - 1 : 0,
						       false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
		;
}

int sleep_signal_cond(const struct cond_functions *version, enum op op, pthread_cond_t *cond,
		      const struct call_frame *frame)
{
	struct tracer *self = tracer_enter(COND_TYPES, frame);

	if (self) {
		if (is_wanted(LOCK_COND))
			release_count_signal(self, op, cond);
		note_signal(op, cond);
		tracer_leave(self);
	}
	return op == OP_COND_SIGNAL ? version->signal(cond) : version->broadcast(cond);
}

struct sem_sleep {
	struct attempt attempt;
	int result;
};

static void end_sem_sleep(void *context)
{
	const struct sem_sleep *sleep = context;

	if (!tracer_is_current(sleep->attempt.self))
		return;
	wait_end(sleep->attempt.self, sleep->result);
	attempt_end(&sleep->attempt, sleep->result, !sleep->result);
	tracer_leave(sleep->attempt.self);
}

static bool try_sem(sem_t *sem, struct deadline deadline)
{
	int saved = errno;

	/* All but sem_clockwait() act on a cancellation even if they need not sleep. */
	if (!deadline.has_clock)
		pthread_testcancel();

	bool taken = !real.sem_trywait(sem);

	errno = saved;
	return taken;
}

static int take_sem(const struct attempt *attempt, sem_t *sem, struct deadline deadline)
{
	if (attempt->key.op != OP_SEM_TRYWAIT && real_deadline_is_valid(deadline)) {
		if (!real.is_interposed && try_sem(sem, deadline))
			return 0;
		if (!real.is_interposed || real_seems_taken(attempt->key.op, sem))
			wait_begin(attempt);
	}
	return real_acquire(attempt->key.op, sem, deadline);
}

int sleep_on_sem(enum op op, sem_t *sem, struct deadline deadline, const struct call_frame *frame)
{
	struct tracer *self = tracer_enter(LOCK_TYPE_BIT(LOCK_SEM), frame);

	if (!self)
		return real_acquire(op, sem, deadline);

	struct tally_key key = { (uintptr_t)sem, site_of_call(self), op };
	struct sem_sleep sleep = { attempt_begin(self, key, NULL), -1 };
	struct _pthread_cleanup_buffer cleanup;

	_pthread_cleanup_push(&cleanup, end_sem_sleep, &sleep);
	sleep.result = take_sem(&sleep.attempt, sem, deadline);
	_pthread_cleanup_pop(&cleanup, true);
	return sleep.result;
}

int sleep_on_barrier(pthread_barrier_t *barrier, const struct call_frame *frame)
{
	struct tracer *self = tracer_enter(LOCK_TYPE_BIT(LOCK_BARRIER), frame);

	if (!self)
		return real.pthread_barrier_wait(barrier);

	struct tally_key key = { (uintptr_t)barrier, site_of_call(self), OP_BARRIER_WAIT };
	struct attempt attempt = attempt_begin(self, key, NULL);

	/* It cannot fail, and the first thread out may destroy the barrier before this one is. */
	if (attempt.tally)
		attempt_end(&attempt, 0, true);
	if (!barrier_lacks_one(barrier))
		wait_begin(&attempt);

	int result = real.pthread_barrier_wait(barrier);

	if (!tracer_is_current(self))
		return result;
	wait_end(self, 0);
	if (!attempt.tally)
		attempt_end(&attempt, result, true);
	tracer_leave(self);
	return result;
}
