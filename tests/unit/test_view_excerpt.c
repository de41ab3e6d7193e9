// SPDX-License-Identifier: GPL-2.0
/* The spans that are kept for the web page's timeline, against a list of all that there were. */
#include "base/mem.h"
#include "view/html/excerpt.h"
#include "view_scene.h"

#define SPAN_COUNT 200000

static const struct lock_info mutex = { .id = 1, .type = LOCK_MUTEX };
static const struct task_info task = { .tid = TELLER };

static uint64_t length_below(unsigned int *seed, unsigned int bits)
{
	return (uint64_t)rand_r(seed) % (UINT64_C(2) << rand_r(seed) % bits);
}

/* From few short spans around the longest wait to far more than there is room for. */
START_TEST(it_has_every_span_that_it_claims_to)
{
	unsigned int seed = (unsigned int)_i;
	AUTO_FREE struct span *spans = mem_alloc(SPAN_COUNT, sizeof(*spans));
	struct scene *scene = scene_create(ENGINE_UPROBE, NULL);
	struct excerpt *excerpt = excerpt_create();
	const struct span *longest = NULL;
	uint64_t now_ns = 10 * NS_PER_S;
	size_t expected = 0;

	for (struct span *span = spans; span < spans + SPAN_COUNT; span++) {
		uint64_t ns = length_below(&seed, 12 + 2 * (unsigned int)_i);

		now_ns += length_below(&seed, 10);
		*span = (struct span){ &mutex, &task, now_ns - ns,
				       now_ns, ns,    .is_hold = rand_r(&seed) % 2 };
		if (!span->is_hold && (!longest || ns > longest->duration_ns))
			longest = span;
		excerpt_add(excerpt, span);
	}
	model_advance(scene->model, now_ns);
	excerpt_finish(excerpt, scene->model);
	ck_assert_uint_eq(excerpt->longest.start_ns, longest->start_ns);
	ck_assert_uint_lt(excerpt->from_ns, longest->start_ns);
	ck_assert_uint_ge(excerpt->to_ns, longest->end_ns);
	for (const struct span *span = spans; span < spans + SPAN_COUNT; span++)
		expected += span->end_ns >= excerpt->from_ns && span->start_ns <= excerpt->to_ns &&
			    span->duration_ns >= excerpt->shortest_ns;
	ck_assert_uint_eq(excerpt->count, expected);
	/* In the last two, more spans of one length overlap than any ring has room for. */
	ck_assert(expected > 10 || _i >= 6);
	if (!_i)
		ck_assert_uint_eq(excerpt->shortest_ns, 0);
	excerpt_destroy(excerpt);
	scene_destroy(scene);
}
END_TEST

START_TEST(a_sleep_on_a_condition_does_not_outrank_a_lock_wait)
{
	static const struct lock_info condition = { .id = 2, .type = LOCK_COND };
	struct excerpt *excerpt = excerpt_create();

	excerpt_add(excerpt, &(struct span){ &condition, &task, 0, 900, 900 });
	ck_assert_uint_eq(excerpt->longest.lock.id, condition.id);
	excerpt_add(excerpt, &(struct span){ &mutex, &task, 1000, 1010, 10 });
	excerpt_add(excerpt, &(struct span){ &condition, &task, 2000, 9000, 7000 });
	ck_assert_uint_eq(excerpt->longest.lock.id, mutex.id);
	excerpt_destroy(excerpt);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, it_has_every_span_that_it_claims_to, 0, 8);
	tcase_add_test(tests, a_sleep_on_a_condition_does_not_outrank_a_lock_wait);
}
