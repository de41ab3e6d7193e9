// SPDX-License-Identifier: GPL-2.0
/* The counting rules, one history each. */
#include <errno.h>

#include "script.h"

#define assert_counts(figures, attempted, acquired, failed, released, waited) \
	do {                                                                  \
		struct stats found = figures;                                 \
		ck_assert_uint_eq(found.attempts, attempted);                 \
		ck_assert_uint_eq(found.acquisitions, acquired);              \
		ck_assert_uint_eq(found.failures, failed);                    \
		ck_assert_uint_eq(found.releases, released);                  \
		ck_assert_uint_eq(found.contended, waited);                   \
	} while (0)

#define assert_times(figures, number, sum_ns)              \
	do {                                               \
		struct times found = figures;              \
		ck_assert_uint_eq(found.count, number);    \
		ck_assert_uint_eq(found.total_ns, sum_ns); \
	} while (0)

START_TEST(a_slow_call_that_never_blocks_has_no_wait)
{
	SCRIPT s = script_plain();

	script_call(s, 100, 1, OP_MUTEX_LOCK, LOCK_A, 1);
	script_take(s, 200, 2, LOCK_A, 2);
	script_unlock(s, 300, 2, LOCK_A);
	script_return(s, 5000, 1, 0);
	script_unlock(s, 5100, 1, LOCK_A);
	assert_counts(script_total(s), 2, 2, 0, 2, 0);
	assert_times(script_total(s).wait, 0, 0);
	assert_times(script_total(s).hold, 2, 200);
}
END_TEST

START_TEST(without_blocks_overlap_decides)
{
	struct model_config config = script_config();

	config.stream.has_blocks = false;

	SCRIPT s = script_create(config, UNKNOWN, UNKNOWN);

	script_take(s, 100, 1, LOCK_A, 1);
	script_call(s, 200, 2, OP_MUTEX_LOCK, LOCK_A, 2);
	script_unlock(s, 500, 1, LOCK_A);
	script_return(s, 600, 2, 0);
	script_unlock(s, 700, 2, LOCK_A);
	script_take(s, 800, 1, LOCK_A, 1);
	assert_counts(script_total(s), 3, 3, 0, 2, 1);
	assert_times(script_total(s).wait, 1, 400);
}
END_TEST

START_TEST(a_timeout_is_a_failure_with_a_wait)
{
	SCRIPT s = script_plain();

	script_take(s, 100, 1, LOCK_A, 1);
	script_call(s, 150, 2, OP_MUTEX_TRYLOCK, LOCK_A, 2);
	script_return(s, 160, 2, EBUSY);
	script_call(s, 200, 2, OP_MUTEX_TIMEDLOCK, LOCK_A, 2);
	script_block(s, 210, 2, LOCK_A);
	script_return(s, 900, 2, ETIMEDOUT);
	assert_counts(script_total(s), 3, 1, 2, 0, 0);
	ck_assert_uint_eq(script_total(s).tries, 1);
	assert_times(script_total(s).wait, 1, 700);
	ck_assert_uint_eq(script_blame(s, BLAME_SITE, 1), 700);
}
END_TEST

START_TEST(a_recursive_mutex_has_one_hold)
{
	SCRIPT s = script_plain();

	s->flags = EVENT_MUTEX_RECURSIVE | EVENT_MUTEX_CHECKED;
	script_take(s, 100, 1, LOCK_A, 1);
	script_take(s, 200, 1, LOCK_A, 2);
	script_unlock(s, 250, 2, LOCK_A);
	script_unlock(s, 300, 1, LOCK_A);
	script_unlock(s, 400, 1, LOCK_A);
	script_unlock(s, 500, 1, LOCK_A);
	assert_counts(script_total(s), 2, 2, 0, 2, 0);
	assert_times(script_total(s).hold, 1, 300);
}
END_TEST

START_TEST(a_condition_wait_counts_only_the_queueing)
{
	struct model_config config = script_config();

	config.types = LOCK_TYPES_DEFAULT;

	SCRIPT s = script_create(config, UNKNOWN, UNKNOWN);

	script_take(s, 100, 1, LOCK_A, 1);
	script_call(s, 200, 1, OP_COND_WAIT, COND, 2);
	script_block(s, 210, 1, COND + 40);
	script_take(s, 5000, 2, LOCK_A, 3);
	script_block(s, 5100, 1, LOCK_A);
	script_unlock(s, 5400, 2, LOCK_A);
	script_return(s, 5450, 1, 0);
	script_unlock(s, 5500, 1, LOCK_A);
	assert_counts(script_total(s), 3, 3, 0, 3, 1);
	assert_times(script_total(s).wait, 1, 350);
	assert_times(script_total(s).hold, 3, 100 + 400 + 50);
}
END_TEST

START_TEST(a_refused_condition_wait_releases_nothing)
{
	SCRIPT s = script_plain();

	script_take(s, 100, 1, LOCK_A, 1);
	script_call(s, 200, 1, OP_COND_TIMEDWAIT, COND, 2);
	script_return(s, 210, 1, EINVAL);
	script_unlock(s, 500, 1, LOCK_A);
	assert_counts(script_table(s, BY_LOCK)->rows[0].stats, 1, 1, 0, 1, 0);
	assert_times(script_total(s).hold, 1, 400);
}
END_TEST

START_TEST(a_cancelled_condition_wait_retakes_its_mutex)
{
	SCRIPT s = script_plain();

	script_take(s, 100, 1, LOCK_A, 1);
	script_call(s, 200, 1, OP_COND_WAIT, COND, 2);
	script_block(s, 210, 1, COND + 40);
	script_unlock(s, 9000, 1, LOCK_A);
	assert_counts(script_table(s, BY_LOCK)->rows[0].stats, 2, 2, 0, 2, 0);
	assert_times(script_total(s).hold, 1, 100);
}
END_TEST

START_TEST(tries_of_a_lock_word_make_one_call)
{
	SCRIPT s = script_plain();

	script_call(s, 50, 1, OP_SPIN_UNLOCK_OR_INIT, LOCK_A, 0);
	s->flags = EVENT_SPIN_TRY;
	script_call(s, 100, 1, OP_SPIN_LOCK, LOCK_A, 1);
	script_call(s, 110, 1, OP_MUTEX_LOCK, LOCK_B, 1);
	s->flags = EVENT_SPIN_TRY | EVENT_LOCK_TAKEN;
	script_call(s, 200, 2, OP_SPIN_LOCK, LOCK_A, 2);
	script_call(s, 250, 2, OP_SPIN_LOCK, LOCK_A, 2);
	script_call(s, 260, 3, OP_MUTEX_LOCK, LOCK_B, 2);
	s->flags = 0;
	script_call(s, 300, 1, OP_SPIN_UNLOCK_OR_INIT, LOCK_A, 0);
	script_unlock(s, 310, 1, LOCK_B);
	script_return(s, 315, 3, 0);
	s->flags = EVENT_SPIN_TRY;
	script_call(s, 320, 2, OP_SPIN_LOCK, LOCK_A, 2);
	assert_counts(script_total(s), 4, 4, 0, 2, 2);
	assert_times(script_total(s).wait, 2, 120 + 55);
}
END_TEST

START_TEST(a_lock_begins_a_new_life_at_init_destroy_and_exec)
{
	SCRIPT s = script_plain();
	const struct event renewals[] = {
		{ .kind = EVENT_CALL,
		  .op = OP_MUTEX_INIT,
		  .lock = { .address = LOCK_A, .site = 9 } },
		{ .kind = EVENT_CALL, .op = OP_MUTEX_DESTROY, .lock.address = LOCK_A },
		{ .kind = EVENT_EXEC },
		{ .kind = EVENT_COMM },
	};

	for (uint64_t i = 0; i < ARRAY_SIZE(renewals); i++) {
		script_feed(s, 100 * i + 1, SCRIPT_PID, renewals[i]);
		script_take(s, 100 * i + 2, SCRIPT_PID, LOCK_A, 1);
		script_unlock(s, 100 * i + 3, SCRIPT_PID, LOCK_A);
	}
	ck_assert_uint_eq(script_table(s, BY_LOCK)->count, 3);
	ck_assert_uint_eq(s->table.rows[0].lock->origin, 9);
	ck_assert_uint_eq(s->table.rows[1].lock->origin, 1);
	ck_assert_uint_eq(s->table.rows[2].stats.acquisitions, 2);
}
END_TEST

START_TEST(a_reused_tid_is_another_task)
{
	SCRIPT s = script_plain();

	for (uint64_t at = 100; at <= 200; at += 100) {
		script_feed(s, at, 7, (struct event){ .kind = EVENT_FORK });
		script_feed(s, at, 7, (struct event){ .kind = EVENT_FORK });
		script_take(s, at + 1, 7, LOCK_A, 1);
		s->cpu++;
		script_unlock(s, at + 2, 7, LOCK_A);
	}
	ck_assert_uint_eq(script_table(s, BY_TASK)->count, 2);
	ck_assert_uint_eq(s->table.rows[0].task->migrations, 1);
}
END_TEST

START_TEST(nothing_that_spans_a_gap_has_a_duration)
{
	SCRIPT s = script_create(script_config(), 50, 500);

	script_take(s, 100, 1, LOCK_A, 1);
	script_queue(s, 110, 2, LOCK_A, 2);
	script_lose(s, 120, 2000, 7);
	script_take(s, 1000, 3, LOCK_B, 3);
	script_unlock(s, 3000, 3, LOCK_B);
	script_unlock(s, 3000, 1, LOCK_A);
	script_return(s, 3100, 2, 0);
	script_unlock(s, 4000, 2, LOCK_A);
	script_advance(s, 5 * NS_PER_S);
	assert_counts(script_total(s), 3, 3, 0, 3, 0);
	assert_times(script_total(s).hold, 0, 0);
	assert_times(script_total(s).wait, 0, 0);
	ck_assert_uint_eq(model_quality(s->model).lost, 7);
	ck_assert_uint_gt(model_quality(s->model).unpaired, 0);
	ck_assert_uint_eq(s->hits, 0);
	script_take(s, 6 * NS_PER_S, 1, LOCK_A, 1);
	script_unlock(s, 6 * NS_PER_S + 40, 1, LOCK_A);
	assert_times(script_total(s).hold, 1, 40);
}
END_TEST

START_TEST(an_event_out_of_order_has_no_duration)
{
	SCRIPT s = script_plain();

	script_take(s, 100, 1, LOCK_A, 1);
	script_take(s, 900, 2, LOCK_B, 1);
	script_unlock(s, 200, 1, LOCK_A);
	script_unlock(s, 950, 2, LOCK_B);
	ck_assert_uint_eq(model_quality(s->model).unordered, 1);
	assert_counts(script_total(s), 2, 2, 0, 2, 0);
	assert_times(script_total(s).hold, 1, 50);
}
END_TEST

START_TEST(a_holder_from_before_the_attach_is_named_by_its_lock)
{
	SCRIPT s = script_create(script_config(), 1, UNKNOWN);
	struct lock_event taken = { .address = LOCK_A, .sp = SCRIPT_SP, .owner = 9 };

	script_feed(s, 100, 2,
		    (struct event){ .kind = EVENT_CALL,
				    .op = OP_MUTEX_LOCK,
				    .flags = EVENT_LOCK_TAKEN,
				    .lock = taken });
	script_block(s, 110, 2, LOCK_A);
	script_unlock(s, 600, 9, LOCK_A);
	script_return(s, 650, 2, 0);
	assert_times(script_total(s).hold, 0, 0);
	ck_assert_uint_eq(s->hit->record->holdings[0].task.tid, 9);
	ck_assert_uint_eq(s->hit->record->holdings[0].ns, 500);
	ck_assert_uint_eq(model_quality(s->model).unpaired, 1);
}
END_TEST

START_TEST(durations_are_less_the_probes_but_never_below_zero)
{
	struct model_config config = script_config();

	config.stream.cost = (struct probe_cost){ .call_ns = 10, .hold_ns = 20, .event_ns = 25 };

	SCRIPT s = script_create(config, UNKNOWN, UNKNOWN);

	script_take(s, 100, 1, LOCK_A, 1);
	script_take(s, 200, 1, LOCK_B, 1);
	script_unlock(s, 205, 1, LOCK_B);
	script_queue(s, 300, 2, LOCK_A, 2);
	script_unlock(s, 1100, 1, LOCK_A);
	script_return(s, 1104, 2, 0);
	assert_times(script_total(s).hold, 2, 1000 - 20 - (25 + 5 + 25));
	assert_times(script_total(s).wait, 1, 794);
	ck_assert_uint_eq(script_blame(s, BLAME_SITE, 1), 794);
}
END_TEST

START_TEST(a_mutex_that_leaves_by_a_jump_is_not_charged_a_single_step)
{
	struct model_config config = script_config();
	struct event exit = { .kind = EVENT_RETURN, .flags = EVENT_CHEAP, .lock.sp = SCRIPT_SP };

	config.stream.cost = (struct probe_cost){ .call_ns = 20, .hold_ns = 60, .event_ns = 25 };

	SCRIPT s = script_create(config, UNKNOWN, UNKNOWN);

	script_call(s, 90, 1, OP_MUTEX_LOCK, LOCK_A, 1);
	script_feed(s, 100, 1, exit);
	script_call(s, 200, 1, OP_MUTEX_LOCK, LOCK_B, 1);
	script_feed(s, 220, 1, exit);
	script_unlock(s, 245, 1, LOCK_B);
	script_unlock(s, 1100, 1, LOCK_A);
	assert_times(script_total(s).hold, 2, 1000 - 4 * 25);
}
END_TEST

START_TEST(cpus_and_warm_up_choose_by_where_and_when_a_call_began)
{
	struct model_config config = script_config();
	cpu_set_t cpus = { 0 };

	CPU_SET(1, &cpus);
	config.cpus = &cpus;
	config.count_from_ns = 1000;

	SCRIPT s = script_create(config, UNKNOWN, UNKNOWN);

	for (uint64_t i = 0; i < 4; i++) {
		s->cpu = i % 2;
		script_take(s, 500 * i + 1, 1, LOCK_A, 1);
		script_unlock(s, 500 * i + 11, 1, LOCK_A);
	}
	assert_counts(script_total(s), 1, 1, 0, 1, 0);
}
END_TEST

START_TEST(the_last_interval_and_a_reset)
{
	struct model_config config = script_config();

	config.keep_recent = true;

	SCRIPT s = script_create(config, UNKNOWN, UNKNOWN);

	for (uint64_t i = 1; i <= 3; i++) {
		script_take(s, 100 * i, 1, LOCK_A, 1);
		script_unlock(s, 100 * i + i, 1, LOCK_A);
		if (i < 3)
			model_end_interval(s->model);
	}
	table_build(&s->table, s->model, BY_LOCK, &(struct scope){ .recent = true }, true);
	assert_times(s->table.rows[0].stats.hold, 1, 2);
	script_take(s, 1000, 1, LOCK_A, 1);
	model_reset(s->model);
	ck_assert_uint_eq(script_table(s, BY_LOCK)->count, 0);
	script_queue(s, 1100, 2, LOCK_A, 2);
	script_unlock(s, 1200, 1, LOCK_A);
	script_return(s, 1200, 2, 0);
	ck_assert_uint_eq(script_blame(s, BLAME_SITE, 1), 100);
}
END_TEST

static uint64_t recent_acquisitions(struct script *s, uint64_t lock_id)
{
	table_build(&s->table, s->model, BY_SYSTEM,
		    &(struct scope){ .lock_id = lock_id, .recent = true }, false);
	return s->table.rows[0].stats.acquisitions;
}

START_TEST(one_locks_interval_has_all_its_tasks_and_no_others)
{
	struct model_config config = script_config();
	uint64_t now = 0, seed = 1;

	config.keep_recent = true;

	SCRIPT s = script_create(config, UNKNOWN, UNKNOWN);

	script_take(s, ++now, 1, LOCK_A, 1);
	script_unlock(s, ++now, 1, LOCK_A);
	model_end_interval(s->model);

	uint64_t lock_id = script_table(s, BY_LOCK)->rows[0].lock->id;

	for (int interval = 0; interval < 200; interval++) {
		uint64_t expected = 0;

		for (uint32_t left = script_random(&seed, 8); left; left--) {
			uint64_t lock = script_random(&seed, 2) ? LOCK_A : LOCK_B;
			uint32_t tid = 1 + script_random(&seed, 3);

			script_take(s, ++now, tid, lock, 1);
			script_unlock(s, ++now, tid, lock);
			expected += lock == LOCK_A;
		}
		model_end_interval(s->model);
		ck_assert_uint_eq(recent_acquisitions(s, lock_id), expected);
	}
}
END_TEST

START_TEST(a_hand_over_claims_the_wait_before_it)
{
	struct model_config config = script_config();

	config.stream.has_counts = false;

	SCRIPT s = script_create(config, UNKNOWN, UNKNOWN);
	struct event wait = { .kind = EVENT_WAIT,
			      .op = OP_MUTEX_LOCK,
			      .lock = { .address = LOCK_A, .site = 5 } };
	struct event handover = { .kind = EVENT_HANDOVER,
				  .op = OP_MUTEX_UNLOCK,
				  .lock = { .address = LOCK_A, .site = 1 } };

	s->flags = EVENT_UNCOUNTED;
	script_feed(s, 100, 2, wait);
	script_feed(s, 200, 3, wait);
	script_feed(s, 500, 1, handover);
	script_feed(s, 520, 2, (struct event){ .kind = EVENT_WAIT_END });
	handover.lock.site = 2;
	script_feed(s, 600, 2, handover);
	script_feed(s, 610, 3, (struct event){ .kind = EVENT_WAIT_END });
	ck_assert_uint_eq(script_blame(s, BLAME_SITE, 1), 400 + 300);
	ck_assert_uint_eq(script_blame(s, BLAME_SITE, 2), 80);
	ck_assert_uint_eq(script_blame(s, BLAME_HANDOFF, 0), 20 + 20 + 10);
	ck_assert(!script_table(s, BY_LOCK)->rows[0].counted);
}
END_TEST

static void feed_uncounted(struct script *s, uint64_t at, uint32_t tid, enum event_kind kind,
			   place_id site)
{
	script_feed(s, at, tid,
		    (struct event){ .kind = kind,
				    .op = kind == EVENT_HANDOVER ? OP_FUTEX_WAKE : OP_FUTEX_WAIT,
				    .flags = EVENT_UNCOUNTED,
				    .lock = { .address = LOCK_B, .site = site } });
}

START_TEST(a_queue_whose_releases_are_not_seen_is_no_hand_off)
{
	SCRIPT s = script_plain();

	for (uint32_t tid = 1; tid <= 3; tid++)
		feed_uncounted(s, 100, tid, EVENT_WAIT, 3);
	for (uint32_t tid = 1; tid <= 3; tid++)
		feed_uncounted(s, 100 + 1000 * tid, tid, EVENT_WAIT_END, 0);
	assert_times(script_table(s, BY_LOCK)->rows[0].stats.wait, 3, 6000);
	ck_assert_uint_eq(script_blame(s, BLAME_HANDOFF, 0), 0);
}
END_TEST

/* The uncounted wait begins inside the counted call, and ends inside it or after it. */
START_TEST(an_uncounted_wait_and_a_counted_call_leave_each_other_alone)
{
	SCRIPT s = script_plain();

	script_take(s, 100, 1, LOCK_A, 1);
	script_queue(s, 200, 2, LOCK_A, 2);
	feed_uncounted(s, 300, 2, EVENT_WAIT, 3);
	feed_uncounted(s, 400, 3, EVENT_HANDOVER, 4);
	if (!_i)
		feed_uncounted(s, 450, 2, EVENT_WAIT_END, 0);
	script_unlock(s, 500, 1, LOCK_A);
	script_return(s, 510, 2, 0);
	script_unlock(s, 520, 2, LOCK_A);
	if (_i)
		feed_uncounted(s, 550, 2, EVENT_WAIT_END, 0);

	const struct row *locks = script_table(s, BY_LOCK)->rows;

	ck_assert(locks[0].counted && !locks[0].lock->uncounted);
	assert_counts(locks[0].stats, 2, 2, 0, 2, 1);
	assert_times(locks[0].stats.wait, 1, 310);
	ck_assert(!locks[1].counted && locks[1].lock->uncounted);
	assert_times(locks[1].stats.wait, 1, _i ? 250 : 150);
	ck_assert_uint_eq(script_blame(s, BLAME_SITE, 1), 300);
	ck_assert_uint_eq(script_blame(s, BLAME_SITE, 4), 100);
	ck_assert_uint_eq(model_quality(s->model).unpaired, 0);
}
END_TEST

START_TEST(a_chain_leads_from_an_uncounted_lock_to_a_counted_one)
{
	SCRIPT s = script_create(script_config(), 500, UNKNOWN);

	script_take(s, 50, 1, LOCK_A, 1);
	feed_uncounted(s, 100, 3, EVENT_WAIT, 3);
	script_queue(s, 200, 2, LOCK_A, 2);
	script_unlock(s, 600, 1, LOCK_A);
	script_return(s, 600, 2, 0);
	feed_uncounted(s, 700, 2, EVENT_HANDOVER, 4);
	feed_uncounted(s, 700, 3, EVENT_WAIT_END, 0);
	ck_assert_uint_eq(s->hit->breakdown_ns[CAUSE_LOCK], 400);
	ck_assert_uint_eq(s->hit->record->holdings[0].nested->holdings[0].task.tid, 1);
}
END_TEST

START_TEST(lost_stacks_and_kernel_events_cost_no_figure)
{
	SCRIPT s = script_plain();

	script_take(s, 100, 1, LOCK_A, 1);
	script_feed(s, 110, 0,
		    (struct event){ .kind = EVENT_LOST, .lost = { LOST_STACKS, 3, 500 } });
	script_feed(s, 120, 0,
		    (struct event){ .kind = EVENT_LOST, .lost = { LOST_KERNEL, 4, 500 } });
	script_unlock(s, 200, 1, LOCK_A);
	assert_times(script_total(s).hold, 1, 100);
	ck_assert_uint_eq(model_quality(s->model).lost, 0);
	ck_assert_uint_eq(model_quality(s->model).lost_stacks, 3);
	ck_assert_uint_eq(model_quality(s->model).lost_kernel_events, 4);
}
END_TEST

START_TEST(a_late_unlock_leaves_the_next_hold_alone)
{
	SCRIPT s = script_plain();

	s->flags = _i ? EVENT_MUTEX_CHECKED | EVENT_LOCK_TAKEN : 0;
	script_take(s, 100, 1, LOCK_A, 1);
	script_take(s, 300, 2, LOCK_A, 2);
	script_unlock(s, 200, 1, LOCK_A);
	script_unlock(s, 350, 2, LOCK_A);
	assert_counts(script_total(s), 2, 2, 0, 2, 0);
	assert_times(script_total(s).hold, 1, 50);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, an_uncounted_wait_and_a_counted_call_leave_each_other_alone, 0,
			    2);
	tcase_add_test(tests, a_chain_leads_from_an_uncounted_lock_to_a_counted_one);
	tcase_add_test(tests, lost_stacks_and_kernel_events_cost_no_figure);
	tcase_add_test(tests, a_slow_call_that_never_blocks_has_no_wait);
	tcase_add_test(tests, without_blocks_overlap_decides);
	tcase_add_test(tests, a_timeout_is_a_failure_with_a_wait);
	tcase_add_test(tests, a_recursive_mutex_has_one_hold);
	tcase_add_test(tests, a_condition_wait_counts_only_the_queueing);
	tcase_add_test(tests, a_refused_condition_wait_releases_nothing);
	tcase_add_test(tests, a_cancelled_condition_wait_retakes_its_mutex);
	tcase_add_test(tests, tries_of_a_lock_word_make_one_call);
	tcase_add_test(tests, a_lock_begins_a_new_life_at_init_destroy_and_exec);
	tcase_add_test(tests, a_reused_tid_is_another_task);
	tcase_add_test(tests, nothing_that_spans_a_gap_has_a_duration);
	tcase_add_test(tests, an_event_out_of_order_has_no_duration);
	tcase_add_test(tests, a_holder_from_before_the_attach_is_named_by_its_lock);
	tcase_add_test(tests, durations_are_less_the_probes_but_never_below_zero);
	tcase_add_test(tests, a_mutex_that_leaves_by_a_jump_is_not_charged_a_single_step);
	tcase_add_test(tests, cpus_and_warm_up_choose_by_where_and_when_a_call_began);
	tcase_add_test(tests, the_last_interval_and_a_reset);
	tcase_add_test(tests, one_locks_interval_has_all_its_tasks_and_no_others);
	tcase_add_test(tests, a_queue_whose_releases_are_not_seen_is_no_hand_off);
	tcase_add_test(tests, a_hand_over_claims_the_wait_before_it);
	tcase_add_loop_test(tests, a_late_unlock_leaves_the_next_hold_alone, 0, 2);
}
