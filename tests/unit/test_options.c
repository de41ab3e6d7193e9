// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "cli/option_values.h"
#include "unit.h"

#define OPTIONS CLEANUP(options_clear) struct options
#define PARSE(options, ...) parse(options, (const char *[]){ "splat", __VA_ARGS__, NULL })

static int parse(struct options *options, const char **words)
{
	int count = 0;

	log_set_level(LOG_SILENT);
	while (words[count])
		count++;
	return options_parse(options, count, (char **)words);
}

START_TEST(times_take_units_and_decimals)
{
	static const struct {
		const char *text;
		uint64_t ns;
	} good[] = { { "500", 500000 },	      { "1.5ms", 1500000 },    { "7ns", 7 },
		     { "2\xc2\xb5s", 2000 },  { ".1s", 100000000 },    { "2m", 120000000000 },
		     { "1h", 3600000000000 }, { "500US", 500000 },     { "500 us", 500000 },
		     { " 1\n", 1000 },	      { "2 Sec", 2000000000 }, { "3min", 180000000000 },
		     { "1.5 msec ", 1500000 } };
	static const char *const bad[] = { "",	    "5x",    "-1",	    "1e3",   "inf",
					   "0x10",  "1.2.3", "ms",	    "1 000", "1,5ms",
					   "5 m s", " ",     "99999999999h" };
	uint64_t ns;

	log_set_level(LOG_SILENT);
	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		ck_assert_int_eq(value_time("-d", good[i].text, NS_PER_US, &ns), 0);
		ck_assert_uint_eq(ns, good[i].ns);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		ck_assert_msg(value_time("-d", bad[i], NS_PER_US, &ns) == -EINVAL, "took '%s'",
			      bad[i]);
}
END_TEST

START_TEST(a_bare_number_is_seconds_or_microseconds_by_the_option)
{
	OPTIONS options;

	ck_assert_int_eq(
		PARSE(&options, "-d", "2", "--threshold", "2", "-p", "7,8,7", "-C", "1-2,5"), 0);
	ck_assert_uint_eq(options.duration_ns, 2 * NS_PER_S);
	ck_assert_uint_eq(options.threshold_ns, 2 * NS_PER_US);
	ck_assert_uint_eq(options.pids.count, 2);
	ck_assert_int_eq(CPU_COUNT(&options.cpus), 3);
	ck_assert_int_eq(options.subcommand, RUN_TOP);
}
END_TEST

START_TEST(values_are_read_whatever_their_case_and_blanks)
{
	OPTIONS options;

	ck_assert_int_eq(PARSE(&options, "--format", "JSON", "--by", " Task", "--engine", "Futex ",
			       "--type", "Mutex, RWLOCK,", "--buffer-size", "8 MiB",
			       "--max-overhead", "5 %", "--rows", " 3 ", "-g",
			       "Flat, 5 %, 3, Caller", "--threshold", "1", "--on-threshold",
			       "Signal, num = 10, PID=Parent"),
			 0);
	ck_assert_int_eq(options.view.format, FORMAT_JSON);
	ck_assert_int_eq(options.view.by, BY_TASK);
	ck_assert_int_eq(options.engine, ENGINE_FUTEX);
	ck_assert_uint_eq(options.types, LOCK_TYPE_BIT(LOCK_MUTEX) | LOCK_TYPE_BIT(LOCK_RWLOCK));
	ck_assert_uint_eq(options.buffer_bytes, 8388608);
	ck_assert_double_eq_tol(options.max_overhead, 0.05, 1e-9);
	ck_assert_uint_eq(options.view.rows, 3);
	ck_assert(options.view.graph.form == GRAPH_FLAT && options.view.graph.caller_first);
	ck_assert(options.view.graph.min_percent == 5 && options.view.graph.limit == 3);
	ck_assert(options.actions[0].kind == DO_SIGNAL && options.actions[0].signal == 10);
}
END_TEST

static double limit_of(struct options *options, int error)
{
	double limit = options_max_overhead(options);

	ck_assert_int_eq(error, 0);
	options_clear(options);
	return limit;
}

#define LIMIT(...) limit_of(&options, PARSE(&options, __VA_ARGS__))

START_TEST(only_an_attach_that_asks_for_no_counts_is_governed)
{
	struct options options;

	ck_assert(LIMIT("-p", "1") == 0.1);
	ck_assert(LIMIT("--comm", "x", "--threshold", "1s", "-g", "-s", "wait_max") == 0.1);
	ck_assert(LIMIT("--format", "json") == 0.2);
	ck_assert(LIMIT("--max-overhead", "50", "--", "true") == 0.5);
	ck_assert(LIMIT("--", "true") == 0);
	ck_assert(LIMIT("hist", "-p", "1") == 0);
	ck_assert(LIMIT("trace", "-p", "1") == 0);
	ck_assert(LIMIT("-p", "1", "-a", "1s") == 0);
	ck_assert(LIMIT("-p", "1", "--hold-threshold", "1s") == 0);
	ck_assert(LIMIT("-p", "1", "--format", "csv") == 0);
	ck_assert(LIMIT("-p", "1", "-F", "wait,hold_max") == 0);
	ck_assert(LIMIT("-p", "1", "-s", "acquisitions") == 0);
	ck_assert(LIMIT("-p", "1", "--engine", "uprobe") == 0);
}
END_TEST

START_TEST(lists_of_numbers_come_as_people_and_pgrep_write_them)
{
	static const char *const good[] = { "1,2,3", "1, 2, 3", "1 2 3", "1\n2\n3\n", "1,2,3," };
	static const char *const bad[] = { ",", " ", "1;2", "1,x", "1.5", "1-" };

	log_set_level(LOG_SILENT);
	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		struct id_list list = { 0 };
		cpu_set_t cpus = { 0 };

		ck_assert_int_eq(value_ids("-p", good[i], &list), 0);
		ck_assert(list.count == 3 && list.ids[0] == 1 && list.ids[2] == 3);
		ck_assert_int_eq(value_cpus("-C", good[i], &cpus), 0);
		ck_assert(CPU_COUNT(&cpus) == 3 && CPU_ISSET(1, &cpus) && CPU_ISSET(3, &cpus));
		free(list.ids);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		struct id_list list = { 0 };
		cpu_set_t cpus = { 0 };

		ck_assert_msg(value_ids("-p", bad[i], &list), "-p took '%s'", bad[i]);
		ck_assert_msg(value_cpus("-C", bad[i], &cpus), "-C took '%s'", bad[i]);
		free(list.ids);
	}
}
END_TEST

START_TEST(return_probes_are_asked_for_or_forbidden_but_not_both)
{
	OPTIONS plain;
	OPTIONS asked;
	OPTIONS both;
	OPTIONS futex;

	ck_assert_int_eq(PARSE(&plain, "probes", "add"), 0);
	ck_assert_int_eq(plain.exit_probes, EXIT_PROBES_PREFERRED);
	ck_assert_int_eq(PARSE(&asked, "--return-probes", "--return-probes"), 0);
	ck_assert_int_eq(asked.exit_probes, EXIT_PROBES_FEWEST);
	ck_assert_int_eq(PARSE(&both, "--return-probes", "--exit-probes"), -EINVAL);
	ck_assert_int_eq(PARSE(&futex, "--return-probes", "--engine", "futex"), -EINVAL);
}
END_TEST

START_TEST(the_words_after_two_dashes_are_the_commands_own)
{
	OPTIONS options;

	/* The words must outlive the call, and an assertion is a block of its own. */
	int result = PARSE(&options, "hist", "-g", "--", "ls", "-d", "--", "5x");

	ck_assert_int_eq(result, 0);
	ck_assert_int_eq(options.view.layout, LAYOUT_HIST);
	ck_assert_int_eq(options.view.graph.form, GRAPH_GRAPH);
	ck_assert_str_eq(options.command[0], "ls");
	ck_assert_str_eq(options.command[3], "5x");
}
END_TEST

START_TEST(an_optional_value_may_be_the_next_word_but_not_reports_file)
{
	OPTIONS live;
	OPTIONS saved;

	ck_assert_int_eq(PARSE(&live, "-g", "flat,5%,3,caller,address", "-t=out", "-q"), 0);
	ck_assert_int_eq(live.view.graph.form, GRAPH_FLAT);
	ck_assert(live.view.graph.min_percent == 5 && live.view.graph.limit == 3);
	ck_assert(live.view.graph.caller_first && live.view.graph.by_address);
	ck_assert_str_eq(live.trace_file, "out");
	ck_assert_int_eq(PARSE(&saved, "report", "-g", "stall.txt"), 0);
	ck_assert_str_eq(saved.input, "stall.txt");
}
END_TEST

START_TEST(actions_keep_their_order_and_a_command_its_commas)
{
	OPTIONS options;

	ck_assert_int_eq(PARSE(&options, "-a", "1ms", "--on-threshold", "shell,command=echo a,b",
			       "--on-threshold", "signal,pid=parent,num=10", "--on-threshold",
			       "continue"),
			 0);
	ck_assert_str_eq(options.actions[0].text, "echo a,b");
	ck_assert(options.actions[1].kind == DO_SIGNAL && options.actions[1].signal == 10 &&
		  !options.actions[1].pid);
	ck_assert_int_eq(options.actions[2].kind, DO_CONTINUE);
	ck_assert_str_eq(options.trace_file, DEFAULT_TRACE_FILE);
}
END_TEST

START_TEST(released_abbreviations_keep_their_meaning)
{
	OPTIONS options;

	ck_assert_int_eq(PARSE(&options, "--lo", "a", "--loc=b", "--ho", "5ms", "--de", "--ex",
			       "--", "true"),
			 0);
	ck_assert_uint_eq(options.locks.count, 2);
	ck_assert_uint_eq(options.hold_threshold_ns, 5 * NS_PER_MS);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, released_abbreviations_keep_their_meaning);
	tcase_add_test(tests, times_take_units_and_decimals);
	tcase_add_test(tests, a_bare_number_is_seconds_or_microseconds_by_the_option);
	tcase_add_test(tests, values_are_read_whatever_their_case_and_blanks);
	tcase_add_test(tests, lists_of_numbers_come_as_people_and_pgrep_write_them);
	tcase_add_test(tests, only_an_attach_that_asks_for_no_counts_is_governed);
	tcase_add_test(tests, return_probes_are_asked_for_or_forbidden_but_not_both);
	tcase_add_test(tests, the_words_after_two_dashes_are_the_commands_own);
	tcase_add_test(tests, an_optional_value_may_be_the_next_word_but_not_reports_file);
	tcase_add_test(tests, actions_keep_their_order_and_a_command_its_commas);
}
