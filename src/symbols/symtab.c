// SPDX-License-Identifier: GPL-2.0
#include "symbols/symtab.h"

#include <limits.h>
#include <string.h>

#include "base/mem.h"
#include "locks/definitions.h"
#include "symbols/demangle.h"
#include "symbols/files.h"
#include "symbols/roles.h"

/* How far back to look for a symbol that has others inside it. */
#define MAX_NESTED 8

static Elf_Scn *section_of_type(Elf *elf, GElf_Word type, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (gelf_getshdr(section, header) && header->sh_type == type)
			return section;
	}
	return NULL;
}

static bool has_extent(const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);

	return (type == STT_FUNC || type == STT_OBJECT || type == STT_GNU_IFUNC) &&
	       symbol->st_size && symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS;
}

static void read_symbols(struct symtab *symtab, Elf_Data *symbols, const Elf_Data *strings)
{
	GElf_Sym entry;

	symtab->strings = mem_alloc(strings->d_size + 1, 1);
	memcpy(symtab->strings, strings->d_buf, strings->d_size);
	for (int i = 0; i < INT_MAX && gelf_getsym(symbols, i, &entry); i++) {
		if (!has_extent(&entry) || entry.st_name >= strings->d_size ||
		    !symtab->strings[entry.st_name])
			continue;

		struct symbol symbol = {
			.start = entry.st_value,
			.name = symtab->strings + entry.st_name,
			.size = (uint32_t)MIN(entry.st_size, UINT32_MAX),
			.is_global = GELF_ST_BIND(entry.st_info) == STB_GLOBAL,
		};

		symtab->has_c_library |= !strcmp(symbol.name, "__libc_start_main");
		symtab->symbols = mem_grow(symtab->symbols, symtab->count, sizeof(symbol));
		symtab->symbols[symtab->count++] = symbol;
	}
}

/* Of several names for an address, the one that a programmer would write has the lowest. */
static size_t obscurity(const struct symbol *symbol)
{
	const char *version = strchr(symbol->name, '@');
	size_t is_obsolete = version && version[1] != '@';

	return is_obsolete << 24 | strspn(symbol->name, "_") << 16 | strcspn(symbol->name, "@");
}

static int compare_symbols(const void *a, const void *b)
{
	const struct symbol *left = a, *right = b;

	if (left->start != right->start)
		return left->start < right->start ? -1 : 1;
	if (left->size != right->size)
		return left->size > right->size ? -1 : 1;
	if (obscurity(left) != obscurity(right))
		return obscurity(left) < obscurity(right) ? -1 : 1;
	return strcmp(right->name, left->name);
}

static void sort_without_aliases(struct symtab *symtab)
{
	struct symbol *symbols = symtab->symbols;
	size_t kept = 1;

	qsort(symbols, symtab->count, sizeof(*symbols), compare_symbols);
	for (size_t i = 1; i < symtab->count; i++) {
		if (symbols[i].start != symbols[kept - 1].start)
			symbols[kept++] = symbols[i];
	}
	symtab->symbols = mem_resize(symbols, kept, sizeof(*symbols));
	symtab->count = kept;
}

struct symtab *symtab_create(int fd)
{
	struct symtab *symtab = mem_alloc(1, sizeof(*symtab));
	AUTO_ELF Elf *elf = files_elf(fd);
	GElf_Shdr header;
	Elf_Scn *section = section_of_type(elf, SHT_SYMTAB, &header);

	symtab->is_full = section;
	if (!section)
		section = section_of_type(elf, SHT_DYNSYM, &header);
	if (!section)
		return symtab;

	Elf_Data *symbols = elf_getdata(section, NULL);
	Elf_Data *strings = elf_getdata(elf_getscn(elf, header.sh_link), NULL);

	if (symbols && strings && strings->d_buf)
		read_symbols(symtab, symbols, strings);
	if (symtab->count)
		sort_without_aliases(symtab);
	return symtab;
}

void symtab_destroy(struct symtab *symtab)
{
	if (!symtab)
		return;
	free(symtab->symbols);
	free(symtab->strings);
	free(symtab);
}

struct symbol *symtab_find(const struct symtab *symtab, uint64_t address)
{
	size_t low = 0, high = symtab->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (symtab->symbols[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t back = 1; back <= MIN(low, MAX_NESTED); back++) {
		struct symbol *symbol = &symtab->symbols[low - back];

		if (address - symbol->start < symbol->size)
			return symbol;
	}
	return NULL;
}

unsigned int symtab_roles(const struct symtab *symtab, struct symbol *symbol)
{
	if (symbol->roles)
		return symbol->roles;

	AUTO_FREE char *name = demangle_symbol(symbol->name);

	symbol->roles = ROLE_KNOWN;
	if (symtab->has_c_library && roles_is_c_library(name))
		symbol->roles |= ROLE_C_LIBRARY;
	if (roles_is_start(name, symtab->has_c_library))
		symbol->roles |= ROLE_START;
	if (!strcmp(name, "main"))
		symbol->roles |= ROLE_MAIN;
	return symbol->roles;
}

/* An inline C++ function that was compiled on its own is weak or local. "17h" starts Rust's hash.
 */
static bool may_be_inline_wrapper(const struct symbol *symbol)
{
	return !symbol->is_global && !strncmp(symbol->name, "_Z", 2) &&
	       strstr(symbol->name, "lock") && !strstr(symbol->name, "17h");
}

bool spaces_file_has_wrappers(int fd)
{
	struct symtab *symtab = symtab_create(fd);
	bool found = false;

	for (size_t i = 0; i < symtab->count && !found; i++) {
		if (!may_be_inline_wrapper(&symtab->symbols[i]))
			continue;

		AUTO_FREE char *name = demangle_symbol(symtab->symbols[i].name);

		found = definitions_find(NULL, DEFINED_WRAPPERS, name, NULL);
	}
	symtab_destroy(symtab);
	return found;
}
