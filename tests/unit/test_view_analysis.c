// SPDX-License-Identifier: GPL-2.0
/* The analysis as text. */
#include <string.h>

#include "view/verdict_text.h"
#include "view_scene.h"

struct story {
	struct scene *scene;
	struct part parts[3];
	struct holding holding;
	struct record record;
	struct explanation explanation;
};

static struct actor actor(struct scene *scene, uint32_t tid, const char *comm, int32_t prio)
{
	return (struct actor){ SCENE_PID, tid, scene_text(scene, comm), prio };
}

static void tell_of_fsync(struct story *story)
{
	struct scene *scene = scene_create(ENGINE_UPROBE, NULL);
	place_id blocked[] = { scene_place(scene, "fsync", 0),
			       scene_place(scene, "write_audit", 61),
			       scene_place(scene, "audit_main", 70), 0 };
	place_id waiting[] = { scene_place(scene, "deposit", 41),
			       scene_place(scene, "teller_main", 77), 0 };

	*story = (struct story){
		.scene = scene,
		.parts = { { { CAUSE_IO, scene_stack(scene, blocked, false) }, 10910000 },
			   { { CAUSE_RUNNING }, 710000 },
			   { { CAUSE_PREEMPTED, 0, 88, scene_text(scene, "kworker/1:2") },
			     310000 } },
		.holding = { actor(scene, AUDITOR, "auditor", 120),
			     scene_place(scene, "write_audit", 58), .ns = 11930000,
			     .parts = story->parts, .part_count = 3 },
		.record = { { .name = scene_place(scene, "ledger_lock", 0) },
			    actor(scene, TELLER, "teller-3", 49),
			    .stack = scene_stack(scene, waiting, false),
			    .finished = true,
			    .duration_ns = 12040000,
			    .holdings = &story->holding,
			    .holding_count = 1,
			    .handoff_ns = 110000 },
		.explanation = { TRIGGER_WAIT, 500000, &story->record, .verdict = VERDICT_IO,
				 .verdict_record = &story->record,
				 .verdict_holder = &story->holding },
	};
	scene->snapshot.explanation = &story->explanation;
	scene->options.analysis_only = true;
}

START_TEST(a_wait_has_the_look)
{
	struct story story;

	tell_of_fsync(&story);
	ck_assert_str_eq(
		scene_print(story.scene),
		"## teller-3 (4119) waited 12.04 ms for ledger_lock: over the 500 us threshold ##\n"
		"  waiting in  deposit (bank.c:41) <- teller_main (bank.c:77)\n"
		"  held by     auditor (4115), taken in write_audit (bank.c:58)\n"
		"    blocked on I/O      10.91 ms  90.6%  fsync <- write_audit (bank.c:61)\n"
		"    running              0.71 ms   5.9%\n"
		"    preempted            0.31 ms   2.6%  by kworker/1:2 (88)\n"
		"  hand-off to waiter     0.11 ms   0.9%\n"
		"  The holder does I/O while it holds the lock.\n"
		"  Usual fix: do the I/O after unlocking, or batch it so that one write serves many.\n");
	scene_destroy(story.scene);
}
END_TEST

static long sum_of_tenths(const char *text)
{
	long sum = 0;

	for (const char *at = text; (at = strchr(at, '%')); at++)
		sum += (long)(strtod(at - 5, NULL) * 10 + 0.5);
	return sum;
}

START_TEST(percentages_add_up_to_100)
{
	struct holding holdings[12];
	struct story story;

	tell_of_fsync(&story);
	story.parts[0].ns = 1000;
	story.holding.ns = 1000;
	story.holding.part_count = 1;
	story.record.holdings = holdings;
	story.record.handoff_ns = 1000;
	for (size_t count = 1; count <= ARRAY_SIZE(holdings); count++) {
		holdings[count - 1] = story.holding;
		story.record.holding_count = count;
		story.record.duration_ns = 1000 * (count + 1);
		ck_assert_int_eq(sum_of_tenths(scene_print(story.scene)), 1000);
	}
	assert_has(story.scene->text, "auditor (4115) for 1.00 us, taken in");
	assert_has(story.scene->text, "4 more holders");
	scene_destroy(story.scene);
}
END_TEST

START_TEST(a_chain_of_locks_is_followed)
{
	struct story story;

	tell_of_fsync(&story);

	struct record inner = story.record;
	struct part waiting = { { CAUSE_LOCK }, story.holding.ns };
	struct holding middle = { actor(story.scene, 4116, "clerk", 120), .ns = waiting.ns,
				  .parts = &waiting, .part_count = 1, .nested = &inner };

	inner.lock.name = scene_place(story.scene, "disk_lock", 0);
	story.record.holdings = &middle;
	story.record.finished = false;
	story.explanation.verdict_record = &inner;
	assert_has(scene_print(story.scene), "has waited at least 12.04 ms for ledger_lock");
	assert_has(story.scene->text, "unfinished");
	assert_has(story.scene->text, "      it waited 12.04 ms for disk_lock\n"
				      "        held by     auditor (4115)");
	assert_has(story.scene->text, "another lock, disk_lock, whose holder does I/O");
	ck_assert_int_eq(sum_of_tenths(story.scene->text), 1000);
	scene_destroy(story.scene);
}
END_TEST

START_TEST(the_futex_engine_knows_only_the_release)
{
	struct story story;

	tell_of_fsync(&story);
	story.record.sites_are_releases = true;
	story.record.handoff_ns = 1500;
	assert_has(scene_print(story.scene), "auditor (4115), released in write_audit");
	assert_has(story.scene->text, "hand-off to waiter     1.50 us");
	scene_destroy(story.scene);
}
END_TEST

START_TEST(every_verdict_is_a_sentence)
{
	struct story story;

	tell_of_fsync(&story);
	story.explanation.culprit = actor(story.scene, 4120, "hog", 89);
	for (enum verdict verdict = VERDICT_IO; verdict < VERDICT_COUNT; verdict++) {
		story.explanation.verdict = verdict;
		scene_print(story.scene);
		ck_assert_ptr_nonnull(verdict_name(verdict));
		ck_assert_ptr_nonnull(verdict_fix(verdict, &story.explanation.culprit, false));
		ck_assert_str_eq(strchr(story.scene->text, '\0') - 2, ".\n");
		assert_lacks(story.scene->text, "(null)");
	}
	story.explanation.verdict = VERDICT_INVERSION;
	assert_has(scene_print(story.scene),
		   "teller-3 (4119) at FIFO 50 waits for auditor (4115) at nice 0, "
		   "which hog (4120) at FIFO 10 keeps off the CPU.");
	story.explanation.verdict = VERDICT_NONE;
	assert_lacks(scene_print(story.scene), ".\n");
	scene_destroy(story.scene);
}
END_TEST

START_TEST(a_deadlock_names_each_link)
{
	struct story story;

	tell_of_fsync(&story);

	struct scene *scene = story.scene;
	struct lock_info other = { .name = scene_place(scene, "disk_lock", 0) };
	struct cycle_link cycle[] = {
		{ story.record.task, 0, story.record.stack, story.record.lock, other },
		{ story.holding.task, 0, 0, other, story.record.lock, story.holding.site },
	};
	struct cpu_task cpus[] = {
		{ 0 }, { 1, actor(scene, 88, "kworker/1:2", 120), scene_text(scene, "wb_workfn") }
	};

	story.explanation = (struct explanation){ TRIGGER_DEADLOCK, 0,
						  &story.record,    .verdict = VERDICT_DEADLOCK,
						  .cycle = cycle,   .cycle_length = 2,
						  .cpus = cpus,	    .cpu_count = 2 };
	assert_has(scene_print(scene),
		   "  teller-3 (4119)\n"
		   "    holds       disk_lock\n"
		   "    wants       ledger_lock, held by auditor (4115)\n"
		   "    waiting in  deposit (bank.c:41) <- teller_main (bank.c:77)\n");
	assert_has(scene->text,
		   "CPU 0   idle\n  CPU 1   kworker/1:2 (88), nice 0, running wb_workfn\n");
	scene->options.format = FORMAT_JSON;
	assert_has(scene_print(scene),
		   "\"waits_for\":\"disk_lock\",\"waits_for_address\":null,\"held_by\":4119");
	scene_destroy(scene);
}
END_TEST

START_TEST(the_worst_lock_is_summed_up)
{
	struct scene *scene = scene_of_bank(NULL);
	struct explanation *explanation = explain_worst(scene->model, 0);

	scene->snapshot.explanation = explanation;
	scene->status.duration_ns = 90 * NS_PER_MS;
	assert_has(scene_print(scene), "  held for         9.00ms  10.0% of the time\n"
				       "  deepest queue         1  waiter\n"
				       "  main holders     9.00ms  auditor (4115)\n");
	assert_has(scene->text, "  main waiters     10.0ms  teller-3 (4119)\n");
	explanation_destroy(explanation);
	scene_destroy(scene);
}
END_TEST

START_TEST(many_preemptions_leave_room_for_other_causes)
{
	struct part parts[9];
	struct story story;

	tell_of_fsync(&story);
	for (uint32_t i = 0; i < 8; i++)
		parts[i] = (struct part){ { CAUSE_PREEMPTED, 0, 80 + i }, i ? 1000000 : 4000000 };
	parts[8] = (struct part){ story.parts[0].activity, 930000 };
	story.holding.parts = parts;
	story.holding.part_count = ARRAY_SIZE(parts);
	assert_has(scene_print(story.scene),
		   "4.00 ms  33.2%  by task 80\n"
		   "    preempted            7.00 ms  58.2%  by 7 others\n"
		   "    blocked on I/O       0.93 ms");
	ck_assert_int_eq(sum_of_tenths(story.scene->text), 1000);
	scene_destroy(story.scene);
}
END_TEST

START_TEST(a_stack_ends_before_std_thread)
{
	struct story story;

	tell_of_fsync(&story);

	place_id places[] = { scene_place(story.scene, "deposit", 41),
			      scene_place(story.scene, "std::__invoke_impl<void>", 61),
			      scene_place(story.scene, "std::thread::_State_impl<F>::_M_run", 210),
			      0 };

	story.record.stack = scene_stack(story.scene, places, false);
	assert_has(scene_print(story.scene), "waiting in  deposit (bank.c:41)\n  held by");
	scene_destroy(story.scene);
}
END_TEST

START_TEST(a_condition_has_no_holder)
{
	struct story story;

	tell_of_fsync(&story);
	story.record.lock.type = LOCK_COND;
	assert_has(scene_print(story.scene), "A cond has no holder");
	assert_lacks(story.scene->text, "held by");
	scene_destroy(story.scene);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, a_condition_has_no_holder);
	tcase_add_test(tests, many_preemptions_leave_room_for_other_causes);
	tcase_add_test(tests, a_stack_ends_before_std_thread);
	tcase_add_test(tests, a_wait_has_the_look);
	tcase_add_test(tests, percentages_add_up_to_100);
	tcase_add_test(tests, a_chain_of_locks_is_followed);
	tcase_add_test(tests, the_futex_engine_knows_only_the_release);
	tcase_add_test(tests, every_verdict_is_a_sentence);
	tcase_add_test(tests, a_deadlock_names_each_link);
	tcase_add_test(tests, the_worst_lock_is_summed_up);
}
