// SPDX-License-Identifier: GPL-2.0
/* The exports of made-up waits, with names that would break each format. */
#include <json-c/json.h>
#include <string.h>
#include <zlib.h>

#include "base/mem.h"
#include "unit.h"
#include "view/export.h"
#include "view/perfetto.h"

#define PID 100
#define HOLDER 101
#define WAITER 102
#define START_NS 1000000

struct rig {
	struct names *names;
	struct model *model;
	struct run_status status;
	struct snapshot snapshot;
	struct view_options options;
	struct prometheus *prometheus;
	uint64_t now_ns;
	stack_id holder_stack;
	stack_id waiter_stack;
	/* The latest document. */
	char *text;
	size_t size;
};

static place_id place_of(struct names *names, const char *function, uint64_t offset)
{
	struct frame frame = {
		function, "bank.c", "/bin/bank", 7, false, 0x400000 + offset, offset
	};

	return names_add_place(names, &frame, 1);
}

static stack_id stack_of(struct names *names, place_id inner)
{
	place_id places[] = { inner, place_of(names, "main", 0x10) };

	return names_add_stack(names, &(struct stack){ places, ARRAY_SIZE(places) });
}

static void feed(struct rig *rig, uint64_t after_ns, struct event event)
{
	event.time_ns = rig->now_ns += after_ns;
	event.pid = PID;
	model_feed(rig->model, &event);
}

static struct rig *rig_create(const char *comm)
{
	static const struct frame inlined[] = {
		{ "add", "bank.h", "/bin/bank", 3, true, 0x400030, 0x30 },
		{ "deposit", "bank.c", "/bin/bank", 41, false, 0x400030, 0x30 },
	};
	struct rig *rig = mem_alloc(1, sizeof(*rig));
	struct names *names = rig->names = names_create();

	rig->model = model_create(&(struct model_config){
		.stream = { ENGINE_FUTEX, START_NS, .types = LOCK_TYPES_ALL, .has_stacks = true },
		.types = LOCK_TYPES_DEFAULT,
	});
	rig->snapshot = (struct snapshot){ rig->model, names, &rig->status };
	rig->options.rows = ROWS_DEFAULT;
	rig->prometheus = prometheus_create();
	rig->now_ns = START_NS;
	rig->holder_stack = stack_of(names, place_of(names, "audit", 0x20));
	rig->waiter_stack = stack_of(names, names_add_place(names, inlined, ARRAY_SIZE(inlined)));
	feed(rig, 0,
	     (struct event){ .tid = PID,
			     .kind = EVENT_COMM,
			     .task.comm = names_add_text(names, comm, strlen(comm)) });
	return rig;
}

static void rig_destroy(struct rig *rig)
{
	prometheus_destroy(rig->prometheus);
	model_destroy(rig->model);
	names_destroy(rig->names);
	free(rig->text);
	free(rig);
}

/* The holder causes held_ns of the wait, and the hand-off 100 ns more. */
static void contend(struct rig *rig, uint64_t address, place_id name, uint64_t held_ns)
{
	struct event event = { .tid = WAITER, .kind = EVENT_WAIT, .op = OP_MUTEX_LOCK };

	event.lock = (struct lock_event){ address, .name = name, .stack = rig->waiter_stack };
	event.lock.site = names_stack(rig->names, event.lock.stack).places[0];
	feed(rig, 1000, event);
	event.tid = HOLDER;
	event.kind = EVENT_HANDOVER;
	event.op = OP_MUTEX_UNLOCK;
	event.lock.stack = rig->holder_stack;
	event.lock.site = names_stack(rig->names, event.lock.stack).places[0];
	feed(rig, held_ns, event);
	feed(rig, 100, (struct event){ .tid = WAITER, .kind = EVENT_WAIT_END });
	event.tid = WAITER;
	feed(rig, 100, event);
}

static FILE *begin_document(struct rig *rig)
{
	free(rig->text);
	return open_memstream(&rig->text, &rig->size);
}

static const char *print(struct rig *rig, enum format format)
{
	FILE *out = begin_document(rig);

	if (format == FORMAT_PROMETHEUS)
		prometheus_print(rig->prometheus, out, &rig->snapshot, &rig->options);
	else
		(format == FORMAT_PPROF ? export_pprof : export_folded)(out, &rig->snapshot,
									&rig->options);
	fclose(out);
	return rig->text;
}

#define assert_has(rig, part) ck_assert_msg(strstr((rig)->text, part), "no %s", part)
#define assert_lacks(rig, part) ck_assert_msg(!strstr((rig)->text, part), "found %s", part)

START_TEST(folded_merges_equal_chains_and_adds_up)
{
	struct rig *rig = rig_create("bank");

	contend(rig, 0x1000, 0, 5000);
	contend(rig, 0x2000, 0, 2000);
	ck_assert_str_eq(print(rig, FORMAT_FOLDED), "bank;main;deposit;add;[heap, in add] 7200\n");
	rig->options.by = BY_BLAME;
	ck_assert_str_eq(print(rig, FORMAT_FOLDED), "bank;[hand-off];[heap, in add] 200\n"
						    "bank;main;audit;[heap, in add] 7000\n");
	rig_destroy(rig);
}

START_TEST(folded_names_stay_one_frame)
{
	struct rig *rig = rig_create("a;b\n\xff");

	contend(rig, 0x1000, place_of(rig->names, "[u8; 4] 5", 0x90), 900);
	ck_assert_str_eq(print(rig, FORMAT_FOLDED),
			 "a\\x3bb\\x0a\\xff;main;deposit;add;[[u8\\x3b 4] 5] 1000\n");
	rig_destroy(rig);
}

START_TEST(pprof_is_gzipped_and_holds_each_string_once)
{
	static const char values[] = "\x10\x01\x10\xe8\x07"; /* one wait, 1000 ns */
	struct rig *rig = rig_create("b\xffnk");
	char profile[4096];

	contend(rig, 0x1000, place_of(rig->names, "ledger", 0x90), 900);
	contend(rig, 0x2000, place_of(rig->names, "cache", 0x98), 5000);
	print(rig, FORMAT_PPROF);

	z_stream stream = { .next_in = (Bytef *)rig->text,
			    .avail_in = (uInt)rig->size,
			    .next_out = (Bytef *)profile,
			    .avail_out = sizeof(profile) };

	ck_assert_int_eq(inflateInit2(&stream, MAX_WBITS + 16), Z_OK);
	ck_assert_int_eq(inflate(&stream, Z_FINISH), Z_STREAM_END);
	inflateEnd(&stream);

	const char *end = profile + stream.total_out;
	const char *deposit = memmem(profile, stream.total_out, "deposit", 7);

	ck_assert_ptr_nonnull(deposit);
	ck_assert_ptr_null(memmem(deposit + 1, (size_t)(end - deposit - 1), "deposit", 7));
	ck_assert_ptr_nonnull(memmem(profile, stream.total_out, "b\\xffnk", 7));
	ck_assert_ptr_nonnull(memmem(profile, stream.total_out, values, strlen(values)));
	rig_destroy(rig);
}

START_TEST(prometheus_escapes_labels_and_leaves_out_the_unknown)
{
	struct rig *rig = rig_create("a\"b\n");

	contend(rig, 0x1000, place_of(rig->names, "ledger", 0x90), 4000);
	print(rig, FORMAT_PROMETHEUS);
#define LABELS "{process=\"a\\\"b\\\\x0a\",lock=\"ledger\",type=\"mutex\""
	assert_has(rig, "splat_lock_contended_total" LABELS "} 1\n");
	assert_has(rig, "splat_lock_wait_seconds_bucket" LABELS ",le=\"0.000004095\"} 0\n");
	assert_has(rig, "splat_lock_wait_seconds_bucket" LABELS ",le=\"0.000016383\"} 1\n");
	assert_has(rig, "splat_lock_wait_seconds_sum" LABELS "} 0.000004100\n");
	assert_lacks(rig, "splat_lock_acquisitions_total");
	assert_lacks(rig, "splat_lock_hold_seconds");
	rig_destroy(rig);
}

START_TEST(prometheus_labels_last_and_counters_never_fall)
{
	struct rig *rig = rig_create("bank");
	place_id first = place_of(rig->names, "first", 0x90);
	place_id worst = place_of(rig->names, "worst", 0x98);
	place_id late = place_of(rig->names, "late", 0xa0);

	rig->options.rows = 1;
	contend(rig, 0x1000, first, 900);
	contend(rig, 0x2000, worst, 1900);
	print(rig, FORMAT_PROMETHEUS);
	contend(rig, 0x3000, late, 8900);
	print(rig, FORMAT_PROMETHEUS);
	model_reset(rig->model);
	contend(rig, 0x2000, worst, 400);
	print(rig, FORMAT_PROMETHEUS);
	assert_has(rig, "_sum{process=\"bank\",lock=\"worst\",type=\"mutex\"} 0.000002500\n");
	assert_has(rig, "_sum{process=\"other\",lock=\"other\",type=\"other\"} 0.000010000\n");
	assert_lacks(rig, "first");
	assert_lacks(rig, "late");
	rig_destroy(rig);
}

/* Writes a timeline of one thread's spans and returns its events. */
static struct json_object *timeline_of(struct rig *rig, const struct span *spans, size_t count)
{
	struct lock_info lock = { 1, 0x1000, PID, place_of(rig->names, "l\"\n\xff", 0x90) };
	struct task_info task = { 1, PID, WAITER };
	FILE *out = begin_document(rig);
	struct perfetto *perfetto = perfetto_create(out, rig->names, &(struct stream_info){ 0 });

	for (size_t i = 0; i < count; i++) {
		struct span span = spans[i];

		span.lock = &lock;
		span.task = &task;
		perfetto_add(perfetto, &span);
	}
	perfetto_finish(perfetto);
	perfetto_destroy(perfetto);
	fclose(out);

	struct json_object *document = json_tokener_parse(rig->text);
	struct json_object *events =
		json_object_get(json_object_object_get(document, "traceEvents"));

	ck_assert_ptr_nonnull(events);
	json_object_put(document);
	return events;
}

static void assert_phases(struct json_object *events, const char *expected)
{
	ck_assert_uint_eq(json_object_array_length(events), strlen(expected));
	for (size_t i = 0; expected[i]; i++) {
		struct json_object *event = json_object_array_get_idx(events, i);

		ck_assert_int_eq(*json_object_get_string(json_object_object_get(event, "ph")),
				 expected[i]);
	}
	json_object_put(events);
}

START_TEST(perfetto_moves_only_crossing_holds_off_the_track)
{
	static const struct span spans[] = {
		{ .start_ns = 20, .end_ns = 30, .is_hold = true },
		{ .start_ns = 10, .end_ns = 50, .is_hold = true },
		{ .start_ns = 40, .end_ns = 70, .is_hold = true },
		{ .start_ns = 60, .end_ns = 80, .is_hold = true },
	};
	struct rig *rig = rig_create("bank");

	assert_phases(timeline_of(rig, spans, ARRAY_SIZE(spans)), "XXbeX");
	assert_has(rig, "\"hold l\\\"\\u000a\\\\xff\"");
	assert_phases(timeline_of(rig, spans, 0), "");
	rig_destroy(rig);
}

START_TEST(perfetto_remembers_a_crossing_behind_many_slices)
{
	struct span spans[201];
	char phases[203] = "";
	struct rig *rig = rig_create("bank");

	for (size_t i = 0; i < 200; i++) {
		spans[i] = (struct span){ .start_ns = 10 * i + 10, .end_ns = 10 * i + 15 };
		phases[i] = 'X';
	}
	spans[200] = (struct span){ .start_ns = 32, .end_ns = 5000, .is_hold = true };
	phases[200] = 'b';
	phases[201] = 'e';
	assert_phases(timeline_of(rig, spans, ARRAY_SIZE(spans)), phases);
	rig_destroy(rig);
}

START_TEST(perfetto_draws_an_arrow_to_a_waiter_that_got_the_lock)
{
	struct span wait = { .start_ns = 1000,
			     .end_ns = 5250,
			     .waker_pid = PID,
			     .waker_tid = HOLDER,
			     .woken_ns = 4005 };
	struct rig *rig = rig_create("bank");

	assert_phases(timeline_of(rig, &wait, 1), "XXsXf");
	assert_has(rig, "\"dur\":4.250");
	assert_has(rig,
		   "\"tid\":101,\"name\":\"wakes\",\"cat\":\"handoff\",\"ts\":4.005,\"id\":1}");
	wait.failed = true;
	assert_phases(timeline_of(rig, &wait, 1), "X");
	rig_destroy(rig);
}

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, folded_merges_equal_chains_and_adds_up);
	tcase_add_test(tests, folded_names_stay_one_frame);
	tcase_add_test(tests, pprof_is_gzipped_and_holds_each_string_once);
	tcase_add_test(tests, prometheus_escapes_labels_and_leaves_out_the_unknown);
	tcase_add_test(tests, prometheus_labels_last_and_counters_never_fall);
	tcase_add_test(tests, perfetto_moves_only_crossing_holds_off_the_track);
	tcase_add_test(tests, perfetto_remembers_a_crossing_behind_many_slices);
	tcase_add_test(tests, perfetto_draws_an_arrow_to_a_waiter_that_got_the_lock);
}
