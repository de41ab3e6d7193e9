// SPDX-License-Identifier: GPL-2.0
/* The check of the lock order. */
#include "model/lock_order.h"
#include "script.h"

#define LOCKS 6
#define ROUTINES 5
#define DEPTH 3

static uint64_t now_ns;

static struct script *checking(size_t max_bytes)
{
	struct model_config config = script_config();

	config.check_order = true;
	config.max_bytes = max_bytes;
	return script_create(config, UNKNOWN, UNKNOWN);
}

static const struct lock_order *finish(struct script *s)
{
	model_finish(s->model, ++now_ns);
	return model_lock_order(s->model);
}

/* The sites are `site` and the next. */
static void nest(struct script *s, uint32_t tid, uint64_t first, uint64_t second, place_id site)
{
	script_take(s, ++now_ns, tid, first, site);
	script_take(s, ++now_ns, tid, second, site + 1);
	script_unlock(s, ++now_ns, tid, second);
	script_unlock(s, ++now_ns, tid, first);
}

/* A thread in the middle of a routine. Each member has a bit for each lock. */
struct position {
	unsigned int reads;
	unsigned int writes;
	unsigned int wants;
	bool wants_to_read;
};

/* Whether these threads can be where they are at once, and each waits for another of them. */
static bool is_deadlock(const struct position *positions, size_t count, unsigned int chosen)
{
	unsigned int reads = 0, writes = 0;

	for (size_t i = 0; i < count; i++) {
		const struct position *at = &positions[i];

		if (!(chosen >> i & 1))
			continue;
		if (at->writes & (reads | writes) || at->reads & writes)
			return false;
		reads |= at->reads;
		writes |= at->writes;
	}
	for (size_t i = 0; i < count; i++) {
		if (chosen >> i & 1 &&
		    !(positions[i].wants & (writes | (positions[i].wants_to_read ? 0 : reads))))
			return false;
	}
	return true;
}

static size_t run_routine(struct script *s, uint64_t *seed, uint32_t tid,
			  struct position *positions)
{
	struct position at = { 0 };
	size_t count = 0;

	for (uint32_t depth = 0; depth < DEPTH; depth++) {
		uint32_t lock = script_random(seed, LOCKS);

		at.wants = 1U << lock;
		at.wants_to_read = !script_random(seed, 3);
		if (at.wants & (at.reads | at.writes))
			continue;
		if (depth)
			positions[count++] = at;
		script_call(s, ++now_ns, tid,
			    at.wants_to_read ? OP_RWLOCK_RDLOCK : OP_RWLOCK_WRLOCK,
			    LOCK_A + 64 * lock, tid * DEPTH + depth);
		script_return(s, ++now_ns, tid, 0);
		*(at.wants_to_read ? &at.reads : &at.writes) |= at.wants;
	}
	for (uint32_t lock = 0; lock < LOCKS; lock++) {
		if ((at.reads | at.writes) >> lock & 1)
			script_call(s, ++now_ns, tid, OP_RWLOCK_UNLOCK, LOCK_A + 64 * lock, 0);
	}
	return count;
}

START_TEST(there_is_a_cycle_exactly_if_some_threads_can_get_stuck)
{
	unsigned int stuck_programs = 0;
	uint64_t seed = 1;

	for (int program = 0; program < 3000; program++) {
		SCRIPT s = checking(0);
		struct position positions[ROUTINES * DEPTH];
		size_t count = 0;
		bool can_stick = false;

		for (uint32_t tid = 1; tid <= ROUTINES; tid++)
			count += run_routine(s, &seed, tid, positions + count);
		for (unsigned int chosen = 1; chosen < 1U << count && !can_stick; chosen++)
			can_stick = is_deadlock(positions, count, chosen);
		stuck_programs += can_stick;
		ck_assert_msg((finish(s)->cycle_count > 0) == can_stick, "program %d", program);
	}
	ck_assert(stuck_programs > 500 && stuck_programs < 2500);
}
END_TEST

START_TEST(the_same_sites_with_other_locks_are_the_same_cycle)
{
	SCRIPT s = checking(0);

	for (uint64_t pair = 0; pair < 100; pair++) {
		nest(s, 1, LOCK_A + 8 * pair, LOCK_B + 8 * pair, 10);
		nest(s, 2, LOCK_B + 8 * pair, LOCK_A + 8 * pair, pair == 50 ? 30 : 20);
	}
	ck_assert_uint_eq(finish(s)->cycle_count, 2);
}
END_TEST

START_TEST(locks_that_never_lived_together_make_no_cycle)
{
	SCRIPT s = checking(0);

	nest(s, 1, LOCK_A, LOCK_B, 10);
	nest(s, 1, LOCK_B, LOCK_C, 20);
	if (_i)
		script_call(s, ++now_ns, 1, OP_MUTEX_DESTROY, LOCK_B, 0);
	nest(s, 1, LOCK_C, LOCK_A, 30);
	ck_assert_uint_eq(finish(s)->cycle_count, !_i);
}
END_TEST

START_TEST(freeing_ends_the_locks_in_the_block_and_no_others)
{
	static const struct {
		uint64_t address;
		uint32_t size;
		uint32_t pid;
		size_t cycles;
	} blocks[] = {
		{ LOCK_A, 40, SCRIPT_PID, 0 },	       { LOCK_A - 600, 608, SCRIPT_PID, 0 },
		{ 16, UINT32_MAX, SCRIPT_PID, 0 },     { LOCK_A - 600, 600, SCRIPT_PID, 1 },
		{ LOCK_A + 40, 80, SCRIPT_PID, 1 },    { LOCK_C, UINT32_MAX, SCRIPT_PID, 1 },
		{ 16, UINT32_MAX, SCRIPT_PID + 1, 1 }, { LOCK_A, 40, SCRIPT_PID + 1, 1 },
	};
	SCRIPT s = checking(0);

	nest(s, 1, LOCK_A + 40, LOCK_B, 30);
	nest(s, 1, LOCK_A, LOCK_B, 10);
	nest(s, 1, LOCK_A + 80, LOCK_B, 40);
	s->pid = blocks[_i].pid;
	script_feed(s, ++now_ns, 2,
		    (struct event){ .kind = EVENT_CALL,
				    .op = OP_FREE,
				    .lock = { blocks[_i].address, .size = blocks[_i].size } });
	s->pid = SCRIPT_PID;
	nest(s, 1, LOCK_B, LOCK_A, 20);
	ck_assert_uint_eq(finish(s)->cycle_count, blocks[_i].cycles);
}
END_TEST

START_TEST(an_outer_lock_from_before_the_attach_or_a_gap_still_counts)
{
	SCRIPT s = checking(0);

	script_take(s, ++now_ns, 1, LOCK_C, 1);
	if (_i)
		script_lose(s, now_ns, now_ns, 1);
	else
		script_unlock(s, ++now_ns, 1, LOCK_C);
	nest(s, _i ? 1 : 2, LOCK_A, LOCK_B, 10);
	script_unlock(s, ++now_ns, _i ? 1 : 2, LOCK_C);
	script_take(s, ++now_ns, 3, LOCK_C, 1);
	nest(s, 3, LOCK_B, LOCK_A, 20);
	ck_assert_uint_eq(finish(s)->cycle_count, 0);
}
END_TEST

START_TEST(a_mutex_that_others_unlock_is_in_no_cycle)
{
	SCRIPT s = checking(0);

	nest(s, 1, LOCK_A, LOCK_B, 10);
	nest(s, 2, LOCK_B, LOCK_A, 20);
	script_take(s, ++now_ns, 1, LOCK_A, 1);
	script_unlock(s, ++now_ns, 2, LOCK_A);
	ck_assert_uint_eq(finish(s)->cycle_count, 0);
}
END_TEST

START_TEST(the_cap_spares_a_rare_site_and_says_what_it_dropped)
{
	SCRIPT s = checking(1 << 20);

	nest(s, 1, LOCK_A, LOCK_B, 10);
	for (uint64_t i = 0; i < 50000; i++) {
		nest(s, 1, LOCK_C, 0x100000 + 64 * i, 30);
		if (_i)
			script_call(s, ++now_ns, 1, OP_MUTEX_DESTROY, 0x100000 + 64 * i, 0);
	}
	nest(s, 2, LOCK_B, LOCK_A, 20);

	const struct lock_order *order = finish(s);

	ck_assert_uint_eq(order->cycle_count, 1);
	ck_assert_int_eq(order->has_forgotten, !_i);
}
END_TEST

START_TEST(a_long_ring_is_one_cycle)
{
	SCRIPT s = checking(0);

	for (uint64_t i = 0; i < 1000; i++)
		nest(s, 1, LOCK_A + 64 * i, LOCK_A + 64 * ((i + 1) % 1000), 10);

	const struct lock_order *order = finish(s);

	ck_assert_uint_eq(order->cycle_count, 1);
	ck_assert_uint_eq(order->cycles[0].length, 1000);
}
END_TEST

START_TEST(the_outermost_of_very_many_holds_still_counts)
{
	SCRIPT s = checking(0);

	for (uint32_t tid = 1; tid <= 2; tid++) {
		script_take(s, ++now_ns, tid, LOCK_C, 1);
		for (uint64_t i = 0; i < 100; i++)
			script_take(s, ++now_ns, tid, 0x100000 * tid + 64 * i, 2);
		nest(s, tid, tid == 1 ? LOCK_A : LOCK_B, tid == 1 ? LOCK_B : LOCK_A, 10);
		script_unlock(s, ++now_ns, tid, LOCK_C);
	}
	ck_assert_uint_eq(finish(s)->cycle_count, 0);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, there_is_a_cycle_exactly_if_some_threads_can_get_stuck);
	tcase_add_test(tests, the_same_sites_with_other_locks_are_the_same_cycle);
	tcase_add_loop_test(tests, locks_that_never_lived_together_make_no_cycle, 0, 2);
	tcase_add_loop_test(tests, an_outer_lock_from_before_the_attach_or_a_gap_still_counts, 0,
			    2);
	tcase_add_loop_test(tests, freeing_ends_the_locks_in_the_block_and_no_others, 0, 8);
	tcase_add_test(tests, a_mutex_that_others_unlock_is_in_no_cycle);
	tcase_add_loop_test(tests, the_cap_spares_a_rare_site_and_says_what_it_dropped, 0, 2);
	tcase_add_test(tests, a_long_ring_is_one_cycle);
	tcase_add_test(tests, the_outermost_of_very_many_holds_still_counts);
}
