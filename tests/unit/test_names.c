// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "base/mem.h"
#include "locks/roles.h"
#include "symbols/demangle.h"
#include "symbols/names.h"
#include "unit.h"

static struct names *names;

static void create(void)
{
	names = names_create();
}

static void destroy(void)
{
	names_destroy(names);
}

START_TEST(equal_texts_share_an_id)
{
	text_id id = names_add_text(names, "worker-1", 6);

	ck_assert_str_eq(names_text(names, id), "worker");
	ck_assert_uint_eq(names_add_text(names, "worker\0junk", 11), id);
	ck_assert_uint_ne(names_add_text(names, "worke", 5), id);
	ck_assert_str_eq(names_text(names, names_add_text(names, "", 0)), "");
	ck_assert_ptr_null(names_text(names, 0));
	ck_assert_ptr_null(names_text(names, 1000));
}
END_TEST

START_TEST(equal_stacks_share_an_id)
{
	place_id places[] = { 3, 2, 1 };
	stack_id whole = names_add_stack(names, &(struct stack){ places, 3, false });
	stack_id cut = names_add_stack(names, &(struct stack){ places, 3, true });
	stack_id empty = names_add_stack(names, &(struct stack){ NULL, 0, true });

	ck_assert_uint_eq(names_add_stack(names, &(struct stack){ places, 3, false }), whole);
	ck_assert(!names_stack(names, whole).cut && names_stack(names, cut).cut);
	ck_assert_uint_eq(names_stack(names, cut).count, 3);
	ck_assert_mem_eq(names_stack(names, cut).places, places, sizeof(places));
	ck_assert(names_stack(names, empty).cut && !names_stack(names, empty).count);
	ck_assert_uint_eq(names_stack(names, 0).count, 0);
}
END_TEST

START_TEST(inlined_wrappers_are_not_shown)
{
	struct frame frames[] = {
		{ "__gthread_mutex_lock", .object = "/bank", .inlined = true, .offset = 9 },
		{ "std::mutex::lock", .object = "/bank", .inlined = true, .offset = 9 },
		{ "Account::add", "bank.cc", "/bank", 41, .inlined = true, .offset = 9 },
		{ "main", .object = "/bank", .offset = 9 },
	};
	place_id first = names_add_place(names, frames, 4);

	frames[0].address = 0x7000;
	ck_assert_str_eq(names_frame(names, first)->function, "Account::add");
	ck_assert_uint_eq(names_same_code(names, names_add_place(names, frames, 4)), first);
	frames[0].offset++;
	ck_assert_uint_ne(names_same_code(names, names_add_place(names, frames, 4)), first);
	ck_assert_ptr_null(names_frame(names, 0));
}
END_TEST

struct counting_source {
	struct place_source source;
	int calls;
};

static size_t describe(struct place_source *source, struct names *table, enum place_kind kind,
		       uint64_t offset, struct frame *frames)
{
	container_of(source, struct counting_source, source)->calls++;
	frames->function = names_intern(table, kind == PLACE_DATA ? "variable" : "function");
	frames->line = (uint32_t)offset;
	return 1;
}

START_TEST(code_is_named_late_and_once)
{
	struct counting_source file = { { describe }, 0 };
	place_id here = names_add_lazy_place(names, &file.source, PLACE_RETURN, 7, 0x1007);
	place_id there = names_add_lazy_place(names, &file.source, PLACE_RETURN, 7, 0x2007);

	ck_assert_uint_eq(names_add_lazy_place(names, &file.source, PLACE_RETURN, 7, 0x2007),
			  there);
	ck_assert_uint_eq(names_same_code(names, there), here);
	ck_assert_int_eq(file.calls, 0);
	ck_assert_uint_eq(names_frame(names, there)->address, 0x2007);
	ck_assert_uint_eq(names_frame(names, here)->address, 0x1007);
	ck_assert_int_eq(file.calls, 1);
}
END_TEST

START_TEST(floods_leave_room_for_new_code)
{
	struct counting_source file = { { describe }, 0 };
	place_id variable = 0, moved = 0;

	for (uint64_t i = 1; i <= NAMES_MAX_PLACES; i++) {
		variable = names_add_lazy_place(names, &file.source, PLACE_DATA, i, i);
		moved = names_add_lazy_place(names, &file.source, PLACE_RETURN, 7, i << 12);
	}
	ck_assert_uint_eq(variable, 0);
	ck_assert_str_eq(names_frame(names, moved)->function, "function");
	ck_assert_uint_eq(names_frame(names, moved)->address, 0);
	ck_assert_uint_ne(names_add_lazy_place(names, &file.source, PLACE_RETURN, 8, 8), 0);
}
END_TEST

static const struct {
	const char *symbol, *name;
	bool is_wrapper;
} symbols[] = {
	{ "lock.0", "lock" },
	{ "work.constprop.0.isra.0", "work" },
	{ "work.cold", "work" },
	{ "stdout@GLIBC_2.2.5", "stdout" },
	{ "main.worker.func1", "main.worker.func1" },
	{ ".", "." },
	{ "_Znot mangled", "_Znot mangled" },
	{ "_ZN4Bank7depositEil.part.0", "Bank::deposit" },
	{ "_ZN12_GLOBAL__N_15tableE", "table" },
	{ "_ZN4Bank4nameB5cxx11Ev", "Bank::name" },
	{ "_ZZ4mainE4lock", "main::lock" },
	{ "_ZN4bank7deposit17h0123456789abcdefE.llvm.123", "bank::deposit" },
	{ "_RNvCs15kBYyAo9fc_4bank7deposit", "bank::deposit" },
	{ "_ZNSt6thread4joinEv", "std::thread::join" },
	{ "_ZN4Bank4findISt3mapINSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEiEEEvv",
	  "Bank::find<std::map<...> >" },
	{ "mtx_lock", "mtx_lock", true },
	{ "mtx_lock_all", "mtx_lock_all" },
	{ "_ZL20__gthread_mutex_lockP15pthread_mutex_t", "__gthread_mutex_lock", true },
	{ "_ZNSt10lock_guardISt5mutexEC2ERS0_", "std::lock_guard<std::mutex>::lock_guard", true },
	{ "_ZNSt3__15mutex4lockEv", "std::__1::mutex::lock", true },
	{ "_ZNSt3_V222condition_variable_any10notify_oneEv",
	  "std::_V2::condition_variable_any::notify_one", true },
	{ "_ZN3std3sys4sync5mutex5futex5Mutex14lock_contended17h0123456789abcdefE",
	  "std::sys::sync::mutex::futex::Mutex::lock_contended", true },
};

START_TEST(symbols_become_readable)
{
	AUTO_FREE char *name = demangle_symbol(symbols[_i].symbol);

	ck_assert_str_eq(name, symbols[_i].name);
	ck_assert_int_eq(names_is_wrapper(names, &(struct frame){ name }), symbols[_i].is_wrapper);
}
END_TEST

START_TEST(c_libraries_are_recognised)
{
	ck_assert(roles_is_c_library_file("/a b/libc.so.6"));
	ck_assert(roles_is_c_library_file("/lib/ld-musl-x86_64.so.1"));
	ck_assert(!roles_is_c_library_file("/usr/lib/libcrypto.so.3"));
	ck_assert(roles_is_c_library("__lll_lock_wait") && roles_is_c_library("__lock"));
	ck_assert(!roles_is_c_library("lock") && !roles_is_c_library("write_audit"));
	ck_assert(roles_is_start("start_thread", true) && !roles_is_start("start_thread", false));
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, create, destroy);
	tcase_add_test(tests, equal_texts_share_an_id);
	tcase_add_test(tests, equal_stacks_share_an_id);
	tcase_add_test(tests, inlined_wrappers_are_not_shown);
	tcase_add_test(tests, code_is_named_late_and_once);
	tcase_add_test(tests, floods_leave_room_for_new_code);
	tcase_add_loop_test(tests, symbols_become_readable, 0, ARRAY_SIZE(symbols));
	tcase_add_test(tests, c_libraries_are_recognised);
}
