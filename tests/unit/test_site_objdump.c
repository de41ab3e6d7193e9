// SPDX-License-Identifier: GPL-2.0
/*
 * Runs the site chooser and the exit finder over every function of real files, and checks each
 * answer against objdump, whose decoder has nothing in common with capstone.
 */
#include <fcntl.h>
#include <string.h>

#include "base/map.h"
#include "base/mem.h"
#include "probe/site.h"
#include "toolchain.h"
#include "unit.h"

static const char static_program[] = "#include <pthread.h>\n"
				     "#include <semaphore.h>\n"
				     "void *used[] = { pthread_mutex_timedlock, pthread_cond_wait,"
				     "pthread_rwlock_timedwrlock, pthread_spin_lock, sem_wait };\n"
				     "int main(int count, char **words) { return !used[count]; }\n";

static const struct {
	const char *library;
	const char *compiler;
} files[] = {
	{ "libc.so.6" },
	{ "libm.so.6" },
	{ "libstdc++.so.6" },
	{ NULL, "cc -O2 -static -fcf-protection=full -x c" },
};

struct survey {
	struct image *image;
	struct code *code;
	/* From objdump: each instruction's text by its address, and the targets of branches. */
	struct map texts;
	struct map targets;
	struct map done;
	size_t moved_sites, exits, doubts;
};

static bool starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

/* A line is "  ADDRESS:\tMNEMONIC OPERANDS", and a direct branch has "TARGET <NAME>" last. */
static void read_line(struct survey *survey, const char *line)
{
	char *text;
	uint64_t address = strtoull(line, &text, 16);

	if (text == line || !starts_with(text, ":\t"))
		return;
	map_put(&survey->texts, address, 0, mem_strdup(text + 2));

	const char *name = strstr(text, " <");

	if (!name || strchr(text, '#'))
		return;
	while (name[-1] != ' ')
		name--;
	map_put(&survey->targets, strtoull(name, NULL, 16), 0, survey);
}

static void read_listing(struct survey *survey, int fd)
{
	AUTO_FREE char *command = mem_printf("objdump -dwz --no-show-raw-insn /dev/fd/%d", fd);
	FILE *listing = popen(command, "r"); /* NOLINT(cert-env33-c): the test's own command */
	AUTO_FREE char *line = NULL;

	ck_assert_ptr_nonnull(listing);
	for (size_t size = 0; getline(&line, &size, listing) > 0;)
		read_line(survey, line);
	ck_assert_int_eq(pclose(listing), 0);
}

/* Check logs every assertion that passes, which is too slow for a million of them. */
#define require(condition, ...)                    \
	do {                                       \
		if (!(condition))                  \
			ck_abort_msg(__VA_ARGS__); \
	} while (0)

static const char *text_at(const struct survey *survey, const char *name, uint64_t address)
{
	const char *text = map_get(&survey->texts, address, 0);

	require(text, "%s: no instruction starts at %#lx", name, address);
	return text;
}

static bool is_return(const char *text)
{
	return starts_with(text, "ret") || starts_with(text, "repz ret");
}

static bool is_jump_or_push(const char *text)
{
	return text[0] == 'j' || starts_with(text, "push") || !strcmp(text, "nop\n");
}

/* In objdump's syntax what is written comes last. */
static bool keeps_state(const char *text)
{
	static const char *const kept[] = { "%rdi", "%edi", "%di", "%rsp", "%esp", "%rbp", "%ebp" };
	const char *comma = memrchr(text, ',', strcspn(text, "#"));

	if (starts_with(text, "cmp") || starts_with(text, "test") || strstr(text, "nop") ||
	    starts_with(text, "endbr64"))
		return true;

	const char *written = comma ? comma + 1 : strchr(text, '%');

	for (size_t i = 0; written && i < ARRAY_SIZE(kept); i++) {
		if (starts_with(written, kept[i]))
			return false;
	}
	return written && written[0] == '%' && !strpbrk(written, ":)");
}

static void check_moved_site(const struct survey *survey, const char *name, uint64_t entry,
			     uint64_t site)
{
	require(is_jump_or_push(text_at(survey, name, site)), "%s: %#lx is stepped", name, site);
	for (uint64_t address = entry; address < site; address++) {
		const char *text = map_get(&survey->texts, address, 0);

		require(!text || (keeps_state(text) && !is_jump_or_push(text)), "%s skips %s", name,
			text);
		require(!map_get(&survey->targets, address + 1, 0), "%s: a branch leads to %#lx",
			name, address + 1);
	}
}

/* Elsewhere, a function may have returns that only a caught exception or a longjmp leads to. */
static void check_no_exit_is_missed(const struct survey *survey, const struct image_symbol *symbol,
				    const struct walk *walk)
{
	static const char *const families[] = { "pthread_mutex_",   "pthread_rwlock_",
						"pthread_spin_",    "pthread_cond_",
						"pthread_barrier_", "sem_" };
	bool is_lock_function = false;

	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		is_lock_function |= starts_with(symbol->name, families[i]);
	if (!is_lock_function || !symbol->is_default || !strcmp(symbol->name, "sem_open"))
		return;
	for (uint64_t address = symbol->extent.start; address < symbol->extent.end; address++) {
		const char *text = map_get(&survey->texts, address, 0);

		require(!text || !is_return(text) || addresses_have(&walk->exits, address),
			"%s: missed the return at %#lx", symbol->name, address);
	}
}

static void check_exits(struct survey *survey, const char *name, const struct walk *walk)
{
	survey->doubts += !!walk->doubt;
	for (size_t i = 0; !walk->doubt && i < walk->targets.count; i++) {
		const char *before = map_get(&survey->texts, walk->targets.items[i] - 1, 0);

		/* glibc jumps past a lock prefix while a program has only one thread. */
		if (!before || !starts_with(before, "lock"))
			text_at(survey, name, walk->targets.items[i]);
	}
	for (size_t i = 0; !walk->doubt && i < walk->exits.count; i++, survey->exits++)
		require(is_return(text_at(survey, name, walk->exits.items[i])),
			"%s: no return at %#lx", name, walk->exits.items[i]);
}

static void check_function(void *context, const struct image_symbol *symbol)
{
	struct survey *survey = context;
	uint64_t entry = symbol->extent.start, site;
	CLEANUP(walk_clear) struct walk walk = { 0 };

	code_walk(survey->code, entry, &walk);
	check_no_exit_is_missed(survey, symbol, &walk);
	if (map_get(&survey->done, entry, 0))
		return;
	map_put(&survey->done, entry, 0, survey);
	check_exits(survey, symbol->name, &walk);
	if (site_for_call(survey->code, &walk, 1, &site))
		return;
	require(!starts_with(text_at(survey, symbol->name, site), "lock"), "%s: refused site",
		symbol->name);
	if (site != entry) {
		check_moved_site(survey, symbol->name, entry, site);
		survey->moved_sites++;
	}
}

static int open_library(const char *name)
{
	AUTO_FREE char *path = mem_printf("/usr/lib/x86_64-linux-gnu/%s", name);
	AUTO_FREE char *other_path = mem_printf("/usr/lib64/%s", name);

	return open(access(path, R_OK) ? other_path : path, O_RDONLY);
}

START_TEST(every_function)
{
	AUTO_CLOSE int fd = files[_i].library ? open_library(files[_i].library)
					      : toolchain_build(files[_i].compiler, static_program);
	struct survey survey = { image_create(fd) };

	ck_assert_ptr_nonnull(survey.image);
	survey.code = code_create(survey.image);
	read_listing(&survey, fd);
	image_visit_symbols(survey.image, check_function, &survey);
	printf("%s: %zu functions, %zu sites past the entry, %zu exits, %zu in doubt\n",
	       files[_i].library ?: "static program", survey.done.count, survey.moved_sites,
	       survey.exits, survey.doubts);
	ck_assert_uint_gt(survey.done.count, 300);
	ck_assert_uint_gt(survey.moved_sites, 10);
	ck_assert_uint_gt(survey.exits, 200);
	map_clear(&survey.texts, free);
	map_clear(&survey.targets, NULL);
	map_clear(&survey.done, NULL);
	code_destroy(survey.code);
	image_destroy(survey.image);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, every_function, 0, ARRAY_SIZE(files));
}
