// SPDX-License-Identifier: GPL-2.0
/* Telling kinds of files apart, damaged ones too, and finding those that a command will use. */
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/mem.h"
#include "probe/plan.h"
#include "toolchain.h"
#include "unit.h"

static const char locking[] = "#include <pthread.h>\n"
			      "pthread_mutex_t lock;\n"
			      "int main(void) { return pthread_mutex_lock(&lock); }\n";
static const char interposing[] = "#include <stdio.h>\n"
				  "int pthread_mutex_lock(void *lock) { return puts(lock); }\n"
				  "int pthread_mutex_trylock(void *lock) { return puts(lock); }\n"
				  "int __pthread_mutex_lock(void *lock) { return puts(lock); }\n"
				  "int main(void) { return 0; }\n";
static const char forwarding[] = "int pthread_mutex_lock(void *lock) { return !lock; }\n";
static const char bare[] = "void _start(void) {}\n";

static const struct {
	const char *compiler;
	const char *source;
	enum library_kind kind;
} kinds[] = {
	{ "cc", locking, LIBRARY_NO_LOCKS },
	{ "cc -c", locking, LIBRARY_NO_LOCKS },
	{ "cc -E", locking, LIBRARY_NO_LOCKS },
	{ "cc -static", locking, LIBRARY_GLIBC },
	{ "cc -static-pie", locking, LIBRARY_GLIBC },
	{ "cc -static -s", locking, LIBRARY_STRIPPED_STATIC },
	{ "cc -static-pie -s", locking, LIBRARY_STRIPPED_STATIC },
	{ "cc -static -nostdlib", bare, LIBRARY_NO_LOCKS },
	{ "cc -static -nostdlib -m32", bare, LIBRARY_FOREIGN },
	{ "cc -static -nostdlib -mx32", bare, LIBRARY_FOREIGN },
	{ "cc -rdynamic", interposing, LIBRARY_NO_LOCKS },
	{ "cc -shared -fPIC", interposing, LIBRARY_NO_LOCKS },
	{ "cc -shared -fPIC -nostdlib", interposing, LIBRARY_NO_LOCKS },
	/* glibc before 2.34. */
	{ "cc -shared -fPIC -Wl,-soname,libc.so.6", forwarding, LIBRARY_NO_LOCKS },
	{ "cc -shared -fPIC -Wl,-soname,libpthread.so.0", interposing, LIBRARY_GLIBC },
	{ "musl-gcc -static", locking, LIBRARY_MUSL },
	{ "musl-gcc", locking, LIBRARY_NO_LOCKS },
};

static enum library_kind kind_of(int fd)
{
	struct library *library = library_create(fd, "file");
	enum library_kind kind = library_kind(library);

	library_destroy(library);
	return kind;
}

START_TEST(kind_of_file)
{
	AUTO_FREE char *compiler = mem_printf("%s -x c", kinds[_i].compiler);
	AUTO_CLOSE int fd = toolchain_build(compiler, kinds[_i].source);

	ck_assert_msg(kind_of(fd) == kinds[_i].kind, "%s gave %d", compiler, kind_of(fd));
}
END_TEST

START_TEST(things_that_are_no_files)
{
	AUTO_CLOSE int folder = open("/", O_RDONLY);
	AUTO_CLOSE int endless = open("/dev/zero", O_RDONLY);
	AUTO_CLOSE int empty = memfd_create("empty", 0);

	ck_assert_int_eq(kind_of(-1), LIBRARY_NO_LOCKS);
	ck_assert_int_eq(kind_of(folder), LIBRARY_NO_LOCKS);
	ck_assert_int_eq(kind_of(endless), LIBRARY_NO_LOCKS);
	ck_assert_int_eq(kind_of(empty), LIBRARY_NO_LOCKS);
	ck_assert_ptr_null(library_open("/no/such/file"));
}
END_TEST

/* The dynamic linker knows which version is the default, and pthread_cond_wait has two. */
START_TEST(functions_are_the_linkers)
{
	struct library *library = library_open_default();
	void *handle = dlopen(library_path(library), RTLD_LAZY | RTLD_NOLOAD);
	size_t count;
	const struct lock_function *functions = library_functions(library, &count);

	ck_assert_uint_ge(count, 36);
	for (size_t i = 0; i < count; i++) {
		char *address = dlsym(handle, functions[i].name);
		Dl_info object;

		ck_assert(dladdr(address, &object));
		ck_assert_uint_eq(functions[i].address, address - (char *)object.dli_fbase);
	}
	dlclose(handle);
	library_destroy(library);
}
END_TEST

/* In a static program, unlike in a library, addresses and file offsets differ. */
START_TEST(operation_at_an_offset)
{
	static const struct {
		const char *name;
		enum op op;
	} places[] = {
		{ "pthread_mutex_lock", OP_MUTEX_LOCK },
		{ "__pthread_mutex_lock_full", OP_MUTEX_LOCK },
		{ "__pthread_mutex_unlock_usercnt", OP_MUTEX_UNLOCK },
		{ "__lll_lock_wait", OP_NONE },
		{ "main", OP_NONE },
	};
	AUTO_CLOSE int fd = toolchain_build("cc -static -x c", locking);
	struct library *library = library_create(fd, "static");
	const struct image *image = library_image(library);

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		uint64_t address = toolchain_address(image, places[i].name);
		uint64_t offset = image_file_offset(image, address);

		ck_assert_uint_lt(offset, address);
		ck_assert_int_eq(library_op_at(library, offset + 5), places[i].op);
	}
	ck_assert_int_eq(library_op_at(library, 0), OP_NONE);
	ck_assert_int_eq(library_op_at(library, UINT64_MAX), OP_NONE);
	library_destroy(library);
}
END_TEST

static const char small_libc[] =
	"function pthread_mutex_trylock; test %edi, %edi; jne .Ltail; cmp $1, %eax; ja 1f;"
	"lea 8f(%rip), %rdx; movslq (%rdx,%rax,4), %rax; add %rdx, %rax; jmp *%rax; 1: ret;"
	"end pthread_mutex_trylock; hidden tail; ret; end_hidden;"
	"function pthread_cond_wait; push %rbx; pop %rbx; jmp .Ltail; end pthread_cond_wait;"
	".section .rodata; 8: .long 1b - 8b, .Ltail - 8b";

/* Returns whether the file could be probed. Whatever it holds, no probe may lie outside it. */
static bool use_fully(int fd, uint64_t size)
{
	struct library *library = library_create(fd, "damaged");
	CLEANUP(plan_clear) struct plan plan = { 0 };
	bool is_usable = library_kind(library) == LIBRARY_GLIBC &&
			 plan_make(&plan, library, LOCK_TYPES_ALL, true);

	for (size_t i = 0; is_usable && i < plan.count; i++) {
		ck_assert_uint_lt(plan.sites[i].file_offset, size);
		library_op_at(library, plan.sites[i].file_offset);
	}
	library_destroy(library);
	return is_usable;
}

START_TEST(cut_files)
{
	AUTO_CLOSE int fd = toolchain_assemble("libc.so.6", small_libc);
	off_t size = lseek(fd, 0, SEEK_END);

	ck_assert(use_fully(fd, size));
	while ((size -= 97) > 0) {
		ck_assert_int_eq(ftruncate(fd, size), 0);
		ck_assert_int_eq(kind_of(fd), LIBRARY_NO_LOCKS);
	}
}
END_TEST

START_TEST(file_cut_while_open)
{
	AUTO_CLOSE int fd = toolchain_assemble("libc.so.6", small_libc);
	struct library *library = library_create(fd, "shrinking");
	CLEANUP(plan_clear) struct plan plan = { 0 };

	ck_assert_int_eq(ftruncate(fd, 100), 0);
	ck_assert(!plan_make(&plan, library, LOCK_TYPES_ALL, false));
	library_destroy(library);
}
END_TEST

/* Each byte that is not padding is changed in turn. */
START_TEST(damaged_files)
{
	AUTO_CLOSE int fd = toolchain_assemble("libc.so.6", small_libc);
	off_t size = lseek(fd, 0, SEEK_END);
	size_t usable = 0, refused = 0;
	uint8_t bytes[8];

	for (off_t at = 0; pread(fd, bytes, sizeof(bytes), at & ~7) == sizeof(bytes); at++) {
		uint8_t changed = bytes[at % 8] ^ (_i ? 0xff : 0x04);

		if (!memcmp(bytes, (uint8_t[8]){ 0 }, sizeof(bytes)))
			continue;
		ck_assert_int_eq(pwrite(fd, &changed, 1, at), 1);
		*(use_fully(fd, size) ? &usable : &refused) += 1;
		ck_assert_int_eq(pwrite(fd, &bytes[at % 8], 1, at), 1);
	}
	ck_assert_uint_gt(usable, 100);
	ck_assert_uint_gt(refused, 100);
}
END_TEST

static bool has_file(char *const *list, const char *path)
{
	struct stat wanted, listed;

	for (; *list; list++) {
		if (!stat(path, &wanted) && !stat(*list, &listed) &&
		    wanted.st_ino == listed.st_ino && wanted.st_dev == listed.st_dev)
			return true;
	}
	return false;
}

static const struct {
	const char *argv[4];
	const char *library_path;
	/* What must be found; the first program must be first. */
	const char *programs[2];
	const char *library;
} commands[] = {
	{ { "./plain" }, NULL, { "plain" } },
	{ { "./plain" }, "/nowhere:private", { "plain" }, "private/libc.so.6" },
	{ { "./with path" }, NULL, { "with path" }, "private/libc.so.6" },
	{ { "./musl" }, NULL, { "musl" }, "/lib/ld-musl-x86_64.so.1" },
	{ { "./script" }, NULL, { "script", "musl" }, "/lib/ld-musl-x86_64.so.1" },
	{ { "sh", "-c", "true&&(LD_LIBRARY_PATH='private' ./plain)" },
	  NULL,
	  { "/bin/sh", "plain" },
	  "private/libc.so.6" },
	{ { "no-such-program", "./plain" } },
};

static void make_commands(void)
{
	toolchain_run(
		"mkdir private && : >private/libc.so.6 && echo 'int main() {}' >main.c &&"
		"cc -o plain main.c && musl-gcc -o musl main.c &&"
		"cc -o 'with path' -Wl,-rpath,'$ORIGIN/nowhere:${ORIGIN}/sub/../private' main.c &&"
		"mkdir sub && echo '#! ./musl -x' >script && chmod +x script");
}

START_TEST(files_of_commands)
{
	char folder[] = "/tmp/splat-unit-XXXXXX";
	struct library *libc = library_open_default();
	AUTO_CLOSE int home = open(".", O_PATH);

	ck_assert(mkdtemp(folder) && !chdir(folder));
	make_commands();
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		CLEANUP(command_files_clear) struct command_files files = { 0 };
		const char *const *programs = commands[i].programs;

		setenv("LD_LIBRARY_PATH", commands[i].library_path ?: "", true);
		command_files_find(&files, (char *const *)commands[i].argv);
		ck_assert(has_file(files.libraries, library_path(libc)));
		ck_assert(programs[0] ? has_file((char *[]){ files.programs[0], NULL }, programs[0])
				      : !files.programs[0]);
		ck_assert(!programs[1] || has_file(files.programs, programs[1]));
		ck_assert(commands[i].library ? has_file(files.libraries, commands[i].library)
					      : !has_file(files.libraries, "private/libc.so.6"));
	}
	ck_assert(!fchdir(home));
	toolchain_run("rm -r %s", folder);
	library_destroy(libc);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, kind_of_file, 0, ARRAY_SIZE(kinds));
	tcase_add_test(tests, things_that_are_no_files);
	tcase_add_test(tests, functions_are_the_linkers);
	tcase_add_test(tests, operation_at_an_offset);
	tcase_add_test(tests, cut_files);
	tcase_add_test(tests, file_cut_while_open);
	tcase_add_loop_test(tests, damaged_files, 0, 2);
	tcase_add_test(tests, files_of_commands);
}
