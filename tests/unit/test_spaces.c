// SPDX-License-Identifier: GPL-2.0
/* Names this program's own variables and code, also through copies of its file. */
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include "base/mem.h"
#include "symbols/spaces.h"
#include "unit.h"

/* Above the kernel's limit, so /proc knows none of them. */
#define OTHER_PID (1U << 23)

static struct names *names;
static struct spaces *spaces;
static uint32_t self;
static int in_data[4] = { 1 };
static char in_bss[1 << 20];
/* The mapping of this program's code, as on_mapping told it. */
static struct mapping own;
static char own_path[PATH_MAX], directory[32], copy_path[64];
static int told;

static __attribute__((noinline)) uint64_t return_address(void)
{
	uint64_t address = (uintptr_t)__builtin_return_address(0);

	__asm__ volatile("");
	return address;
}

static __attribute__((noinline)) uint64_t known_site(void)
{
	volatile uint64_t address = return_address();

	return address;
}

static void on_mapping(void *context, uint32_t pid, const struct mapping *mapping)
{
	(void)context;
	told++;
	if (pid != self || known_site() < mapping->start || known_site() >= mapping->end)
		return;
	own = *mapping;
	snprintf(own_path, sizeof(own_path), "%s", mapping->path);
	own.path = own_path;
}

static void restart(bool live, const char *symfs)
{
	spaces_destroy(spaces);
	names_destroy(names);
	names = names_create();
	spaces = spaces_create(names, &(struct spaces_config){ live, symfs, on_mapping, NULL });
}

static void create(void)
{
	self = (uint32_t)getpid();
	restart(true, NULL);
	ck_assert_int_eq(spaces_read_proc(spaces, self), 0);
	snprintf(directory, sizeof(directory), "/tmp/splat unit XXXXXX");
	ck_assert_ptr_nonnull(mkdtemp(directory));
	snprintf(copy_path, sizeof(copy_path), "%s/copy", directory);
}

static void destroy(void)
{
	spaces_destroy(spaces);
	names_destroy(names);
	spaces = NULL;
	names = NULL;
	unlink(copy_path);
	rmdir(directory);
}

static const char *function_of(place_id place)
{
	const struct frame *frame = names_frame(names, place);

	return frame ? frame->function : NULL;
}

static const char *variable(uint32_t pid, const void *address)
{
	place_id place;
	uint64_t shared;

	spaces_lock(spaces, pid, (uintptr_t)address, &place, &shared);
	return function_of(place);
}

static uint64_t shared_key(uint32_t pid, uint64_t address)
{
	place_id place;
	uint64_t shared;

	spaces_lock(spaces, pid, address, &place, &shared);
	return shared;
}

static place_id site_in(uint32_t pid)
{
	return spaces_caller_by_words(spaces, pid, known_site(), 0);
}

/* Copies this program, and returns the mapping that the copy would have. */
static struct mapping copy_self(void)
{
	AUTO_CLOSE int from = open(own.path, O_RDONLY);
	AUTO_CLOSE int to = open(copy_path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	struct mapping mapping = own;
	struct stat status;
	char block[1 << 16];

	for (ssize_t size; (size = read(from, block, sizeof(block))) > 0;)
		ck_assert_int_eq(write(to, block, size), size);
	fstat(to, &status);
	mapping.path = copy_path;
	mapping.device = status.st_dev;
	mapping.inode = status.st_ino;
	mapping.build_id_size = 0;
	return mapping;
}

static size_t open_descriptors(void)
{
	glob_t found;

	ck_assert_int_eq(glob("/proc/self/fd/*", 0, NULL, &found), 0);

	size_t count = found.gl_pathc;

	globfree(&found);
	return count;
}

START_TEST(variables_have_names)
{
	static int in_function;
	AUTO_FREE int *on_heap = mem_alloc(1, sizeof(int));

	ck_assert_pstr_eq(variable(self, in_data), "in_data[0]");
	ck_assert_pstr_eq(variable(self, &in_bss[0xfff40]), "in_bss+0xfff40");
	ck_assert_ptr_nonnull(strstr(variable(self, &in_function), "in_function"));
	ck_assert_pstr_eq(variable(self, &optind), "optind");
	ck_assert_pstr_eq(variable(self, on_heap), NULL);
	ck_assert_pstr_eq(variable(self, __builtin_frame_address(0)), NULL);
}
END_TEST

START_TEST(a_later_mapping_replaces_its_range)
{
	uint64_t page = ((uintptr_t)in_bss + 0x8000) & -4096UL;

	spaces_fork(spaces, self, OTHER_PID);
	ck_assert_pstr_eq(variable(OTHER_PID, &in_bss[0x8000]), "in_bss+0x8000");
	spaces_map(spaces, OTHER_PID, &(struct mapping){ page, page + 4096, .path = "//anon" });
	ck_assert_pstr_eq(variable(OTHER_PID, &in_bss[0x8000]), NULL);
	ck_assert_pstr_eq(variable(OTHER_PID, &in_bss[0x9000]), "in_bss+0x9000");
	ck_assert_pstr_eq(variable(self, &in_bss[0x8000]), "in_bss+0x8000");
	ck_assert_uint_eq(site_in(OTHER_PID), site_in(self));
	spaces_exec(spaces, OTHER_PID);
	ck_assert_pstr_eq(function_of(site_in(OTHER_PID)), NULL);
}
END_TEST

START_TEST(shared_memory_has_one_key_at_any_address)
{
	static const char maps[] = "1000-3000 rw-s 00000000 00:01 7    /dev/zero (deleted)\n"
				   "not a mapping\n"
				   "5000-6000 rw-s 00000000 00:01 7    /SYSV00000000 (deleted)\n"
				   "7000-8000 rw-p 00000000 00:01 7    /private\n"
				   "9000-a000 rw-s 00001000 00:01 7    /dev/zero (deleted)\n"
				   "b000-";

	spaces_read_maps(spaces, OTHER_PID, maps, strlen(maps));
	ck_assert_uint_ne(shared_key(OTHER_PID, 0x2040), 0);
	ck_assert_uint_eq(shared_key(OTHER_PID, 0x2040), shared_key(OTHER_PID, 0x9040));
	ck_assert_uint_ne(shared_key(OTHER_PID, 0x1040), shared_key(OTHER_PID, 0x9040));
	ck_assert_uint_ne(shared_key(OTHER_PID, 0x1040), shared_key(OTHER_PID, 0x5040));
	ck_assert_uint_eq(shared_key(OTHER_PID, 0x7040), 0);
}
END_TEST

START_TEST(doubt_reads_proc_again)
{
	void *memory = mmap(NULL, 4096, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int told_before = told;

	ck_assert_uint_eq(shared_key(self, (uintptr_t)memory), 0);
	spaces_doubt(spaces);
	ck_assert_uint_ne(shared_key(self, (uintptr_t)memory), 0);
	ck_assert_int_eq(told, told_before);
	ck_assert_int_lt(spaces_read_proc(spaces, OTHER_PID), 0);
}
END_TEST

START_TEST(one_mapping_does_not_hide_the_others)
{
	restart(true, NULL);
	spaces_map(spaces, self, &(struct mapping){ 0x1000, 0x2000, .path = "" });
	ck_assert_pstr_eq(variable(self, in_data), "in_data[0]");
}
END_TEST

START_TEST(a_saved_code_mapping_names_variables_under_symfs)
{
	struct mapping mapping = own;

	copy_self();
	restart(false, directory);
	mapping.path = "/copy";
	spaces_map(spaces, OTHER_PID, &mapping);
	ck_assert_pstr_eq(variable(OTHER_PID, &in_bss[0x40]), "in_bss+0x40");
	ck_assert_pstr_eq(function_of(site_in(OTHER_PID)), "known_site");
}
END_TEST

START_TEST(a_deleted_file_keeps_its_names)
{
	struct mapping mapping = copy_self();

	spaces_map(spaces, OTHER_PID, &mapping);
	unlink(copy_path);

	place_id site = site_in(OTHER_PID);

	spaces_exit(spaces, OTHER_PID);
	ck_assert_pstr_eq(function_of(site), "known_site");
	ck_assert_pstr_eq(names_frame(names, site)->object, copy_path);
}
END_TEST

START_TEST(a_wrong_file_gives_no_names)
{
	struct mapping mapping = copy_self();

	if (_i == 0) {
		mapping.inode++;
	} else if (_i == 1) {
		mapping.build_id_size = BUILD_ID_MAX;
		mapping.build_id[0] ^= 1;
	} else if (_i == 2) {
		unlink(copy_path);
		ck_assert_int_eq(mkfifo(copy_path, 0600), 0);
	}
	spaces_map(spaces, OTHER_PID, &mapping);
	if (_i == 3)
		ck_assert_int_eq(truncate(copy_path, 5000), 0);
	ck_assert_pstr_eq(function_of(site_in(OTHER_PID)), NULL);
	ck_assert_pstr_eq(names_frame(names, site_in(OTHER_PID))->object, copy_path);
}
END_TEST

/* Overwrites bytes among the first headers, among the last, and anywhere. */
static void damage_copy(unsigned int seed)
{
	AUTO_CLOSE int fd = open(copy_path, O_WRONLY);
	off_t size = lseek(fd, 0, SEEK_END);

	for (int i = 0; i < 1000; i++) {
		off_t at = rand_r(&seed);
		char byte = (char)rand_r(&seed);

		at = i < 3 ? at % 800 : i < 12 ? size - 1 - at % 2400 : at % size;
		ck_assert_int_eq(pwrite(fd, &byte, 1, at), 1);
	}
}

START_TEST(damage_costs_only_names)
{
	struct mapping mapping = copy_self();
	uint64_t stack[64];

#ifdef __SANITIZE_ADDRESS__
	/* libelf's elf_strptr() leaks the section names of some damaged files. */
	__lsan_disable();
#endif
	damage_copy(_i);
	spaces_map(spaces, OTHER_PID, &mapping);
	for (uint64_t ip = own.start; ip < own.end; ip += (own.end - own.start) / 100) {
		struct stack_sample sample = { ip, 0x1000, UNKNOWN, stack, sizeof(stack) };

		for (size_t i = 0; i < ARRAY_SIZE(stack); i++)
			stack[i] = ip + i;

		struct stack found =
			names_stack(names, spaces_unwind(spaces, OTHER_PID, &sample, true, NULL));

		if (found.count)
			ck_assert_uint_eq(names_frame(names, found.places[0])->address, ip);
	}
}
END_TEST

START_TEST(descriptors_are_bounded_and_files_found_again)
{
	enum {
		FILES = 100,
		LIMIT = 64
	};
	size_t before = open_descriptors();
	struct mapping mapping = copy_self();
	char path[256] = "";
	place_id sites[FILES];

	ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ LIMIT, LIMIT }), 0);
	mapping.path = path;
	for (int i = 0; i < FILES; i++) {
		/* More slashes make another path to the same file. */
		memset(path, '/', i);
		snprintf(path + i, sizeof(path) - i, "%s", copy_path);
		spaces_map(spaces, OTHER_PID + i, &mapping);
		sites[i] = site_in(OTHER_PID + i);
	}
	for (int i = 0; i < FILES; i++)
		ck_assert_pstr_eq(function_of(sites[i]), "known_site");
	ck_assert_uint_le(open_descriptors(), before + LIMIT / 4);
}
END_TEST

START_TEST(a_fork_storm_leaves_nothing_open)
{
	size_t before = open_descriptors();
	struct mapping mapping = copy_self();

	for (uint32_t pid = OTHER_PID; pid < OTHER_PID + 50000; pid++) {
		spaces_fork(spaces, self, pid);
		spaces_map(spaces, pid, &mapping);
		if (pid > OTHER_PID)
			spaces_exit(spaces, pid);
	}
	ck_assert_uint_eq(open_descriptors(), before + 1);
	spaces_exit(spaces, OTHER_PID);
	ck_assert_uint_eq(open_descriptors(), before);
}
END_TEST

START_TEST(a_variable_in_a_file_that_cannot_be_read_is_not_on_the_heap)
{
	static const char maps[] = "10000-11000 r--p 00000000 fe:01 7 /no/such/file\n"
				   "11000-12000 r-xp 00001000 fe:01 7 /no/such/file\n"
				   "12000-13000 r--p 00002000 fe:01 7 /no/such/file\n"
				   "13000-14000 rw-p 00002000 fe:01 7 /no/such/file\n"
				   "14000-15000 rw-p 00000000 00:00 0 \n"
				   "15000-16000 rw-p 00000000 00:00 0 \n";
	uint64_t shared;
	place_id name;

	spaces_read_maps(spaces, OTHER_PID, maps, strlen(maps));
	for (uint64_t offset = 0x3040; offset < 0x5000; offset += 0x1000) {
		spaces_lock(spaces, OTHER_PID, 0x10000 + offset, &name, &shared);
		ck_assert_str_eq(names_frame(names, name)->object, "/no/such/file");
		ck_assert_uint_eq(names_frame(names, name)->offset, offset);
	}
	spaces_lock(spaces, OTHER_PID, 0x15040, &name, &shared);
	ck_assert_uint_eq(name, 0);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, create, destroy);
	tcase_add_test(tests, variables_have_names);
	tcase_add_test(tests, a_later_mapping_replaces_its_range);
	tcase_add_test(tests, shared_memory_has_one_key_at_any_address);
	tcase_add_test(tests, doubt_reads_proc_again);
	tcase_add_test(tests, one_mapping_does_not_hide_the_others);
	tcase_add_test(tests, a_saved_code_mapping_names_variables_under_symfs);
	tcase_add_test(tests, a_deleted_file_keeps_its_names);
	tcase_add_loop_test(tests, a_wrong_file_gives_no_names, 0, 4);
	tcase_add_loop_test(tests, damage_costs_only_names, 0, 20);
	tcase_add_test(tests, descriptors_are_bounded_and_files_found_again);
	tcase_add_test(tests, a_fork_storm_leaves_nothing_open);
	tcase_add_test(tests, a_variable_in_a_file_that_cannot_be_read_is_not_on_the_heap);
}
