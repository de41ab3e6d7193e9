// SPDX-License-Identifier: GPL-2.0
/* Blame, the breakdown of a wait, verdicts, thresholds and deadlocks. */
#include <errno.h>

#include "analysis/repeats.h"
#include "script.h"

#define HOLDER 1
#define WAITER 2
#define THIRD 3
#define STRANGER 900

static struct script *with_sched(uint64_t threshold_ns, uint64_t hold_threshold_ns)
{
	struct model_config config = script_config();

	config.stream.has_sched = true;
	return script_create(config, threshold_ns, hold_threshold_ns);
}

/* A task's priority goes by its tid: the waiter first, then a stranger, then the rest. */
static void switch_to(struct script *s, uint64_t at, uint32_t from, enum switch_state state,
		      uint32_t to)
{
	struct event event = { .kind = EVENT_SWITCH, .sched = { .tid = to, .prev_state = state } };

	event.sched.prev_prio = from == WAITER ? 10 : from == STRANGER ? 50 : 120;
	event.sched.prio = to == WAITER ? 10 : to == STRANGER ? 50 : 120;
	script_feed(s, at, from, event);
}

static void irq(struct script *s, uint64_t at, enum event_kind kind, enum irq_kind which)
{
	script_feed(s, at, HOLDER, (struct event){ .kind = kind, .irq = { which, 7 } });
}

static void hand_over(struct script *s, uint64_t at, uint32_t from, uint32_t to, uint64_t lock)
{
	script_unlock(s, at, from, lock);
	script_return(s, at + 10, to, 0);
}

START_TEST(five_staggered_holders_are_blamed_by_the_arithmetic)
{
	SCRIPT s = script_plain();

	script_take(s, 1000, 1, LOCK_A, 1);
	for (uint32_t tid = 2; tid <= 6; tid++)
		script_queue(s, 1000 + 100 * (tid - 1), tid, LOCK_A, tid);
	for (uint32_t tid = 1; tid <= 5; tid++)
		hand_over(s, 1000 + 1000 * tid, tid, tid + 1, LOCK_A);
	ck_assert_uint_eq(script_blame(s, BLAME_SITE, 1), 900 + 800 + 700 + 600 + 500);
	for (place_id site = 2; site <= 5; site++)
		ck_assert_uint_eq(script_blame(s, BLAME_SITE, site), 990 * (6 - site));
	ck_assert_uint_eq(script_blame(s, BLAME_HANDOFF, 0), 10 * (5 + 4 + 3 + 2 + 1));

	struct explanation *worst = explain_worst(s->model, 0);

	ck_assert_uint_eq(worst->record->task.tid, 6);
	ck_assert_uint_eq(worst->record->holding_count, 5);
	ck_assert_uint_eq(worst->deepest_queue, 5);
	ck_assert_uint_eq(worst->held_ns, 1000 + 4 * 990);
	ck_assert_int_eq(worst->verdict, VERDICT_NONE);
	explanation_destroy(worst);
}
END_TEST

START_TEST(each_nanosecond_of_a_wait_has_one_cause)
{
	SCRIPT s = with_sched(500, UNKNOWN);
	const uint64_t wanted[CAUSE_COUNT] = {
		[CAUSE_RUNNING] = 465,	[CAUSE_SOFTIRQ] = 20, [CAUSE_IRQ] = 10,
		[CAUSE_NMI] = 5,	[CAUSE_IO] = 2000,    [CAUSE_PREEMPTED] = 300,
		[CAUSE_SLEEPING] = 100, [CAUSE_HANDOFF] = 10,
	};

	script_take(s, 50, HOLDER, LOCK_A, 1);
	script_queue(s, 100, WAITER, LOCK_A, 2);
	irq(s, 110, EVENT_IRQ_ENTER, IRQ_SOFT);
	irq(s, 120, EVENT_IRQ_ENTER, IRQ_HARD);
	irq(s, 130, EVENT_IRQ_EXIT, IRQ_HARD);
	irq(s, 140, EVENT_IRQ_EXIT, IRQ_SOFT);
	script_feed(s, 160, HOLDER, (struct event){ .kind = EVENT_NMI, .irq.duration_ns = 5 });
	script_feed(s, 200, HOLDER,
		    (struct event){ .kind = EVENT_STACK, .stack = { 42, STACK_AT_SWITCH } });
	switch_to(s, 200, HOLDER, SWITCH_UNINTERRUPTIBLE, STRANGER);
	script_feed(s, 2200, STRANGER, (struct event){ .kind = EVENT_WAKEUP, .sched.tid = HOLDER });
	switch_to(s, 2500, STRANGER, SWITCH_SLEEPING, HOLDER);
	switch_to(s, 2600, HOLDER, SWITCH_SLEEPING, 0);
	switch_to(s, 2700, 0, SWITCH_PREEMPTED, HOLDER);
	hand_over(s, 3000, HOLDER, WAITER, LOCK_A);
	ck_assert_mem_eq(s->hit->breakdown_ns, wanted, sizeof(wanted));
	ck_assert_uint_eq(s->hit->record->duration_ns, 2910);
	ck_assert_uint_eq(s->hit->record->holdings[0].parts[0].activity.stack, 42);
	ck_assert_int_eq(s->hit->verdict, VERDICT_IO);
}
END_TEST

START_TEST(a_long_wait_outlasts_the_timeline)
{
	SCRIPT s = with_sched(500, UNKNOWN);

	script_take(s, 50, HOLDER, LOCK_A, 1);
	script_queue(s, 100, WAITER, LOCK_A, 2);
	for (uint64_t at = 100; at < 3000100; at += 100) {
		irq(s, at, EVENT_IRQ_ENTER, IRQ_HARD);
		irq(s, at + 10, EVENT_IRQ_EXIT, IRQ_HARD);
	}
	hand_over(s, 3000100, HOLDER, WAITER, LOCK_A);
	ck_assert_uint_eq(s->hit->breakdown_ns[CAUSE_IRQ], 300000);
	ck_assert_uint_eq(s->hit->breakdown_ns[CAUSE_RUNNING], 2700000);
	ck_assert_int_eq(s->hit->verdict, VERDICT_LONG_SECTION);
}
END_TEST

START_TEST(inversion_needs_the_waiter_to_outrank_the_preemptor)
{
	SCRIPT s = with_sched(500, UNKNOWN);
	uint32_t waiter = _i ? WAITER : THIRD;

	script_take(s, 50, HOLDER, LOCK_A, 1);
	script_queue(s, 100, waiter, LOCK_A, 2);
	switch_to(s, 110, waiter, SWITCH_SLEEPING, HOLDER);
	switch_to(s, 200, HOLDER, SWITCH_PREEMPTED, STRANGER);
	switch_to(s, 5000, STRANGER, SWITCH_SLEEPING, HOLDER);
	hand_over(s, 5100, HOLDER, waiter, LOCK_A);
	ck_assert_int_eq(s->hit->verdict, _i ? VERDICT_INVERSION : VERDICT_PREEMPTED);
	ck_assert_uint_eq(s->hit->culprit.tid, STRANGER);
}
END_TEST

/* The longest single preemption is the stranger's, of 400. */
START_TEST(a_preemptor_is_the_culprit_only_if_it_took_the_most)
{
	SCRIPT s = with_sched(500, UNKNOWN);

	script_take(s, 50, HOLDER, LOCK_A, 1);
	script_queue(s, 100, THIRD, LOCK_A, 2);
	switch_to(s, 100, HOLDER, SWITCH_PREEMPTED, STRANGER);
	for (uint32_t i = 0; i < 4; i++)
		switch_to(s, 500 + (_i ? 300 : 50) * i, STRANGER + i, SWITCH_PREEMPTED,
			  i < 3 ? STRANGER + i + 1 : HOLDER);
	hand_over(s, _i ? 1500 : 750, HOLDER, THIRD, LOCK_A);
	ck_assert_int_eq(s->hit->verdict, VERDICT_PREEMPTED);
	ck_assert_int_eq(s->hit->is_oversubscribed, _i);
	ck_assert_uint_eq(s->hit->culprit.tid, _i ? 0 : STRANGER);
}
END_TEST

START_TEST(a_chain_of_locks_is_followed)
{
	SCRIPT s = with_sched(4800, UNKNOWN);

	script_take(s, 10, THIRD, LOCK_B, 3);
	script_take(s, 50, HOLDER, LOCK_A, 1);
	script_queue(s, 100, WAITER, LOCK_A, 2);
	script_queue(s, 500, HOLDER, LOCK_B, 4);
	switch_to(s, 600, THIRD, SWITCH_SLEEPING, 0);
	hand_over(s, 5000, THIRD, HOLDER, LOCK_B);
	hand_over(s, 5100, HOLDER, WAITER, LOCK_A);
	ck_assert_uint_eq(s->hit->breakdown_ns[CAUSE_LOCK], 4510);
	ck_assert_int_eq(s->hit->verdict, VERDICT_SLEEP);
	ck_assert_uint_eq(s->hit->verdict_record->lock.address, LOCK_B);
	ck_assert_uint_eq(s->hit->verdict_holder->task.tid, THIRD);
}
END_TEST

static void rwlock(struct script *s, uint64_t at, uint32_t tid, enum op op, bool blocks)
{
	script_call(s, at, tid, op, LOCK_A, tid);
	if (blocks)
		script_block(s, at, tid, LOCK_A + 8);
	else if (op != OP_RWLOCK_UNLOCK)
		script_return(s, at, tid, 0);
}

START_TEST(readers_that_keep_coming_starve_a_writer)
{
	SCRIPT s = with_sched(500, UNKNOWN);

	rwlock(s, 50, 10, OP_RWLOCK_RDLOCK, false);
	rwlock(s, 100, WAITER, OP_RWLOCK_WRLOCK, true);
	for (uint32_t tid = 11; tid <= 14; tid++) {
		rwlock(s, UINT64_C(100) * tid, tid, OP_RWLOCK_RDLOCK, false);
		rwlock(s, UINT64_C(100) * tid + 33, tid - 1, OP_RWLOCK_UNLOCK, false);
	}
	rwlock(s, 2000, 14, OP_RWLOCK_UNLOCK, false);
	script_return(s, 2000, WAITER, 0);
	ck_assert_int_eq(s->hit->verdict, VERDICT_STARVED_WRITER);
	ck_assert_uint_eq(s->hit->breakdown_ns[CAUSE_RUNNING], 1900);
}
END_TEST

START_TEST(a_queued_writer_holds_a_reader_back)
{
	SCRIPT s = with_sched(1850, UNKNOWN);

	rwlock(s, 50, HOLDER, OP_RWLOCK_RDLOCK, false);
	rwlock(s, 100, THIRD, OP_RWLOCK_WRLOCK, true);
	rwlock(s, 110, WAITER, OP_RWLOCK_RDLOCK, true);
	rwlock(s, 1900, HOLDER, OP_RWLOCK_UNLOCK, false);
	script_return(s, 1900, THIRD, 0);
	rwlock(s, 2000, THIRD, OP_RWLOCK_UNLOCK, false);
	script_return(s, 2000, WAITER, 0);
	ck_assert_int_eq(s->hit->verdict, VERDICT_QUEUED_WRITER);
	ck_assert_uint_eq(s->hit->culprit.tid, THIRD);
}
END_TEST

START_TEST(a_wait_that_never_ends_is_one_hit_after_a_second)
{
	SCRIPT s = with_sched(NS_PER_MS, UNKNOWN);

	script_take(s, 50, HOLDER, LOCK_A, 1);
	script_feed(s, 60, HOLDER, (struct event){ .kind = EVENT_EXIT });
	script_queue(s, 100, WAITER, LOCK_A, 2);
	script_advance(s, NS_PER_S);
	ck_assert_uint_eq(s->hits, 0);
	script_advance(s, 3600 * NS_PER_S);
	ck_assert_uint_eq(s->hits, 1);
	ck_assert(!s->hit->record->finished);
	ck_assert_uint_lt(s->hit->record->duration_ns, 1100 * NS_PER_MS);
	ck_assert_int_eq(s->hit->verdict, VERDICT_HOLDER_EXITED);
}
END_TEST

START_TEST(a_wait_that_is_killed_in_its_grace_is_one_hit)
{
	SCRIPT s = with_sched(100 * NS_PER_MS, UNKNOWN);

	script_take(s, 50, HOLDER, LOCK_A, 1);
	script_queue(s, 100, WAITER, LOCK_A, 2);
	script_feed(s, 510 * NS_PER_MS, WAITER, (struct event){ .kind = EVENT_UNBLOCK });
	script_feed(s, 600 * NS_PER_MS, WAITER, (struct event){ .kind = EVENT_EXIT });
	script_advance(s, 10 * NS_PER_S);
	ck_assert_uint_eq(s->hits, 1);
	ck_assert(!s->hit->record->finished);
	ck_assert(s->hit->is_out_of_sight);
	ck_assert_uint_le(s->hit->record->duration_ns, 510 * NS_PER_MS);
	ck_assert_uint_ge(s->hit->record->duration_ns, 490 * NS_PER_MS);
	ck_assert_uint_eq(s->hit->record->holdings[0].task.tid, HOLDER);
}
END_TEST

START_TEST(so_is_one_that_began_before_the_attach)
{
	SCRIPT s = with_sched(100 * NS_PER_MS, UNKNOWN);

	script_feed(s, 100, WAITER,
		    (struct event){ .kind = EVENT_WAIT,
				    .op = OP_MUTEX_LOCK,
				    .flags = EVENT_UNDER_WAY,
				    .lock.address = LOCK_A });
	script_feed(s, 510 * NS_PER_MS, WAITER, (struct event){ .kind = EVENT_UNBLOCK });
	script_advance(s, 10 * NS_PER_S);
	ck_assert_uint_eq(s->hits, 1);
	ck_assert(s->hit->is_out_of_sight);
	ck_assert(s->hit->record->began_unseen);
}
END_TEST

START_TEST(one_that_finishes_in_its_grace_is_one_whole_hit)
{
	SCRIPT s = with_sched(100 * NS_PER_MS, UNKNOWN);

	script_take(s, 50, HOLDER, LOCK_A, 1);
	script_queue(s, 100, WAITER, LOCK_A, 2);
	hand_over(s, 500 * NS_PER_MS, HOLDER, WAITER, LOCK_A);
	script_advance(s, 10 * NS_PER_S);
	ck_assert_uint_eq(s->hits, 1);
	ck_assert(s->hit->record->finished);
}
END_TEST

START_TEST(one_that_meets_a_gap_in_its_grace_is_none)
{
	SCRIPT s = with_sched(100 * NS_PER_MS, UNKNOWN);

	script_take(s, 50, HOLDER, LOCK_A, 1);
	script_queue(s, 100, WAITER, LOCK_A, 2);
	script_feed(s, 500 * NS_PER_MS, 0,
		    (struct event){ .kind = EVENT_LOST, .lost.until_ns = 600 * NS_PER_MS });
	script_advance(s, 10 * NS_PER_S);
	ck_assert_uint_eq(s->hits, 0);
}
END_TEST

START_TEST(a_call_left_by_longjmp_is_no_hit)
{
	SCRIPT s = with_sched(NS_PER_MS, UNKNOWN);

	script_take(s, 50, HOLDER, LOCK_A, 1);
	script_queue(s, 100, WAITER, LOCK_A, 2);
	script_feed(s, 200, WAITER, (struct event){ .kind = EVENT_UNBLOCK });
	script_advance(s, 10 * NS_PER_S);
	script_take(s, 11 * NS_PER_S, WAITER, LOCK_B, 2);
	ck_assert_uint_eq(s->hits, 0);
	ck_assert_uint_eq(model_quality(s->model).unpaired, 1);
}
END_TEST

START_TEST(a_long_hold_is_explained_without_a_waiter)
{
	SCRIPT s = with_sched(UNKNOWN, 500);

	script_take(s, 100, HOLDER, LOCK_A, 1);
	switch_to(s, 200, HOLDER, SWITCH_SLEEPING, 0);
	switch_to(s, 900, 0, SWITCH_PREEMPTED, HOLDER);
	script_unlock(s, 1000, HOLDER, LOCK_A);
	ck_assert_int_eq(s->hit->trigger, TRIGGER_HOLD);
	ck_assert_uint_eq(s->hit->breakdown_ns[CAUSE_SLEEPING], 700);
	ck_assert_uint_eq(s->hit->breakdown_ns[CAUSE_RUNNING], 200);
}
END_TEST

static void make_ring(struct script *s, uint32_t length, enum op last_op)
{
	for (uint32_t tid = 1; tid <= length; tid++)
		script_take(s, tid, tid, LOCK_A * (uint64_t)tid, tid);
	for (uint32_t tid = 1; tid <= length; tid++) {
		uint64_t next = LOCK_A * (uint64_t)(tid % length + 1);

		script_call(s, 100 + tid, tid, tid == length ? last_op : OP_MUTEX_LOCK, next,
			    10 + tid);
		script_block(s, 100 + tid, tid, next);
	}
}

START_TEST(a_cycle_is_one_deadlock)
{
	SCRIPT s = script_plain();
	uint32_t length = (uint32_t)_i;

	make_ring(s, length, OP_MUTEX_LOCK);
	script_queue(s, 500, 50, LOCK_A, 50);
	script_advance(s, 60 * NS_PER_S);
	ck_assert_uint_eq(s->hits, 1);
	ck_assert_uint_eq(s->hit->cycle_length, length);
	for (uint32_t i = 0; i < length; i++) {
		const struct cycle_link *link = &s->hit->cycle[i];

		ck_assert_uint_eq(link->task.tid, i + 1);
		ck_assert_uint_eq(link->holds_site, i + 1);
		ck_assert_uint_eq(link->wants.id, s->hit->cycle[(i + 1) % length].holds.id);
	}
}
END_TEST

START_TEST(a_timed_wait_or_a_loss_makes_no_deadlock)
{
	SCRIPT s = script_plain();

	make_ring(s, 2, _i ? OP_MUTEX_LOCK : OP_MUTEX_TIMEDLOCK);
	if (_i)
		script_lose(s, 200, 300, 1);
	script_advance(s, 60 * NS_PER_S);
	ck_assert_uint_eq(s->hits, 0);
}
END_TEST

START_TEST(a_mutex_that_others_unlock_makes_no_deadlock)
{
	SCRIPT s = script_plain();

	script_take(s, 1, WAITER, LOCK_A, 1);
	script_queue(s, 2, WAITER, LOCK_A, 2);
	hand_over(s, NS_PER_S / 2, THIRD, WAITER, LOCK_A);
	script_queue(s, NS_PER_S, WAITER, LOCK_A, 2);
	script_advance(s, 60 * NS_PER_S);
	ck_assert_uint_eq(s->hits, 0);
}
END_TEST

static void read_lock(struct script *s, uint64_t at, uint32_t tid, place_id site)
{
	script_call(s, at, tid, OP_RWLOCK_RDLOCK, LOCK_A, site);
	script_return(s, at, tid, 0);
}

static void ask_to_write(struct script *s, uint64_t at, uint32_t tid)
{
	script_call(s, at, tid, OP_RWLOCK_WRLOCK, LOCK_A, 9);
	script_block(s, at, tid, LOCK_A + 8);
}

/* The word may have been read long before the event's time, but not before the task's last call. */
START_TEST(a_free_word_ends_only_the_reads_that_are_surely_older)
{
	SCRIPT s = script_plain();

	script_unlock(s, 50, HOLDER, LOCK_B);
	read_lock(s, 100, WAITER, 1);
	if (_i)
		script_unlock(s, 150, HOLDER, LOCK_B);
	s->flags = EVENT_LOCK_FREE;
	read_lock(s, 200, HOLDER, 2);
	s->flags = 0;
	ask_to_write(s, 300, WAITER);
	script_advance(s, 60 * NS_PER_S);
	ck_assert_uint_eq(s->hits, !_i);
}
END_TEST

START_TEST(a_read_that_a_stranger_may_have_ended_makes_no_deadlock)
{
	SCRIPT s = script_plain();

	script_take(s, 50, WAITER, LOCK_B, 3);
	read_lock(s, _i ? 300 : 100, HOLDER, 1);
	if (!_i)
		script_call(s, 300, THIRD, OP_RWLOCK_UNLOCK, LOCK_A, 0);
	script_queue(s, 400, HOLDER, LOCK_B, 4);
	ask_to_write(s, 500, WAITER);
	script_advance(s, 60 * NS_PER_S);
	ck_assert_uint_eq(s->hits, _i);
}
END_TEST

static enum cycle_state staged_state;

static enum cycle_state confirm_as_staged(__attribute__((unused)) const struct explanation *cycle)
{
	return staged_state;
}

START_TEST(a_broken_cycle_is_a_deadlock_only_once_it_is_seen_to_stand)
{
	SCRIPT s = script_plain();

	watch_destroy(s->watch);
	s->watch = watch_create(
		&(struct watch_config){ UNKNOWN, UNKNOWN, .confirm = confirm_as_staged }, s->model);
	script_take(s, 1, WAITER, LOCK_A, 1);
	script_queue(s, 2, WAITER, LOCK_A, 2);
	staged_state = CYCLE_BROKEN;
	script_advance(s, 3 * NS_PER_S);
	staged_state = CYCLE_UNSEEN;
	script_advance(s, 6 * NS_PER_S);
	ck_assert_uint_eq(s->hits, 0);
	staged_state = CYCLE_STANDS;
	script_advance(s, 9 * NS_PER_S);
	ck_assert_uint_eq(s->hits, 1);
}
END_TEST

START_TEST(a_cycle_of_the_past_is_a_deadlock_unless_a_waiter_gets_its_lock)
{
	enum {
		GETS_LOCK,
		IS_KILLED,
		RUN_ENDS
	};
	SCRIPT s = script_plain();

	watch_destroy(s->watch);
	s->watch = watch_create(
		&(struct watch_config){ NS_PER_S, UNKNOWN, .confirm = confirm_as_staged },
		s->model);
	staged_state = CYCLE_PAST;
	script_take(s, 1, WAITER, LOCK_A, 1);
	script_queue(s, 2, WAITER, LOCK_A, 2);
	script_advance(s, 5 * NS_PER_S);
	ck_assert_uint_eq(s->hits, 0);
	if (_i == GETS_LOCK)
		script_return(s, 6 * NS_PER_S, WAITER, 0);
	else if (_i == IS_KILLED)
		script_feed(s, 6 * NS_PER_S, WAITER, (struct event){ .kind = EVENT_EXIT });
	else
		watch_finish(s->watch);
	script_advance(s, 9 * NS_PER_S);
	ck_assert_uint_eq(s->hits, 1);
	ck_assert_int_eq(s->hit->trigger, _i == GETS_LOCK ? TRIGGER_WAIT : TRIGGER_DEADLOCK);
}
END_TEST

START_TEST(a_child_has_what_the_forking_thread_held_and_no_other_does)
{
	SCRIPT s = script_create(script_config(), 1, UNKNOWN);
	struct event call = { .kind = EVENT_CALL, .op = OP_MUTEX_LOCK, .flags = EVENT_LOCK_TAKEN };
	uint32_t child = 500;

	script_take(s, 100, HOLDER, LOCK_A, 1);
	s->pid = child;
	script_feed(
		s, 200, child,
		(struct event){ .kind = EVENT_FORK, .task = { SCRIPT_PID, _i ? HOLDER : THIRD } });
	call.lock = (struct lock_event){ LOCK_A, .sp = SCRIPT_SP, .owner = HOLDER };
	script_feed(s, 300, child + 1, call);
	script_block(s, 300, child + 1, LOCK_A);
	script_advance(s, 2 * NS_PER_S);
	ck_assert_uint_eq(s->hit->record->holdings[0].task.tid, _i ? child : HOLDER);
	ck_assert_int_eq(s->hit->verdict, _i ? VERDICT_NONE : VERDICT_HOLDER_FORKED);
}
END_TEST

START_TEST(patterns_that_do_not_fit_are_summed_apart)
{
	SCRIPT s = script_create(script_config(), 1, UNKNOWN);
	CLEANUP(repeats_clear) struct repeats repeats = { 0 };

	script_take(s, 100, HOLDER, LOCK_A, 1);
	script_queue(s, 200, WAITER, LOCK_A, 2);
	hand_over(s, 290, HOLDER, WAITER, LOCK_A);
	for (place_id turn = 0; turn < 2 * (PATTERNS_MAX + 10); turn++) {
		s->hit->record->holdings[0].site = 1 + turn % (PATTERNS_MAX + 10);
		repeats_add(&repeats, s->model, s->hit);
	}
	ck_assert_uint_eq(repeats.count, PATTERNS_MAX + 1);
	ck_assert_uint_eq(repeats.patterns[PATTERNS_MAX - 1].total_ns, 200);
	ck_assert_uint_eq(repeats.patterns[PATTERNS_MAX].count, 20);
	ck_assert(pattern_is_folded(&repeats.patterns[PATTERNS_MAX]));
}
END_TEST

START_TEST(a_convoy_needs_its_holders_to_fill_the_wait)
{
	SCRIPT s = with_sched(1, UNKNOWN);

	script_take(s, 100, 10, LOCK_A, 1);
	script_queue(s, 100, WAITER, LOCK_A, 2);
	for (uint32_t tid = 11; tid <= 14; tid++) {
		script_unlock(s, UINT64_C(100) * (tid - 9), tid - 1, LOCK_A);
		script_take(s, UINT64_C(100) * (tid - 9), tid, LOCK_A, 1);
	}
	script_unlock(s, 600, 14, LOCK_A);
	script_return(s, _i ? 5000 : 610, WAITER, 0);
	ck_assert_int_eq(s->hit->verdict, _i ? VERDICT_SLOW_HANDOFF : VERDICT_CONVOY);
}
END_TEST

/* The third task's return is lost; or its call spans a gap; or it began before the probes. */
START_TEST(a_hold_that_was_not_seen_to_begin_is_no_hand_off)
{
	SCRIPT s = script_create(script_config(), 1, UNKNOWN);
	struct event under_way = { .kind = EVENT_WAIT,
				   .op = OP_MUTEX_LOCK,
				   .flags = EVENT_UNDER_WAY,
				   .lock.address = LOCK_A };
	uint64_t end = _i ? 3 * NS_PER_S : 1000;

	if (_i == 2) {
		script_feed(s, 10, THIRD, under_way);
	} else {
		script_queue(s, 10, THIRD, LOCK_A, 3);
		script_lose(s, 20, 30, 1);
	}
	script_take(s, 100, HOLDER, LOCK_A, 1);
	script_queue(s, 100, WAITER, LOCK_A, 2);
	script_unlock(s, 200, HOLDER, LOCK_A);
	if (_i)
		script_feed(s, 200, THIRD,
			    (struct event){ .kind = _i == 1 ? EVENT_RETURN : EVENT_UNBLOCK,
					    .lock.sp = SCRIPT_SP });
	hand_over(s, end, THIRD, WAITER, LOCK_A);
	ck_assert_uint_le(s->hit->breakdown_ns[CAUSE_HANDOFF], 10);
	ck_assert_int_eq(s->hit->verdict, VERDICT_NONE);
	ck_assert_uint_eq(script_blame(s, BLAME_SITE, 0), end - 200);
	ck_assert_uint_eq(script_blame(s, BLAME_HANDOFF, 0), 10);
}
END_TEST

START_TEST(the_owner_of_a_shared_lock_may_be_in_another_process)
{
	SCRIPT s = script_create(script_config(), 1, UNKNOWN);
	struct event call = { .kind = EVENT_CALL, .op = OP_MUTEX_LOCK };

	call.flags = EVENT_LOCK_TAKEN | EVENT_MUTEX_CHECKED;
	call.lock = (struct lock_event){ LOCK_A, .shared = 1, .sp = SCRIPT_SP, .owner = STRANGER };
	script_feed(s, 100, WAITER, call);
	script_block(s, 100, WAITER, LOCK_A);
	call.op = OP_MUTEX_UNLOCK;
	s->pid = STRANGER;
	if (_i)
		script_feed(s, 600, STRANGER, call);
	s->pid = SCRIPT_PID;
	script_return(s, 610, WAITER, 0);
	ck_assert_int_ne(s->hit->verdict, VERDICT_HOLDER_EXITED);
	ck_assert_uint_eq(s->hit->record->holdings[0].task.tid, STRANGER);
	ck_assert_uint_eq(s->hit->record->holdings[0].task.pid, _i ? STRANGER : 0);
	ck_assert_uint_eq(script_total(s).releases, _i);
}
END_TEST

START_TEST(holds_end_with_a_process_whose_main_thread_never_locked)
{
	SCRIPT s = script_create(script_config(), UNKNOWN, 1000);

	script_take(s, 100, HOLDER, LOCK_A, 1);
	script_feed(s, 200, _i ? HOLDER : SCRIPT_PID, (struct event){ .kind = EVENT_EXIT });
	script_feed(s, 200, _i ? SCRIPT_PID : HOLDER, (struct event){ .kind = EVENT_EXIT });
	script_advance(s, 60 * NS_PER_S);
	ck_assert_uint_eq(s->hits, 0);
}
END_TEST

START_TEST(a_late_hand_over_still_ends_its_hold)
{
	SCRIPT s = script_create(script_config(), UNKNOWN, 1000);
	struct event event = { .kind = EVENT_OWNER,
			       .op = OP_MUTEX_LOCK,
			       .lock = { .address = LOCK_A, .since_ns = 100 } };

	script_feed(s, 100, THIRD, (struct event){ .kind = EVENT_ENGINE, .engine = ENGINE_FUTEX });
	script_feed(s, 100, HOLDER, event);
	script_feed(s, 300, THIRD, (struct event){ .kind = EVENT_COMM });
	event.kind = EVENT_HANDOVER;
	script_feed(s, 200, HOLDER, event);
	script_advance(s, 60 * NS_PER_S);
	ck_assert_uint_eq(s->hits, 0);
}
END_TEST

/* A task that makes no futex call takes the lock before the woken one, which sleeps again. */
START_TEST(a_hand_over_that_never_arrives_is_no_hand_off)
{
	struct model_config config = script_config();

	config.stream.has_counts = false;

	SCRIPT s = script_create(config, 1, UNKNOWN);
	struct event event = { .kind = EVENT_WAIT, .op = OP_FUTEX_WAIT, .lock.address = LOCK_A };

	s->flags = EVENT_UNCOUNTED;
	script_feed(s, 100, WAITER, event);
	event.kind = EVENT_HANDOVER;
	script_feed(s, 200, HOLDER, event);
	if (_i)
		script_feed(s, 900, WAITER,
			    (struct event){ .kind = EVENT_WAIT_END, .lock.result = ETIMEDOUT });
	script_advance(s, 2 * NS_PER_S);
	ck_assert_uint_eq(s->hit->breakdown_ns[CAUSE_HANDOFF], 0);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_hand_over_that_never_arrives_is_no_hand_off, 0, 2);
	tcase_add_loop_test(tests, a_convoy_needs_its_holders_to_fill_the_wait, 0, 2);
	tcase_add_test(tests, a_mutex_that_others_unlock_makes_no_deadlock);
	tcase_add_loop_test(tests, a_free_word_ends_only_the_reads_that_are_surely_older, 0, 2);
	tcase_add_loop_test(tests, a_read_that_a_stranger_may_have_ended_makes_no_deadlock, 0, 2);
	tcase_add_test(tests, a_broken_cycle_is_a_deadlock_only_once_it_is_seen_to_stand);
	tcase_add_loop_test(tests, a_cycle_of_the_past_is_a_deadlock_unless_a_waiter_gets_its_lock,
			    0, 3);
	tcase_add_loop_test(tests, a_child_has_what_the_forking_thread_held_and_no_other_does, 0,
			    2);
	tcase_add_test(tests, five_staggered_holders_are_blamed_by_the_arithmetic);
	tcase_add_test(tests, each_nanosecond_of_a_wait_has_one_cause);
	tcase_add_test(tests, a_long_wait_outlasts_the_timeline);
	tcase_add_loop_test(tests, inversion_needs_the_waiter_to_outrank_the_preemptor, 0, 2);
	tcase_add_loop_test(tests, a_preemptor_is_the_culprit_only_if_it_took_the_most, 0, 2);
	tcase_add_test(tests, a_chain_of_locks_is_followed);
	tcase_add_test(tests, patterns_that_do_not_fit_are_summed_apart);
	tcase_add_test(tests, readers_that_keep_coming_starve_a_writer);
	tcase_add_test(tests, a_queued_writer_holds_a_reader_back);
	tcase_add_test(tests, a_wait_that_never_ends_is_one_hit_after_a_second);
	tcase_add_test(tests, a_wait_that_is_killed_in_its_grace_is_one_hit);
	tcase_add_test(tests, so_is_one_that_began_before_the_attach);
	tcase_add_test(tests, one_that_finishes_in_its_grace_is_one_whole_hit);
	tcase_add_test(tests, one_that_meets_a_gap_in_its_grace_is_none);
	tcase_add_test(tests, a_call_left_by_longjmp_is_no_hit);
	tcase_add_test(tests, a_long_hold_is_explained_without_a_waiter);
	tcase_add_loop_test(tests, a_cycle_is_one_deadlock, 1, 4);
	tcase_add_loop_test(tests, a_timed_wait_or_a_loss_makes_no_deadlock, 0, 2);
	tcase_add_loop_test(tests, a_hold_that_was_not_seen_to_begin_is_no_hand_off, 0, 3);
	tcase_add_loop_test(tests, the_owner_of_a_shared_lock_may_be_in_another_process, 0, 2);
	tcase_add_loop_test(tests, holds_end_with_a_process_whose_main_thread_never_locked, 0, 2);
	tcase_add_test(tests, a_late_hand_over_still_ends_its_hold);
}
