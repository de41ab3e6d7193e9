// SPDX-License-Identifier: GPL-2.0
/* What the counts do not cover: uncounted locks, other waits, and the wakers of conditions. */
#include <string.h>

#include "view_scene.h"

static void sleep_at(struct scene *scene, uint32_t tid, place_id site, place_id waker, uint64_t ns)
{
	scene->now_ns += ns;
	scene_feed(scene, (struct event){ .kind = EVENT_OTHER_WAIT,
					  .tid = tid,
					  .op = OP_SEM_WAIT,
					  .other = { .since_ns = scene->now_ns - ns,
						     .address = scene->now_ns,
						     .site = site,
						     .waker_site = waker } });
}

static void wait_uncounted(struct scene *scene, uint64_t ns)
{
	struct event event = { .kind = EVENT_WAIT,
			       .tid = TELLER,
			       .op = OP_FUTEX_WAIT,
			       .flags = EVENT_UNCOUNTED,
			       .lock = { .address = 0x9000,
					 .name = scene_place(scene, "arena", 0) } };

	scene_feed(scene, event);
	scene->now_ns += ns;
	event.kind = EVENT_WAIT_END;
	scene_feed(scene, event);
}

START_TEST(uncounted_locks_share_the_table_and_not_the_json_s_lists)
{
	struct scene *scene = scene_of_bank(NULL);

	wait_uncounted(scene, 30 * NS_PER_MS);
	assert_has(scene_print(scene),
		   "        -        -     -   30.0ms   30ms   30ms        -       -  arena");
	assert_has(scene->text, "ledger_lock");
	scene_print_json(scene);
	assert_at(scene, "/system/contended", "1");
	assert_at(scene, "/system/wait/total_ns", "10000000");
	assert_at(scene, "/tasks/0/wait/total_ns", "10000000");
	assert_at(scene, "/locks/0/name", "\"ledger_lock\"");
	assert_at(scene, "/uncounted/system/wait/total_ns", "30000000");
	assert_at(scene, "/uncounted/tasks/0/attempts", "null");
	assert_at(scene, "/uncounted/locks/0/name", "\"arena\"");
	assert_at(scene, "/uncounted/locks/0/acquisitions", "null");
	assert_at(scene, "/classes/0/name", "\"arena\"");
	scene_destroy(scene);
}
END_TEST

START_TEST(one_long_sleep_ranks_below_repeated_ones)
{
	struct scene *scene = scene_create(ENGINE_UPROBE, NULL);
	place_id pool = scene_place(scene, "wait_for_work", 5);
	place_id stop = scene_place(scene, "stop", 9);

	for (uint32_t tid = 1; tid <= 8; tid++)
		sleep_at(scene, tid, pool, stop, NS_PER_S);
	/* Each process has a place of its own for the same code. */
	for (uint32_t i = 0; i < 10; i++) {
		scene->pid = 100 + i % 2;
		sleep_at(scene, scene->pid, scene_place(scene, "flush", 20),
			 i == 9 ? stop : scene_place(scene, "flush", 30), NS_PER_MS);
	}
	assert_lacks(scene_print(scene), "No contention");
	assert_has(scene->text, "No known lock was waited for");
	assert_has(
		scene->text,
		"idleness:\n       10  10.0ms  flush (bank.c:20), woken by flush (bank.c:30) [sem]\n"
		"        8   8.00s  wait_for_work");
	scene_print_json(scene);
	assert_at(scene, "/other_waits/0/count", "10");
	assert_at(scene, "/other_waits/0/repeated_ns", "8000000");
	assert_at(scene, "/other_waits/0/waker/line", "30");
	assert_at(scene, "/other_waits/1/max_ns", "1000000000");
	assert_at(scene, "/system/wait/count", "0");
	scene->options = (struct view_options){ .format = FORMAT_CSV, .by = BY_OTHER };
	assert_has(scene_print(scene), "\nsem,10,10000000,1000000,1000000,1000000,");
	scene_destroy(scene);
}
END_TEST

START_TEST(they_are_shown_only_if_they_outweigh_the_lock_waits)
{
	struct scene *scene = scene_of_bank(NULL);
	place_id site = scene_place(scene, "wait_for_work", 5);

	sleep_at(scene, 1, site, 0, 10 * NS_PER_S);
	sleep_at(scene, 1, site, 0, 9 * NS_PER_MS);
	assert_lacks(scene_print(scene), "Other waits");
	sleep_at(scene, 1, site, 0, 2 * NS_PER_MS);
	assert_has(scene_print(scene), "Other waits");
	scene_destroy(scene);
}
END_TEST

START_TEST(sites_beyond_the_table_are_summed_as_other)
{
	struct scene *scene = scene_create(ENGINE_UPROBE, NULL);

	for (uint32_t line = 1; line <= 3000; line++)
		sleep_at(scene, 1, scene_place(scene, "work", line), 0, 1000);
	scene_print_json(scene);
	assert_at(scene, "/other_waits/0/name", "\"other\"");
	assert_at(scene, "/other_waits/0/count", "1976");
	assert_at(scene, "/other_waits/1024/count", "1");
	scene_destroy(scene);
}
END_TEST

START_TEST(a_lost_sleep_forbids_the_all_clear)
{
	struct scene *scene = scene_create(ENGINE_UPROBE, NULL);

	assert_has(scene_print(scene), "No contention");
	scene_feed(scene, (struct event){ .kind = EVENT_LOST, .lost = { LOST_SLEEPS, 2 } });
	assert_lacks(scene_print(scene), "No contention");
	assert_has(scene->text, "2 sleeps lost");
	scene_print_json(scene);
	assert_at(scene, "/quality/lost_sleeps", "2");
	assert_at(scene, "/quality/lost", "0");
	scene_destroy(scene);
}
END_TEST

/* As calls with a stack at the wake, and as a wait with a hand-over. */
START_TEST(a_condition_s_wait_is_explained_by_its_waker)
{
	struct scene *scene = scene_create(_i ? ENGINE_FUTEX : ENGINE_UPROBE, NULL);
	place_id site = scene_place(scene, "submit", 7);
	stack_id stack =
		scene_stack(scene, (place_id[]){ site, scene_place(scene, "main", 90), 0 }, false);
	struct event wait = { .kind = _i ? EVENT_WAIT : EVENT_CALL,
			      .tid = TELLER,
			      .op = OP_COND_WAIT,
			      .lock = { .address = 0x9000, .mutex = LEDGER } };
	struct event signal = {
		.kind = _i ? EVENT_HANDOVER : EVENT_CALL,
		.tid = AUDITOR,
		.op = OP_COND_SIGNAL,
		.lock = { .address = 0x9000, .site = site, .stack = _i ? stack : 0 }
	};

	scene_name_task(scene, AUDITOR, "auditor");
	scene_feed(scene, wait);
	scene_feed(scene,
		   (struct event){ .kind = EVENT_BLOCK, .tid = TELLER, .lock.address = 0x9028 });
	scene->now_ns += NS_PER_MS;
	scene_feed(scene, signal);
	scene_feed(scene, (struct event){ .kind = EVENT_STACK,
					  .tid = AUDITOR,
					  .stack = { stack, STACK_AT_WAKE } });
	scene_feed(scene, (struct event){ .kind = EVENT_UNBLOCK, .tid = TELLER });
	/* It is awake already, so this signal is for some other waiter. */
	signal.tid = 77;
	if (!_i)
		scene_feed(scene, signal);
	wait.kind = _i ? EVENT_WAIT_END : EVENT_RETURN;
	scene_feed(scene, wait);

	struct explanation *explanation = explain_worst(scene->model, 0);

	scene->snapshot.explanation = explanation;
	assert_has(scene_print(scene),
		   "woken by    auditor (4115)\n  woken in    submit (bank.c:7) <- main");
	scene_print_json(scene);
	assert_at(scene, "/analysis/waker/stack/1/function", "\"main\"");
	explanation_destroy(explanation);
	scene_destroy(scene);
}
END_TEST

START_TEST(an_unknown_holder_has_no_count)
{
	struct scene *scene = scene_of_bank(NULL);

	wait_uncounted(scene, 30 * NS_PER_MS);
	scene->options.by = BY_BLAME;
	assert_has(scene_print(scene), "75.0%        -        -       -       -  an unknown site");
	scene_destroy(scene);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, uncounted_locks_share_the_table_and_not_the_json_s_lists);
	tcase_add_test(tests, one_long_sleep_ranks_below_repeated_ones);
	tcase_add_test(tests, they_are_shown_only_if_they_outweigh_the_lock_waits);
	tcase_add_test(tests, sites_beyond_the_table_are_summed_as_other);
	tcase_add_test(tests, a_lost_sleep_forbids_the_all_clear);
	tcase_add_loop_test(tests, a_condition_s_wait_is_explained_by_its_waker, 0, 2);
	tcase_add_test(tests, an_unknown_holder_has_no_count);
}
