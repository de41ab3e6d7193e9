// SPDX-License-Identifier: GPL-2.0
#include "symbols/symtab.h"

#include <string.h>

#include "base/mem.h"
#include "locks/roles.h"
#include "symbols/demangle.h"
#include "symbols/elf_symbols.h"
#include "symbols/files.h"

/* How far back to look for a symbol that has others inside it. */
#define MAX_NESTED 8

struct symtab_reader {
	struct symtab *symtab;
	size_t string_bytes;
};

static void add_symbol(void *context, const struct elf_symbol *found)
{
	struct symtab_reader *reader = context;
	struct symtab *symtab = reader->symtab;
	const GElf_Sym *entry = &found->entry;
	int type = GELF_ST_TYPE(entry->st_info);

	if ((type != STT_FUNC && type != STT_OBJECT && type != STT_GNU_IFUNC) || !entry->st_size ||
	    entry->st_shndx == SHN_ABS || entry->st_name >= reader->string_bytes)
		return;
	symtab->has_c_library |= !strcmp(found->name, "__libc_start_main");
	symtab->symbols = mem_grow(symtab->symbols, symtab->count, sizeof(struct symbol));
	symtab->symbols[symtab->count++] = (struct symbol){
		.start = entry->st_value,
		.name = symtab->strings + entry->st_name,
		.size = (uint32_t)MIN(entry->st_size, UINT32_MAX),
		.is_global = GELF_ST_BIND(entry->st_info) == STB_GLOBAL,
	};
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
	Elf_Scn *section = elf_section_of_type(elf, SHT_SYMTAB, &header);

	symtab->is_full = section;
	if (!section)
		section = elf_section_of_type(elf, SHT_DYNSYM, &header);
	if (!section)
		return symtab;

	/* The names outlive the file. */
	const Elf_Data *strings = elf_getdata(elf_getscn(elf, header.sh_link), NULL);

	if (!strings || !strings->d_buf)
		return symtab;
	symtab->strings = mem_alloc(strings->d_size + 1, 1);
	memcpy(symtab->strings, strings->d_buf, strings->d_size);
	elf_visit_symbols(elf, header.sh_type, add_symbol,
			  &(struct symtab_reader){ symtab, strings->d_size });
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
