// SPDX-License-Identifier: GPL-2.0
/* The preload engine's reader, on a channel that the test writes as a program would, or worse. */
#include <linux/futex.h>
#include <string.h>

#include "base/mem.h"
#include "model/model.h"
#include "source/preload/reader.h"
#include "unit.h"

#define LOCK 0x7000
#define FIRST_TID 5000000 /* above any real one */
#define SEEN_MAX 64

static struct names *names;
static struct source *source;
static struct preload *preload;
static struct model *model;
static uint64_t last_ns, random_state;
/* The events about locks, with a summary's acquisitions in lock.result. */
static struct event seen[SEEN_MAX];
static size_t seen_count;

static void on_event(void *context, const struct event *event)
{
	(void)context;
	if (event->time_ns < last_ns || event->kind >= EVENT_KIND_COUNT || event->op >= OP_COUNT)
		ck_abort_msg("an event of kind %d is malformed or out of order", event->kind);
	last_ns = event->time_ns;
	model_feed(model, event);
	if (seen_count == SEEN_MAX || (event->kind > EVENT_SUMMARY && event->kind != EVENT_LOST))
		return;
	seen[seen_count] = *event;
	if (event->kind == EVENT_SUMMARY)
		seen[seen_count].lock.result = (int32_t)event->lock.sums->acquisitions;
	seen_count++;
}

static void set_up(void)
{
	AUTO_FREE char *library =
		mem_printf("%s/" CHANNEL_LIBRARY, getenv("SPLAT_BUILD") ?: "build");
	struct preload_config config = { .uid = (uid_t)-1,
					 .gid = (gid_t)-1,
					 .types = LOCK_TYPES_ALL,
					 .buffer_bytes = 1,
					 .library = library };

	names = names_create();

	struct stream *stream = stream_create(names, &real_proc, NULL);

	source = &stream->source;
	ck_assert_int_eq(preload_create(stream, &config, &preload), 0);
	ck_assert_int_eq(preload_follow_command(preload, 0), 0);
	stream_start(stream, clock_now_ns());
	model = model_create(
		&(struct model_config){ .stream = source->info, .types = LOCK_TYPES_ALL });
	last_ns = 0;
	seen_count = 0;
}

static void tear_down(void)
{
	model_destroy(model);
	source->ops->destroy(source);
	names_destroy(names);
}

static int read_once(void)
{
	STORE(preload->memory.header->hurry, 1);
	return source->ops->read(source, &(struct event_sink){ on_event });
}

static void read_to_end(void)
{
	source->ops->stop(source);
	while (read_once() != SOURCE_END)
		;
}

/* Two reads, with time between for the first one's margin to pass. */
static void catch_up(void)
{
	for (int i = 0; i < 2; i++) {
		usleep(3000);
		while (read_once() == SOURCE_BUSY)
			;
	}
}

static struct channel_slot *slot_at(uint32_t number)
{
	return &preload->memory.header->slots[number];
}

static struct channel_body *body_at(uint32_t number)
{
	return (void *)((char *)preload->memory.header +
			channel_body_offset(&preload->settings, number));
}

static void start_thread(uint32_t number)
{
	*slot_at(number) = (struct channel_slot){ SLOT_LIVE, .pid = FIRST_TID,
						  .tid = FIRST_TID + number, .is_robust = true };
	preload->memory.header->slots_used = MAX(preload->memory.header->slots_used, number + 1);
}

static void write_record(uint32_t number, struct channel_record record)
{
	struct channel_slot *slot = slot_at(number);

	record.size = record.size ?: sizeof(record);
	record.ticks = record.ticks ?: channel_ordered_ticks(&preload->settings);
	memcpy(body_at(number)->ring + slot->head, &record, sizeof(record));
	slot->head += channel_record_span(record.size);
}

static void write_lock(uint32_t number, enum record_kind kind, enum op op)
{
	write_record(number, (struct channel_record){ .kind = kind, .op = op, .address = LOCK });
}

static void assert_seen(size_t at, enum event_kind kind, uint32_t number, int32_t result)
{
	ck_assert_uint_gt(seen_count, at);
	ck_assert_int_eq(seen[at].kind, kind);
	ck_assert_uint_eq(seen[at].tid, FIRST_TID + number);
	ck_assert_int_eq(seen[at].lock.result, result);
}

START_TEST(sums_of_a_life_come_before_another_thread_ends_it)
{
	start_thread(0);
	start_thread(1);
	write_lock(0, RECORD_TALLY, OP_MUTEX_LOCK);
	body_at(0)->tallies[0].acquisitions = 7;
	write_lock(1, RECORD_CALL, OP_MUTEX_INIT);
	write_lock(0, RECORD_TALLY, OP_MUTEX_LOCK);
	body_at(0)->tallies[1].acquisitions = 2;
	read_to_end();
	assert_seen(0, EVENT_SUMMARY, 0, 7);
	assert_seen(1, EVENT_CALL, 1, 0);
	assert_seen(2, EVENT_SUMMARY, 0, 2);
	ck_assert_uint_eq(seen_count, 3);
}
END_TEST

START_TEST(a_record_on_its_way_keeps_its_place)
{
	start_thread(0);
	start_thread(1);
	slot_at(0)->pending = channel_ordered_ticks(&preload->settings);
	write_lock(1, RECORD_WAIT, OP_MUTEX_LOCK);
	read_once();
	write_record(0, (struct channel_record){ .kind = RECORD_HANDOVER,
						 .op = OP_MUTEX_LOCK,
						 .ticks = slot_at(0)->pending,
						 .address = LOCK });
	slot_at(0)->pending = 0;
	read_to_end();
	assert_seen(0, EVENT_HANDOVER, 0, 0);
	assert_seen(1, EVENT_WAIT, 1, 0);
}
END_TEST

START_TEST(a_dead_thread_leaves_its_sums_and_holds_and_frees_its_slot)
{
	start_thread(1);
	write_lock(1, RECORD_TALLY, OP_MUTEX_LOCK);
	body_at(1)->tallies[0].acquisitions = 1;
	body_at(1)->holds[0] = (struct channel_hold){ LOCK, .since = 1, .op = OP_MUTEX_LOCK };
	slot_at(1)->hold_count = 1;
	slot_at(1)->alive.__data.__lock = FUTEX_OWNER_DIED;
	catch_up();
	assert_seen(0, EVENT_SUMMARY, 1, 1);
	assert_seen(1, EVENT_OWNER, 1, 0);
	ck_assert_uint_eq(slot_at(1)->state, SLOT_FREE);
}
END_TEST

START_TEST(a_damaged_ring_is_a_loss_and_works_again)
{
	start_thread(0);
	write_record(0, (struct channel_record){ .size = 8, .kind = RECORD_WAIT });
	catch_up();
	write_lock(0, RECORD_WAIT, OP_MUTEX_LOCK);
	read_to_end();
	ck_assert_int_eq(seen[0].kind, EVENT_LOST);
	assert_seen(1, EVENT_WAIT, 0, 0);
}
END_TEST

START_TEST(the_memory_cannot_be_cut_short)
{
	ck_assert_int_ge(preload->memory.fd, 0);
	ck_assert_int_eq(ftruncate(preload->memory.fd, 0), -1);
}
END_TEST

static uint64_t next_random(void)
{
	random_state = channel_hash(random_state + 1);
	return random_state ^= random_state >> 29;
}

/* Half of the words are small, since only those get past the first checks. */
static void scramble(void *start, size_t size)
{
	for (uint64_t *word = start; size >= sizeof(*word); size -= sizeof(*word))
		*word++ = next_random() &
			  (next_random() % 2 ? UINT64_MAX : UINT64_C(0x0000000300000007));
}

static void write_garbage_records(uint32_t number)
{
	while (slot_at(number)->head < preload->settings.ring_bytes / 8) {
		struct channel_record record;

		scramble(&record, sizeof(record));
		record.size = sizeof(record) + next_random() % 200;
		record.kind = 1 + next_random() % RECORD_KIND_COUNT;
		record.op = next_random() % (OP_COUNT + 2);
		record.ticks = next_random() % 2;
		write_record(number, record);
	}
}

START_TEST(garbage_does_no_harm)
{
	const uint32_t count = 6;
	struct channel_header *header = preload->memory.header;

	random_state = (uint64_t)_i;
	for (uint32_t at = 0; at < count; at++) {
		start_thread(at);
		scramble(body_at(at)->tallies, 64 * sizeof(struct channel_tally));
		scramble(body_at(at)->holds, sizeof(body_at(at)->holds));
		scramble(body_at(at)->ring, preload->settings.ring_bytes);
		write_garbage_records(at);
	}
	catch_up();
	for (int round = 0; round < 4; round++) {
		scramble(header,
			 offsetof(struct channel_header, slots) + count * sizeof(*header->slots));
		for (uint32_t at = 0; at < count; at++) {
			slot_at(at)->state = SLOT_LIVE;
			slot_at(at)->pid = slot_at(at)->tid = FIRST_TID + at;
			slot_at(at)->head %= preload->settings.ring_bytes;
		}
		catch_up();
	}
	read_to_end();
	ck_assert_uint_gt(model_quality(model).lost, 0);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, sums_of_a_life_come_before_another_thread_ends_it);
	tcase_add_test(tests, a_record_on_its_way_keeps_its_place);
	tcase_add_test(tests, a_dead_thread_leaves_its_sums_and_holds_and_frees_its_slot);
	tcase_add_test(tests, a_damaged_ring_is_a_loss_and_works_again);
	tcase_add_test(tests, the_memory_cannot_be_cut_short);
	tcase_add_loop_test(tests, garbage_does_no_harm, 0, 20);
}
