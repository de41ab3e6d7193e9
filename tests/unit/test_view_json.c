// SPDX-License-Identifier: GPL-2.0
/* The JSON, as an independent and strict parser reads it. */
#include <string.h>

#include "view_scene.h"

START_TEST(the_document_is_whole)
{
	struct scene *scene = scene_of_bank(NULL);

	scene->options.rows = 1;
	scene->options.by = BY_SYSTEM;
	scene_print_json(scene);
	assert_at(scene, "/schema", "1");
	assert_at(scene, "/stop", "{\"reason\":\"exit\",\"command_status\":0}");
	assert_at(scene, "/quality/probe_cost_ns", "null");
	assert_at(scene, "/system/acquisitions", "5");
	assert_at(scene, "/system/wait/avg_all_ns", "2000000");
	assert_at(scene, "/processes/0/comm", "\"bank\"");
	assert_at(scene, "/tasks/1/caused_wait_ns", "9000000");
	assert_at(scene, "/locks/0/address", "\"0x4040\"");
	assert_at(scene, "/locks/0/wait/p99_ns", "10000000");
	assert_at(scene, "/locks/0/tasks/0/tid", "4119");
	assert_at(scene, "/locks/0/callers/0/line", "41");
	assert_at(scene, "/locks/0/blame",
		  "[{\"function\":\"write_audit\",\"file\":\"/src/bank.c\",\"line\":58,"
		  "\"object\":\"/bin/bank\",\"address\":\"0x50103a\",\"offset\":\"0x103a\","
		  "\"caused_wait_ns\":9000000}]");
	assert_at(scene, "/locks/0/handoff_ns", "1000000");
	assert_at(scene, "/locks/1/name", "\"heap, in cache_new\"");
	assert_at(scene, "/locks/1/wait/total_ns", "0");
	assert_at(scene, "/locks/1/wait/min_ns", "null");
	assert_at(scene, "/analysis", "null");
	scene_destroy(scene);
}
END_TEST

START_TEST(an_empty_run_is_a_document)
{
	struct scene *scene = scene_create(ENGINE_UPROBE, NULL);

	scene->status.command_status = COMMAND_STATUS_UNKNOWN;
	scene->status.futex_from_ns = 5;
	scene_print_json(scene);
	assert_at(scene, "/locks", "[]");
	assert_at(scene, "/system/attempts", "0");
	assert_at(scene, "/stop/command_status", "null");
	assert_at(
		scene, "/periods/1",
		"{\"engine\":\"futex\",\"from_ns\":5,\"to_ns\":12000000000,\"covers\":\"waits\"}");
	scene_destroy(scene);
}
END_TEST

START_TEST(what_the_futex_engine_cannot_know_is_null)
{
	struct scene *scene = scene_create(ENGINE_FUTEX, NULL);

	scene_feed(scene, (struct event){ .kind = EVENT_WAIT,
					  .tid = TELLER,
					  .op = OP_FUTEX_WAIT,
					  .lock.address = LEDGER });
	scene->now_ns += 500;
	scene_feed(scene, (struct event){ .kind = EVENT_WAIT_END, .tid = TELLER });
	scene->options.layout = LAYOUT_HIST;
	assert_has(scene_print(scene), "0x4040 [futex]\n");
	assert_has(scene->text, "hold: unknown");
	scene_print_json(scene);
	assert_at(scene, "/locks/0/wait/buckets", "[{\"from_ns\":256,\"to_ns\":512,\"count\":1}]");
	assert_at(scene, "/locks/0/contended", "1");
	assert_at(scene, "/locks/0/attempts", "null");
	assert_at(scene, "/locks/0/hold/count", "null");
	assert_at(scene, "/locks/0/hold/buckets", "null");
	assert_at(scene, "/system/releases", "null");
	scene_destroy(scene);
}
END_TEST

START_TEST(names_are_valid_utf8)
{
	struct scene *scene = scene_of_bank(NULL);

	scene_name_task(scene, TELLER, "\"\\\n\x1bé\xc3");
	scene_print_json(scene);
	assert_at(scene, "/tasks/0/comm", "\"\\\"\\\\\\n\\u001bé\\\\xc3\"");
	scene_destroy(scene);
}
END_TEST

START_TEST(the_analysis_has_stacks_and_adds_up)
{
	struct scene *scene = scene_of_bank(NULL);
	struct explanation *explanation = explain_worst(scene->model, 0);

	scene->snapshot.explanation = explanation;
	scene->options.graph.form = GRAPH_GRAPH;
	scene_print_json(scene);
	assert_at(scene, "/locks/0/chains/0/wait_ns", "10000000");
	assert_at(scene, "/analysis/trigger", "\"worst\"");
	assert_at(scene, "/analysis/lock/name", "\"ledger_lock\"");
	assert_at(scene, "/analysis/waiter/stack/1/function", "\"teller_main\"");
	assert_at(scene, "/analysis/waiter/stack_cut", "false");
	assert_at(scene, "/analysis/holders/0/stack/0/function", "\"write_audit\"");
	assert_at(scene, "/analysis/holders/0/share_ns", "9000000");
	assert_at(scene, "/analysis/breakdown/handoff_ns", "1000000");
	assert_at(scene, "/analysis/breakdown/unknown_ns", "9000000");
	assert_at(scene, "/analysis/cycle", "[]");
	explanation_destroy(explanation);
	scene_destroy(scene);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, the_document_is_whole);
	tcase_add_test(tests, an_empty_run_is_a_document);
	tcase_add_test(tests, what_the_futex_engine_cannot_know_is_null);
	tcase_add_test(tests, names_are_valid_utf8);
	tcase_add_test(tests, the_analysis_has_stacks_and_adds_up);
}
