// SPDX-License-Identifier: GPL-2.0
/* Histograms, and the small things of src/base. */
#include "base/bucket.h"
#include "base/map.h"
#include "base/text.h"
#include "script.h"

START_TEST(every_value_lies_in_its_bucket)
{
	for (uint64_t ns = 0; ns < UINT64_MAX / 4; ns += ns / 37 + 1) {
		ck_assert_uint_le(bucket_start_ns(bucket_of(ns)), ns);
		ck_assert_uint_gt(bucket_start_ns(bucket_of(ns) + 1), ns);
	}
	ck_assert_uint_eq(bucket_of(UINT64_MAX), BUCKET_COUNT - 1);
}
END_TEST

START_TEST(percentiles_are_within_a_thirtieth)
{
	struct times times = { 0 };

	ck_assert_uint_eq(times_percentile_ns(&times, 50), UNKNOWN);
	for (uint64_t i = 0; i < 10000; i++)
		times_add(&times, (i * 7919 % 10000 + 1) * 1000, NULL);
	for (unsigned int percent = 1; percent <= 100; percent++)
		ck_assert_double_eq_tol((double)times_percentile_ns(&times, percent), percent * 1e5,
					percent * 1e5 / 30);
	times_clear(&times);
}
END_TEST

START_TEST(linear_buckets_are_exact_and_the_last_is_open)
{
	const struct linear_scale linear = { 1000, 3 };
	const struct bucket wanted[] = { { 0, 1000, 1 }, { 1000, 2000, 2 }, { 3000, UNKNOWN, 2 } };
	const uint64_t values[] = { 999, 1000, 1999, 3000, 1000000 };
	AUTO_FREE struct bucket *buckets = NULL;
	struct times times = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		times_add(&times, values[i], &linear);
	ck_assert_uint_eq(times_buckets(&times, &linear, &buckets), ARRAY_SIZE(wanted));
	ck_assert_mem_eq(buckets, wanted, sizeof(wanted));
	times_clear(&times);
}
END_TEST

START_TEST(a_map_agrees_with_an_array)
{
	static char present[512];
	struct map map = { 0 };
	uint64_t seed = 1;

	for (int i = 0; i < 20000; i++) {
		uint32_t key = script_random(&seed, sizeof(present));

		ck_assert_ptr_eq(map_get(&map, key / 8, key % 8),
				 present[key] ? &present[key] : NULL);
		present[key] = (char)script_random(&seed, 2);
		if (present[key])
			map_put(&map, key / 8, key % 8, &present[key]);
		else
			map_remove(&map, key / 8, key % 8);
	}
	map_clear(&map, NULL);
}
END_TEST

START_TEST(printable_text_has_no_controls_and_no_broken_characters)
{
	char out[64];

	ck_assert_str_eq(text_printable(out, sizeof(out), "a\033[2J\n\xc3\xa9\xff\xc2\x9b"),
			 "a\\x1b[2J\\x0a\xc3\xa9\\xff\\xc2\\x9b");
	ck_assert_str_eq(text_printable(out, 4, "ab\xc3\xa9"), "ab");
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, every_value_lies_in_its_bucket);
	tcase_add_test(tests, percentiles_are_within_a_thirtieth);
	tcase_add_test(tests, linear_buckets_are_exact_and_the_last_is_open);
	tcase_add_test(tests, a_map_agrees_with_an_array);
	tcase_add_test(tests, printable_text_has_no_controls_and_no_broken_characters);
}
