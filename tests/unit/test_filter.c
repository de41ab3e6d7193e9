// SPDX-License-Identifier: GPL-2.0
/* The reader of the filter's rings, against a stand-in for the programs that write them. */
#include "base/mem.h"
#include "source/filter/cpu_ring.h"
#include "unit.h"

#define CHUNKS 2
#define STRIDE (FILTER_CHUNK_BYTES + sizeof(struct filter_record))

static struct filter_ring control;
static struct cpu_ring ring;
static char *chunks;

static void create(void)
{
	control = (struct filter_ring){ .bytes = (uint64_t)CHUNKS * FILTER_CHUNK_BYTES };
	chunks = mem_alloc(CHUNKS, STRIDE);
	cpu_ring_init(&ring, &control, chunks, STRIDE);
}

static void destroy(void)
{
	free(chunks);
}

/* Each of its words is its time. */
static void put(uint64_t time_ns, uint32_t words, enum filter_stack stack)
{
	size_t at = control.head % control.bytes;
	struct filter_record *record =
		(void *)(chunks + at / FILTER_CHUNK_BYTES * STRIDE + at % FILTER_CHUNK_BYTES);

	if (control.head - control.tail > control.bytes - sizeof(*record)) {
		control.lost++;
		return;
	}
	record->time_ns = time_ns;
	record->stack = stack;
	record->lost = control.lost;
	record->size = (uint32_t)(FILTER_HEAD_BYTES + words * sizeof(uint64_t));
	for (record->count = 0; record->count < words; record->count++)
		record->words[record->count] = time_ns;
	if (stack == FILTER_STACK_COPIED)
		control.last_copy = control.head;
	control.head += record->size;
}

static bool step(void)
{
	return ring.entry.input.ops->step(&ring.entry.input);
}

static void assert_record(uint64_t time_ns)
{
	const struct filter_record *record = ring.entry.data;

	ck_assert_int_eq(ring.entry.kind, ENTRY_TRACE);
	ck_assert_uint_eq(ring.entry.input.time_ns, time_ns);
	ck_assert_uint_eq(record->words[record->count - 1], time_ns);
}

START_TEST(records_are_whole_across_chunks_and_laps)
{
	for (uint64_t time_ns = 1; control.head < 3 * control.bytes; time_ns += 2) {
		put(time_ns, 1 + time_ns * 37 % FILTER_MAX_WORDS, FILTER_STACK_KNOWN);
		put(time_ns + 1, 1 + time_ns % 7, FILTER_STACK_KNOWN);
		for (uint64_t i = 0; i < 2; i++) {
			ck_assert(step());
			assert_record(time_ns + i);
		}
	}
	ck_assert(!step());
	ck_assert_uint_eq(control.tail, control.head);
}
END_TEST

/* The first time no record follows the loss, and the second time one does. */
START_TEST(a_loss_is_told_once_and_in_its_place)
{
	uint64_t count = 0;

	while (control.lost < 5)
		put(++count, FILTER_MAX_WORDS, FILTER_STACK_KNOWN);
	for (uint64_t time_ns = 1; time_ns <= count - 5; time_ns++) {
		ck_assert(step());
		assert_record(time_ns);
	}
	if (_i)
		put(5000, 1, FILTER_STACK_KNOWN);
	ck_assert(step());
	ck_assert_int_eq(ring.entry.kind, ENTRY_LOSS);
	ck_assert_uint_eq(ring.entry.lost_count, 5);
	ck_assert_uint_eq(ring.entry.input.time_ns, count - 5);
	ck_assert(_i ? ring.entry.lost_until_ns == 5000 : ring.entry.lost_until_ns > 5000);
	if (!_i)
		put(5000, 1, FILTER_STACK_KNOWN);
	ck_assert(step());
	assert_record(5000);
	ck_assert(!step());
}
END_TEST

START_TEST(a_preview_shows_each_copy_once_and_takes_nothing)
{
	for (uint64_t time_ns = 1; time_ns <= 5; time_ns++)
		put(time_ns, 3, time_ns % 2 ? FILTER_STACK_KNOWN : FILTER_STACK_COPIED);
	ck_assert_uint_eq(cpu_ring_preview_copy(&ring)->time_ns, 2);
	ck_assert_uint_eq(cpu_ring_preview_copy(&ring)->time_ns, 4);
	ck_assert_ptr_null(cpu_ring_preview_copy(&ring));
	ck_assert(step());
	assert_record(1);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, create, destroy);
	tcase_add_test(tests, records_are_whole_across_chunks_and_laps);
	tcase_add_loop_test(tests, a_loss_is_told_once_and_in_its_place, 0, 2);
	tcase_add_test(tests, a_preview_shows_each_copy_once_and_takes_nothing);
}
