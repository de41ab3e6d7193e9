// SPDX-License-Identifier: GPL-2.0
/*
 * Checks the decoders and the planner for arm64 and ppc64le against objdump, over the whole of the
 * C library that comes with Debian's cross compiler.
 */
#include <string.h>

#include "base/map.h"
#include "base/mem.h"
#include "probe/plan.h"
#include "probe/site.h"
#include "toolchain.h"
#include "unit.h"

/* Each is a list of objdump's mnemonics between spaces. */
static const struct cpu {
	const char *triplet;
	const char *exclusive_loads;
	const char *exclusive_stores;
	const char *calls;
	/* What the kernel refuses to probe. */
	const char *refused;
} cpus[] = {
	{ "aarch64-linux-gnu", " ldxr ldxrb ldxrh ldxp ldaxr ldaxrb ldaxrh ldaxp ",
	  " stxr stxrb stxrh stxp stlxr stlxrb stlxrh stlxp ", " bl blr ",
	  " svc brk msr yield autiasp " },
	{ "powerpc64le-linux-gnu", " lbarx lharx lwarx ldarx lqarx ",
	  " stbcx. sthcx. stwcx. stdcx. stqcx. ", " bl bctrl ", " sc scv trap " },
};

#define INSN_BYTES 4

struct listing {
	const struct cpu *cpu;
	struct library *library;
	struct code *code;
	/* Each instruction's text by its address. */
	struct map texts;
	/* The addresses from each exclusive load to its store. */
	struct map exclusive;
};

static bool is_one_of(const char *text, const char *mnemonics)
{
	char word[32];

	snprintf(word, sizeof(word), " %.*s ", (int)strcspn(text, " \t\n"), text);
	return strstr(mnemonics, word);
}

static void read_listing(struct listing *listing, FILE *lines)
{
	AUTO_FREE char *line = NULL;
	uint64_t load = 0;
	char *text;

	for (size_t size = 0; getline(&line, &size, lines) > 0;) {
		uint64_t address = strtoull(line, &text, 16);

		if (text == line || strncmp(text, ":\t", 2) != 0)
			continue;
		text += 2;
		map_put(&listing->texts, address, 0, mem_strdup(text));
		if (is_one_of(text, listing->cpu->exclusive_loads))
			load = address;
		if (!is_one_of(text, listing->cpu->exclusive_stores))
			continue;
		ck_assert_msg(address - load < 128, "the store at %#lx has no load", address);
		for (uint64_t at = load; at <= address; at += INSN_BYTES)
			map_put(&listing->exclusive, at, 0, listing);
	}
}

static void listing_open(struct listing *listing, const struct cpu *cpu)
{
	AUTO_FREE char *path = mem_printf("/usr/%s/lib/libc.so.6", cpu->triplet);
	AUTO_FREE char *command =
		mem_printf("%s-objdump -dwz --no-show-raw-insn %s", cpu->triplet, path);

	*listing = (struct listing){ cpu, library_open(path) };
	ck_assert_msg(listing->library, "%s is missing: run make deps", path);
	listing->code = code_create(library_image(listing->library));

	FILE *lines = popen(command, "r"); /* NOLINT(cert-env33-c): the test's own command */

	read_listing(listing, lines);
	ck_assert_int_eq(pclose(lines), 0);
	ck_assert_uint_gt(listing->texts.count, 200000);
	ck_assert_uint_gt(listing->exclusive.count, 50);
}

static void listing_close(struct listing *listing)
{
	map_clear(&listing->texts, free);
	map_clear(&listing->exclusive, NULL);
	code_destroy(listing->code);
	library_destroy(listing->library);
}

/* Check logs every assertion that passes, which is too slow for a million of them. */
#define require(condition, ...)                    \
	do {                                       \
		if (!(condition))                  \
			ck_abort_msg(__VA_ARGS__); \
	} while (0)

/* A direct branch ends with "TARGET <NAME>". So do arm64's instructions that take an address. */
static uint64_t target_of(const char *text)
{
	const char *name = strstr(text, " <");

	if (!name || !strchr("bct", text[0]))
		return 0;
	while (!strchr(" \t,", name[-1]))
		name--;
	return strtoull(name, NULL, 16);
}

/* POWER's kernel loses what an emulated instruction writes to r14 and above. */
static bool writes_kept_register(const char *text)
{
	const char *first = text + strcspn(text, " ");

	first += strspn(first, " ");
	return first[0] == 'r' && strtoul(first + 1, NULL, 10) >= 14 && !strchr("ct", text[0]) &&
	       strncmp(text, "st", 2) != 0 && strncmp(text, "mt", 2) != 0;
}

static void check_instruction(const struct listing *listing, uint64_t address, const char *text)
{
	struct insn insn;

	require(code_decode(listing->code, address, &insn), "%#lx: not decoded: %s", address, text);
	require(!strncmp(text, "bcl ", 4) || insn.target == target_of(text),
		"%#lx: wrong target: %s", address, text);
	require(!is_one_of(text, listing->cpu->calls) || insn.flow == FLOW_CALL,
		"%#lx: not seen as a call: %s", address, text);
	require(!is_one_of(text, listing->cpu->refused) || !insn.is_probeable,
		"%#lx: the kernel would refuse %s", address, text);
	require(!writes_kept_register(text) || !insn.is_probeable,
		"%#lx: a probe would lose the result of %s", address, text);
	require(!map_get(&listing->exclusive, address, 0) || !code_can_probe(listing->code, &insn),
		"%#lx: a probe would break an exclusive sequence: %s", address, text);
}

static void check_call_site(void *context, const struct image_symbol *symbol)
{
	const struct listing *listing = context;
	CLEANUP(walk_clear) struct walk walk = { 0 };
	struct probe_context found;
	uint64_t site;

	code_walk(listing->code, symbol->entry, &walk);
	if (site_for_call(listing->code, &walk, 1, &site))
		return;
	require(!map_get(&listing->exclusive, site, 0), "%s: its site is exclusive", symbol->name);
	site_move_into_frame(listing->code, &walk, 1, &site, &found);
	require(!map_get(&listing->exclusive, site, 0), "%s: it moved into one", symbol->name);
	for (size_t i = 0; i < walk.exits.count; i++) {
		const char *text = map_get(&listing->texts, walk.exits.items[i], 0);

		require(text && is_one_of(text, " ret blr "), "%s: an exit is no return",
			symbol->name);
	}
}

/* The probes in a mutex's own paths are the ones that come closest to its atomic operations. */
static void check_plan(const struct listing *listing, enum exit_probes exit_probes)
{
	CLEANUP(plan_clear) struct plan plan = { 0 };
	size_t tries = 0;

	ck_assert(plan_make(&plan, listing->library, LOCK_TYPES_ALL, exit_probes));
	ck_assert(!plan.is_mutex_dear && !plan.fallbacks);
	for (const struct probe_site *site = plan.sites; site < plan.sites + plan.count; site++) {
		uint64_t address =
			image_address(library_image(listing->library), site->file_offset);
		const char *text = map_get(&listing->texts, address, 0);

		ck_assert_msg(text && !map_get(&listing->exclusive, address, 0), "%#lx", address);
		if (site->op != OP_MUTEX_LOCK || site->role != ROLE_SPIN_TRY ||
		    site->context.has_arg)
			continue;
		ck_assert_msg(is_one_of(text, " cbz cbnz beq bne "), "a try at %s", text);
		tries++;
	}
	/* For a normal, a recursive and an adaptive mutex. */
	ck_assert_uint_eq(tries, 3);
}

START_TEST(whole_libc)
{
	CLEANUP(listing_close) struct listing listing = { 0 };

	listing_open(&listing, &cpus[_i]);
	map_for_each(slot, &listing.texts) {
		/* The others are data, such as the tables of switch statements. */
		if (*(const char *)slot->value != '.')
			check_instruction(&listing, slot->a, slot->value);
	}
	image_visit_symbols(library_image(listing.library), check_call_site, &listing);
	check_plan(&listing, EXIT_PROBES_ONLY);
	check_plan(&listing, EXIT_PROBES_FEWEST);
}
END_TEST

/* No C library has these. The marks say where a probe is safe and where it is not. */
static const struct {
	const struct cpu *cpu;
	const char *body;
} sequences[] = {
	{ &cpus[0], "safe0: nop; 1: ldaxr w1, [x0]; unsafe0: b 3f; 2: stxr w2, w1, [x0];"
		    "safe1: cbnz w2, 1b; ret; 3: unsafe1: add w1, w1, 1; b 2b" },
	{ &cpus[1], "safe0: nop; 1: lwarx 9, 0, 3; unsafe0: b 3f; 2: stwcx. 9, 0, 3;"
		    "safe1: bne 1b; blr; 3: unsafe1: addi 9, 9, 1; b 2b" },
};

START_TEST(sequence_out_of_line)
{
	static const char *const marks[] = { "safe0", "safe1", "unsafe0", "unsafe1" };
	AUTO_FREE char *compiler =
		mem_printf("%s-gcc -shared -nostdlib -x assembler", sequences[_i].cpu->triplet);
	AUTO_FREE char *source = mem_printf(
		".irp name, safe0, safe1, unsafe0, unsafe1\n.globl \\name; .type \\name, @function\n"
		".endr\n%s\n",
		sequences[_i].body);
	AUTO_CLOSE int fd = toolchain_build(compiler, source);
	struct image *image = image_create(fd);
	struct code *code = code_create(image);
	struct insn insn;

	for (size_t i = 0; i < ARRAY_SIZE(marks); i++) {
		ck_assert(code_decode(code, toolchain_address(image, marks[i]), &insn));
		ck_assert_msg(code_can_probe(code, &insn) == (marks[i][0] == 's'), "%s", marks[i]);
	}
	code_destroy(code);
	image_destroy(image);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, whole_libc, 0, ARRAY_SIZE(cpus));
	tcase_add_loop_test(tests, sequence_out_of_line, 0, ARRAY_SIZE(sequences));
}
