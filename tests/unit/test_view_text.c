// SPDX-License-Identifier: GPL-2.0
/* The tables, histograms and call chains, as text and CSV. */
#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "view/json.h"
#include "view/page.h"
#include "view/ranking.h"
#include "view_scene.h"

START_TEST(top_has_the_look)
{
	struct scene *scene = scene_of_bank(NULL);
	const char *text = scene_print(scene);

	assert_has(text, "splat top  0:00:12  ./bank (4112)  uprobe  ");
	assert_has(
		text,
		" events, 0 lost, probes cost ~4%\n"
		"                           ------- wait -------   ---- hold ----\n"
		" acquired  contend  fail    total    avg    max      avg     max  lock\n"
		"        2    50.0%     0   10.0ms   10ms   10ms    4.5ms     9ms  ledger_lock\n"
		"        3     0.0%     0        0      -      -    1.2us   1.2us  heap, in cache_new\n"
		"In all: 5 acquisitions, 0 failures, 1 contended, 10.0ms of waiting.\n");
	assert_lacks(text, "No contention");
	scene_destroy(scene);
}
END_TEST

START_TEST(units_scale_and_round)
{
	ck_assert_str_eq(units_time(3410000000).text, "3.41s");
	ck_assert_str_eq(units_time(999600).text, "1.00ms");
	ck_assert_str_eq(units_time(99960).text, "100us");
	ck_assert_str_eq(units_brief_time(9000).text, "9us");
	ck_assert_str_eq(units_brief_time(9970).text, "10us");
	ck_assert_str_eq(units_brief_time(UNKNOWN).text, "-");
	ck_assert_str_eq(units_exact_time(1500000).text, "1.5 ms");
	ck_assert_str_eq(units_brief_count(999990).text, "1.0M");
	ck_assert_str_eq(units_clock(990 * NS_PER_MS).text, "0:00:01");
	ck_assert_str_eq(units_clock(3725 * NS_PER_S).text, "1:02:05");
	ck_assert_str_eq(units_percent(units_share_ppm(1, 1000000000)).text, "<0.1%");
	ck_assert_str_eq(units_percent(units_share_ppm(0, 0)).text, "-");
}
END_TEST

START_TEST(columns_take_obvious_spellings)
{
	struct column_list list;

	log_set_level(LOG_SILENT);
	ck_assert_int_eq(
		columns_parse_sort("wait.total_ns,Hold-Max,avg_hold,max,contend,contended,max",
				   &list),
		0);

	const uint8_t expected[] = { COLUMN_WAIT_TOTAL, COLUMN_HOLD_MAX,	COLUMN_HOLD_AVG,
				     COLUMN_WAIT_MAX,	COLUMN_CONTENDED_SHARE, COLUMN_CONTENDED };

	ck_assert_uint_eq(list.count, sizeof(expected));
	ck_assert_mem_eq(list.columns, expected, sizeof(expected));
	for (size_t id = 0; id < COLUMN_COUNT; id++) {
		ck_assert_int_eq(columns_parse_fields(column_table[id].name, &list), 0);
		ck_assert_uint_eq(list.columns[0], id);
	}
	ck_assert_int_eq(columns_parse_fields("", &list), -EINVAL);
	ck_assert_int_eq(columns_parse_fields("wait,", &list), -EINVAL);
	ck_assert_int_eq(columns_parse_fields("colour", &list), -EINVAL);
}
END_TEST

START_TEST(rows_follow_by_sort_and_fields)
{
	struct scene *scene = scene_of_bank(NULL);

	columns_parse_sort("acquired", &scene->options.sort);
	columns_parse_fields("acquired,p99", &scene->options.fields);
	scene->options.rows = 1;
	assert_has(scene_print(scene), "        3       -  heap, in cache_new\n  ... and 1 more");
	scene->options = (struct view_options){ .by = BY_BLAME };
	scene_print(scene);
	assert_has(
		scene->text,
		"   9.00ms   90.0%        1   9.00ms     9ms     9ms  write_audit (bank.c:58)\n"
		"   1.00ms   10.0%        -        -       -       -  hand-off to waiter\nIn all");
	scene->options.by = BY_TASK;
	columns_parse_sort("name", &scene->options.sort);
	assert_has(strstr(scene_print(scene), "auditor (4115)"), "teller-3 (4119)");
	scene_destroy(scene);
}
END_TEST

START_TEST(any_window_is_in_order)
{
	struct scene *scene = scene_create(ENGINE_UPROBE, NULL);
	struct ranking ranking = { 0 };

	/* 7919 is prime, so every hold from 1 to 1000 occurs once. */
	for (uint64_t i = 0; i < 1000; i++)
		scene_hold(scene, (struct scene_call){ TELLER, .address = 64 * (i + 1) },
			   i * 7919 % 1000 + 1);
	for (size_t from = 0; from < 1000; from += 97) {
		ranking_build(&ranking, &scene->snapshot, &(struct query){ BY_LOCK });

		size_t count = ranking_order(&ranking, from, 40);

		ck_assert_uint_eq(count, MIN(40, 1000 - from));
		for (size_t i = from; i < from + count; i++) {
			const struct row *row = ranking_row(&ranking, i);

			ck_assert_uint_eq(row->stats.hold.total_ns, 1000 - i);
			ck_assert_uint_eq(ranking_find(&ranking, ranking_key(&ranking, row)), i);
		}
	}
	ranking_clear(&ranking);
	scene_destroy(scene);
}
END_TEST

START_TEST(locks_of_one_name_are_told_apart)
{
	struct scene *scene = scene_create(ENGINE_UPROBE, NULL);
	place_id first = scene_place(scene, "cache_new", 12);

	scene_hold(scene, (struct scene_call){ TELLER, .address = 0x55aa10, .site = first }, 30);
	scene_hold(scene, (struct scene_call){ TELLER, .address = 0x55aa50, .site = first }, 20);
	scene_hold(scene,
		   (struct scene_call){ TELLER, .address = 0x55aa90,
					.site = scene_place(scene, "cache_new", 14) },
		   10);
	scene_print(scene);
	assert_has(scene->text, "No contention: no task had to wait for a lock.\n");
	assert_has(scene->text, "heap, in cache_new (bank.c:12) 0x55aa50\n");
	assert_has(scene->text, "heap, in cache_new (bank.c:14)\n");
	assert_has(scene_refresh(scene, 80, 24), "in cache_new @5aa50\n");
	assert_lacks(scene->text, " pid ");
	scene->pid = 5000;
	scene_hold(scene,
		   (struct scene_call){ 5000, .address = 0x55aa10,
					.site = scene_place(scene, NULL, 0) },
		   5);
	assert_has(scene_print(scene), "   5000  heap, in bank+0x1000\n");
	scene_destroy(scene);
}
END_TEST

START_TEST(rwlocks_show_both_sides)
{
	struct scene *scene = scene_create(ENGINE_UPROBE, NULL);
	struct scene_call call = { TELLER, OP_RWLOCK_RDLOCK, LEDGER,
				   scene_place(scene, "index", 0) };

	scene_hold(scene, call, 1000);
	scene_hold(scene, call, 1000);
	call.op = OP_RWLOCK_WRLOCK;
	scene_hold(scene, call, 7000);
	columns_parse_fields("acquired,hold_max", &scene->options.fields);
	assert_has(scene_print(scene), "        3      7us  index\n"
				       "        2      1us    read\n"
				       "        1      7us    write\n");
	scene_destroy(scene);
}
END_TEST

START_TEST(a_refresh_keeps_to_its_page)
{
	struct scene *scene = scene_of_bank(NULL);
	place_id name = scene_place(
		scene, "锁锁锁锁锁锁锁锁锁锁锁锁锁锁锁锁锁锁锁锁锁锁锁锁锁锁锁锁锁锁", 0);

	for (uint64_t i = 0; i < 50; i++)
		scene_hold(scene,
			   (struct scene_call){ TELLER, .address = 64 * (i + 1), .name = name },
			   9000);
	for (unsigned int width = 1; width < 140; width += 7) {
		unsigned int lines = 0;

		scene_refresh(scene, width, 12);
		for (char *rest = scene->text, *line; (line = strsep(&rest, "\n")) && rest; lines++)
			ck_assert_uint_le(page_text_width(line), width);
		ck_assert_uint_eq(lines, 12);
	}
	assert_has(scene_refresh(scene, 80, 12), "... and 45 more\n");
	ck_assert_uint_eq(page_text_width("锁e\xcc\x81\x1b"), 2 + 1 + 4);
	scene_destroy(scene);
}
END_TEST

START_TEST(hostile_names_stay_text)
{
	struct scene *scene = scene_of_bank(NULL);

	scene_name_task(scene, TELLER, "=\x1b[2J\",\n\xff%s");
	scene->options.by = BY_TASK;
	assert_has(scene_print(scene), "  =\\x1b[2J\",\\x0a\\xff%s (4119)\n");
	scene->options.format = FORMAT_CSV;
	columns_parse_fields("tid,wait_max", &scene->options.fields);
	ck_assert_str_eq(scene_print(scene),
			 "tid,wait_max_ns,name\n"
			 "4119,10000000,\"'=\\x1b[2J\"\",\\x0a\\xff%s (4119)\"\n"
			 "4115,,auditor (4115)\n");
	scene_destroy(scene);
}
END_TEST

START_TEST(mixed_periods_give_no_ratio)
{
	struct scene *scene = scene_of_bank(NULL);

	scene->status.futex_from_ns = 3 * NS_PER_S;
	columns_parse_fields("contend,avg_all", &scene->options.fields);
	assert_has(scene_print(scene), "Counts and holds cover the first 3.00s only");
	assert_has(scene->text, "        -         -  ledger_lock\n");
	scene_destroy(scene);
}
END_TEST

START_TEST(hist_draws_bars)
{
	struct scene *scene = scene_of_bank(NULL);

	scene->options.layout = LAYOUT_HIST;
	assert_has(scene_print(scene), "\nall locks\n  wait: 1 time, total 10.0ms, avg 10.0ms\n"
				       "    8.4ms .. 17ms            1 |####");
	assert_has(scene->text, "\nheap, in cache_new, at 0x55aa10\n  wait: none\n  hold: 3 times");
	scene->options.by = BY_SYSTEM;
	scene->options.no_header = scene->options.no_summary = scene->options.no_index = true;
	assert_lacks(scene_print(scene), "s");
	assert_lacks(scene->text, " 0 |");
	scene->options.with_zeros = true;
	assert_has(scene_print(scene), " 0 |\n");
	scene_destroy(scene);
}
END_TEST

START_TEST(linear_hist_is_plottable)
{
	struct scene *scene = scene_of_bank(&(struct linear_scale){ NS_PER_US, 3 });

	scene->options.layout = LAYOUT_HIST;
	assert_has(scene_print(scene), "# 1: ledger_lock\n");
	assert_has(scene->text, "\nIndex       wait-all    hold-all      wait-1");
	assert_has(scene->text,
		   "\nmax:        10000.00     9000.00    10000.00     9000.00           -");
	scene->options.by = BY_SYSTEM;
	scene->options.no_header = scene->options.no_summary = scene->options.with_zeros = true;
	ck_assert_str_eq(scene_print(scene), "0                  0           0\n"
					     "1                  0           4\n"
					     "2                  0           0\n"
					     "over:              1           1\n");
	scene->options.format = FORMAT_CSV;
	assert_has(scene_print(scene), "system,hold,1000,2000,4,all locks\n"
				       "system,hold,2000,3000,0,all locks\n"
				       "system,hold,3000,,1,all locks\n");
	scene_destroy(scene);
}
END_TEST

START_TEST(report_goes_from_the_answer_to_the_tasks)
{
	static const char *const parts[] = {
		"In all: ",
		"\n1. ledger_lock: 10.0ms in 1 wait, 100.0% of all waiting",
		"  blame        90.0%  write_audit (bank.c:58)\n",
		"  waiting in  100.0%  deposit (bank.c:41)\n",
		"record with --analyze",
		"== Locks ==",
		"== ledger_lock: mutex at 0x4040 in process 4112 ==",
		"by task:",
		"by caller:",
		"deposit (bank.c:41)",
		"90.0%  write_audit (bank.c:58)",
		"== heap, in cache_new",
		"== System ==",
		"bank (4112)\n",
		"    teller-3 (4119)\n"
	};
	struct scene *scene = scene_of_bank(NULL);

	scene->options.layout = LAYOUT_REPORT;

	const char *rest = scene_print(scene);

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		assert_has(rest, parts[i]);
		rest = strstr(rest, parts[i]);
	}
	scene_destroy(scene);
}
END_TEST

/* take waits 60% under a, 20% under b, and other 20% with a stack that is cut. */
static struct scene *scene_of_chains(enum graph_form form)
{
	struct scene *scene = scene_create(ENGINE_UPROBE, NULL);
	struct scene_call holder = { AUDITOR, .address = LEDGER,
				     .site = scene_place(scene, "keep", 1) };
	place_id take = scene_place(scene, "take", 2);
	place_id top = scene_place(scene, "main", 3);
	place_id paths[][4] = { { take, scene_place(scene, "a", 4), top },
				{ take, scene_place(scene, "b", 5), top },
				{ scene_place(scene, "other", 6) } };

	holder.stack = scene_stack(scene, (place_id[]){ holder.site, top, 0 }, false);
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		scene_contend(scene, holder,
			      (struct scene_call){ TELLER, .site = paths[i][0],
						   .stack = scene_stack(scene, paths[i], i == 2) },
			      (i ? 2 : 6) * NS_PER_MS);
	scene->options.graph.form = form;
	return scene;
}

START_TEST(call_graphs_weigh_by_wait)
{
	struct scene *scene = scene_of_chains(GRAPH_GRAPH);

	assert_has(scene_print(scene), "    |-  80.0%  take (bank.c:2)\n"
				       "    |          |-  60.0%  a (bank.c:4)\n"
				       "    |          |          main (bank.c:3)\n"
				       "    |          `-  20.0%  b (bank.c:5)\n"
				       "    |                     main (bank.c:3)\n"
				       "    `-  20.0%  other (bank.c:6)\n"
				       "               [stack cut short]\n");
	assert_has(scene_refresh(scene, 80, 7), "take (bank.c:2)\n");
	assert_lacks(scene->text, "a (bank.c:4)");
	scene->options.graph.form = GRAPH_FRACTAL;
	assert_has(scene_print(scene), "75.0%  a (bank.c:4)\n");
	scene->options.graph = (struct graph_options){ GRAPH_GRAPH, 30, .caller_first = true };
	assert_has(scene_print(scene), "80.0%  main (bank.c:3)\n");
	assert_lacks(scene->text, "b (bank.c:5)");
	scene->options.graph = (struct graph_options){ GRAPH_FLAT, .limit = 1, .by_address = true };
	assert_has(scene_print(scene), "60.0%  take (bank.c:2) bank+0x1002\n");
	assert_lacks(scene->text, "20.0%");
	scene->options.by = BY_BLAME;
	assert_has(scene_print(scene), "100.0%  keep (bank.c:1) bank+0x1001\n               main");
	scene_destroy(scene);
}
END_TEST

START_TEST(json_escapes_the_marks_that_reorder_a_line)
{
	char text[32] = "";
	FILE *out = fmemopen(text, sizeof(text), "w");

	json_write_string(out, (const char[]){ '\xe2', '\x81', '\xa7', 0 });
	fclose(out);
	ck_assert_str_eq(text, "\"\\u2067\"");
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, json_escapes_the_marks_that_reorder_a_line);
	tcase_add_test(tests, top_has_the_look);
	tcase_add_test(tests, units_scale_and_round);
	tcase_add_test(tests, columns_take_obvious_spellings);
	tcase_add_test(tests, rows_follow_by_sort_and_fields);
	tcase_add_test(tests, any_window_is_in_order);
	tcase_add_test(tests, locks_of_one_name_are_told_apart);
	tcase_add_test(tests, rwlocks_show_both_sides);
	tcase_add_test(tests, a_refresh_keeps_to_its_page);
	tcase_add_test(tests, hostile_names_stay_text);
	tcase_add_test(tests, mixed_periods_give_no_ratio);
	tcase_add_test(tests, hist_draws_bars);
	tcase_add_test(tests, linear_hist_is_plottable);
	tcase_add_test(tests, report_goes_from_the_answer_to_the_tasks);
	tcase_add_test(tests, call_graphs_weigh_by_wait);
}
