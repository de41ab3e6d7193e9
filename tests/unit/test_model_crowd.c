// SPDX-License-Identifier: GPL-2.0
/* Long queues, many readers and full tables, against plain arithmetic. */
#include <errno.h>

#include "script.h"

#define THREADS 80
#define STEPS 30000
#define CALL_COST_NS 40

struct member {
	enum {
		IDLE,
		WAITING,
		HOLDING
	} state;
	bool is_read;
	uint64_t since_ns;
	/* In its present wait, by holder. */
	double owed_ns[THREADS];
	/* In finished waits: what it has caused, and in how many. */
	double caused_ns;
	uint64_t caused_count;
};

/* Threads on one lock. Each takes it from a site of its own, numbered like its tid. */
struct crowd {
	struct script *script;
	bool has_readers;
	uint64_t seed;
	uint64_t now_ns;
	struct member members[THREADS];
	/* The longest wait. */
	uint64_t worst_ns;
	double worst_owed_ns[THREADS];
};

static unsigned int count_holders(const struct crowd *crowd, bool writers_only)
{
	unsigned int count = 0;

	for (const struct member *each = crowd->members; each < crowd->members + THREADS; each++)
		count += each->state == HOLDING && !(writers_only && each->is_read);
	return count;
}

static void pass_time(struct crowd *crowd, uint64_t ns)
{
	unsigned int holders = count_holders(crowd, false);

	crowd->now_ns += ns;
	for (size_t holder = 0; holder < THREADS; holder++) {
		for (size_t i = 0; crowd->members[holder].state == HOLDING && i < THREADS; i++)
			crowd->members[i].owed_ns[holder] += (double)ns / holders;
	}
}

static void end_call(struct crowd *crowd, uint32_t i, int result)
{
	struct member *member = &crowd->members[i];
	bool is_worst = crowd->now_ns - member->since_ns > crowd->worst_ns;

	script_return(crowd->script, crowd->now_ns, i + 1, result);
	for (size_t holder = 0; member->state == WAITING && holder < THREADS; holder++) {
		crowd->members[holder].caused_ns += member->owed_ns[holder];
		crowd->members[holder].caused_count += member->owed_ns[holder] > 0;
		if (is_worst) {
			crowd->worst_ns = crowd->now_ns - member->since_ns;
			crowd->worst_owed_ns[holder] = member->owed_ns[holder];
		}
	}
	member->state = result ? IDLE : HOLDING;
}

static void begin_call(struct crowd *crowd, uint32_t i)
{
	struct member *member = &crowd->members[i];
	enum op op = OP_MUTEX_TIMEDLOCK;

	memset(member->owed_ns, 0, sizeof(member->owed_ns));
	member->since_ns = crowd->now_ns;
	member->is_read = crowd->has_readers && script_random(&crowd->seed, 10);
	if (crowd->has_readers)
		op = member->is_read ? OP_RWLOCK_TIMEDRDLOCK : OP_RWLOCK_TIMEDWRLOCK;
	script_call(crowd->script, crowd->now_ns, i + 1, op, LOCK_A, i + 1);
	if (!count_holders(crowd, member->is_read)) {
		end_call(crowd, i, 0);
		return;
	}
	script_block(crowd->script, crowd->now_ns, i + 1, LOCK_A);
	member->state = WAITING;
}

/* The first few threads seldom get a turn, so their waits outlast many compactions. */
static void step(struct crowd *crowd)
{
	uint32_t i = script_random(&crowd->seed, THREADS);

	pass_time(crowd, 1000 + script_random(&crowd->seed, 100000));
	for (uint32_t holder = 0; holder < THREADS && !crowd->has_readers; holder++)
		i = crowd->members[holder].state == HOLDING && i % 2 ? holder : i;

	struct member *member = &crowd->members[i];

	if (member->state == IDLE) {
		begin_call(crowd, i);
	} else if (member->state == HOLDING) {
		script_call(crowd->script, crowd->now_ns, i + 1,
			    crowd->has_readers ? OP_RWLOCK_UNLOCK : OP_MUTEX_UNLOCK, LOCK_A, 0);
		member->state = IDLE;
	} else if (i < 4 && script_random(&crowd->seed, 50)) {
		return;
	} else if (!count_holders(crowd, member->is_read)) {
		end_call(crowd, i, 0);
	} else if (!script_random(&crowd->seed, 8)) {
		end_call(crowd, i, ETIMEDOUT);
	}
}

static void assert_blame_adds_up(struct script *s)
{
	uint64_t total_ns = script_total(s).wait.total_ns;

	for (size_t i = script_table(s, BY_BLAME)->count; i-- > 0;) {
		ck_assert_uint_le(s->table.rows[i].caused_wait_ns, total_ns);
		total_ns -= s->table.rows[i].caused_wait_ns;
	}
	ck_assert_uint_eq(total_ns, 0);
}

/* A mutex's blame is exact. The readers' is rounded, and the probes' cost comes off some. */
START_TEST(a_crowd_matches_the_reference)
{
	struct model_config config = script_config();

	config.stream.cost.call_ns = _i & 2 ? CALL_COST_NS : 0;

	SCRIPT s = script_create(config, UNKNOWN, UNKNOWN);
	struct crowd crowd = { s, _i & 1, (uint64_t)_i, 1 };
	double error = _i & 3 ? 0.001 : 0;

	for (int i = 0; i < STEPS; i++) {
		step(&crowd);
		if (_i & 4 && i % 1000 == 0)
			assert_blame_adds_up(s);
	}
	assert_blame_adds_up(s);
	ck_assert_uint_eq(script_blame(s, BLAME_SITE, 0), 0);

	AUTO_FREE struct chain *chains = NULL;
	uint64_t counts[THREADS + 1] = { 0 };

	for (size_t i = chains_build(s->model, NULL, true, &chains); i-- > 0;)
		counts[chains[i].site] += chains[i].count;
	for (place_id site = 1; site <= THREADS; site++) {
		const struct member *member = &crowd.members[site - 1];

		ck_assert_double_eq_tol((double)script_blame(s, BLAME_SITE, site),
					member->caused_ns, member->caused_ns * error + 0.5);
		/* Reading and writing are two cells, and one wait may count in both. */
		if (!crowd.has_readers)
			ck_assert_uint_eq(counts[site], member->caused_count);
	}

	struct explanation *worst = explain_worst(s->model, 0);
	const struct record *record = worst->record;
	uint64_t held_ns = 0;

	ck_assert_uint_eq(record->duration_ns, crowd.worst_ns - config.stream.cost.call_ns);
	ck_assert_uint_gt(record->holding_count, THREADS / 2);
	for (size_t i = 0; i < record->holding_count; i++) {
		crowd.worst_owed_ns[record->holdings[i].task.tid - 1] -=
			(double)record->holdings[i].ns;
		held_ns += record->holdings[i].ns;
	}
	for (size_t i = 0; i < THREADS; i++)
		ck_assert_double_eq_tol(crowd.worst_owed_ns[i], 0, crowd.has_readers ? 1000 : 0.5);
	ck_assert_uint_eq(held_ns + record->handoff_ns, record->duration_ns);
	explanation_destroy(worst);
}
END_TEST

START_TEST(each_of_many_readers_gets_its_own_part)
{
	SCRIPT s = script_plain();
	const uint32_t readers = 3000;

	for (uint32_t tid = 2; tid < 2 + readers; tid++) {
		script_call(s, 10, tid, OP_RWLOCK_RDLOCK, LOCK_A, 1);
		script_return(s, 10, tid, 0);
	}
	script_call(s, 100, 1, OP_RWLOCK_WRLOCK, LOCK_A, 2);
	script_block(s, 100, 1, LOCK_A);
	for (uint32_t tid = 2; tid < 2 + readers; tid++)
		script_call(s, 100 + 7 * readers, tid, OP_RWLOCK_UNLOCK, LOCK_A, 0);
	script_return(s, 100 + 7 * readers, 1, 0);
	ck_assert_uint_eq(script_table(s, BY_TASK)->count, readers + 1);
	for (size_t i = 0; i < s->table.count; i++)
		ck_assert_uint_eq(s->table.rows[i].caused_wait_ns,
				  s->table.rows[i].task->tid > 1 ? 7 : 0);
}
END_TEST

START_TEST(stacks_that_do_not_fit_lend_their_blame_to_no_other)
{
	SCRIPT s = script_plain();
	AUTO_FREE struct chain *chains = NULL;
	uint64_t total_ns = 0;

	for (stack_id stack = 1; stack <= 1000; stack++) {
		uint64_t at = UINT64_C(1000) * stack;

		script_take(s, at, 1, LOCK_A, 1);
		script_queue(s, at, 2, LOCK_A, 2);
		script_unlock(s, at + 100, 1, LOCK_A);
		script_feed(
			s, at + 100, 1,
			(struct event){ .kind = EVENT_STACK, .stack = { stack, STACK_AT_WAKE } });
		script_return(s, at + 100, 2, 0);
		script_unlock(s, at + 100, 2, LOCK_A);
	}
	for (size_t i = chains_build(s->model, NULL, true, &chains); i-- > 0;) {
		ck_assert(!chains[i].stack || chains[i].wait_ns == 100);
		total_ns += chains[i].wait_ns;
	}
	ck_assert_uint_eq(total_ns, 100000);
}
END_TEST

static void switch_to(struct script *s, uint64_t at, uint32_t from, uint32_t to)
{
	script_feed(s, at, from, (struct event){ .kind = EVENT_SWITCH, .sched.tid = to });
}

/* The readers lose one CPU to each other, and then all of them to a hog. */
START_TEST(a_long_run_queue_names_no_wrong_preemptor)
{
	struct model_config config = script_config();
	const uint32_t readers = 100, hog = 900;

	config.stream.has_sched = true;

	SCRIPT s = script_create(config, 1, UNKNOWN);
	uint64_t by_hog_ns = 0, by_others_ns = 0;

	for (uint32_t tid = 2; tid < 2 + readers; tid++) {
		script_call(s, tid, tid, OP_RWLOCK_RDLOCK, LOCK_A, 1);
		script_return(s, tid, tid, 0);
		switch_to(s, tid, tid, tid + 1);
	}
	switch_to(s, 500, 2 + readers, hog);
	script_call(s, 1000, 1, OP_RWLOCK_TIMEDWRLOCK, LOCK_A, 2);
	script_block(s, 1000, 1, LOCK_A);
	script_return(s, 11000, 1, ETIMEDOUT);
	ck_assert_uint_eq(s->hit->record->holding_count, readers);
	for (size_t i = 0; i < readers; i++) {
		const struct part *part = s->hit->record->holdings[i].parts;

		by_hog_ns += part->activity.number == hog ? part->ns : 0;
		by_others_ns += part->activity.number == NUMBER_OTHERS ? part->ns : 0;
	}
	ck_assert_uint_gt(by_hog_ns, 0);
	ck_assert_uint_eq(by_hog_ns + by_others_ns, 10000);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_crowd_matches_the_reference, 0, 8);
	tcase_add_test(tests, each_of_many_readers_gets_its_own_part);
	tcase_add_test(tests, stacks_that_do_not_fit_lend_their_blame_to_no_other);
	tcase_add_test(tests, a_long_run_queue_names_no_wrong_preemptor);
}
