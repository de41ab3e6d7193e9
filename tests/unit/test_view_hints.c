// SPDX-License-Identifier: GPL-2.0
/* What helps a reader who does not know the program: owners, remarks and hints. */
#include <string.h>

#include "base/mem.h"
#include "view/columns.h"
#include "view/hints.h"
#include "view_scene.h"

static place_id place_in(struct scene *scene, const char *object, const char *symbol,
			 uint64_t offset)
{
	struct frame frame = { .function = symbol, .object = object, .offset = offset };

	return names_add_place(scene->names, &frame, 1);
}

static struct scene_call locking(uint32_t tid, uint64_t address, place_id name, place_id site)
{
	return (struct scene_call){ tid, OP_MUTEX_LOCK, address, name, site };
}

static bool is_hinted(struct scene *scene, const char *part)
{
	struct hints hints = hints_find(&scene->snapshot);
	bool found = false;

	for (size_t i = 0; i < hints.count; i++)
		found |= strstr(hints.lines[i], part) != NULL;
	hints_clear(&hints);
	return found;
}

START_TEST(the_runtime_s_locks_say_whose_they_are)
{
	static const char *const variables[][2] = {
		{ "/lib/ld-linux-x86-64.so.2", "_rtld_global+0xa08" },
		{ "/lib/libc.so.6", "tree_lock" },
		{ "/bin/python3", "_PyRuntime+0x1b8" },
		{ "/bin/bank", "own_lock" },
	};
	struct scene *scene = scene_create(ENGINE_UPROBE, NULL);

	for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
		place_id name = place_in(scene, variables[i][0], variables[i][1], 0x40);

		scene_hold(scene, locking(TELLER, LEDGER + i * 64, name, 0), 1000);
	}
	assert_has(scene_print(scene), "_rtld_global+0xa08 [ld.so]\n");
	assert_has(scene->text, "tree_lock [libc]\n");
	assert_has(scene->text, "_PyRuntime+0x1b8 [inside Python's GIL]\n");
	assert_has(scene->text, "own_lock\n");
	assert_has(scene_refresh(scene, 80, 24), "  inside Python's GIL\n");
	scene_destroy(scene);
}
END_TEST

START_TEST(calls_in_one_function_are_one_row)
{
	struct scene *scene = scene_create(ENGINE_UPROBE, NULL);

	for (uint64_t offset = 0x10; offset <= 0x30; offset += 0x10) {
		place_id site = place_in(scene, "bank", offset < 0x30 ? "work" : "main", offset);

		scene_hold(scene, locking(TELLER, LEDGER, 0, site), 1000);
	}
	scene->options.by = BY_CALLER;
	scene->options.fields = (struct column_list){ { COLUMN_ACQUISITIONS }, 1 };
	scene_hold(scene, locking(TELLER, LEDGER, 0, scene_place(scene, "audit", 10)), 1000);
	scene_hold(scene, locking(TELLER, LEDGER, 0, scene_place(scene, "audit", 20)), 1000);
	assert_has(scene_print(scene), " 2  work\n");
	assert_has(scene->text, " 1  main\n");
	assert_has(scene->text, " 1  audit (bank.c:10)\n");
	assert_has(scene->text, " 1  audit (bank.c:20)\n");
	scene_destroy(scene);
}
END_TEST

START_TEST(an_unused_side_of_a_rwlock_has_no_line)
{
	struct scene *scene = scene_create(ENGINE_UPROBE, NULL);

	scene_hold(scene, (struct scene_call){ TELLER, OP_RWLOCK_RDLOCK, LEDGER }, 1000);
	assert_has(scene_print(scene), "  read\n");
	assert_lacks(scene->text, "  write\n");
	scene_destroy(scene);
}
END_TEST

START_TEST(a_wait_under_way_is_contention)
{
	struct scene *scene = scene_create(ENGINE_FUTEX, NULL);

	scene_feed(scene, (struct event){ .kind = EVENT_WAIT,
					  .tid = TELLER,
					  .op = OP_MUTEX_LOCK,
					  .lock.address = LEDGER });
	assert_has(scene_print(scene), "some are under way");
	assert_lacks(scene->text, "No contention");
	scene_feed(
		scene,
		(struct event){ .kind = EVENT_WAIT_END, .tid = TELLER, .flags = EVENT_UNDER_WAY });
	assert_has(scene_print(scene), " 1 unpaired");
	assert_has(scene->text, "no wait was seen from start to end");
	scene_destroy(scene);
}
END_TEST

START_TEST(half_a_hold_is_no_contention)
{
	struct scene *scene = scene_create(ENGINE_UPROBE, NULL);

	scene_feed(scene, (struct event){ .kind = EVENT_CALL,
					  .tid = TELLER,
					  .op = OP_MUTEX_UNLOCK,
					  .flags = EVENT_LOCK_TAKEN,
					  .lock.address = LEDGER });
	assert_has(scene_print(scene), " 1 unpaired");
	assert_has(scene->text, "No contention");
	scene_destroy(scene);
}
END_TEST

START_TEST(the_header_leaves_out_the_kernel_s_events)
{
	struct scene *scene = scene_create(ENGINE_UPROBE, NULL);
	AUTO_FREE char *before = mem_strdup(scene_print(scene));

	scene_feed(scene, (struct event){ .kind = EVENT_WAKEUP, .sched.tid = 9 });
	ck_assert_str_eq(scene_print(scene), before);
	ck_assert_uint_eq(model_quality(scene->model).kernel_events, 1);
	scene_destroy(scene);
}
END_TEST

START_TEST(an_array_in_a_stripped_program_gets_hints)
{
	struct scene *scene = scene_of_bank(NULL);
	place_id site = place_in(scene, "/bin/bench", NULL, 0x1bc55);

	ck_assert(!is_hinted(scene, "symbols"));
	for (uint64_t address = 0x10000; address < 0x14000; address += 64)
		scene_contend(scene, locking(AUDITOR, address, 0, site),
			      locking(TELLER, address, 0, site), 20 * NS_PER_MS);
	ck_assert(is_hinted(scene, "no symbols for bench,"));
	assert_has(scene_print(scene), "A class of 256 locks outweighs any one lock, with 5.12s");
	scene_destroy(scene);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, the_runtime_s_locks_say_whose_they_are);
	tcase_add_test(tests, calls_in_one_function_are_one_row);
	tcase_add_test(tests, an_unused_side_of_a_rwlock_has_no_line);
	tcase_add_test(tests, a_wait_under_way_is_contention);
	tcase_add_test(tests, half_a_hold_is_no_contention);
	tcase_add_test(tests, the_header_leaves_out_the_kernel_s_events);
	tcase_add_test(tests, an_array_in_a_stripped_program_gets_hints);
}
