// SPDX-License-Identifier: GPL-2.0
/* Traces in splat's format that were cut, edited, damaged or shuffled, and files that are none. */
#include <errno.h>
#include <string.h>

#include "base/mem.h"
#include "reading.h"
#include "unit.h"

#define MAGIC "# splat trace, version 1"
#define STREAM \
	"# stream: engine=uprobe start=1.000000000 types=mutex blocks=1 stacks=0 sched=0 call_ns=0 hold_ns=0 event_ns=0"
#define HEADER MAGIC "\n" STREAM "\n"
#define AT(ns) " bank-8 (7) [000] 1.0000000" #ns ": "
#define CALL AT(10) "call: op=mutex_lock lock=0xa0 sp=0xb0"
#define RETURN AT(20) "return: sp=0xb0 result=0"
#define UNLOCK AT(30) "call: op=mutex_unlock lock=0xa0 sp=0xb0"
#define END "# end: events=3 time=1.000000040"
#define BODY CALL "\n" RETURN "\n" UNLOCK "\n"

static const char *const like_the_clean_file[] = {
	HEADER BODY END "\n",
	HEADER BODY END,
	"\xef\xbb\xbf" HEADER BODY END "\n",
	MAGIC "\r\n" STREAM "\r\n" CALL "\r\n" RETURN " \r\n" UNLOCK "\t\r\n" END "\r\n",
	"\n\n" HEADER "\n" CALL "\n\n \n" RETURN "\n" UNLOCK "\n" END "\n\n",
	"Monday's run\n=====\nroot@host:~# cat trace.txt\n" HEADER BODY END "\nroot@host:~# ",
	"    " MAGIC "\n    " STREAM "\n" BODY "    " END "\n",
	HEADER
	" a (1) [2] -b-8 (7) [000] 1.000000010: call: sp=0xb0  lock=0xA0 op=mutex_lock\n" RETURN
	"\n" UNLOCK "\n" END "\n",
	HEADER "# a remark\n# future: x=1\n" CALL
	       " future=\"a b\" flags=future f2=3:\"c d\"\n" RETURN "\n" UNLOCK "\n" END "\n",
	HEADER CALL " site=4000000000:\"undefined\"\n" RETURN "\n" UNLOCK "\n" END "\n",
	HEADER UNLOCK "\n" CALL "\n" RETURN "\n" END "\n",
};

START_TEST(harmless_changes_change_nothing)
{
	static const struct event call = {
		1000000010, 7, 8, 0, EVENT_CALL, OP_MUTEX_LOCK, .lock = { 0xa0, .sp = 0xb0 }
	};
	READING in;

	reading_of_text(&in, like_the_clean_file[_i]);
	ck_assert_str_eq(in.messages, "");
	ck_assert_uint_eq(in.count, 3);
	ck_assert_mem_eq(&in.events[0], &call, sizeof(call));
	ck_assert_int_eq(in.events[2].op, OP_MUTEX_UNLOCK);
	ck_assert_uint_eq(in.source->now_ns, 1000000040);
	ck_assert(!in.is_incomplete);
}

static const char *const damaged_lines[] = {
	"garbage",
	AT(20) "return: sp=0xb0",
	AT(20) "return: sp=0xzz result=0",
	AT(20) "return: sp=0x11112222333344445 result=0",
	AT(20) "return: sp=0xb0 result=2147483648",
	AT(20) "return: sp=0xb0 result=0 owner=4294967296",
	AT(20) "return: sp=0xb0 result=0 site=1:\"open",
	AT(20) "return: sp=0xb0 result=0" AT(21) "exit:",
	AT(20) "call: op=mutex_lick lock=0xa0 sp=0xb0",
	AT(20) "retxrn: sp=0xb0 result=0",
	AT(20) "ret@rn: sp=0xb0 result=0",
	" bank-8 (7) [000] 1.00000020: return: sp=0xb0 result=0",
	" bank-8 (7) [70000] 1.000000020: return: sp=0xb0 result=0",
	" bank-8 (7) [000] 99999999999.000000020: return: sp=0xb0 result=0",
};

START_TEST(a_damaged_line_is_told_and_becomes_a_loss)
{
	AUTO_FREE char *text =
		mem_printf(HEADER CALL "\n%s\n" UNLOCK "\n" END "\n", damaged_lines[_i]);
	READING in;

	reading_of_text(&in, text);
	ck_assert_int_eq(in.error, 0);
	assert_contains(in.messages, "line 4 is damaged");
	ck_assert(in.is_incomplete);
	ck_assert_uint_eq(in.count, 3);
	ck_assert_int_eq(in.events[1].kind, EVENT_LOST);
	ck_assert_uint_eq(in.events[1].time_ns, 1000000010);
	ck_assert_uint_eq(in.events[1].lost.until_ns, 1000000030);
	ck_assert_uint_eq(in.events[1].lost.count, 1);
}

START_TEST(many_damaged_lines_are_summed_up)
{
	READING in;

	reading_of_text(&in, HEADER BODY "a\nb\nc\nd\ne\nf\ng\n" END "\n");
	assert_contains(in.messages, "7 damaged lines");
	ck_assert_ptr_null(strstr(in.messages, "line 11 "));
	ck_assert_uint_eq(reading_find(&in, EVENT_LOST, 0)->lost.count, 7);
}

START_TEST(every_cut_gives_whole_events_and_a_warning)
{
	const char *text = HEADER BODY END;

	for (size_t size = strlen(HEADER); size < strlen(text); size++) {
		size_t lines = 0;
		READING in;

		for (size_t i = strlen(HEADER); i < size; i++)
			lines += text[i] == '\n';
		reading_of_bytes(&in, text, size, 0);
		ck_assert_int_eq(in.error, 0);
		ck_assert_uint_eq(in.count, lines);
		assert_contains(in.messages, "is cut");
		ck_assert(in.is_incomplete);
	}
}

static const struct {
	const char *text;
	const char *message;
	bool is_incomplete;
} with_notice[] = {
	{ HEADER BODY AT(35) "future: a=1\n# end: events=4 time=2.000000000\n",
	  "line 6: skipping \"future\"" },
	{ HEADER BODY "# end: events=9 time=2.000000000\n", "has 3 events but was written with 9",
	  true },
	{ HEADER BODY END "\n" HEADER BODY END "\n", "another trace starts at line 7" },
	{ HEADER "# frame: place=1 frames=4000000000\n" BODY END "\n", "line 3 is damaged", true },
};

START_TEST(oddities_are_told_and_cost_no_event)
{
	READING in;

	reading_of_text(&in, with_notice[_i].text);
	ck_assert_int_eq(in.error, 0);
	ck_assert_uint_eq(in.count, 3);
	assert_contains(in.messages, with_notice[_i].message);
	ck_assert_int_eq(in.is_incomplete, with_notice[_i].is_incomplete);
}

static const struct {
	const char *text;
	const char *message;
} refused[] = {
	{ "", "is empty" },
	{ "\n\n", "is not a trace" },
	{ "{\"schema\": 1}\n", "is not a trace" },
	{ "\177ELF", "is a program" },
	{ "\x1f\x8b", "gzip" },
	{ MAGIC "\r" STREAM "\r", "CR alone" },
	{ "\xff\xfe#", "UTF-16" },
	{ "#\xc2\xa0splat\xc2\xa0trace", "no-break spaces" },
	{ "\x28\xb5\x2f\xfd", "cut before its first line" },
	{ "# splat trace, version 3\n", "version 3" },
	{ "# splat trace, version x\n", "line 1 is damaged" },
	{ MAGIC "\n", "cut within its header" },
	{ MAGIC "\n" BODY, "line 2 is an event" },
	{ BODY, "neither splat's header" },
	{ " sh-1 [000] 1.000000: sys_read -> 0\n", "splat probes add" },
};

START_TEST(other_files_are_refused_by_name)
{
	READING in;

	reading_of_text(&in, refused[_i].text);
	ck_assert_int_lt(in.error, 0);
	assert_contains(in.messages, "/proc/self/fd/");
	assert_contains(in.messages, refused[_i].message);
	ck_assert_ptr_eq(strchr(in.messages, '\n'), strrchr(in.messages, '\n'));
}

START_TEST(paths_that_hold_no_trace)
{
	READING directory, missing, endless;

	reading_of_path(&directory, "/", 0);
	reading_of_path(&missing, "/no/such/trace", 0);
	reading_of_path(&endless, "/dev/zero", 0);
	ck_assert_int_eq(directory.error, -EISDIR);
	ck_assert_int_eq(missing.error, -ENOENT);
	assert_contains(endless.messages, "binary data");
}

START_TEST(a_long_line_is_an_error_that_costs_no_other_event)
{
	AUTO_FREE char *text = mem_printf(HEADER CALL "\n%*s\n" UNLOCK "\n" END "\n", 8 << 20, "x");
	READING in;

	reading_of_text(&in, text);
	ck_assert_int_eq(in.error, -EMSGSIZE);
	assert_contains(in.messages, "line 4 is longer than the limit of 256 KiB");
	ck_assert_uint_eq(reading_count(&in, EVENT_CALL), 2);
	ck_assert_uint_eq(reading_find(&in, EVENT_LOST, 0)->lost.until_ns, 1000000030);
	ck_assert(in.is_incomplete);
}

START_TEST(a_missing_tool_is_named_with_its_package)
{
	READING perf, trace_cmd;

	setenv("PATH", "/no/such/directory", 1);
	reading_of_text(&perf, "PERFILE2");
	reading_of_text(&trace_cmd, "\027\010\104tracing7");
	assert_contains(perf.messages, "install the package linux-perf");
	assert_contains(trace_cmd.messages, "install the package trace-cmd");
}

/* No event is more than 50 lines from its place; `lock` is its line, to tell ties apart. */
static char *shuffled_trace(size_t count)
{
	unsigned int seed = 1;
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	fputs(HEADER, out);
	for (size_t i = 0; i < count; i++)
		fprintf(out, " a-8 (7) [000] 1.%09zu: block: lock=%zu\n",
			(i + (size_t)rand_r(&seed) % 48) / 3, i);
	fprintf(out, "# end: events=%zu time=2.000000000\n", count);
	fclose(out);
	return text;
}

START_TEST(the_window_sorts_stably)
{
	AUTO_FREE char *text = shuffled_trace(5000);
	READING in;

	reading_of_bytes(&in, text, strlen(text), _i ? 50 : 0);
	ck_assert_str_eq(in.messages, "");
	ck_assert_uint_eq(in.count, 5000);
	for (const struct event *event = in.events + 1; event < in.events + in.count; event++)
		ck_assert(event[-1].time_ns < event->time_ns ||
			  (event[-1].time_ns == event->time_ns &&
			   event[-1].lock.address < event->lock.address));
}

START_TEST(disorder_beyond_the_window_is_told_once)
{
	AUTO_FREE char *text = shuffled_trace(5000);
	READING in;

	reading_of_bytes(&in, text, strlen(text), 4);
	ck_assert_uint_eq(in.count, 5000);
	assert_contains(in.messages, "raise --window");
	ck_assert_ptr_eq(strchr(in.messages, '\n'), strrchr(in.messages, '\n'));
}

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, harmless_changes_change_nothing, 0,
			    ARRAY_SIZE(like_the_clean_file));
	tcase_add_loop_test(tests, a_damaged_line_is_told_and_becomes_a_loss, 0,
			    ARRAY_SIZE(damaged_lines));
	tcase_add_test(tests, many_damaged_lines_are_summed_up);
	tcase_add_test(tests, every_cut_gives_whole_events_and_a_warning);
	tcase_add_loop_test(tests, oddities_are_told_and_cost_no_event, 0, ARRAY_SIZE(with_notice));
	tcase_add_loop_test(tests, other_files_are_refused_by_name, 0, ARRAY_SIZE(refused));
	tcase_add_test(tests, paths_that_hold_no_trace);
	tcase_add_test(tests, a_long_line_is_an_error_that_costs_no_other_event);
	tcase_add_test(tests, a_missing_tool_is_named_with_its_package);
	tcase_add_loop_test(tests, the_window_sorts_stably, 0, 2);
	tcase_add_test(tests, disorder_beyond_the_window_is_told_once);
}
