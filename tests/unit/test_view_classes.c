// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "view_scene.h"

static void initialise(struct scene *scene, uint64_t address, place_id site)
{
	scene_feed(scene, (struct event){ .kind = EVENT_CALL,
					  .tid = TELLER,
					  .op = OP_MUTEX_INIT,
					  .lock = { .address = address, .site = site } });
}

static void contend(struct scene *scene, uint64_t address, place_id name, place_id holder,
		    place_id waiter, uint64_t ns)
{
	scene_contend(scene, (struct scene_call){ AUDITOR, OP_MUTEX_LOCK, address, name, holder },
		      (struct scene_call){ TELLER, .site = waiter }, ns);
}

START_TEST(an_array_outweighs_the_first_row)
{
	struct scene *scene = scene_of_bank(NULL);
	place_id site = scene_place(scene, "get", 3);

	assert_lacks(scene_print(scene), "class");
	for (unsigned int i = 0; i < 12; i++) {
		char name[32];

		snprintf(name, sizeof(name), _i ? "shards+0x%x" : "shards[%u].lock", i);
		contend(scene, 0x9000 + 64 * i, scene_place(scene, name, 0), site, site, NS_PER_MS);
	}
	assert_has(scene_print(scene), "A class of 12 locks outweighs any one lock, with 12.0ms");
	scene_print_json(scene);
	assert_at(scene, "/classes/0/key",
		  _i ? "\"mutex:bank:shards\"" : "\"mutex:bank:shards[].lock\"");
	assert_at(scene, "/classes/0/locks", "12");
	assert_at(scene, "/classes/0/callers/0/acquisitions", "24");
	assert_at(scene, "/classes/0/blame/0/caused_wait_ns", "10800000");
	assert_at(scene, "/classes/1/key", "\"mutex:bank:ledger_lock\"");
	assert_at(scene, "/locks/0/class", "\"mutex:bank:ledger_lock\"");
	scene_destroy(scene);
}
END_TEST

START_TEST(who_takes_a_lock_first_does_not_choose_its_class)
{
	struct scene *scene = scene_create(ENGINE_UPROBE, NULL);
	place_id get = scene_place(scene, "get", 3);
	place_id put = scene_place(scene, "put", 9);

	contend(scene, 0x9000, 0, get, put, NS_PER_MS);
	contend(scene, 0x9100, 0, put, get, NS_PER_MS);
	scene_print_json(scene);
	assert_at(scene, "/classes/0/key", "\"mutex:bank:in get@bank.c:3\"");
	assert_at(scene, "/classes/0/locks", "2");
	scene_destroy(scene);
}
END_TEST

/* As in a sharded cache where only waits are seen: each shard shows some of its three takers. */
START_TEST(which_takers_were_seen_does_not_split_a_class)
{
	struct scene *scene = scene_create(ENGINE_FUTEX, NULL);
	place_id insert = scene_place(scene, "insert", 1);
	place_id lookup = scene_place(scene, "lookup", 2);
	place_id release = scene_place(scene, "release", 3);
	place_id other = scene_place(scene, "append", 4);

	for (uint64_t shard = 0; shard < 8; shard++) {
		contend(scene, 0x9000 + 64 * shard, 0, lookup, lookup, NS_PER_MS);
		contend(scene, 0x9000 + 64 * shard, 0, lookup, release, NS_PER_MS);
	}
	contend(scene, 0x9000, 0, lookup, insert, NS_PER_MS);
	contend(scene, 0xa000, 0, release, release, NS_PER_MS);
	contend(scene, 0xb000, 0, other, other, NS_PER_MS);
	scene_print_json(scene);
	assert_at(scene, "/classes/0/name", "\"in lookup\"");
	assert_at(scene, "/classes/0/locks", "9");
	assert_at(scene, "/classes/1/name", "\"in append\"");
	scene_destroy(scene);
}
END_TEST

/* Two sites initialise locks in turn, and one site takes them all, twice over. */
START_TEST(folding_keeps_classes_exact)
{
	struct scene *scene = scene_create_capped(1 << 20);
	place_id makers[] = { scene_place(scene, "new_node", 1),
			      scene_place(scene, "new_edge", 2) };
	place_id site = scene_place(scene, "visit", 3);

	for (uint64_t i = 0; i < 20000; i++)
		initialise(scene, 0x100000 + 48 * i, makers[i % 2]);
	for (uint64_t i = 0; i < 40000; i++)
		contend(scene, 0x100000 + 48 * (i % 20000), 0, site, site, i % 2 ? 1000 : 3000);
	ck_assert_uint_gt(model_quality(scene->model).evicted, 20000);
	scene_print_json(scene);
	assert_at(scene, "/classes/0/name", "\"in new_node\"");
	assert_at(scene, "/classes/0/locks", "10000");
	assert_at(scene, "/classes/0/wait/total_ns", "60000000");
	assert_at(scene, "/classes/0/callers/0/acquisitions", "40000");
	assert_at(scene, "/classes/1/locks", "10000");
	assert_at(scene, "/classes/1/wait/total_ns", "20000000");
	assert_at(scene, "/locks/0/folded", "true");
	assert_at(scene, "/locks/1/folded", "false");
	scene_destroy(scene);
}
END_TEST

START_TEST(two_lives_of_an_address_read_differently)
{
	struct scene *scene = scene_create(ENGINE_UPROBE, NULL);
	place_id site = scene_place(scene, "job_new", 4);

	for (int life = 0; life < 2; life++) {
		initialise(scene, 0x9000, site);
		contend(scene, 0x9000, 0, site, site, NS_PER_MS);
	}
	assert_has(scene_print(scene), "0x9000 #1\n");
	assert_has(scene->text, "0x9000 #2\n");
	scene_destroy(scene);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, an_array_outweighs_the_first_row, 0, 2);
	tcase_add_test(tests, who_takes_a_lock_first_does_not_choose_its_class);
	tcase_add_test(tests, which_takers_were_seen_does_not_split_a_class);
	tcase_add_test(tests, folding_keeps_classes_exact);
	tcase_add_test(tests, two_lives_of_an_address_read_differently);
}
