// SPDX-License-Identifier: GPL-2.0
/* The breakdown and the verdict of a whole run. */
#include "analysis/diagnosis.h"
#include "script.h"

#define HOLDER 1
#define WAITER 2
#define THIRD 3
#define HOG 900
#define MS NS_PER_MS

struct run {
	struct script *script;
	uint64_t now_ns;
};

static struct script *script_with_sched(void)
{
	struct model_config config = script_config();

	config.stream.has_sched = true;
	return script_create(config, UNKNOWN, UNKNOWN);
}

static void switch_to(struct run *run, uint32_t from, enum switch_state state, uint32_t to)
{
	script_feed(run->script, run->now_ns, from,
		    (struct event){ .kind = EVENT_SWITCH,
				    .sched = { .tid = to, .prev_state = state } });
}

/* The task is off its CPU for `ns`: blocked in stack `where`, or preempted by that task. */
static void be_away(struct run *run, uint32_t tid, enum switch_state state, uint32_t where,
		    uint64_t ns)
{
	uint32_t next = state == SWITCH_PREEMPTED ? where : 0;

	switch_to(run, tid, state, next);
	if (!next)
		script_feed(
			run->script, run->now_ns, tid,
			(struct event){ .kind = EVENT_STACK, .stack = { where, STACK_AT_SWITCH } });
	run->now_ns += ns;
	switch_to(run, next, SWITCH_SLEEPING, tid);
}

static void begin_wait(struct run *run, uint64_t lock)
{
	run->now_ns += MS;
	script_take(run->script, run->now_ns, HOLDER, lock, 1);
	script_queue(run->script, run->now_ns, WAITER, lock, 2);
}

static void end_wait(struct run *run, uint64_t lock)
{
	script_unlock(run->script, run->now_ns, HOLDER, lock);
	script_return(run->script, run->now_ns, WAITER, 0);
	script_unlock(run->script, run->now_ns, WAITER, lock);
}

static void wait_while_away(struct run *run, enum switch_state state, uint32_t where, uint64_t ns)
{
	begin_wait(run, LOCK_A);
	be_away(run, HOLDER, state, where, ns);
	end_wait(run, LOCK_A);
}

static struct diagnosis *diagnose_first_lock(struct script *s)
{
	return diagnosis_create(
		s->model, &(struct scope){ .lock_id = script_table(s, BY_LOCK)->rows[0].lock->id });
}

START_TEST(the_longest_wait_does_not_decide)
{
	SCRIPT s = script_with_sched();
	struct run run = { s };

	for (uint32_t i = 0; i < 100; i++)
		wait_while_away(&run, SWITCH_UNINTERRUPTIBLE, i % 4 ? 7 : 8, MS);
	wait_while_away(&run, SWITCH_PREEMPTED, HOG, 20 * MS);

	struct explanation *worst = explain_worst(s->model, 0);
	const struct breakdown *breakdown = &worst->diagnosis->breakdown;

	ck_assert_int_eq(worst->verdict, VERDICT_PREEMPTED);
	ck_assert_int_eq(worst->diagnosis->verdict, VERDICT_IO);
	ck_assert_uint_eq(breakdown->total_ns, 120 * MS);
	ck_assert_uint_eq(breakdown->cause_ns[CAUSE_IO], 100 * MS);
	ck_assert_uint_eq(breakdown->cause_ns[CAUSE_PREEMPTED], 20 * MS);
	ck_assert_uint_eq(breakdown->part_count, 3);
	ck_assert_uint_eq(breakdown->parts[0].activity.stack, 7);
	ck_assert_uint_eq(breakdown->parts[0].ns, 75 * MS);
	explanation_destroy(worst);
}
END_TEST

START_TEST(stacks_that_do_not_fit_keep_their_cause)
{
	SCRIPT s = script_with_sched();
	struct run run = { s };

	for (uint32_t stack = 1; stack <= 500; stack++)
		wait_while_away(&run, SWITCH_SLEEPING, stack, MS);

	AUTO_DIAGNOSIS struct diagnosis *diagnosis = diagnose_first_lock(s);
	const struct breakdown *breakdown = &diagnosis->breakdown;

	ck_assert_uint_eq(breakdown->cause_ns[CAUSE_SLEEPING], 500 * MS);
	for (size_t i = 0; i < breakdown->part_count; i++)
		ck_assert(!breakdown->parts[i].activity.stack || breakdown->parts[i].ns == MS);
}
END_TEST

START_TEST(a_late_preemptor_with_short_turns_is_still_named)
{
	SCRIPT s = script_with_sched();
	struct run run = { s };

	for (uint32_t i = 1; i <= 20; i++)
		wait_while_away(&run, SWITCH_PREEMPTED, HOG + i, 5 * MS);
	for (uint32_t i = 0; i < 1000; i++)
		wait_while_away(&run, SWITCH_PREEMPTED, i % 10 ? HOG : HOG + 100 + i, MS);

	AUTO_DIAGNOSIS struct diagnosis *diagnosis = diagnose_first_lock(s);

	ck_assert_uint_eq(diagnosis->culprit.tid, HOG);
}
END_TEST

START_TEST(run_queues_do_not_outrank_blocking_that_is_the_largest_cause)
{
	SCRIPT s = script_with_sched();
	struct run run = { s };
	struct event wakeup = { .kind = EVENT_WAKEUP, .sched.tid = WAITER };

	begin_wait(&run, LOCK_A);
	switch_to(&run, WAITER, SWITCH_SLEEPING, HOLDER);
	be_away(&run, HOLDER, SWITCH_UNINTERRUPTIBLE, 7, (_i ? 36 : 26) * MS);
	be_away(&run, HOLDER, SWITCH_PREEMPTED, HOG, 30 * MS);
	run.now_ns += 14 * MS;
	script_unlock(s, run.now_ns, HOLDER, LOCK_A);
	script_feed(s, run.now_ns, HOLDER, wakeup);
	run.now_ns += 20 * MS;
	switch_to(&run, HOLDER, SWITCH_SLEEPING, WAITER);
	script_return(s, run.now_ns, WAITER, 0);

	AUTO_DIAGNOSIS struct diagnosis *diagnosis = diagnose_first_lock(s);

	ck_assert_int_eq(diagnosis->verdict, _i ? VERDICT_IO : VERDICT_PREEMPTED);
	ck_assert_uint_eq(diagnosis->run_queue_ns, 50 * MS);
}
END_TEST

START_TEST(a_preemptor_is_named_only_if_it_took_the_most)
{
	SCRIPT s = script_with_sched();
	struct run run = { s };

	for (uint32_t i = 0; i < 30; i++)
		wait_while_away(&run, SWITCH_PREEMPTED, HOG + (_i ? i % 3 : i % 3 / 2), MS);

	AUTO_DIAGNOSIS struct diagnosis *diagnosis = diagnose_first_lock(s);

	ck_assert_int_eq(diagnosis->verdict, VERDICT_PREEMPTED);
	ck_assert_uint_eq(diagnosis->culprit.tid, _i ? 0 : HOG);
	ck_assert_int_eq(diagnosis->is_oversubscribed, _i);
}
END_TEST

START_TEST(three_equal_causes_are_a_mixture)
{
	SCRIPT s = script_with_sched();
	struct run run = { s };

	begin_wait(&run, LOCK_A);
	be_away(&run, HOLDER, SWITCH_SLEEPING, 7, MS);
	be_away(&run, HOLDER, SWITCH_UNINTERRUPTIBLE, 8, MS);
	run.now_ns += MS;
	end_wait(&run, LOCK_A);

	struct explanation *worst = explain_worst(s->model, 0);

	ck_assert_int_eq(worst->verdict, VERDICT_MIXED);
	ck_assert_int_eq(worst->diagnosis->verdict, VERDICT_MIXED);
	explanation_destroy(worst);
}
END_TEST

START_TEST(without_the_scheduler_there_is_no_verdict)
{
	SCRIPT s = script_plain();
	struct run run = { s };

	begin_wait(&run, LOCK_A);
	run.now_ns += 5 * MS;
	end_wait(&run, LOCK_A);

	AUTO_DIAGNOSIS struct diagnosis *diagnosis = diagnose_first_lock(s);

	ck_assert_uint_eq(diagnosis->breakdown.cause_ns[CAUSE_UNKNOWN], 5 * MS);
	ck_assert_int_eq(diagnosis->verdict, VERDICT_NONE);
}
END_TEST

/* The waiter is woken onto a CPU that is idle, or with _i onto one that a hog has. */
START_TEST(a_hand_off_is_put_down_to_the_cpus_only_if_they_are_busy)
{
	SCRIPT s = script_with_sched();
	struct run run = { s };
	uint32_t other = _i ? HOG : 0;

	for (int i = 0; i < 10; i++) {
		begin_wait(&run, LOCK_A);
		switch_to(&run, WAITER, SWITCH_SLEEPING, other);
		script_unlock(s, run.now_ns += 1000, HOLDER, LOCK_A);
		script_feed(s, run.now_ns, HOLDER,
			    (struct event){ .kind = EVENT_WAKEUP, .sched.tid = WAITER });
		run.now_ns += MS;
		switch_to(&run, other, SWITCH_PREEMPTED, WAITER);
		script_return(s, run.now_ns, WAITER, 0);
		script_unlock(s, run.now_ns, WAITER, LOCK_A);
	}

	AUTO_DIAGNOSIS struct diagnosis *diagnosis = diagnose_first_lock(s);

	ck_assert_uint_eq(diagnosis->breakdown.cause_ns[CAUSE_HANDOFF], 10 * MS);
	ck_assert_uint_eq(diagnosis->breakdown.queued_handoff_ns, _i ? 10 * MS : 0);
	ck_assert_int_eq(diagnosis->verdict, VERDICT_SLOW_HANDOFF);
	ck_assert_int_eq(diagnosis->is_oversubscribed, _i);
}
END_TEST

START_TEST(a_chain_of_locks_is_followed_to_its_cause)
{
	SCRIPT s = script_with_sched();
	struct run run = { s };

	for (int i = 0; i < 10; i++) {
		begin_wait(&run, LOCK_A);
		script_take(s, run.now_ns, THIRD, LOCK_B, 3);
		script_queue(s, run.now_ns, HOLDER, LOCK_B, 4);
		be_away(&run, THIRD, SWITCH_UNINTERRUPTIBLE, 7, MS);
		script_unlock(s, run.now_ns, THIRD, LOCK_B);
		script_return(s, run.now_ns, HOLDER, 0);
		script_unlock(s, run.now_ns, HOLDER, LOCK_B);
		end_wait(&run, LOCK_A);
	}

	AUTO_DIAGNOSIS struct diagnosis *diagnosis = diagnose_first_lock(s);

	ck_assert_uint_eq(diagnosis->breakdown.cause_ns[CAUSE_LOCK], 10 * MS);
	ck_assert_uint_eq(diagnosis->inner_lock.address, LOCK_B);
	ck_assert_int_eq(diagnosis->verdict, VERDICT_IO);
	ck_assert_uint_eq(diagnosis_root(diagnosis)->breakdown.parts[0].activity.stack, 7);
}
END_TEST

/* The queue is long enough for its waits to be settled together. */
START_TEST(a_long_queue_adds_up)
{
	SCRIPT s = script_with_sched();
	struct run run = { s, MS };
	const uint64_t threads = 300;

	script_take(s, run.now_ns, 1, LOCK_A, 1);
	for (uint32_t tid = 2; tid <= threads; tid++)
		script_queue(s, run.now_ns, tid, LOCK_A, 1);
	for (uint32_t tid = 1; tid <= threads; tid++) {
		if (tid > 1)
			script_return(s, run.now_ns += 1000, tid, 0);
		be_away(&run, tid, SWITCH_SLEEPING, 7, 2000);
		script_unlock(s, run.now_ns += 7000, tid, LOCK_A);
	}

	AUTO_DIAGNOSIS struct diagnosis *diagnosis = diagnose_first_lock(s);
	uint64_t turns = threads * (threads - 1) / 2;

	ck_assert_uint_eq(diagnosis->breakdown.cause_ns[CAUSE_HANDOFF], turns * 1000);
	ck_assert_uint_eq(diagnosis->breakdown.cause_ns[CAUSE_SLEEPING], turns * 2000);
	ck_assert_uint_eq(diagnosis->breakdown.cause_ns[CAUSE_RUNNING], turns * 7000);
	ck_assert_uint_eq(diagnosis->breakdown.total_ns, turns * 10000);
	ck_assert_int_eq(diagnosis->verdict, VERDICT_CONVOY);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, the_longest_wait_does_not_decide);
	tcase_add_loop_test(tests, run_queues_do_not_outrank_blocking_that_is_the_largest_cause, 0,
			    2);
	tcase_add_test(tests, a_late_preemptor_with_short_turns_is_still_named);
	tcase_add_test(tests, stacks_that_do_not_fit_keep_their_cause);
	tcase_add_loop_test(tests, a_preemptor_is_named_only_if_it_took_the_most, 0, 2);
	tcase_add_test(tests, three_equal_causes_are_a_mixture);
	tcase_add_test(tests, without_the_scheduler_there_is_no_verdict);
	tcase_add_loop_test(tests, a_hand_off_is_put_down_to_the_cpus_only_if_they_are_busy, 0, 2);
	tcase_add_test(tests, a_chain_of_locks_is_followed_to_its_cause);
	tcase_add_test(tests, a_long_queue_adds_up);
}
