// SPDX-License-Identifier: GPL-2.0
/* The reader of perf rings and the merge, against a stand-in for the kernel's writer. */
#include <string.h>

#include "base/mem.h"
#include "source/kernel/ring.h"
#include "unit.h"

#define RING_BYTES 4096
#define MAX_CPUS 256
#define MAX_SEEN 100000
#define STACK_ROOM 64

struct sample {
	struct perf_event_header header;
	struct ring_stamp stamp;
	uint32_t raw_size;
	uint32_t serial;
};

struct stack_record {
	struct sample sample;
	uint64_t abi, bp, sp, ip, room;
	uint8_t stack[STACK_ROOM];
	uint64_t valid;
};

struct cpu {
	struct perf_event_mmap_page control;
	uint64_t data[RING_BYTES / sizeof(uint64_t)];
	struct ring ring;
	uint64_t untold;
};

struct seen {
	struct ring_entry entry;
	uint32_t serial;
	uint8_t stack_end;
};

struct bench {
	struct cpu cpus[MAX_CPUS];
	struct merge merge;
	struct seen seen[MAX_SEEN];
	size_t count;
};

static void take(void *context, struct merge_input *input)
{
	const struct ring_entry *entry = ring_entry_of(input);
	struct bench *bench = context;
	struct seen *seen = &bench->seen[bench->count++];

	seen->entry = *entry;
	if (entry->kind == ENTRY_TRACE)
		memcpy(&seen->serial, entry->data, sizeof(seen->serial));
	if (entry->has_stack)
		seen->stack_end = ((const uint8_t *)entry->stack.bytes)[entry->stack.size - 1];
}

static struct bench *bench_create(size_t cpu_count)
{
	struct bench *bench = mem_alloc(1, sizeof(*bench));

	for (size_t i = 0; i < cpu_count; i++) {
		struct cpu *cpu = &bench->cpus[i];

		ring_init(&cpu->ring, &cpu->control, cpu->data, RING_BYTES);
		cpu->ring.largest = sizeof(struct stack_record);
		cpu->ring.entry.cpu = (uint16_t)i;
		merge_add(&bench->merge, &cpu->ring.entry.input, take, bench);
	}
	return bench;
}

static void bench_destroy(struct bench *bench)
{
	for (size_t i = 0; i < bench->merge.count; i++)
		ring_clear(&bench->cpus[i].ring);
	merge_clear(&bench->merge);
	free(bench);
}

static void copy_in(struct cpu *cpu, const void *record, size_t size)
{
	size_t offset = cpu->control.data_head % RING_BYTES;
	size_t first = MIN(size, RING_BYTES - offset);

	memcpy((char *)cpu->data + offset, record, first);
	memcpy(cpu->data, (const char *)record + first, size - first);
	cpu->control.data_head += size;
}

/* As the kernel does: a record that does not fit is counted, and told before the next that does. */
static bool put_record(struct cpu *cpu, const struct sample *record)
{
	struct {
		struct perf_event_header header;
		uint64_t id, count;
		struct ring_stamp stamp;
	} lost = { { PERF_RECORD_LOST, 0, sizeof(lost) }, 0, cpu->untold, record->stamp };
	size_t needed = record->header.size + (cpu->untold ? sizeof(lost) : 0);

	if (cpu->control.data_head - cpu->control.data_tail + needed >= RING_BYTES) {
		cpu->untold++;
		return false;
	}
	if (cpu->untold)
		copy_in(cpu, &lost, sizeof(lost));
	cpu->untold = 0;
	copy_in(cpu, record, record->header.size);
	return true;
}

static struct sample sample_of(uint64_t time_ns, uint32_t tid, uint64_t id, uint32_t serial)
{
	return (struct sample){ { PERF_RECORD_SAMPLE, 0, sizeof(struct sample) },
				{ .pid = 1, .tid = tid, .time_ns = time_ns, .id = id },
				sizeof(serial),
				serial };
}

static bool put_as(struct cpu *cpu, uint64_t time_ns, uint32_t tid, uint64_t id, uint32_t serial)
{
	struct sample sample = sample_of(time_ns, tid, id, serial);

	return put_record(cpu, &sample);
}

static bool put(struct cpu *cpu, uint64_t time_ns)
{
	return put_as(cpu, time_ns, 1, 1, (uint32_t)time_ns);
}

/* Returns the time of the last record that fitted. One more is lost. */
static uint64_t flood(struct cpu *cpu, uint64_t time_ns)
{
	while (put(cpu, time_ns))
		time_ns++;
	return time_ns - 1;
}

static void read_to(struct bench *bench, uint64_t watermark_ns)
{
	ck_assert(merge_round(&bench->merge, watermark_ns, UINT64_MAX));
}

static const struct ring_entry *from_end(const struct bench *bench, size_t back)
{
	return &bench->seen[bench->count - back].entry;
}

START_TEST(many_cpus_come_out_in_order)
{
	struct bench *bench = bench_create(MAX_CPUS);
	unsigned int seed = 1;

	for (uint64_t time_ns = 1; time_ns <= MAX_SEEN; time_ns++) {
		if (!put(&bench->cpus[rand_r(&seed) % MAX_CPUS], time_ns))
			ck_abort_msg("a ring was not emptied");
		if (time_ns % 2000 == 0) {
			read_to(bench, time_ns - 500);
			ck_assert_uint_eq(bench->count, time_ns - 500);
			ck_assert_uint_eq(bench->merge.now_ns, time_ns - 500);
		}
	}
	read_to(bench, MAX_SEEN);
	ck_assert_uint_eq(bench->count, MAX_SEEN);
	for (size_t i = 0; i < MAX_SEEN; i++) {
		if (bench->seen[i].serial != i + 1 || bench->seen[i].entry.input.time_ns != i + 1)
			ck_abort_msg("entry %zu is out of place", i);
	}
	bench_destroy(bench);
}
END_TEST

START_TEST(a_round_past_its_deadline_leaves_the_rest)
{
	struct bench *bench = bench_create(4);

	for (uint64_t time_ns = 1; time_ns <= 200; time_ns++)
		put(&bench->cpus[time_ns % 4], time_ns);
	ck_assert(!merge_round(&bench->merge, 1000, 0));
	ck_assert_uint_gt(bench->count, 0);
	ck_assert_uint_lt(bench->count, 200);
	ck_assert_uint_eq(bench->merge.now_ns, bench->count);
	read_to(bench, 1000);
	ck_assert_uint_eq(bench->count, 200);
	bench_destroy(bench);
}
END_TEST

START_TEST(a_gap_comes_before_later_events_of_other_cpus)
{
	struct bench *bench = bench_create(2);
	uint64_t last_ns = flood(&bench->cpus[0], 1);
	uint64_t before_ns = clock_now_ns();

	put(&bench->cpus[1], last_ns + 1);
	ck_assert(merge_is_pressed(&bench->merge));
	read_to(bench, 1000);
	ck_assert(!merge_is_pressed(&bench->merge));
	ck_assert_uint_eq(bench->count, last_ns + 2);
	ck_assert_int_eq(from_end(bench, 2)->kind, ENTRY_LOSS);
	ck_assert_uint_eq(from_end(bench, 2)->input.time_ns, last_ns);
	ck_assert_uint_ge(from_end(bench, 2)->lost_until_ns, before_ns);
	ck_assert_uint_eq(from_end(bench, 1)->cpu, 1);

	/* The kernel's own word on it only adds the count. */
	put(&bench->cpus[0], 2000);
	read_to(bench, 3000);
	ck_assert_uint_eq(bench->count, last_ns + 4);
	ck_assert_int_eq(from_end(bench, 2)->kind, ENTRY_LOSS);
	ck_assert_uint_eq(from_end(bench, 2)->lost_count, 1);
	ck_assert_uint_eq(from_end(bench, 2)->lost_until_ns, 0);
	bench_destroy(bench);
}
END_TEST

START_TEST(a_full_ring_that_lost_nothing_has_no_gap)
{
	struct bench *bench = bench_create(1);
	uint64_t last_ns = flood(&bench->cpus[0], 1);

	bench->cpus[0].untold = 0;
	read_to(bench, last_ns / 2);
	ck_assert(put(&bench->cpus[0], last_ns + 1));
	read_to(bench, 1000);
	ck_assert_uint_eq(bench->count, last_ns + 1);
	bench_destroy(bench);
}
END_TEST

/* A record may be missing only between the entry that opens a gap and that gap's end. */
static void check_gaps(const struct bench *bench, const bool *is_lost, uint64_t lost)
{
	uint64_t until_ns = 0, told = 0, next_ns = 1;

	for (size_t i = 0; i < bench->count; i++) {
		const struct ring_entry *entry = &bench->seen[i].entry;

		if (entry->kind == ENTRY_LOSS) {
			until_ns = MAX(until_ns, entry->lost_until_ns);
			told += entry->lost_count;
			continue;
		}
		for (; next_ns < entry->input.time_ns; next_ns++) {
			if (!is_lost[next_ns] || next_ns > until_ns)
				ck_abort_msg("record %ju is missing outside a gap",
					     (uintmax_t)next_ns);
		}
		next_ns++;
	}
	ck_assert_uint_gt(lost, 0);
	ck_assert_uint_eq(told + bench->cpus[0].untold + bench->cpus[1].untold, lost);
}

START_TEST(every_loss_is_told_in_time_and_counted)
{
	struct bench *bench = bench_create(2);
	AUTO_FREE bool *is_lost = mem_alloc(2000, sizeof(*is_lost));
	unsigned int seed = (unsigned int)_i;
	uint64_t lost = 0;

	for (uint64_t time_ns = 1; time_ns < 2000; time_ns++) {
		is_lost[time_ns] = !put(&bench->cpus[rand_r(&seed) % 8 == 0], time_ns);
		lost += is_lost[time_ns];
		if (rand_r(&seed) % 120 == 0)
			read_to(bench, sub_or_zero(time_ns, (uint64_t)rand_r(&seed) % 100));
	}
	read_to(bench, 2000);
	check_gaps(bench, is_lost, lost);
	bench_destroy(bench);
}
END_TEST

START_TEST(duplicates_are_dropped_but_repeats_are_not)
{
	struct bench *bench = bench_create(1);
	struct cpu *cpu = &bench->cpus[0];

	put_as(cpu, 1, 7, 100, 42);
	put_as(cpu, 2, 7, 200, 42); /* from the thread's second event */
	put_as(cpu, 3, 7, 100, 42); /* it does the same again */
	put_as(cpu, 3, 7, 100, 42); /* the same bytes twice */
	put_as(cpu, 4, 8, 200, 42); /* another thread */
	put_as(cpu, 5, 8, 100, 43);
	read_to(bench, 10);
	ck_assert_uint_eq(bench->count, 4);
	ck_assert_uint_eq(bench->seen[1].entry.input.time_ns, 3);
	ck_assert_uint_eq(cpu->ring.duplicates, 2);
	bench_destroy(bench);
}
END_TEST

START_TEST(a_stack_is_whole_across_the_end_of_the_ring)
{
	struct bench *bench = bench_create(1);

	for (uint8_t i = 1; i < 200; i++) {
		struct stack_record record = { sample_of(i, 1, 1, i),
					       PERF_SAMPLE_REGS_ABI_64,
					       .bp = 1,
					       .sp = 2,
					       .ip = 3,
					       .room = STACK_ROOM,
					       .valid = 48 };

		record.sample.header.size = sizeof(record);
		record.stack[record.valid - 1] = i;
		put_record(&bench->cpus[0], &record.sample);
		read_to(bench, i);
		ck_assert_uint_eq(bench->seen[i - 1].stack_end, i);
	}

	const struct stack_sample *stack = &from_end(bench, 1)->stack;

	ck_assert(stack->bp == 1 && stack->sp == 2 && stack->ip == 3 && stack->size == 48);
	bench_destroy(bench);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, many_cpus_come_out_in_order);
	tcase_add_test(tests, a_round_past_its_deadline_leaves_the_rest);
	tcase_add_test(tests, a_gap_comes_before_later_events_of_other_cpus);
	tcase_add_test(tests, a_full_ring_that_lost_nothing_has_no_gap);
	tcase_add_loop_test(tests, every_loss_is_told_in_time_and_counted, 0, 20);
	tcase_add_test(tests, duplicates_are_dropped_but_repeats_are_not);
	tcase_add_test(tests, a_stack_is_whole_across_the_end_of_the_ring);
}
