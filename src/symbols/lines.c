// SPDX-License-Identifier: GPL-2.0
#include "symbols/lines.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <string.h>

#include "base/mem.h"
#include "symbols/demangle.h"
#include "symbols/variables.h"
#include "symbols/wrappers.h"

#define MAX_WRAPPER_RANGES 16
#define LINE_SECTIONS " info abbrev line line_str str str_offsets addr ranges rnglists "

/* The entries that have code, by address range. */
struct spans {
	struct span {
		Dwarf_Addr start, end;
		Dwarf_Die die;
		struct spans *functions; /* of a compilation unit, once needed */
	} * items;
	size_t count;
};

struct lines {
	Elf *elf, *common_elf;
	Dwarf *dwarf, *common;
	/* Not from .debug_aranges, which clang does not write. */
	struct spans units;
	struct variables variables;
};

static bool is_unwanted(const char *section, const char *wanted)
{
	const char *kind = section ? strstr(section, "debug_") : NULL;
	char word[32];

	if (!kind)
		return false;
	snprintf(word, sizeof(word), " %s ", kind + strlen("debug_"));
	return !strstr(wanted, word);
}

Dwarf *lines_open_sections(Elf *elf, const char *wanted)
{
	size_t strings;
	GElf_Shdr header;

	if (!elf || elf_getshdrstrndx(elf, &strings))
		return NULL;
	/* libdw reads and inflates every section that has contents. This changes only our copy. */
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (gelf_getshdr(section, &header) &&
		    is_unwanted(elf_strptr(elf, strings, header.sh_name), wanted)) {
			header.sh_type = SHT_NOBITS;
			gelf_update_shdr(section, &header);
		}
	}

	Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);

	elf_cntl(elf, ELF_C_FDDONE);
	return dwarf;
}

static void add_spans(struct spans *spans, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		/* The linker moves the functions that it discards to 0 or 1. */
		if (start <= 1)
			continue;
		spans->items = mem_grow(spans->items, spans->count, sizeof(*spans->items));
		spans->items[spans->count++] = (struct span){ start, end, *die, NULL };
	}
}

static struct span *find_span(const struct spans *spans, uint64_t pc)
{
	for (size_t i = 0; i < spans->count; i++) {
		if (pc >= spans->items[i].start && pc < spans->items[i].end)
			return &spans->items[i];
	}
	return NULL;
}

/* Left to itself, libdw would open and map whatever path the file names. */
static bool attach_common(struct lines *lines, const struct debug_search *search)
{
	const char *name;
	const void *bytes;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(lines->dwarf, &name, &bytes);

	if (size <= 0)
		return !size;

	struct build_id id = files_make_build_id(bytes, (size_t)size);
	AUTO_CLOSE int fd = debug_file_open_by_id(search, name, &id);

	lines->common_elf = files_elf(fd);
	lines->common = lines_open_sections(lines->common_elf, LINE_SECTIONS);
	if (!lines->common || files_section(lines->common_elf, ".gnu_debugaltlink"))
		return false;
	dwarf_setalt(lines->dwarf, lines->common);
	return true;
}

struct lines *lines_create(int fd, const struct debug_search *search)
{
	struct lines *lines = mem_alloc(1, sizeof(*lines));
	Dwarf_Die unit;

	lines->elf = files_elf(fd);
	lines->dwarf = lines_open_sections(lines->elf, LINE_SECTIONS);
	if (lines->dwarf && attach_common(lines, search)) {
		for (Dwarf_CU *at = NULL;
		     !dwarf_get_units(lines->dwarf, at, &at, NULL, NULL, &unit, NULL);) {
			if (unit.addr)
				add_spans(&lines->units, &unit);
		}
	}
	lines->variables.dwarf = lines->dwarf;
	if (lines->units.count)
		return lines;
	lines_destroy(lines);
	return NULL;
}

void lines_destroy(struct lines *lines)
{
	if (!lines)
		return;
	for (size_t i = 0; i < lines->units.count; i++) {
		if (lines->units.items[i].functions)
			free(lines->units.items[i].functions->items);
		free(lines->units.items[i].functions);
	}
	free(lines->units.items);
	variables_clear(&lines->variables);
	dwarf_end(lines->dwarf);
	dwarf_end(lines->common);
	elf_end(lines->elf);
	elf_end(lines->common_elf);
	free(lines);
}

char *lines_variable_path(struct lines *lines, uint64_t start, uint64_t offset)
{
	return variables_path(lines ? &lines->variables : NULL, start, offset);
}

void lines_walk(const Dwarf_Die *unit, bool (*visit)(void *context, Dwarf_Die *die), void *context)
{
	Dwarf_Die path[LINES_MAX_NESTING] = { *unit };
	size_t depth = 0;

	do {
		if (visit(context, &path[depth]) && depth + 1 < LINES_MAX_NESTING &&
		    !dwarf_child(&path[depth], &path[depth + 1])) {
			depth++;
			continue;
		}
		while (depth && dwarf_siblingof(&path[depth], &path[depth]))
			depth--;
	} while (depth);
}

/* Functions lie at any depth: in namespaces, in classes, and lambdas in other functions. */
static bool add_function(void *functions, Dwarf_Die *die)
{
	if (dwarf_tag(die) == DW_TAG_subprogram)
		add_spans(functions, die);
	return true;
}

static bool enter_scope_at(Dwarf_Die *scope, uint64_t pc)
{
	Dwarf_Die child;

	for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child)) {
		if (dwarf_haspc(&child, pc) > 0) {
			*scope = child;
			return true;
		}
	}
	return false;
}

/* The function at `pc` and those inlined into it there, outermost first. */
static size_t list_calls(struct span *unit, uint64_t pc, Dwarf_Die *calls)
{
	if (!unit->functions) {
		unit->functions = mem_alloc(1, sizeof(*unit->functions));
		lines_walk(&unit->die, add_function, unit->functions);
	}

	const struct span *function = find_span(unit->functions, pc);
	size_t count = 0;

	if (!function)
		return 0;

	Dwarf_Die scope = function->die;

	calls[count++] = scope;
	while (count < LINES_MAX_NESTING && enter_scope_at(&scope, pc)) {
		if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
			calls[count++] = scope;
	}
	return count;
}

static Dwarf_Die declaration_of(Dwarf_Die die)
{
	Dwarf_Attribute link;

	for (int i = 0; i < LINES_MAX_NESTING; i++) {
		if (!dwarf_attr(&die, DW_AT_abstract_origin, &link) &&
		    !dwarf_attr(&die, DW_AT_specification, &link))
			break;
		if (!dwarf_formref_die(&link, &die))
			break;
	}
	return die;
}

/* Entries are stored depth first, so the last child that is not past `target` leads to it. */
static bool enter_scope_of(Dwarf_Die *scope, Dwarf_Off target)
{
	Dwarf_Die child;
	bool found = false;

	for (int end = dwarf_child(scope, &child); !end && dwarf_dieoffset(&child) <= target;
	     end = dwarf_siblingof(&child, &child)) {
		*scope = child;
		found = true;
	}
	return found && dwarf_dieoffset(scope) != target;
}

/*
 * Writes the scopes around `die`, as in "shop::Till::". If one is a function that is declared
 * elsewhere, begins with that, moves `die` to its declaration and returns true: there are more.
 */
static bool write_scopes(Dwarf_Die *die, char *text, size_t size)
{
	Dwarf_Off target = dwarf_dieoffset(die);
	Dwarf_Die scope;
	bool has_unit = dwarf_diecu(die, &scope, NULL, NULL), has_more = false;

	*text = '\0';
	while (has_unit && enter_scope_of(&scope, target)) {
		const char *name = dwarf_diename(&scope);
		Dwarf_Die declaration = declaration_of(scope);
		int tag = dwarf_tag(&scope);
		size_t length = strlen(text);

		if (declaration.addr != scope.addr) {
			*die = declaration;
			has_more = true;
			length = 0;
		}
		if (!name && (tag == DW_TAG_structure_type || tag == DW_TAG_class_type))
			name = "{lambda}";
		if (name)
			snprintf(text + length, size - length, "%s::", name);
	}
	return has_more;
}

/* GCC gives no mangled name to what cannot be linked to, such as a template used with a lambda. */
static char *qualified_name(Dwarf_Die *function, const char *own_name)
{
	Dwarf_Die die = declaration_of(*function);
	char *name = mem_strdup(own_name), scopes[1024];
	bool has_more = true;

	for (int i = 0; i < LINES_MAX_NESTING && has_more; i++) {
		AUTO_FREE char *inner = name;

		has_more = write_scopes(&die, scopes, sizeof(scopes));
		name = mem_printf("%s%s", scopes, inner);
	}
	demangle_tidy(name);
	return name;
}

static const char *function_name(struct names *names, Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	const char *name = dwarf_diename(function);
	const char *symbol =
		dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
	AUTO_FREE char *readable = NULL;

	/* In C the linkage name is an alias for the linker, such as glibc's __GI_write. */
	if (symbol && (!strncmp(symbol, "_Z", 2) || !strncmp(symbol, "_R", 2)))
		readable = demangle_symbol(symbol);
	else if (name)
		readable = qualified_name(function, name);
	return names_intern(names, readable);
}

static void set_call_site(struct frame *caller, struct names *names, Dwarf_Die *unit,
			  Dwarf_Die *call)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word value;

	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &value) ||
	    dwarf_getsrcfiles(unit, &files, NULL))
		return;
	caller->file = names_intern(names, dwarf_filesrc(files, value, NULL, NULL));
	if (!dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &value))
		caller->line = (uint32_t)value;
}

static bool is_inlined_wrapper(struct object *object, const char *name, Dwarf_Die *call)
{
	struct code_range ranges[MAX_WRAPPER_RANGES];
	Dwarf_Addr base, start, end;
	size_t count = 0;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(call, at, &base, &start, &end)) > 0;) {
		if (count == ARRAY_SIZE(ranges))
			return false;
		if (start < end)
			ranges[count++] = (struct code_range){ start, end };
	}
	return wrappers_is_inlined(object, name, ranges, count);
}

size_t lines_describe(struct lines *lines, struct object *object, uint64_t pc, struct frame *frames)
{
	struct names *names = object->objects->names;
	struct span *unit = find_span(&lines->units, pc);
	Dwarf_Die calls[LINES_MAX_NESTING];
	int number;

	if (!unit)
		return 1;

	size_t depth = list_calls(unit, pc, calls), count = MIN(depth, NAMES_MAX_FRAMES);
	Dwarf_Line *line = dwarf_getsrc_die(&unit->die, pc);

	if (line && !dwarf_lineno(line, &number)) {
		frames->file = names_intern(names, dwarf_linesrc(line, NULL, NULL));
		frames->line = (uint32_t)number;
	}
	for (size_t i = 0; i < count; i++) {
		/* Of too many, the last frame is still the real function. */
		size_t level = i + 1 < count ? depth - 1 - i : 0;

		frames[i].function = function_name(names, &calls[level]);
		frames[i].inlined = level;
		frames[i].is_wrapper =
			level && !object->has_c_library_name &&
			is_inlined_wrapper(object, frames[i].function, &calls[level]);
		if (i)
			set_call_site(&frames[i], names, &unit->die, &calls[level + 1]);
	}
	return MAX(count, 1);
}
