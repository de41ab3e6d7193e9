// SPDX-License-Identifier: GPL-2.0
/* Futex calls with made-up times, and stacks that say nothing. */
#include <errno.h>
#include <linux/futex.h>

#include "base/mem.h"
#include "source/futex/waits.h"
#include "unit.h"

#define PID 100
#define LOCK 0x1000
#define OTHER_LOCK 0x2000
#define CONTENDED 2
#define LATER (100 * NS_PER_MS)

struct rig {
	struct names *names;
	struct stream *stream;
	struct futex_waits waits;
	struct event *events;
	size_t count;
};

static void keep_event(void *context, const struct event *event)
{
	struct rig *rig = context;

	if (rig->count)
		ck_assert_uint_ge(event->time_ns, rig->events[rig->count - 1].time_ns);
	rig->events = mem_grow(rig->events, rig->count, sizeof(*event));
	rig->events[rig->count++] = *event;
}

static void rig_init(struct rig *rig, unsigned int types)
{
	rig->names = names_create();
	rig->stream = stream_create(rig->names, NULL, NULL);
	futex_waits_init(&rig->waits, rig->stream, types, NULL);
	stream_start(rig->stream, 0);
}

static void rig_clear(struct rig *rig)
{
	rig->stream->source.ops->destroy(&rig->stream->source);
	futex_waits_clear(&rig->waits);
	names_destroy(rig->names);
	free(rig->events);
}

#define RIG(types)                                 \
	CLEANUP(rig_clear) struct rig rig = { 0 }; \
	rig_init(&rig, types)

static void enter(struct rig *rig, uint64_t ns, uint32_t tid, struct futex_call call)
{
	struct event head = { ns, PID, tid };

	if (futex_op_waits(call.op))
		futex_waits_sleep(&rig->waits, &head, &call);
	else
		futex_waits_wake(&rig->waits, &head, &call);
}

static void fall_asleep(struct rig *rig, uint64_t ns, uint32_t tid, uint64_t address)
{
	enter(rig, ns, tid, (struct futex_call){ address, FUTEX_WAIT_PRIVATE, CONTENDED });
}

static void leave(struct rig *rig, uint64_t ns, uint32_t tid, int64_t result)
{
	futex_waits_exit(&rig->waits, &(struct event){ ns, PID, tid }, result);
}

static void wake(struct rig *rig, uint64_t ns, uint32_t tid, uint64_t address)
{
	enter(rig, ns, tid, (struct futex_call){ address, FUTEX_WAKE_PRIVATE, 1 });
	leave(rig, ns, tid, 1);
}

static uint64_t flush(struct rig *rig, uint64_t ns, bool last)
{
	holdback_deliver(&rig->stream->holdback, last ? UNKNOWN : ns, UNKNOWN,
			 &(struct event_sink){ keep_event, .context = rig });
	return MIN(ns, holdback_first_ns(&rig->stream->holdback));
}

/* Compares all events with a list such as "wait 1@10, end 1@20=110": kind, task, time, result. */
static void expect(struct rig *rig, const char *expected)
{
	static const char *const kinds[EVENT_KIND_COUNT] = {
		[EVENT_WAIT] = "wait", [EVENT_WAIT_END] = "end", [EVENT_HANDOVER] = "handover",
		[EVENT_EXIT] = "exit", [EVENT_LOST] = "lost",	 [EVENT_OTHER_WAIT] = "other",
	};
	char text[512] = "";
	FILE *out = fmemopen(text, sizeof(text), "w");

	flush(rig, 10 * LATER, true);
	for (const struct event *event = rig->events; event != rig->events + rig->count; event++) {
		fprintf(out, "%s%s %u@%lu", event == rig->events ? "" : ", ", kinds[event->kind],
			event->tid, (unsigned long)event->time_ns);
		if (event->kind == EVENT_WAIT_END && event->lock.result)
			fprintf(out, "=%d", event->lock.result);
	}
	fclose(out);
	ck_assert_str_eq(text, expected);
}

START_TEST(sleeps_of_one_call_are_one_wait)
{
	RIG(LOCK_TYPES_DEFAULT);

	fall_asleep(&rig, 10, 1, LOCK);
	wake(&rig, 20, 2, LOCK);
	leave(&rig, 30, 1, 0);
	fall_asleep(&rig, 40, 1, LOCK);
	leave(&rig, 41, 1, -EAGAIN);
	fall_asleep(&rig, 42, 1, LOCK);
	wake(&rig, 50, 3, LOCK);
	leave(&rig, 60, 1, 0);
	expect(&rig, "wait 1@10, handover 2@20, handover 3@50, end 1@60");
	ck_assert_int_eq(rig.events[0].op, OP_FUTEX_WAIT);
	ck_assert_int_eq(rig.events[1].op, OP_FUTEX_WAKE);
	ck_assert_uint_eq(rig.events[1].lock.address, LOCK);
}

START_TEST(a_wake_by_the_waiter_separates_two_waits)
{
	RIG(LOCK_TYPES_DEFAULT);

	fall_asleep(&rig, 10, 1, LOCK);
	leave(&rig, 20, 1, 0);
	wake(&rig, 30, 1, LOCK);
	fall_asleep(&rig, 40, 1, LOCK);
	leave(&rig, 41, 1, -EAGAIN);
	expect(&rig, "wait 1@10, end 1@20, handover 1@30, wait 1@40, end 1@41");
}

START_TEST(another_lock_or_a_long_gap_separates_two_waits)
{
	RIG(LOCK_TYPES_DEFAULT);

	fall_asleep(&rig, 10, 1, LOCK);
	leave(&rig, 20, 1, 0);
	fall_asleep(&rig, 30, 1, OTHER_LOCK);
	leave(&rig, 40, 1, 0);
	fall_asleep(&rig, LATER, 1, OTHER_LOCK);
	expect(&rig, "wait 1@10, end 1@20, wait 1@30, end 1@40, wait 1@100000000");
}

START_TEST(a_signal_does_not_end_a_wait)
{
	static const int64_t results[] = { -EINTR, -512, -513 };
	RIG(LOCK_TYPES_DEFAULT);

	fall_asleep(&rig, 10, 1, LOCK);
	leave(&rig, 20, 1, results[_i]);
	fall_asleep(&rig, 30, 1, LOCK);
	leave(&rig, 40, 1, results[_i]);
	wake(&rig, 50, 1, LOCK);
	expect(&rig, "wait 1@10, end 1@40, handover 1@50");
	ck_assert_int_eq(rig.events[1].flags, EVENT_UNCOUNTED);
}

START_TEST(a_sleep_that_the_kernel_may_resume_has_no_known_end)
{
	struct futex_call call = { LOCK, FUTEX_WAIT_BITSET_PRIVATE, CONTENDED, true };
	RIG(LOCK_TYPES_DEFAULT);

	enter(&rig, 10, 1, call);
	leave(&rig, 20, 1, -516);
	enter(&rig, 30, 1, call);
	leave(&rig, 40, 1, 0);
	enter(&rig, 50, 2, call);
	leave(&rig, 60, 2, -516);
	wake(&rig, 70, 2, LOCK);
	expect(&rig, "wait 1@10, end 1@40, wait 2@50, end 2@60, handover 2@70");
	ck_assert_int_eq(rig.events[1].flags, EVENT_UNCOUNTED);
	ck_assert_int_eq(rig.events[3].flags, EVENT_UNCOUNTED | EVENT_UNDER_WAY);
}

START_TEST(neither_part_of_a_wait_with_a_long_interruption_is_whole)
{
	RIG(LOCK_TYPES_DEFAULT);

	fall_asleep(&rig, 10, 1, LOCK);
	leave(&rig, 20, 1, _i ? -516 : -512);
	flush(&rig, LATER, false);
	fall_asleep(&rig, LATER, 1, LOCK);
	leave(&rig, LATER + 1, 1, 0);
	fall_asleep(&rig, 2 * LATER, 1, LOCK);
	expect(&rig, "wait 1@10, end 1@20=4, wait 1@100000000, end 1@100000001, wait 1@200000000");
	ck_assert_int_eq(rig.events[1].flags, EVENT_UNCOUNTED | EVENT_UNDER_WAY);
	ck_assert_int_eq(rig.events[2].flags, EVENT_UNCOUNTED | EVENT_UNDER_WAY);
	ck_assert_int_eq(rig.events[4].flags, EVENT_UNCOUNTED);
}

START_TEST(a_timeout_fails_and_is_final)
{
	struct futex_call call = { LOCK, FUTEX_WAIT_BITSET_PRIVATE, CONTENDED, true };
	RIG(LOCK_TYPES_DEFAULT);

	enter(&rig, 10, 1, call);
	leave(&rig, 20, 1, -ETIMEDOUT);
	enter(&rig, 30, 1, call);
	expect(&rig, "wait 1@10, end 1@20=110, wait 1@30");
	ck_assert_int_eq(rig.events[0].op, OP_FUTEX_TIMEDWAIT);
}

START_TEST(only_an_unsettled_end_holds_events_back)
{
	RIG(LOCK_TYPES_DEFAULT);

	fall_asleep(&rig, 10, 1, LOCK);
	ck_assert_uint_eq(flush(&rig, 15, false), 15);
	leave(&rig, 20, 1, 0);
	stream_emit(rig.stream, &(struct event){ 30, PID, 2, .kind = EVENT_EXIT });
	ck_assert_uint_eq(flush(&rig, 40, false), 20);
	ck_assert_uint_eq(rig.count, 1);
	ck_assert_uint_eq(flush(&rig, LATER, false), LATER);
	ck_assert_uint_eq(rig.count, 3);
}

START_TEST(a_flood_is_not_held_back_without_bound)
{
	RIG(LOCK_TYPES_DEFAULT);

	fall_asleep(&rig, 10, 1, LOCK);
	leave(&rig, 20, 1, 0);
	for (int i = 0; i < 100000; i++)
		stream_emit(rig.stream, &(struct event){ 30, PID, 2, .kind = EVENT_COMM });
	ck_assert_uint_eq(flush(&rig, 40, false), 40);
	ck_assert_uint_eq(rig.count, 100002);
}

START_TEST(a_sleeper_outlasts_a_flood_of_other_locks)
{
	RIG(LOCK_TYPES_DEFAULT);

	fall_asleep(&rig, 10, 1, LOCK);
	for (uint64_t i = 0; i < 70000; i++) {
		fall_asleep(&rig, 20, 2, OTHER_LOCK + 4 * i);
		leave(&rig, 20, 2, 0);
	}
	wake(&rig, 30, 3, LOCK);
	flush(&rig, LATER, true);
	ck_assert_int_eq(rig.events[rig.count - 1].kind, EVENT_HANDOVER);
}

START_TEST(halves_give_no_duration)
{
	RIG(LOCK_TYPES_DEFAULT);

	leave(&rig, 10, 1, 0);
	fall_asleep(&rig, 20, 1, LOCK);
	futex_waits_forget(&rig.waits, 1);
	stream_emit(rig.stream, &(struct event){ 30, PID, 1, .kind = EVENT_EXIT });
	leave(&rig, 40, 1, 0);
	expect(&rig, "wait 1@20, exit 1@30");
}

START_TEST(a_loss_ends_no_wait)
{
	RIG(LOCK_TYPES_DEFAULT);

	fall_asleep(&rig, 10, 1, LOCK);
	fall_asleep(&rig, 11, 2, LOCK);
	leave(&rig, 20, 2, 0);
	rig.stream->merge.now_ns = 30;
	futex_waits_gap(&rig.waits,
			&(struct event){ 30, .kind = EVENT_LOST, .lost = { LOST_LOCKS, 5, 50 } });
	stream_lose(rig.stream, LOST_LOCKS, 5, 50);
	fall_asleep(&rig, 40, 3, LOCK);
	leave(&rig, 60, 1, 0);
	leave(&rig, 61, 3, 0);
	fall_asleep(&rig, 70, 1, LOCK);
	leave(&rig, 80, 1, 0);
	expect(&rig, "wait 1@10, wait 2@11, lost 0@30, wait 1@70, end 1@80");
}

/* What Go's notes, Rust's parker and any condition's counter look like in stripped code. */
START_TEST(nameless_sleeps_are_other_waits_unless_asked_for)
{
	static const uint32_t values[] = { 0, UINT32_MAX, 77 };

	for (int wanted = 0; wanted < 2; wanted++) {
		RIG(wanted ? LOCK_TYPES_ALL : LOCK_TYPES_DEFAULT);

		enter(&rig, 10, 1, (struct futex_call){ LOCK, FUTEX_WAIT_PRIVATE, values[_i] });
		wake(&rig, 20, 2, LOCK);
		leave(&rig, 30, 1, 0);
		expect(&rig, wanted ? "wait 1@10, handover 2@20, end 1@30" : "other 1@30");
		if (wanted)
			ck_assert_int_eq(rig.events[0].op, OP_COND_WAIT);
	}
}

START_TEST(an_other_wait_needs_a_traced_waker)
{
	struct futex_call call = { LOCK, FUTEX_WAIT_PRIVATE, 0 };
	RIG(LOCK_TYPES_DEFAULT);

	enter(&rig, 10, 1, call);
	wake(&rig, 20, 2, LOCK);
	leave(&rig, 30, 1, 0);
	enter(&rig, 40, 1, call);
	leave(&rig, 50, 1, 0);
	enter(&rig, 60, 1, call);
	wake(&rig, 70, 2, LOCK);
	leave(&rig, 80, 1, -ETIMEDOUT);
	expect(&rig, "other 1@30");
	ck_assert_uint_eq(rig.events[0].other.since_ns, 10);
	ck_assert_uint_eq(rig.events[0].other.waker_tid, 2);
	ck_assert_int_eq(rig.events[0].op, OP_FUTEX_WAIT);
}

/* TBB's idle workers and its waiters both sleep like this, on what looks like a mutex. */
START_TEST(sleeps_on_the_own_stack_are_no_lock_and_stay_apart)
{
	struct futex_call call = { LOCK, FUTEX_WAIT_PRIVATE, CONTENDED, .sample.sp = LOCK - 200 };
	RIG(LOCK_TYPES_DEFAULT);

	for (uint64_t ns = 10; ns < 70; ns += 30) {
		enter(&rig, ns, 1, call);
		wake(&rig, ns + 10, 2, LOCK);
		leave(&rig, ns + 20, 1, 0);
	}
	expect(&rig, "other 1@30, other 1@60");
}

START_TEST(a_sleep_on_several_words_has_the_waker_of_the_one_it_names)
{
	static const uint64_t words[] = { LOCK, OTHER_LOCK };
	RIG(LOCK_TYPES_DEFAULT);

	enter(&rig, 10, 1,
	      (struct futex_call){ LOCK, FUTEX_WAIT_PRIVATE, CONTENDED, .words = words,
				   .word_count = 2 });
	wake(&rig, 20, 2, OTHER_LOCK);
	wake(&rig, 25, 3, LOCK);
	leave(&rig, 30, 1, 1);
	expect(&rig, "other 1@30");
	ck_assert_uint_eq(rig.events[0].other.waker_tid, 2);
}

START_TEST(a_sleep_without_a_stack_is_like_the_last_on_its_word_or_lost)
{
	struct futex_call call = { LOCK, FUTEX_WAIT_PRIVATE, CONTENDED, .lacks_stack = true };
	RIG(LOCK_TYPES_DEFAULT);

	enter(&rig, 0, 2, call);
	leave(&rig, 5, 2, 0);
	fall_asleep(&rig, 10, 1, LOCK);
	enter(&rig, 20, 2, call);
	leave(&rig, 30, 2, 0);
	expect(&rig, "lost 0@0, wait 1@10, wait 2@20, end 2@30");
	ck_assert(rig.events[0].lost.stream == LOST_SLEEPS && rig.events[0].lost.count == 1);
}

START_TEST(a_sleep_inside_a_probed_call_is_left_to_the_probes)
{
	RIG(LOCK_TYPES_DEFAULT);

	stream_get_task(rig.stream, &(struct event){ 0, PID, 1 })->call =
		(struct probed_call){ OP_MUTEX_LOCK, LOCK };
	fall_asleep(&rig, 10, 1, LOCK);
	wake(&rig, 20, 2, LOCK);
	leave(&rig, 30, 1, 0);
	/* A signal handler's. */
	fall_asleep(&rig, 40, 1, OTHER_LOCK);
	expect(&rig, "wait 1@40");
}

START_TEST(a_shared_word_is_woken_from_another_process)
{
	struct mapping memory = { 0x1000,      0x2000,	   .path = "/dev/shm/m",
				  .device = 1, .inode = 7, .shared = true };
	RIG(LOCK_TYPES_DEFAULT);

	spaces_map(rig.stream->spaces, PID, &memory);
	memory.start = 0x8000;
	memory.end = 0x9000;
	spaces_map(rig.stream->spaces, 200, &memory);
	enter(&rig, 10, 1, (struct futex_call){ 0x1040, FUTEX_WAIT, CONTENDED });
	futex_waits_wake(&rig.waits, &(struct event){ 20, 200, 2 },
			 &(struct futex_call){ 0x8040, FUTEX_WAKE, 1 });
	expect(&rig, "wait 1@10, handover 2@20");
	ck_assert_uint_ne(rig.events[0].lock.shared, 0);
	ck_assert_uint_eq(rig.events[0].lock.shared, rig.events[1].lock.shared);
}

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, sleeps_of_one_call_are_one_wait);
	tcase_add_test(tests, a_wake_by_the_waiter_separates_two_waits);
	tcase_add_test(tests, another_lock_or_a_long_gap_separates_two_waits);
	tcase_add_loop_test(tests, a_signal_does_not_end_a_wait, 0, 3);
	tcase_add_test(tests, a_sleep_that_the_kernel_may_resume_has_no_known_end);
	tcase_add_loop_test(tests, neither_part_of_a_wait_with_a_long_interruption_is_whole, 0, 2);
	tcase_add_test(tests, a_timeout_fails_and_is_final);
	tcase_add_test(tests, only_an_unsettled_end_holds_events_back);
	tcase_add_test(tests, a_flood_is_not_held_back_without_bound);
	tcase_add_test(tests, a_sleeper_outlasts_a_flood_of_other_locks);
	tcase_add_test(tests, halves_give_no_duration);
	tcase_add_test(tests, a_loss_ends_no_wait);
	tcase_add_loop_test(tests, nameless_sleeps_are_other_waits_unless_asked_for, 0, 3);
	tcase_add_test(tests, an_other_wait_needs_a_traced_waker);
	tcase_add_test(tests, sleeps_on_the_own_stack_are_no_lock_and_stay_apart);
	tcase_add_test(tests, a_sleep_on_several_words_has_the_waker_of_the_one_it_names);
	tcase_add_test(tests, a_sleep_without_a_stack_is_like_the_last_on_its_word_or_lost);
	tcase_add_test(tests, a_sleep_inside_a_probed_call_is_left_to_the_probes);
	tcase_add_test(tests, a_shared_word_is_woken_from_another_process);
}
