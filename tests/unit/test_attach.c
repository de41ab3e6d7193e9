// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <limits.h>

#include "fake_tasks.h"
#include "unit.h"

static const struct choice process = { FAKE_PID };
static struct fake_thread *leader, *child;

static void setup(void)
{
	log_set_level(LOG_SILENT);
	leader = fake_setup();
	child = NULL;
}

static void start(void)
{
	ck_assert_int_eq(attach_choice(fake.attach, process), 0);
	ck_assert_int_eq(attach_settle(fake.attach), 0);
	stream_start(fake.stream, clock_now_ns());
}

static void run_round(void)
{
	while (!stream_catch_up(fake.stream))
		;
	stream_expire_tasks(fake.stream);
	attach_keep_up(fake.attach);
	attach_review(fake.attach);
}

/* Returns whether the run calls itself complete. */
static bool finish(void)
{
	run_round();
	fake.stream->is_drained = true;
	attach_review(fake.attach);
	return !fake.stream->is_incomplete;
}

static const struct stream_task *task_of(const struct fake_thread *thread)
{
	return task_table_get(&fake.stream->tasks, thread->tid);
}

/* It has every event, at most `most` times, and its records are used. */
static void assert_traced(const struct fake_thread *thread, unsigned int most)
{
	for (size_t i = 0; i < fake.event_count; i++)
		ck_assert_msg(thread->copies[i] >= 1 && thread->copies[i] <= most,
			      "thread %u has event %zu %u times", thread->tid - FAKE_PID, i,
			      thread->copies[i]);
	ck_assert_ptr_nonnull(task_of(thread));
	ck_assert_uint_le(task_of(thread)->since_ns, clock_now_ns());
}

START_TEST(sleeping_threads_and_their_later_children_have_each_event_once)
{
	struct fake_thread *worker = fake_fork(leader);

	start();
	ck_assert_uint_eq(fake.open_markers, 0);
	child = fake_fork(fake_fork(worker));
	ck_assert(finish());
	for (size_t i = 0; i < 4; i++)
		assert_traced(&fake.threads[i], 1);
	ck_assert_uint_eq(task_of(child)->since_ns, 0);
}
END_TEST

START_TEST(a_chosen_thread_is_traced_alone)
{
	child = fake_fork(leader);
	ck_assert_int_eq(attach_choice(fake.attach, (struct choice){ FAKE_PID, child->tid }), 0);
	assert_traced(child, 1);
	ck_assert(!task_of(child)->is_followed);
	ck_assert_uint_eq(leader->copies[0], 0);
}
END_TEST

static size_t inherited;

static void fork_amid_the_events(void)
{
	if (!child && task_of(leader) && (!inherited || leader->copies[inherited - 1]))
		child = fake_fork(leader);
}

/* With none, nothing records its birth and only the count shows it. */
START_TEST(a_child_that_inherits_only_some_events_gets_the_rest)
{
	inherited = (size_t)_i;
	fake.meanwhile = fork_amid_the_events;
	start();
	ck_assert_uint_eq(child->copies[fake.event_count - 1], 1);
	assert_traced(child, 2);
	/* What it wrote with half its events would give calls that never return. */
	ck_assert_uint_gt(task_of(child)->since_ns, task_of(leader)->since_ns);
	ck_assert(finish());
}
END_TEST

START_TEST(a_fork_that_outlasts_the_attach_makes_the_run_incomplete)
{
	child = fake_begin_fork(leader);
	start();
	fake_end_fork(leader);
	fake_run(child);
	run_round();
	assert_traced(child, 1);
	ck_assert(!finish());
}
END_TEST

START_TEST(a_marker_shows_that_a_busy_threads_child_has_everything)
{
	leader->state = 'R';
	start();
	ck_assert_uint_eq(fake.open_markers, 1);
	child = fake_fork(leader);
	run_round();
	assert_traced(child, 1);
	ck_assert_uint_eq(task_of(child)->since_ns, 0);
	ck_assert_uint_eq(fake.open_markers, 0);
	ck_assert(finish());
}
END_TEST

START_TEST(a_marker_stays_until_the_child_has_had_a_cpu)
{
	leader->state = 'R';
	start();
	child = fake_begin_fork(leader);
	fake_end_fork(leader);
	run_round();
	ck_assert_uint_ge(fake.open_markers, 1);
	fake_run(child);
	ck_assert(finish());
	assert_traced(child, 2);
	ck_assert_uint_eq(task_of(child)->since_ns, 0);
}
END_TEST

START_TEST(a_childs_own_marker_proves_nothing)
{
	child = fake_begin_fork(leader);
	start();
	fake_end_fork(leader);
	run_round();
	ck_assert_uint_eq(fake.open_markers, 2);
	fake_run(child);
	ck_assert(!finish());
}
END_TEST

START_TEST(the_count_finds_a_thread_that_listings_miss)
{
	child = fake_fork(leader);
	child->unlisted = 3;
	start();
	assert_traced(child, 1);
	ck_assert(finish());
}
END_TEST

START_TEST(a_count_that_never_fits_makes_the_run_incomplete)
{
	fake_fork(leader)->unlisted = UINT_MAX;
	start();
	assert_traced(leader, 1);
	ck_assert(!finish());
}
END_TEST

static void replace_the_listed_thread(void)
{
	if (!child && leader->copies[0]) {
		child = fake_fork(&fake.threads[1]);
		fake_exit(&fake.threads[1]);
	}
}

/* The number of threads stays the same. */
START_TEST(a_thread_that_exits_does_not_stand_in_for_its_child)
{
	fake_fork(leader);
	fake.meanwhile = replace_the_listed_thread;
	start();
	assert_traced(child, 1);
	ck_assert(finish());
	ck_assert_ptr_null(task_of(&fake.threads[1]));
	ck_assert_int_eq(fake.reported, 0);
}
END_TEST

static void fork_until_the_child_is_found(void)
{
	if (leader->copies[fake.event_count - 1] && !child->copies[0] && fake.thread_count < 20)
		fake_fork(leader);
}

START_TEST(nor_does_one_that_is_born_after_the_count)
{
	child = fake_fork(leader);
	child->unlisted = 1;
	fake.meanwhile = fork_until_the_child_is_found;
	ck_assert_int_eq(attach_choice(fake.attach, process), 0);
	assert_traced(child, 1);
}
END_TEST

START_TEST(a_main_thread_that_has_exited_is_counted_but_not_traced)
{
	child = fake_fork(leader);
	child->unlisted = 1;
	fake_exit(leader);
	start();
	assert_traced(child, 1);
	ck_assert_uint_eq(leader->copies[0], 0);
	ck_assert(finish());
}
END_TEST

START_TEST(a_refusal_before_the_start_is_an_error)
{
	fake_fork(leader)->error = -EMFILE;
	ck_assert_int_eq(attach_choice(fake.attach, process), -EMFILE);
}
END_TEST

START_TEST(a_refusal_after_the_start_is_reported)
{
	child = fake_begin_fork(leader);
	child->error = -EMFILE;
	start();
	fake_end_fork(leader);
	ck_assert(!finish());
	ck_assert_int_eq(fake.reported, -EMFILE);
	ck_assert_uint_eq(task_of(child)->since_ns, UINT64_MAX);
}
END_TEST

/* A busy parent has a marker from before that event, which must not vouch for it. */
START_TEST(a_late_event_reaches_a_child_whose_fork_had_begun)
{
	leader->state = _i ? 'R' : 'S';
	start();
	child = fake_begin_fork(leader);
	attach_add_events(fake.attach, fake.event_count++);
	fake_end_fork(leader);
	fake_run(child);
	ck_assert(finish());
	assert_traced(leader, 1);
	assert_traced(child, 1);
	ck_assert_uint_eq(task_of(child)->since_ns, 0);
}
END_TEST

START_TEST(a_newcomer_is_attached_once_and_its_past_is_missing)
{
	stream_start(fake.stream, clock_now_ns());
	ck_assert(attach_newcomers(fake.attach, &process, 1));
	ck_assert(attach_newcomers(fake.attach, &process, 1));
	assert_traced(leader, 1);
	ck_assert(!finish());
}
END_TEST

static unsigned int seed, moves_left;

static bool is_alive(const struct fake_thread *thread)
{
	return thread->state && thread->state != 'Z';
}

static void move_at_random(void)
{
	struct fake_thread *thread = &fake.threads[(size_t)rand_r(&seed) % fake.thread_count];
	int choice = rand_r(&seed) % 4;

	if (!moves_left || !is_alive(thread))
		return;
	moves_left--;
	if (thread->unborn) {
		fake_end_fork(thread);
		return;
	}
	fake_run(thread);
	if (choice < 2)
		fake_begin_fork(thread);
	else if (choice == 2)
		fake_exit(thread);
}

START_TEST(every_thread_is_traced_however_forks_and_exits_fall)
{
	seed = (unsigned int)_i;
	moves_left = 5 + seed % 60;
	fake_fork(fake_fork(leader));
	fake.meanwhile = move_at_random;
	ck_assert_int_eq(attach_choice(fake.attach, process), 0);
	fake.meanwhile = NULL;
	for (struct fake_thread *at = leader; at < leader + fake.thread_count; at++) {
		if (at->unborn)
			fake_end_fork(at);
		if (is_alive(at))
			fake_run(at);
	}
	ck_assert_int_eq(attach_settle(fake.attach), 0);
	stream_start(fake.stream, clock_now_ns());
	for (struct fake_thread *at = leader; at < leader + fake.thread_count; at++) {
		if (is_alive(at))
			assert_traced(at, FAKE_THREADS);
	}
	ck_assert(finish());
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, setup, fake_teardown);
	tcase_add_test(tests, sleeping_threads_and_their_later_children_have_each_event_once);
	tcase_add_test(tests, a_chosen_thread_is_traced_alone);
	tcase_add_loop_test(tests, a_child_that_inherits_only_some_events_gets_the_rest, 0,
			    FAKE_EVENTS - 1);
	tcase_add_test(tests, a_fork_that_outlasts_the_attach_makes_the_run_incomplete);
	tcase_add_test(tests, a_marker_shows_that_a_busy_threads_child_has_everything);
	tcase_add_test(tests, a_marker_stays_until_the_child_has_had_a_cpu);
	tcase_add_test(tests, a_childs_own_marker_proves_nothing);
	tcase_add_test(tests, the_count_finds_a_thread_that_listings_miss);
	tcase_add_test(tests, a_count_that_never_fits_makes_the_run_incomplete);
	tcase_add_test(tests, a_thread_that_exits_does_not_stand_in_for_its_child);
	tcase_add_test(tests, nor_does_one_that_is_born_after_the_count);
	tcase_add_test(tests, a_main_thread_that_has_exited_is_counted_but_not_traced);
	tcase_add_test(tests, a_refusal_before_the_start_is_an_error);
	tcase_add_test(tests, a_refusal_after_the_start_is_reported);
	tcase_add_loop_test(tests, a_late_event_reaches_a_child_whose_fork_had_begun, 0, 2);
	tcase_add_test(tests, a_newcomer_is_attached_once_and_its_past_is_missing);
	tcase_add_loop_test(tests, every_thread_is_traced_however_forks_and_exits_fall, 0, 200);
}
