// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <string.h>

#include "model/model.h"
#include "reading.h"
#include "unit.h"

#define NOISY_TID 99

struct run {
	struct history *history;
	struct names *names;
	uint64_t now_ns;
};

static const struct stream_info counting = {
	.start_ns = 50, .types = LOCK_TYPES_DEFAULT, .has_counts = true, .has_blocks = true
};

static struct run run_start(void)
{
	return (struct run){ history_create(&counting), names_create(), 100 };
}

static void add(struct run *run, struct event event)
{
	event.time_ns = ++run->now_ns;
	event.pid = 7;
	history_add(run->history, &event);
}

static void call(struct run *run, uint32_t tid, enum op op, uint64_t address)
{
	add(run,
	    (struct event){ .tid = tid, .kind = EVENT_CALL, .op = op, .lock.address = address });
}

static void take(struct run *run, uint32_t tid, uint64_t address, int32_t result)
{
	call(run, tid, OP_MUTEX_LOCK, address);
	add(run, (struct event){ .tid = tid, .kind = EVENT_RETURN, .lock.result = result });
}

static void cond_wait(struct run *run, uint32_t tid, uint64_t mutex)
{
	add(run, (struct event){ .tid = tid,
				 .kind = EVENT_CALL,
				 .op = OP_COND_WAIT,
				 .lock = { .address = 0xc0, .mutex = mutex } });
}

/* Pushes all that came before out of the ring. */
static void flood(struct run *run)
{
	for (size_t i = 0; i < HISTORY_EVENTS; i++)
		add(run, (struct event){ .tid = NOISY_TID, .kind = EVENT_UNBLOCK });
}

static void save_and_read(struct run *run, bool has_sched, struct reading *in)
{
	struct stream_info stream = counting;
	AUTO_CLOSE int fd = scratch_file();

	stream.has_sched = has_sched;
	ck_assert_int_eq(history_save(run->history, &(struct writer_config){ fd, "-", &stream },
				      run->names, run->now_ns + 1),
			 0);
	history_destroy(run->history);
	names_destroy(run->names);
	reading_of_fd(in, fd, 0);
	ck_assert_uint_eq(in->source->now_ns, run->now_ns + 1);
}

START_TEST(a_short_run_is_saved_whole)
{
	struct run run = run_start();
	READING in;

	history_add_mapping(run.history, 7, &(struct mapping){ 1, 2, 0, "/bin/bank" });
	take(&run, 1, 0xa0, 0);
	save_and_read(&run, true, &in);
	ck_assert_str_eq(in.messages, "");
	ck_assert_str_eq(in.path, "/bin/bank");
	ck_assert_uint_eq(in.count, 2);
	ck_assert_uint_eq(in.source->info.start_ns, 50);
}

START_TEST(a_long_run_keeps_its_end_and_the_names)
{
	struct run run = run_start();
	text_id comm = names_add_text(run.names, "teller", 6);
	READING in;

	add(&run, (struct event){ .tid = 1, .kind = EVENT_COMM, .task.comm = comm });
	add(&run, (struct event){ .tid = 2, .kind = EVENT_FORK, .task = { 7, 1 } });
	add(&run, (struct event){ .tid = 1, .kind = EVENT_EXIT });
	add(&run, (struct event){ .kind = EVENT_ENGINE, .engine = ENGINE_FUTEX });
	flood(&run);
	save_and_read(&run, true, &in);
	ck_assert_uint_eq(in.count, HISTORY_EVENTS + 1);
	ck_assert_uint_eq(in.events[0].tid, 2);
	ck_assert_str_eq(names_text(in.names, in.events[0].task.comm), "teller");
	ck_assert_uint_eq(in.source->info.start_ns, 105);
	ck_assert_int_eq(in.source->info.engine, ENGINE_FUTEX);
}

START_TEST(a_wait_from_before_the_ring_keeps_its_start_and_its_holder)
{
	struct run run = run_start();
	READING in;

	take(&run, 1, 0xb0, 0);
	take(&run, 1, 0xa0, 0);
	call(&run, 1, OP_MUTEX_UNLOCK, 0xb0);
	call(&run, 2, OP_MUTEX_LOCK, 0xa0);
	for (int i = 0; i < 100; i++)
		add(&run, (struct event){ .tid = 2, .kind = EVENT_BLOCK, .lock.address = 0xa0 });
	flood(&run);
	save_and_read(&run, true, &in);

	ck_assert_uint_eq(in.count, HISTORY_EVENTS + 3);
	ck_assert_uint_eq(in.source->info.start_ns, 104);
	ck_assert(in.events[0].tid == 1 && in.events[0].lock.address == 0xa0);
	ck_assert(in.events[0].time_ns == 104 && in.events[0].flags == EVENT_SPIN_TRY);
	ck_assert(in.events[1].tid == 2 && in.events[1].time_ns == 106);
	ck_assert_int_eq(in.events[2].kind, EVENT_BLOCK);
	assert_contains(in.messages, "the end of a longer run");
}

static void fall_asleep(struct run *run, uint32_t tid)
{
	add(run, (struct event){
			 .tid = tid, .kind = EVENT_SWITCH, .sched.prev_state = SWITCH_SLEEPING });
	add(run,
	    (struct event){ .tid = tid, .kind = EVENT_STACK, .stack.reason = STACK_AT_SWITCH });
}

static void wait_for(struct run *run, uint32_t tid, uint64_t address, uint32_t owner)
{
	add(run, (struct event){ .tid = tid,
				 .kind = EVENT_CALL,
				 .op = OP_MUTEX_LOCK,
				 .flags = EVENT_LOCK_TAKEN,
				 .lock = { address, .owner = owner } });
}

START_TEST(what_a_holder_did_before_the_ring_is_kept_in_order)
{
	struct run run = run_start();
	READING in;

	fall_asleep(&run, 3);
	wait_for(&run, 1, 0xa0, 3);
	add(&run, (struct event){ .tid = 1, .kind = EVENT_RETURN });
	fall_asleep(&run, 1);
	wait_for(&run, 2, 0xa0, 1);
	flood(&run);
	save_and_read(&run, true, &in);
	ck_assert_uint_eq(in.count, HISTORY_EVENTS + 4);
	for (size_t i = 0; i < in.count; i++)
		ck_assert_uint_eq(in.events[i].time_ns, 104 + i);
	ck_assert_uint_eq(in.events[3].lock.owner, 1);
}

START_TEST(what_cannot_be_told_rightly_is_a_gap)
{
	struct run run = run_start();
	READING in;

	take(&run, 1, 0xa0, 0);
	if (_i == 0) {
		wait_for(&run, 1, 0xb0, 2);
		add(&run, (struct event){ .tid = 1, .kind = EVENT_BLOCK, .lock.address = 0xb0 });
		add(&run, (struct event){ .tid = 1, .kind = EVENT_SWITCH });
		add(&run, (struct event){ .tid = 1, .kind = EVENT_RETURN });
		call(&run, 1, OP_MUTEX_UNLOCK, 0xb0);
	} else if (_i == 1) {
		add(&run, (struct event){ .kind = EVENT_LOST, .lost = { LOST_KERNEL, 1, 106 } });
		fall_asleep(&run, 1);
		run.now_ns++;
	} else {
		/* Three more than are kept. */
		add(&run, (struct event){ .tid = 3, .kind = EVENT_NMI });
		for (size_t i = 0; i <= HISTORY_EVENTS / 4; i++)
			fall_asleep(&run, 3);
	}
	flood(&run);
	save_and_read(&run, true, &in);

	const struct event *gap = reading_find(&in, EVENT_LOST, 0);

	ck_assert(gap->lost.stream == LOST_KERNEL && gap->time_ns == 102);
	ck_assert_uint_eq(gap->lost.until_ns, 106);
}

START_TEST(a_holder_that_has_gone_is_not_blamed)
{
	struct run run = run_start();
	READING in;

	take(&run, 1, 0xa0, 0);
	wait_for(&run, 2, 0xa0, 1);
	call(&run, 1, OP_MUTEX_UNLOCK, 0xa0);
	take(&run, 3, 0xa0, 0);
	flood(&run);
	save_and_read(&run, true, &in);
	ck_assert(in.events[0].tid == 2 && !in.events[0].lock.owner);
}

START_TEST(what_has_ended_is_not_kept)
{
	struct run run = run_start();
	READING in;

	take(&run, 1, 0xa0, 0);
	add(&run, (struct event){ .kind = EVENT_LOST, .lost = { LOST_LOCKS, 1, run.now_ns + 1 } });
	take(&run, 2, 0xa1, EBUSY);
	take(&run, 3, 0xa2, 0);
	call(&run, 4, OP_MUTEX_UNLOCK, 0xa2);
	take(&run, 5, 0xa3, 0);
	cond_wait(&run, 5, 0xa3);
	cond_wait(&run, 6, 0xa4);
	add(&run, (struct event){ .tid = 6, .kind = EVENT_RETURN });
	call(&run, 6, OP_MUTEX_UNLOCK, 0xa4);
	take(&run, 8, 0xa5, 0);
	add(&run, (struct event){ .tid = 8, .kind = EVENT_EXIT });
	add(&run, (struct event){ .tid = 9, .kind = EVENT_WAIT, .op = OP_FUTEX_WAIT });
	add(&run, (struct event){ .tid = 9, .kind = EVENT_WAIT_END });
	flood(&run);
	save_and_read(&run, true, &in);
	ck_assert_uint_eq(in.count, HISTORY_EVENTS);
}

static void try_word(struct run *run, uint32_t tid, uint64_t address, bool is_taken)
{
	add(run, (struct event){ .tid = tid,
				 .kind = EVENT_CALL,
				 .op = OP_MUTEX_LOCK,
				 .flags = EVENT_SPIN_TRY | (is_taken ? EVENT_LOCK_TAKEN : 0),
				 .lock.address = address });
}

START_TEST(tries_of_the_word_begin_holds_and_waits)
{
	struct run run = run_start();
	READING in;

	try_word(&run, 1, 0xb0, false);
	call(&run, 1, OP_MUTEX_UNLOCK, 0xb0);
	try_word(&run, 1, 0xa0, false);
	/* Cancelled, so it never returns. */
	cond_wait(&run, 2, 0xb0);
	try_word(&run, 2, 0xa0, true);
	flood(&run);
	save_and_read(&run, false, &in);
	ck_assert_uint_eq(in.count, HISTORY_EVENTS + 3);
	ck_assert(in.events[0].time_ns == 103 && in.events[1].time_ns == 105);
}

static void uncounted(struct run *run, uint32_t tid, enum event_kind kind, uint64_t address)
{
	add(run, (struct event){ .tid = tid,
				 .kind = kind,
				 .op = kind == EVENT_HANDOVER ? OP_FUTEX_WAKE : OP_FUTEX_WAIT,
				 .flags = EVENT_UNCOUNTED,
				 .lock.address = address });
}

struct waits {
	/* By the waiter's tid. */
	struct span of[8];
};

static void keep_wait(void *context, const struct span *span)
{
	if (!span->is_hold)
		((struct waits *)context)->of[span->task->tid] = *span;
}

static struct waits waits_in(const struct reading *in)
{
	struct waits waits = { 0 };
	struct model *model = model_create(&(struct model_config){
		in->source->info, LOCK_TYPES_DEFAULT, .context = &waits, .on_span = keep_wait });

	for (size_t i = 0; i < in->count; i++)
		model_feed(model, &in->events[i]);
	model_destroy(model);
	return waits;
}

START_TEST(counted_and_uncounted_waits_keep_their_lengths)
{
	struct run run = run_start();
	READING in;

	/* 3 queues for the mutex of its condition from 106 on. */
	take(&run, 3, 0xa0, 0);
	cond_wait(&run, 3, 0xa0);
	take(&run, 1, 0xa0, 0);
	add(&run, (struct event){ .tid = 3, .kind = EVENT_BLOCK, .lock.address = 0xa0 });
	/* 2 waits from 107 on, and from 109 on its signal handler waits too. */
	wait_for(&run, 2, 0xa0, 1);
	add(&run, (struct event){ .tid = 2, .kind = EVENT_BLOCK, .lock.address = 0xa0 });
	uncounted(&run, 2, EVENT_WAIT, 0xd0);
	uncounted(&run, 4, EVENT_WAIT, 0xe0);
	flood(&run);
	uncounted(&run, 5, EVENT_HANDOVER, 0xe0);
	uncounted(&run, 4, EVENT_WAIT_END, 0xe0);
	uncounted(&run, 2, EVENT_WAIT_END, 0xd0);
	call(&run, 1, OP_MUTEX_UNLOCK, 0xa0);
	add(&run, (struct event){ .tid = 2, .kind = EVENT_RETURN });
	call(&run, 2, OP_MUTEX_UNLOCK, 0xa0);
	add(&run, (struct event){ .tid = 3, .kind = EVENT_RETURN });
	save_and_read(&run, true, &in);

	struct waits waits = waits_in(&in);
	uint64_t flooded_ns = 110 + HISTORY_EVENTS;

	ck_assert(waits.of[4].duration_ns == flooded_ns + 2 - 110 && waits.of[4].waker_tid == 5);
	ck_assert(waits.of[2].duration_ns == flooded_ns + 5 - 107 && waits.of[2].waker_tid == 1);
	ck_assert(waits.of[3].duration_ns == flooded_ns + 7 - 106 && waits.of[3].waker_tid == 2);
	ck_assert_uint_eq(reading_count(&in, EVENT_WAIT), 2);
	ck_assert_uint_eq(reading_count(&in, EVENT_LOST), 0);
}

/* 2 turns out to be the holder, and 3 has nothing to do with it. */
START_TEST(only_the_waits_of_an_uncounted_locks_holder_make_a_gap)
{
	struct run run = run_start();
	READING in;

	uncounted(&run, 1, EVENT_WAIT, 0xa0);
	uncounted(&run, 2, EVENT_WAIT, 0xb0);
	uncounted(&run, 2, EVENT_WAIT_END, 0xb0);
	uncounted(&run, 3, EVENT_WAIT, 0xb0);
	uncounted(&run, 3, EVENT_WAIT_END, 0xb0);
	fall_asleep(&run, 2);
	flood(&run);
	uncounted(&run, 2, EVENT_HANDOVER, 0xa0);
	save_and_read(&run, true, &in);
	ck_assert_uint_eq(reading_find(&in, EVENT_LOST, 0)->lost.until_ns, 103);
	ck_assert_uint_eq(reading_find(&in, EVENT_SWITCH, 0)->time_ns, 106);
}

START_TEST(a_loss_that_reaches_into_the_ring_stays_marked)
{
	struct run run = run_start();
	READING in;

	add(&run, (struct event){ .kind = EVENT_LOST, .lost = { LOST_LOCKS, 1, 500 } });
	take(&run, 1, 0xa0, 0);
	flood(&run);
	save_and_read(&run, false, &in);
	ck_assert_uint_eq(in.count, HISTORY_EVENTS + 1);
	ck_assert(in.events[0].kind == EVENT_LOST && in.events[0].lost.until_ns == 500);
}

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, a_short_run_is_saved_whole);
	tcase_add_test(tests, a_long_run_keeps_its_end_and_the_names);
	tcase_add_test(tests, a_wait_from_before_the_ring_keeps_its_start_and_its_holder);
	tcase_add_test(tests, what_a_holder_did_before_the_ring_is_kept_in_order);
	tcase_add_loop_test(tests, what_cannot_be_told_rightly_is_a_gap, 0, 3);
	tcase_add_test(tests, a_holder_that_has_gone_is_not_blamed);
	tcase_add_test(tests, what_has_ended_is_not_kept);
	tcase_add_test(tests, tries_of_the_word_begin_holds_and_waits);
	tcase_add_test(tests, counted_and_uncounted_waits_keep_their_lengths);
	tcase_add_test(tests, only_the_waits_of_an_uncounted_locks_holder_make_a_gap);
	tcase_add_test(tests, a_loss_that_reaches_into_the_ring_stays_marked);
}
