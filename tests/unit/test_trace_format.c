// SPDX-License-Identifier: GPL-2.0
/* What the writer writes, the reader gives back. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "base/mem.h"
#include "reading.h"
#include "unit.h"

static const struct stream_info stream = {
	ENGINE_PRELOAD, 5,     { 1, 2, 3, 4 }, LOCK_TYPES_DEFAULT, true, true,
	true,		false, true,	       "./a \"b\" (7)",
};

struct recording {
	int fd;
	struct names *names;
	struct writer *writer;
};

static struct recording record_to(int fd, const char *path)
{
	struct recording recording = { fd, names_create() };

	recording.writer =
		writer_create(&(struct writer_config){ fd, path, &stream }, recording.names);
	return recording;
}

static void recording_clear(struct recording *recording)
{
	writer_destroy(recording->writer);
	names_destroy(recording->names);
	close(recording->fd);
}

#define RECORDING CLEANUP(recording_clear) struct recording

static void add_unlocks(struct writer *writer, size_t count)
{
	for (size_t i = 0; i < count; i++)
		writer_add(writer, &(struct event){ 10 + i, 7, 8, 0, EVENT_CALL, OP_MUTEX_UNLOCK,
						    .lock.address = i * 7919 });
}

/* Ids are 1 for the first text, place and stack, in the writer's table and in the reader's. */
#define LOCK .address = UINT64_MAX, .shared = 2, .name = 1, .site = 1, .stack = 1, .owner = 9

static const struct event every_kind[] = {
	{ 10, 7, 8, 65535, EVENT_CALL, OP_COND_TIMEDWAIT, 0xff,
	  .lock = { LOCK, .sp = 3, .mutex = 4, .mutex_shared = 5, .mutex_name = 1 } },
	{ 11, 7, 8, 1, EVENT_RETURN, OP_SEM_WAIT, EVENT_SHARED_EXIT,
	  .lock = { .sp = 3, .result = -1 } },
	{ 11, 0, UINT32_MAX, 1, EVENT_BLOCK, .lock.address = 6 },
	{ 12, 7, 8, 1, EVENT_UNBLOCK },
	{ 13, 7, 8, 1, EVENT_STACK, .stack = { 1, STACK_AT_SWITCH } },
	{ 14, 7, 8, 1, EVENT_WAIT, OP_JOIN, EVENT_UNDER_WAY, .lock = { LOCK } },
	{ 15, 7, 8, 1, EVENT_WAIT_END, .flags = EVENT_UNDER_WAY, .lock.result = ETIMEDOUT },
	{ 16, 7, 8, 1, EVENT_HANDOVER, OP_FUTEX_WAKE, 1 << 15, .lock = { LOCK, .since_ns = 1 } },
	{ 17, 7, 8, 1, EVENT_OWNER, OP_MUTEX_LOCK, .lock = { LOCK, .since_ns = 1234567890123 } },
	{ 17, 7, 8, 1, EVENT_OTHER_WAIT, OP_SEM_WAIT, .other = { 5, 6, 1, 1, 1, 7, 9, 1, 1 } },
	{ 18, 7, 9, 1, EVENT_FORK, .task = { 7, 8 } },
	{ 19, 7, 9, 1, EVENT_EXEC, .task.comm = 1 },
	/* Out of order in the run, so it must be in the reading too. */
	{ 6, 7, 9, 1, EVENT_COMM, .task.comm = 1 },
	{ 21, 7, 9, 1, EVENT_EXIT },
	{ 22, 0, 0, 1, EVENT_SWITCH, .sched = { 8, 1, -1, 3, 1, INT32_MIN, SWITCH_DEAD } },
	{ 23, 0, 0, 1, EVENT_WAKEUP, .sched = { 8, 1, 120, 3 } },
	{ 24, 0, 0, 1, EVENT_IRQ_ENTER, .irq = { IRQ_SOFT, 4, 1 } },
	{ 25, 0, 0, 1, EVENT_IRQ_EXIT, .irq.kind = IRQ_HARD },
	{ 26, 0, 0, 1, EVENT_NMI, .irq = { .name = 1, .duration_ns = 77 } },
	{ 27, 0, 5, 1, EVENT_WORK, .irq.name = 1 },
	{ 28, .kind = EVENT_LOST, .lost = { LOST_STACKS, 3, UINT64_MAX } },
	{ 29, .kind = EVENT_UNSEEN, .note = 1 },
	{ UINT64_MAX - 1, .kind = EVENT_ENGINE, .engine = ENGINE_FUTEX },
};

static void add_names(struct names *names, const char *name)
{
	const struct frame frames[] = {
		{ name, name, name, 41, true, 0x5500, 0x500 },
		{ "outer", NULL, "", 0, false, 0x5500, 0x500 },
	};
	place_id place = names_add_place(names, frames, ARRAY_SIZE(frames));

	names_add_text(names, name, strlen(name));
	names_add_stack(names, &(struct stack){ (place_id[]){ place, place }, 2, true });
}

START_TEST(every_kind_comes_back_exactly)
{
	RECORDING out = record_to(scratch_file(), _i ? "trace.zst" : "trace.txt");
	READING in;

	add_names(out.names, "name");
	for (size_t i = 0; i < ARRAY_SIZE(every_kind); i++)
		writer_add(out.writer, &every_kind[i]);
	writer_add(out.writer, &(struct event){ .kind = EVENT_SUMMARY });
	writer_add_totals(out.writer, &(struct source){ .duplicates = 3, .target_cpu_ns = 99 });
	ck_assert_int_eq(writer_finish(out.writer, UINT64_MAX), 0);
	reading_of_fd(&in, out.fd, 0);

	ck_assert_str_eq(in.messages, "");
	ck_assert_uint_eq(in.count, EVENT_KIND_COUNT - 2);
	for (size_t i = 0; i < in.count; i++)
		ck_assert_mem_eq(&in.events[i], &every_kind[i], sizeof(struct event));
	ck_assert_mem_eq(&in.source->info, &stream, sizeof(stream));
	ck_assert_uint_eq(in.source->now_ns, UINT64_MAX);
	ck_assert_uint_eq(in.source->duplicates, 3);
	ck_assert_uint_eq(in.source->target_cpu_ns, 99);
	ck_assert_uint_eq(in.source->read_bytes, in.source->total_bytes);
}

static const char *odd_name(int which)
{
	static const char *const names[] = {
		"# end: events=0",
		"x-1 (2) [003] 4.000000000: exit:",
		"a \"b\" \\x41\\",
		"\xe9\x94\x81 \xd0\xb6",
		" a ",
		"1[000]1.000000:",
	};
	static char every_byte[256];

	for (int i = 1; i < 256; i++)
		every_byte[i - 1] = (char)i;
	return which < (int)ARRAY_SIZE(names) ? names[which] : every_byte;
}

START_TEST(any_name_survives_and_stays_text)
{
	RECORDING out = record_to(scratch_file(), "-");
	const char *name = odd_name(_i);
	const struct frame *frames;
	READING in;

	add_names(out.names, name);
	writer_add(out.writer, &(struct event){ 10, 7, 8, 0, EVENT_COMM, .task.comm = 1 });
	writer_add(out.writer, &every_kind[0]);
	writer_finish(out.writer, 20);
	reading_of_fd(&in, out.fd, 0);

	ck_assert_str_eq(in.messages, "");
	ck_assert_uint_eq(in.count, 2);
	ck_assert_uint_eq(in.events[1].tid, 8);
	ck_assert_str_eq(names_text(in.names, in.events[0].task.comm), name);
	ck_assert_uint_eq(names_frames(in.names, in.events[1].lock.site, &frames), 2);
	ck_assert_str_eq(frames[0].function, name);
	ck_assert_str_eq(frames[0].file, name);
	ck_assert(frames[0].inlined && frames[0].line == 41 && frames[0].offset == 0x500);
	ck_assert(!frames[1].file && !frames[1].object[0] && frames[1].address == 0x5500);

	struct stack stack = names_stack(in.names, in.events[1].lock.stack);
	AUTO_FREE char *text = scratch_contents(out.fd, NULL);

	ck_assert(stack.count == 2 && stack.cut && stack.places[1] == in.events[1].lock.site);
	ck_assert_ptr_null(strpbrk(text, "\033\r\t\a\177\233\377"));
}

START_TEST(lines_can_be_grepped)
{
	RECORDING out = record_to(scratch_file(), "-");

	add_names(out.names, "ledger");
	writer_add(out.writer, &(struct event){ 10, 7, 8, 0, EVENT_COMM, .task.comm = 1 });
	writer_add(out.writer, &(struct event){ 1500000000, 7, 8, 1, EVENT_CALL, OP_MUTEX_LOCK,
						.lock = { 0xa0, .sp = 0xb0, .name = 1 } });
	writer_flush(out.writer);

	AUTO_FREE char *text = scratch_contents(out.fd, NULL);

	assert_contains(text, "\n          ledger-8 (7) [001] 1.500000000: call: op=mutex_lock "
			      "lock=0xa0 sp=0xb0 name=1:\"ledger\"\n");
}

START_TEST(the_longest_names_fit_a_line)
{
	RECORDING out = record_to(scratch_file(), "-");
	AUTO_FREE char *name = memset(mem_alloc(100001, 1), '\n', 100000);
	READING in;

	add_names(out.names, name);
	writer_add(out.writer, &every_kind[0]);
	writer_finish(out.writer, 20);
	reading_of_fd(&in, out.fd, 0);
	ck_assert_str_eq(in.messages, "");
	ck_assert_uint_eq(strlen(names_frame(in.names, in.events[0].lock.site)->function), 16384);
}

START_TEST(mappings_keep_their_build_ids)
{
	RECORDING out = record_to(scratch_file(), "-");
	struct mapping mapping = { 1, 2, 3, "/a b/c", 4, 5, { 0, 0xab, 0xff }, 3, true, false };
	READING in;

	writer_add_mapping(out.writer, 7, &mapping);
	writer_finish(out.writer, 20);
	reading_of_fd(&in, out.fd, 0);
	ck_assert_str_eq(in.path, "/a b/c");
	ck_assert(in.mapping.start == 1 && in.mapping.end == 2 && in.mapping.file_offset == 3);
	ck_assert(in.mapping.device == 4 && in.mapping.inode == 5 && in.mapping.executable);
	ck_assert_uint_eq(in.mapping.build_id_size, 3);
	ck_assert_mem_eq(in.mapping.build_id, mapping.build_id, 3);
}

START_TEST(what_is_flushed_outlives_a_kill)
{
	RECORDING out = record_to(scratch_file(), _i ? "trace.zst" : "trace.txt");
	READING in;

	add_unlocks(out.writer, 100000);
	ck_assert_int_eq(writer_flush(out.writer), 0);
	reading_of_fd(&in, out.fd, 0);
	ck_assert_int_eq(in.error, 0);
	ck_assert_uint_eq(in.count, 100000);
	ck_assert_uint_eq(in.source->now_ns, 10 + 99999);
	assert_contains(in.messages, "is cut");
	ck_assert(in.is_incomplete);
}

START_TEST(a_cut_compressed_file_gives_its_start)
{
	RECORDING out = record_to(scratch_file(), "trace.zst");
	READING in;

	add_unlocks(out.writer, 20000);
	writer_finish(out.writer, 1000000);
	ck_assert_int_eq(ftruncate(out.fd, lseek(out.fd, 0, SEEK_END) / 2), 0);
	reading_of_fd(&in, out.fd, 0);
	ck_assert_int_eq(in.error, 0);
	ck_assert(in.count > 5000 && in.count < 15000);
	ck_assert_uint_eq(in.events[in.count - 1].lock.address, (in.count - 1) * 7919);
	assert_contains(in.messages, "is cut");
	ck_assert(in.is_incomplete);
}

START_TEST(damaged_compressed_data_is_an_error_after_the_good_events)
{
	RECORDING out = record_to(scratch_file(), "trace.zst");
	READING in;

	add_unlocks(out.writer, 100);
	writer_finish(out.writer, 1000);
	ck_assert_int_eq(pwrite(out.fd, "sum?", 4, lseek(out.fd, 0, SEEK_END) - 4), 4);
	reading_of_fd(&in, out.fd, 0);
	ck_assert_int_eq(in.error, -EBADMSG);
	assert_contains(in.messages, "compressed data is damaged");
	ck_assert_uint_eq(in.count, 100);
	ck_assert(in.is_incomplete);
}

START_TEST(a_full_disk_is_told_once)
{
	RECORDING out = record_to(open("/dev/full", O_WRONLY), "big.txt");
	int saved = stderr_collect();

	add_unlocks(out.writer, 10000);

	int errors[] = { writer_flush(out.writer), writer_finish(out.writer, 1) };
	AUTO_FREE char *messages = stderr_collected(saved);

	ck_assert(errors[0] == -ENOSPC && errors[1] == -ENOSPC);
	assert_contains(messages, "cannot write big.txt: No space");
	ck_assert_ptr_eq(strchr(messages, '\n'), strrchr(messages, '\n'));
}

START_TEST(a_closed_pipe_is_not_told)
{
	int ends[2];

	ck_assert_int_eq(pipe(ends), 0);
	close(ends[0]);
	signal(SIGPIPE, SIG_IGN);

	RECORDING out = record_to(ends[1], "-");
	int saved = stderr_collect();
	int error = writer_finish(out.writer, 1);
	AUTO_FREE char *messages = stderr_collected(saved);

	ck_assert_int_eq(error, -EPIPE);
	ck_assert_str_eq(messages, "");
}

START_TEST(a_silent_pipe_gives_what_it_has_and_idles)
{
	int ends[2];

	ck_assert_int_eq(pipe(ends), 0);

	RECORDING out = record_to(ends[1], _i ? "pipe.zst" : "-");
	READING in = { names_create() };
	struct event_sink sink = reading_sink(&in);

	add_unlocks(out.writer, 3);
	writer_flush(out.writer);
	dup2(ends[0], STDIN_FILENO);
	ck_assert_int_eq(file_source_create(&(struct file_config){ "-" }, in.names, &in.source), 0);
	ck_assert_int_eq(in.source->ops->read(in.source, &sink), SOURCE_IDLE);
	ck_assert_uint_eq(in.count, 3);
	ck_assert_int_ge(in.source->fd, 0);
	in.source->ops->stop(in.source);
	ck_assert_int_eq(in.source->ops->read(in.source, &sink), SOURCE_END);
}

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, every_kind_comes_back_exactly, 0, 2);
	tcase_add_loop_test(tests, any_name_survives_and_stays_text, 0, 7);
	tcase_add_test(tests, lines_can_be_grepped);
	tcase_add_test(tests, the_longest_names_fit_a_line);
	tcase_add_test(tests, mappings_keep_their_build_ids);
	tcase_add_loop_test(tests, what_is_flushed_outlives_a_kill, 0, 2);
	tcase_add_test(tests, a_cut_compressed_file_gives_its_start);
	tcase_add_test(tests, damaged_compressed_data_is_an_error_after_the_good_events);
	tcase_add_test(tests, a_full_disk_is_told_once);
	tcase_add_test(tests, a_closed_pipe_is_not_told);
	tcase_add_loop_test(tests, a_silent_pipe_gives_what_it_has_and_idles, 0, 2);
}
