// SPDX-License-Identifier: GPL-2.0
/* The text of perf script, trace-cmd report and tracefs. */
#include <string.h>

#include "base/mem.h"
#include "reading.h"
#include "unit.h"

#define CALL(probe)            \
	"(7f00) probe=" #probe \
	" lock=0xa0 arg=0x0 sp=0xb0 caller=0x5500 caller2=0x0 word=0 owner=0 kind=0\n"
#define LOCK CALL(1)
#define UNLOCK CALL(4)
#define SIGNAL CALL(24)
#define RET "(7f00 <- 5500) probe=257 arg=0x0 sp=0xb8\n"
#define PERF(us) "  bank 7/8 [001] 5.0000" #us "000: "
#define FTRACE(cpu, us) "  bank-8 [00" #cpu "] ..... 5.0000" #us ": "

static const struct {
	const char *head;
	const char *comm;
	uint32_t pid;
} heads[] = {
	{ "            bank     8 [001]     5.000010:   splat:call: ", "bank", 0 },
	{ "       a b-1 [x]     7/8     [001]     5.000010000: splat:call: ", "a b-1 [x]", 7 },
	{ "#1 2/3 8 [001] 5.000010:          1 splat:call: ", "#1 2/3", 0 },
	{ "            bank-8       [001] DBZff     5.000010: call: ", "bank", 0 },
	{ "   x-9 (3) [002]-8       (      7) [001] d..2.  5.000010: call: ", "x-9 (3) [002]", 7 },
	{ "          \xe9\x94\x81: b-8       (-------) [001]   5.000010: call: ", "\xe9\x94\x81: b",
	  0 },
	{ "cpus=2\nmine:             bank-8     [001]  5.000010000: call:      ", "bank", 0 },
	{ "           <...>-8       [001] .....     5.000010: call: ", NULL, 0 },
	{ "              :8     8 [001]     5.000010: splat:call: ", NULL, 0 },
};

START_TEST(each_recorders_columns)
{
	AUTO_FREE char *text = mem_printf("$ cat trace\r\n# tracer: nop\n%s" LOCK, heads[_i].head);
	READING in;

	reading_of_text(&in, text);
	ck_assert_str_eq(in.messages, "");

	const struct event *call = reading_find(&in, EVENT_CALL, 0);

	ck_assert_uint_eq(call->pid, heads[_i].pid);
	ck_assert(call->tid == 8 && call->cpu == 1 && call->time_ns == 5000010000);
	ck_assert(call->op == OP_MUTEX_LOCK && call->lock.address == 0xa0);
	ck_assert_uint_eq(names_frame(in.names, call->lock.site)->address, 0x5500);
	ck_assert_uint_eq(in.count, heads[_i].comm ? 2 : 1);
	if (heads[_i].comm)
		ck_assert_str_eq(names_text(in.names, in.events[0].task.comm), heads[_i].comm);
	ck_assert_uint_eq(in.source->info.start_ns, 5000010000);
	ck_assert(!in.source->info.has_blocks && !in.source->info.has_sched);
}

/* Joins lines, which a formatter lays out better than one long literal. */
static void read_lines(struct reading *in, size_t window, const char *const *lines)
{
	AUTO_CLOSE int fd = scratch_file();

	for (; *lines; lines++)
		dprintf(fd, "%s", *lines);
	reading_of_fd(in, fd, window);
}

#define READ_LINES(in, window, ...) read_lines(in, window, (const char *[]){ __VA_ARGS__, NULL })

START_TEST(call_chains_and_other_events_are_skipped)
{
	READING in;

	READ_LINES(&in, 0, PERF(10) "splat:call: " LOCK, "\t    8ba90 f+0x0 (/lib/libc.so.6)\n\n",
		   " => <00007f00>\n", PERF(11) "other:call: " LOCK, PERF(12) "cycles: ffff f\n",
		   PERF(13) "splat:call: " CALL(32769), PERF(14) "splat:call: " CALL(250),
		   PERF(20) "splat:ret: " RET);
	ck_assert_str_eq(in.messages, "");
	ck_assert_uint_eq(in.count, 3);
	ck_assert_uint_eq(reading_find(&in, EVENT_RETURN, 0)->lock.sp, 0xb0);
}

static const char *const futex_calls[][3] = {
	{ "sys_futex(uaddr: 0xa0, op: 0x80, val: 2)\n",
	  "sys_futex(uaddr: 0xa0, op: 0x81, val: 1)\n", "sys_futex -> 0x0\n" },
	{ "sys_futex(uaddr: a0, op: 189, val: 2)\n", "sys_futex(uaddr: a0, op: 1, val: 1)\n",
	  "sys_futex -> 0x0\n" },
	{ "syscalls:sys_enter_futex: uaddr: 0x000000a0, op: 0x00000080, val: 0x2\n",
	  "syscalls:sys_enter_futex: uaddr: 0x000000a0, op: 0x00000081, val: 0x1\n",
	  "syscalls:sys_exit_futex: 0x0\n" },
	{ "sys_enter_futex: op=FUTEX_WAIT|FUTEX_PRIVATE_FLAG uaddr=0xa0 val=2\n",
	  "sys_enter_futex: op=FUTEX_WAKE|FUTEX_PRIVATE_FLAG uaddr=0xa0 val=1\n",
	  "sys_exit_futex: 0x0\n" },
};

/* With so small a window, only looking ahead can find them. */
START_TEST(only_futex_waits_are_blocks)
{
	const char *const *calls = futex_calls[_i];
	READING in;

	READ_LINES(&in, 1, FTRACE(1, 01) "call: " UNLOCK, FTRACE(1, 02) "call: " UNLOCK,
		   FTRACE(1, 10) "call: " LOCK, FTRACE(1, 11), calls[0], FTRACE(1, 12), calls[2],
		   FTRACE(1, 13), calls[1], FTRACE(1, 14), calls[2]);
	ck_assert(in.source->info.has_blocks);
	ck_assert_uint_eq(reading_count(&in, EVENT_BLOCK), 1);
	ck_assert_uint_eq(reading_count(&in, EVENT_UNBLOCK), 1);
	ck_assert_uint_eq(reading_find(&in, EVENT_BLOCK, 0)->lock.address, 0xa0);
	ck_assert_uint_eq(reading_find(&in, EVENT_UNBLOCK, 0)->time_ns, 5000012000);
}

START_TEST(perfs_header_says_what_was_recorded)
{
	READING in;

	READ_LINES(&in, 0, "# event : name = splat:call, , id = { 8 }\n",
		   "# event : name = syscalls:sys_enter_futex, , id = { 9 }\n");
	ck_assert_int_eq(in.error, 0);
	ck_assert(in.source->info.has_blocks);
}

START_TEST(perfs_records_give_processes)
{
	READING in;

	READ_LINES(
		&in, 0, " x 0 [000] 0.000000: PERF_RECORD_FORK(3:4):(3:3)\n",
		" x 0 [000] 0.000000: PERF_RECORD_COMM: old:3/4\n",
		" a:b 7 [000] 5.000001: PERF_RECORD_COMM exec: a:b:7/7\n",
		" a:b 7 [000] 5.000002: PERF_RECORD_MMAP2 7/7: [0x5000(0x1000) @ 0x1000 <abcd>]: r-xp /no/a b\n",
		" a:b 7 [000] 5.000003: PERF_RECORD_FORK(7:8):(7:7)\n",
		" a:b 7 [000] 5.000004: PERF_RECORD_EXIT(7:7):(1:1)\n",
		" a:b 8 [000] 5.000005: splat:call: ", (LOCK));
	ck_assert_str_eq(in.messages, "");
	ck_assert(in.events[0].pid == 3 && in.events[0].time_ns == 5000001000);
	ck_assert_str_eq(names_text(in.names, reading_find(&in, EVENT_EXEC, 0)->task.comm), "a:b");
	ck_assert_uint_eq(reading_count(&in, EVENT_FORK), 1);
	ck_assert_uint_eq(reading_find(&in, EVENT_FORK, 0)->task.parent_tid, 7);
	ck_assert_uint_eq(reading_find(&in, EVENT_EXIT, 0)->tid, 7);
	ck_assert_uint_eq(in.mapping.build_id_size, 2);

	const struct event *call = reading_find(&in, EVENT_CALL, 0);

	ck_assert_uint_eq(call->pid, 7);
	ck_assert_str_eq(names_frame(in.names, call->lock.site)->object, "/no/a b");
}

START_TEST(duplicates_are_dropped_where_they_cannot_be_repeats)
{
	READING exact, coarse, kernel;

	READ_LINES(&exact, 0, PERF(10) "splat:call: " SIGNAL, PERF(10) "splat:call: " SIGNAL,
		   PERF(11) "splat:call: " SIGNAL);
	ck_assert(exact.source->duplicates == 1 && reading_count(&exact, EVENT_CALL) == 2);
	READ_LINES(&coarse, 0, "a 8 [001] 5.000010: splat:call: " SIGNAL,
		   "a 8 [001] 5.000010: splat:call: " SIGNAL,
		   "a 8 [001] 5.000011: splat:call: " LOCK,
		   "a 8 [001] 5.000011: splat:call: " LOCK);
	ck_assert(coarse.source->duplicates == 1 && reading_count(&coarse, EVENT_CALL) == 3);
	READ_LINES(&kernel, 0, FTRACE(1, 10) "call: " SIGNAL, FTRACE(1, 10) "call: " SIGNAL);
	ck_assert_uint_eq(reading_count(&kernel, EVENT_CALL), 2);
}

static const struct {
	const char *line;
	uint64_t count;
} losses[] = {
	{ "CPU:1 [LOST 12 EVENTS]\n", 12 },	     { "CPU:1 [LOST EVENTS]\n", 0 },
	{ "mine: CPU:1 [12 EVENTS DROPPED]\n", 12 }, { "CPU:1 [EVENTS DROPPED]\n", 0 },
	{ "##### CPU 1 buffer started ####\n", 0 },  { PERF(30) "PERF_RECORD_LOST lost 12\n", 12 },
};

START_TEST(a_loss_goes_back_to_its_cpus_last_event)
{
	READING in;

	READ_LINES(&in, 0, FTRACE(1, 10) "call: " LOCK, FTRACE(0, 20) "ret: " RET, losses[_i].line,
		   FTRACE(1, 30) "call: " UNLOCK);
	ck_assert_str_eq(in.messages, "");
	ck_assert_int_eq(in.events[2].kind, EVENT_LOST);
	ck_assert_uint_eq(in.events[2].time_ns, 5000010000);
	ck_assert_uint_eq(in.events[2].lost.until_ns, 5000030000);
	ck_assert_uint_eq(in.events[2].lost.count, losses[_i].count);
}

START_TEST(an_overrun_is_counted)
{
	READING in;

	READ_LINES(&in, 0, "# entries-in-buffer/entries-written: 1/41   #P:2\n",
		   FTRACE(1, 10) "call: " LOCK);
	ck_assert_uint_eq(reading_find(&in, EVENT_LOST, 0)->lost.count, 40);
	ck_assert_uint_eq(reading_find(&in, EVENT_LOST, 0)->time_ns, 5000010000);
}

START_TEST(damage_and_cuts_are_told)
{
	READING in;

	READ_LINES(&in, 0, FTRACE(1, 10) "call: " LOCK, FTRACE(1, 20) "ret: (7f00) probe=257 ar\n",
		   FTRACE(1, 30) "call: " UNLOCK, FTRACE(1, 40) "call: (7f00) probe=1 lock=0xa");
	assert_contains(in.messages, "line 2 is damaged");
	assert_contains(in.messages, "is cut at line 4");
	ck_assert(in.is_incomplete);
	ck_assert_uint_eq(reading_count(&in, EVENT_CALL), 2);
	ck_assert_uint_eq(reading_find(&in, EVENT_LOST, 0)->lost.until_ns, 5000030000);
}

static const char *const sched_lines[][2] = {
	{ "sched_switch: prev_comm=a [1] prev_pid=8 prev_prio=120 prev_state=D ==> next_comm=k/0:1 next_pid=9 next_prio=-1\n",
	  "sched_waking: comm=a [1] pid=8 prio=120 target_cpu=003\n" },
	{ "sched_switch:   a [1]:8 [120] D ==> k/0:1:9 [-1]\n",
	  "sched_wakeup:  a [1]:8 [120] CPU:003\n" },
};

START_TEST(the_kernels_events)
{
	READING in;

	READ_LINES(&in, 0, FTRACE(1, 10) "call: " LOCK, FTRACE(1, 11), sched_lines[_i][0],
		   FTRACE(1, 12), sched_lines[_i][1],
		   FTRACE(1, 13) "softirq_entry: vec=1 [action=TIMER]\n",
		   FTRACE(1, 14) "irq_handler_exit: irq=24 ret=handled\n");

	const struct event *out = reading_find(&in, EVENT_SWITCH, 0);
	const struct event *wakeup = reading_find(&in, EVENT_WAKEUP, 0);

	ck_assert(in.source->info.has_sched && out->sched.prev_state == SWITCH_UNINTERRUPTIBLE);
	ck_assert(out->sched.prev_prio == 120 && out->sched.tid == 9 && out->sched.prio == -1);
	ck_assert_str_eq(names_text(in.names, out->sched.prev_comm), "a [1]");
	ck_assert_str_eq(names_text(in.names, out->sched.comm), "k/0:1");
	ck_assert(wakeup->sched.tid == 8 && wakeup->sched.cpu == 3);
	ck_assert_str_eq(names_text(in.names, reading_find(&in, EVENT_IRQ_ENTER, 0)->irq.name),
			 "TIMER");
	ck_assert_int_eq(reading_find(&in, EVENT_IRQ_EXIT, 0)->irq.kind, IRQ_HARD);
}

START_TEST(switches_that_perf_saw_of_one_command_are_not_used)
{
	READING in;

	READ_LINES(&in, 0, PERF(10) "splat:call: " LOCK, PERF(11) "sched:", sched_lines[0][0]);
	ck_assert(!in.source->info.has_sched);
	ck_assert_uint_eq(reading_count(&in, EVENT_SWITCH), 0);
}

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, each_recorders_columns, 0, ARRAY_SIZE(heads));
	tcase_add_test(tests, call_chains_and_other_events_are_skipped);
	tcase_add_loop_test(tests, only_futex_waits_are_blocks, 0, ARRAY_SIZE(futex_calls));
	tcase_add_test(tests, perfs_header_says_what_was_recorded);
	tcase_add_test(tests, perfs_records_give_processes);
	tcase_add_test(tests, duplicates_are_dropped_where_they_cannot_be_repeats);
	tcase_add_loop_test(tests, a_loss_goes_back_to_its_cpus_last_event, 0, ARRAY_SIZE(losses));
	tcase_add_test(tests, an_overrun_is_counted);
	tcase_add_test(tests, damage_and_cuts_are_told);
	tcase_add_loop_test(tests, the_kernels_events, 0, ARRAY_SIZE(sched_lines));
	tcase_add_test(tests, switches_that_perf_saw_of_one_command_are_not_used);
}
