// SPDX-License-Identifier: GPL-2.0
/* Seeded random histories, against a reference that does the arithmetic the slow and plain way. */
#include <errno.h>

#include "model/state.h"
#include "script.h"

#define THREADS 6
#define LOCKS 3
#define SITES 5
#define STEPS 20000

struct actor_state {
	enum {
		IDLE,
		WAITING,
		HOLDING
	} state;
	uint32_t lock;
	place_id site;
	bool is_read;
	uint64_t since_ns;
	/* By site; 0 is the hand-off. Time passes in 60s, which up to five readers share exactly.
	 */
	uint64_t owed[SITES + 1];
};

struct world {
	struct script *script;
	uint64_t seed;
	uint64_t now_ns;
	struct actor_state actors[THREADS];
	struct stats by_task[THREADS];
	uint64_t blame[SITES + 1];
};

/* Lock 0 is an rwlock, the others are mutexes. */
static uint64_t address_of(uint32_t lock)
{
	return LOCK_A * (lock + UINT64_C(1));
}

static unsigned int holders_of(const struct world *world, uint32_t lock, bool writers_only)
{
	unsigned int count = 0;

	for (size_t i = 0; i < THREADS; i++) {
		const struct actor_state *actor = &world->actors[i];

		count += actor->state == HOLDING && actor->lock == lock &&
			 !(writers_only && actor->is_read);
	}
	return count;
}

static void pass_time(struct world *world, uint64_t ns)
{
	world->now_ns += ns;
	for (struct actor_state *waiter = world->actors; waiter < world->actors + THREADS;
	     waiter++) {
		unsigned int holders = holders_of(world, waiter->lock, false);

		if (waiter->state != WAITING)
			continue;
		waiter->owed[0] += holders ? 0 : ns;
		for (const struct actor_state *holder = world->actors;
		     holder < world->actors + THREADS; holder++) {
			if (holder->state == HOLDING && holder->lock == waiter->lock)
				waiter->owed[holder->site] += ns / MAX(holders, 1U);
		}
	}
}

static void end_call(struct world *world, uint32_t i, int result)
{
	struct actor_state *actor = &world->actors[i];
	struct stats *stats = &world->by_task[i];

	script_return(world->script, world->now_ns, i + 1, result);
	stats->acquisitions += !result;
	stats->failures += !!result;
	if (actor->state == WAITING) {
		stats->contended += !result;
		times_add(&stats->wait, world->now_ns - actor->since_ns, NULL);
		for (size_t site = 0; site <= SITES; site++)
			world->blame[site] += actor->owed[site];
	}
	actor->state = result ? IDLE : HOLDING;
	actor->since_ns = world->now_ns;
}

static void begin_call(struct world *world, uint32_t i)
{
	static const enum op ops[][2] = {
		{ OP_MUTEX_TIMEDLOCK, OP_MUTEX_TRYLOCK },
		{ OP_RWLOCK_TIMEDWRLOCK, OP_RWLOCK_TRYWRLOCK },
		{ OP_RWLOCK_TIMEDRDLOCK, OP_RWLOCK_TRYRDLOCK },
	};
	struct actor_state *actor = &world->actors[i];
	bool is_try = !script_random(&world->seed, 5);

	*actor = (struct actor_state){ .lock = script_random(&world->seed, LOCKS),
				       .since_ns = world->now_ns };
	actor->site = 1 + script_random(&world->seed, SITES);
	actor->is_read = !actor->lock && script_random(&world->seed, 3);
	world->by_task[i].attempts++;
	world->by_task[i].tries += is_try;
	script_call(world->script, world->now_ns, i + 1, ops[!actor->lock + actor->is_read][is_try],
		    address_of(actor->lock), actor->site);
	if (!holders_of(world, actor->lock, actor->is_read)) {
		end_call(world, i, 0);
	} else if (is_try) {
		end_call(world, i, EBUSY);
	} else {
		script_block(world->script, world->now_ns, i + 1, address_of(actor->lock));
		actor->state = WAITING;
	}
}

static void step(struct world *world)
{
	uint32_t i = script_random(&world->seed, THREADS);
	struct actor_state *actor = &world->actors[i];

	pass_time(world, UINT64_C(60) * script_random(&world->seed, 50));
	world->script->cpu = script_random(&world->seed, 2);
	if (actor->state == IDLE) {
		begin_call(world, i);
	} else if (actor->state == HOLDING) {
		script_call(world->script, world->now_ns, i + 1,
			    actor->lock ? OP_MUTEX_UNLOCK : OP_RWLOCK_UNLOCK,
			    address_of(actor->lock), 0);
		world->by_task[i].releases++;
		times_add(&world->by_task[i].hold, world->now_ns - actor->since_ns, NULL);
		actor->state = IDLE;
	} else if (!holders_of(world, actor->lock, actor->is_read)) {
		end_call(world, i, 0);
	} else if (!script_random(&world->seed, 8)) {
		end_call(world, i, ETIMEDOUT);
	}
}

static void assert_same_times(const struct times *found, const struct times *wanted)
{
	ck_assert_uint_eq(found->count, wanted->count);
	ck_assert_uint_eq(found->total_ns, wanted->total_ns);
	ck_assert_uint_eq(times_min_ns(found), times_min_ns(wanted));
	ck_assert_uint_eq(times_max_ns(found), times_max_ns(wanted));
	ck_assert_uint_eq(times_percentile_ns(found, 90), times_percentile_ns(wanted, 90));
}

static void assert_same(const struct stats *found, const struct stats *wanted)
{
	ck_assert_uint_eq(found->attempts, wanted->attempts);
	ck_assert_uint_eq(found->tries, wanted->tries);
	ck_assert_uint_eq(found->acquisitions, wanted->acquisitions);
	ck_assert_uint_eq(found->failures, wanted->failures);
	ck_assert_uint_eq(found->releases, wanted->releases);
	ck_assert_uint_eq(found->contended, wanted->contended);
	assert_same_times(&found->wait, &wanted->wait);
	assert_same_times(&found->hold, &wanted->hold);
}

static void assert_levels_add_up(struct script *script, const struct stats *total)
{
	static const enum table_by levels[] = { BY_LOCK, BY_PROCESS, BY_TASK, BY_CALLER,
						BY_SYSTEM };
	uint64_t blamed_ns = 0;

	for (size_t level = 0; level < ARRAY_SIZE(levels); level++) {
		const struct table *table = script_table(script, levels[level]);
		struct stats sum = { 0 };

		for (size_t i = 0; i < table->count; i++)
			stats_merge(&sum, &table->rows[i].stats, true);
		assert_same(&sum, total);
		stats_clear(&sum);
	}
	for (size_t i = script_table(script, BY_BLAME)->count; i-- > 0;)
		blamed_ns += script->table.rows[i].caused_wait_ns;
	ck_assert_uint_eq(blamed_ns, total->wait.total_ns);
	for (int by_blame = 0; by_blame < 2; by_blame++) {
		AUTO_FREE struct chain *chains = NULL;
		uint64_t chained_ns = 0;

		for (size_t i = chains_build(script->model, NULL, by_blame, &chains); i-- > 0;)
			chained_ns += chains[i].wait_ns;
		ck_assert_uint_eq(chained_ns, total->wait.total_ns);
	}
}

START_TEST(random_histories_match_the_reference)
{
	SCRIPT s = script_plain();
	struct world world = { s, (uint64_t)_i, 1 };
	struct stats total = { 0 };

	for (int i = 0; i < STEPS; i++)
		step(&world);
	ck_assert_uint_eq(script_table(s, BY_TASK)->count, THREADS);
	for (size_t i = 0; i < THREADS; i++)
		assert_same(&s->table.rows[i].stats,
			    &world.by_task[s->table.rows[i].task->tid - 1]);
	ck_assert_uint_eq(script_blame(s, BLAME_HANDOFF, 0), world.blame[0]);
	for (place_id site = 1; site <= SITES; site++)
		ck_assert_uint_eq(script_blame(s, BLAME_SITE, site), world.blame[site]);
	for (size_t i = 0; i < THREADS; i++) {
		stats_merge(&total, &world.by_task[i], true);
		stats_clear(&world.by_task[i]);
	}
	ck_assert_uint_gt(total.contended, STEPS / 20);
	assert_levels_add_up(s, &total);
	ck_assert_uint_eq(model_quality(s->model).unpaired, 0);
	stats_clear(&total);
}
END_TEST

START_TEST(folding_keeps_the_totals_the_cap_and_the_worst_lock)
{
	struct model_config config = script_config();
	struct stats total = { .attempts = 2, .acquisitions = 2, .releases = 1, .contended = 1 };

	config.max_bytes = 1 << 20;
	config.keep_recent = _i;

	SCRIPT s = script_create(config, UNKNOWN, UNKNOWN);

	script_take(s, 1, 1, LOCK_A, 1);
	script_queue(s, 1, 2, LOCK_A, 2);
	script_unlock(s, 501, 1, LOCK_A);
	script_return(s, 501, 2, 0);
	times_add(&total.wait, 500, NULL);
	times_add(&total.hold, 500, NULL);
	for (uint32_t i = 1000; i < 60000; i++) {
		s->pid = i % 2 ? SCRIPT_PID : i;
		script_take(s, UINT64_C(100) * i, i, i % 3 ? LOCK_C * (uint64_t)i : LOCK_B, 3);
		script_unlock(s, UINT64_C(100) * i + i % 50, i,
			      i % 3 ? LOCK_C * (uint64_t)i : LOCK_B);
		script_feed(s, UINT64_C(100) * i + 60, i, (struct event){ .kind = EVENT_EXIT });
		total.attempts++;
		total.acquisitions++;
		total.releases++;
		times_add(&total.hold, i % 50, NULL);
		if (i % 500 == 0)
			model_end_interval(s->model);
		ck_assert_uint_lt(model_bytes(s->model), config.max_bytes * 3 / 2);
	}
	ck_assert_uint_gt(model_quality(s->model).evicted, 50000);
	assert_levels_add_up(s, &total);
	ck_assert_uint_eq(script_table(s, BY_LOCK)->rows[0].lock->address, LOCK_A);
	ck_assert_uint_eq(s->table.rows[0].stats.wait.total_ns, 500);
	stats_clear(&total);
}
END_TEST

static struct event any_event(uint64_t *seed)
{
	struct event event = {
		.kind = script_random(seed, script_random(seed, 4) ? EVENT_STACK : EVENT_KIND_COUNT)
	};

	event.op = script_random(seed, script_random(seed, 2) ? OP_MUTEX_INIT : OP_COUNT);
	event.flags = script_random(seed, 4) ? 0 : script_random(seed, 256);
	if (event.kind == EVENT_LOST)
		event.lost.until_ns = script_random(seed, 2);
	else if (event.kind == EVENT_FORK)
		event.task =
			(__typeof__(event.task)){ script_random(seed, 4), script_random(seed, 6) };
	else if (event.kind == EVENT_ENGINE)
		event.engine = script_random(seed, ENGINE_COUNT);
	else if (event.kind == EVENT_SWITCH || event.kind == EVENT_WAKEUP)
		event.sched = (__typeof__(event.sched)){ .tid = script_random(seed, 8),
							 .prev_state = script_random(seed, 4) };
	else if (event.kind == EVENT_STACK)
		event.stack =
			(__typeof__(event.stack)){ script_random(seed, 4), script_random(seed, 3) };
	else if (event.kind < EVENT_SUMMARY || event.kind == EVENT_ORDER)
		event.lock = (struct lock_event){
			.address =
				address_of(script_random(seed, script_random(seed, 8) ? 2 : 2000)),
			.shared = !script_random(seed, 20),
			.sp = script_random(seed, 4) ? 8 : script_random(seed, 20),
			.mutex = LOCK_A,
			.site = script_random(seed, 3),
			.owner = script_random(seed, 8),
			.result = script_random(seed, 3)
					  ? 0
					  : (int[]){ EINVAL, ETIMEDOUT,
						     EOWNERDEAD }[script_random(seed, 3)],
		};
	return event;
}

/* A damaged trace can hold any events in any order. */
START_TEST(nonsense_keeps_the_levels_adding_up)
{
	struct model_config config = script_config();
	uint64_t seed = (uint64_t)_i;
	uint64_t now_ns = NS_PER_S;

	config.stream.has_sched = _i & 1;
	config.stream.has_blocks = _i & 2;
	config.keep_recent = _i & 4;
	config.check_order = true;
	config.stream.cost = (struct probe_cost){ 100, 100, 150 };
	config.max_bytes = 64 << 10;

	SCRIPT s = script_create(config, 1000, 1000);

	for (int i = 0; i < 5 * STEPS; i++) {
		now_ns += script_random(&seed, script_random(&seed, 100) ? 1000 : NS_PER_S);
		s->pid = script_random(&seed, 50) ? 1 : script_random(&seed, 4);
		script_feed(s, now_ns - (script_random(&seed, 50) ? 0 : 2000),
			    script_random(&seed, 6), any_event(&seed));
		if (i % 1000 == 0)
			model_end_interval(s->model);
		if (i == STEPS)
			model_reset(s->model);
	}
	model_finish(s->model, now_ns);

	struct stats total = { 0 };

	stats_merge(&total, &script_table(s, BY_SYSTEM)->rows[0].stats, true);
	ck_assert_uint_gt(total.wait.count, 0);
	ck_assert_uint_le(total.wait.max_ns, now_ns);
	ck_assert_uint_le(total.hold.max_ns, now_ns);
	assert_levels_add_up(s, &total);
	stats_clear(&total);
}
END_TEST

START_TEST(the_cap_covers_a_table_of_locks_and_a_long_interval)
{
	struct model_config config = script_config();

	config.max_bytes = 4 << 20;
	config.keep_recent = true;

	SCRIPT s = script_create(config, UNKNOWN, UNKNOWN);
	const struct model *model = s->model;

	for (uint64_t i = 1; i <= 100000; i++) {
		script_take(s, 10 * i, 1, i % 10 ? LOCK_C * i : LOCK_A, 1);
		script_unlock(s, 10 * i + 1, 1, i % 10 ? LOCK_C * i : LOCK_A);
		if (i == 40000)
			model_end_interval(s->model);
		ck_assert_uint_lt(model->lock_count *
						  (LOCK_BYTES + CELL_BYTES + sizeof(struct row)) +
					  model->this_interval.count * sizeof(struct recent_cell),
				  config.max_bytes * 11 / 10);
	}
	model_end_interval(s->model);
	table_build(&s->table, model, BY_SYSTEM, &(struct scope){ .recent = true }, true);
	ck_assert_uint_eq(s->table.rows[0].stats.acquisitions, 60000);
	ck_assert_uint_eq(s->table.rows[0].stats.hold.total_ns, 60000);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, random_histories_match_the_reference, 0, 20);
	tcase_add_loop_test(tests, folding_keeps_the_totals_the_cap_and_the_worst_lock, 0, 2);
	tcase_add_loop_test(tests, nonsense_keeps_the_levels_adding_up, 0, 16);
	tcase_add_test(tests, the_cap_covers_a_table_of_locks_and_a_long_interval);
}
