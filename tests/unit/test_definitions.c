// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "base/mem.h"
#include "locks/definition_set.h"
#include "reading.h"
#include "symbols/demangle.h"
#include "unit.h"

#define ANY_KIND (DEFINED(DEFINITION_KINDS) - 1)

static struct definitions *set;

static void create(void)
{
	set = definitions_create();
}

static void destroy(void)
{
	definitions_destroy(set);
}

static int add(const char *text)
{
	return definitions_add_text(set, "my.locks", text, strlen(text));
}

static const struct definition *find(const char *function)
{
	return definitions_find(set, ANY_KIND, function, "/opt/app");
}

START_TEST(the_builtin_files_are_right)
{
	ck_assert_ptr_nonnull(builtin_files[0].path);
	for (const struct builtin_file *file = builtin_files; file->path; file++)
		ck_assert_int_eq(add(file->text), 0);
}
END_TEST

static const char *const spellings[] = {
	"[latch]\nwait sleep_here value=-1 offset=8 word=waiter mode=read name=\"big one\"\n",
	"\xef\xbb\xbf[ latch ] # a\r\n\r\n\twait\tsleep_here\tvalue=0xffffffff offset=08 word=waiter mode=read name=\"big one\" \r\n",
	"[latch]\rWAIT\xc2\xa0\"sleep_here\" Value = 4294967295 offset= 8 word=Waiter mode=READ name=big\" \"one # b",
};

START_TEST(every_spelling_reads_as_the_clean_one)
{
	ck_assert_int_eq(add(spellings[_i]), 0);

	const struct definition *found = find("sleep_here");

	ck_assert_str_eq(found->section, "latch");
	ck_assert_str_eq(found->name, "big one");
	ck_assert(found->kind == DEFINE_WAIT && found->type == LOCK_FUTEX && found->offset == 8);
	ck_assert(found->is_read && found->is_waiters_word && !found->is_builtin);
	ck_assert(definition_takes_value(found, UINT32_MAX) && !definition_takes_value(found, 2));
}
END_TEST

static const struct {
	const char *line, *cause;
} mistakes[] = {
	{ "wiat f", "'wiat' is no kind" },
	{ "wait", "names no function" },
	{ "wait value=2", "names no function" },
	{ "wait f arg=2", "no setting 'arg'" },
	{ "acquire f arg=0", "from 1 to 6" },
	{ "acquire f arg=2x", "from 1 to 6" },
	{ "acquire f arg=", "from 1 to 6" },
	{ "wait f value=4294967296", "32-bit" },
	{ "wait f value=1 value=2", "twice" },
	{ "wait f type=cond", "mutex, rwlock" },
	{ "other f type=mutex", "cond, sem" },
	{ "wrapper \"f", "quote" },
	{ "wrapper \"\"", "empty" },
	{ "wrapper {a,b,c}{a,b,c}{a,b,c}{a,b,c}{a,b,c}{a,b}", "over 256" },
	{ "acquire f success=1", "0 or true" },
	{ "slow object=app", "names no function" },
	{ "slow f unless=7", "from 1 to 6" },
	{ "unseen f", "no note" },
	{ "slow f:2", "arg=N" },
	{ "wait f // why", "with #" },
	{ "wait 'f'", "double quotes" },
	{ "wait \xe2\x80\x9c"
	  "f\xe2\x80\x9d",
	  "double quotes" },
	{ "[latch", "no heading" },
	{ "[latch] wait f", "no heading" },
};

START_TEST(a_mistake_is_refused_with_its_line_and_cause)
{
	AUTO_FREE char *text =
		mem_printf("# fine\r\nwrapper g\r\n%s\r\nwrong\n", mistakes[_i].line);
	int saved = stderr_collect();
	int error = add(text);
	AUTO_FREE char *message = stderr_collected(saved);

	ck_assert_int_lt(error, 0);
	ck_assert_msg(strstr(message, "my.locks:3: ") && strstr(message, mistakes[_i].cause) &&
			      !strchr(message, '\n')[1],
		      "%s", message);
}
END_TEST

START_TEST(half_a_lock_is_refused)
{
	int saved = stderr_collect();
	bool refused = add("[a]\nacquire f\n[b]\nrelease g\n") && add("\n\nrelease g\n");
	AUTO_FREE char *message = stderr_collected(saved);

	ck_assert(refused);
	ck_assert_ptr_nonnull(strstr(message, "my.locks:2: nothing releases"));
	ck_assert_ptr_nonnull(strstr(message, "my.locks:3: nothing takes"));
}
END_TEST

START_TEST(one_reader_makes_the_whole_section_an_rwlock)
{
	ck_assert_int_eq(add("acquire take\nacquire share mode=read\nrelease drop\n"), 0);
	ck_assert(find("take")->type == LOCK_RWLOCK && find("drop")->type == LOCK_RWLOCK);
}
END_TEST

static const struct {
	const char *pattern, *function;
	bool matches;
} patterns[] = {
	{ "take", "take", true },
	{ "take", "take_all", false },
	{ "t*", "take", true },
	{ "db::{Big,Small{,er}}::take", "db::Smaller::take", true },
	{ "db::{Big,Small}::take", "db::::take", false },
	{ "main::{{closure}}", "main::{{closure}}", true },
	{ "take\\{a,b}", "take{a,b}", true },
	{ "[abcdefgh]_up", "c_up", true },
	{ "\"Guard<A, *>::operator=\"", "Guard<A, B>::operator=", true },
	{ "take()", "take", true },
	{ "\"db::take(int, long) const\"", "db::take", true },
	{ "Job::operator()", "Job::operator()", true },
	{ "give, take", "give", true },
	{ "give,take", "take", true },
	{ "take object={lib,app}", "take", true },
	{ "take object=app", "take", true },
	{ "take object=/opt/*", "take", true },
	{ "take object=opt", "take", false },
	{ "object=app", NULL, true },
	{ "take object=app", NULL, false },
};

START_TEST(patterns_match_as_a_shells_do)
{
	AUTO_FREE char *line = mem_printf("idle %s", patterns[_i].pattern);

	ck_assert_int_eq(add(line), 0);
	ck_assert_int_eq(find(patterns[_i].function) != NULL, patterns[_i].matches);
}
END_TEST

START_TEST(the_users_lines_come_first_and_in_order)
{
	const struct definition *found[4];

	add("other *_lock g_mutex_*\nidle g_mutex_lock\n");
	ck_assert_uint_eq(definitions_find_all(set, DEFINED_SLEEPS, "g_mutex_lock", NULL, found, 4),
			  3);
	ck_assert(found[0]->kind == DEFINE_OTHER && found[1]->kind == DEFINE_IDLE);
	ck_assert(found[2]->kind == DEFINE_WAIT && found[2]->is_builtin);
	ck_assert_ptr_eq(definitions_find(NULL, DEFINED_SLEEPS, "g_mutex_lock", NULL), found[2]);
}
END_TEST

START_TEST(a_lock_function_is_a_section_of_two_lines)
{
	ck_assert_int_eq(definitions_add_lock_function(set, "Map<a, b>::take, Map::drop:3"), 0);

	const struct definition *take = find("Map<a, b>::take"), *drop = find("Map::drop");

	ck_assert(take->kind == DEFINE_ACQUIRE && take->argument == 1);
	ck_assert(drop->kind == DEFINE_RELEASE && drop->argument == 3);
	ck_assert_ptr_eq(take->section, drop->section);
	ck_assert(definitions_user_has(set, DEFINED_PROBES));
	ck_assert(!definitions_user_has(set, DEFINED_SLEEPS));

	int saved = stderr_collect();
	bool refused = definitions_add_lock_function(set, "a:7") &&
		       definitions_add_lock_function(set, "a,") &&
		       definitions_add_lock_function(set, "a,b,c");

	free(stderr_collected(saved));
	ck_assert(refused);
}
END_TEST

START_TEST(only_patterns_that_matched_nothing_get_a_notice)
{
	add("\nwrapper seen_{a,b} missed\n");
	find("seen_b");

	int saved = stderr_collect();

	definitions_report_unmatched(set);

	AUTO_FREE char *message = stderr_collected(saved);

	ck_assert(strstr(message, "my.locks:2: 'missed'") && !strstr(message, "seen"));
}
END_TEST

static const struct {
	const char *pattern, *symbol;
} mangled[] = {
	{ "db::*::Latch::take", "_ZN2db2v15Latch4takeEv" },
	{ "Pool::operator*", "_ZN4PoolclEv" },
	{ "\"take<unsigned long>\"", "_Z4takeImEvv" },
	{ "bank::deposit", "_RNvCs15kBYyAo9fc_4bank7deposit" },
};

START_TEST(the_filter_for_mangled_names_loses_no_match)
{
	AUTO_FREE char *line = mem_printf("slow %s", mangled[_i].pattern);
	AUTO_FREE char *name = demangle_symbol(mangled[_i].symbol);

	add(line);
	ck_assert_ptr_nonnull(find(name));
	ck_assert(definitions_may_match(set, DEFINED_PROBES, mangled[_i].symbol, NULL));
	ck_assert(!definitions_may_match(set, DEFINED_PROBES, "_ZN4Bank4nameEv", NULL));
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, create, destroy);
	tcase_add_test(tests, the_builtin_files_are_right);
	tcase_add_loop_test(tests, every_spelling_reads_as_the_clean_one, 0, ARRAY_SIZE(spellings));
	tcase_add_loop_test(tests, a_mistake_is_refused_with_its_line_and_cause, 0,
			    ARRAY_SIZE(mistakes));
	tcase_add_loop_test(tests, patterns_match_as_a_shells_do, 0, ARRAY_SIZE(patterns));
	tcase_add_test(tests, half_a_lock_is_refused);
	tcase_add_test(tests, one_reader_makes_the_whole_section_an_rwlock);
	tcase_add_test(tests, the_users_lines_come_first_and_in_order);
	tcase_add_test(tests, a_lock_function_is_a_section_of_two_lines);
	tcase_add_test(tests, only_patterns_that_matched_nothing_get_a_notice);
	tcase_add_loop_test(tests, the_filter_for_mangled_names_loses_no_match, 0,
			    ARRAY_SIZE(mangled));
}
