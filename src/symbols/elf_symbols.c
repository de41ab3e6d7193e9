// SPDX-License-Identifier: GPL-2.0
#include "symbols/elf_symbols.h"

#include <limits.h>

#define VERSION_HIDDEN 0x8000

Elf_Scn *elf_section_of_type(Elf *elf, GElf_Word type, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (gelf_getshdr(section, header) && header->sh_type == type)
			return section;
	}
	return NULL;
}

static Elf_Data *data_of_type(Elf *elf, GElf_Word type, GElf_Shdr *header)
{
	return elf_getdata(elf_section_of_type(elf, type, header), NULL);
}

bool elf_visit_symbols(Elf *elf, GElf_Word table, elf_symbol_visitor *visit, void *context)
{
	GElf_Shdr header;
	Elf_Data *versions =
		table == SHT_DYNSYM ? data_of_type(elf, SHT_GNU_versym, &header) : NULL;
	Elf_Data *symbols = data_of_type(elf, table, &header);
	struct elf_symbol symbol;

	for (int i = 0; i < INT_MAX && gelf_getsym(symbols, i, &symbol.entry); i++) {
		GElf_Versym version = 0;

		if (symbol.entry.st_shndx == SHN_UNDEF)
			continue;
		gelf_getversym(versions, i, &version);
		symbol.is_hidden = version & VERSION_HIDDEN;
		symbol.name = elf_strptr(elf, header.sh_link, symbol.entry.st_name);
		if (symbol.name && *symbol.name)
			visit(context, &symbol);
	}
	return symbols;
}

static const char *dynamic_name(Elf *elf, uint64_t index)
{
	GElf_Shdr header = { 0 };
	Elf_Data *symbols = data_of_type(elf, SHT_DYNSYM, &header);
	GElf_Sym entry;

	if (!index || index > INT_MAX || !gelf_getsym(symbols, (int)index, &entry))
		return NULL;
	return elf_strptr(elf, header.sh_link, entry.st_name);
}

const char *elf_import_at(Elf *elf, uint64_t slot)
{
	GElf_Shdr header;
	GElf_Rela entry;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA)
			continue;

		Elf_Data *data = elf_getdata(section, NULL);

		for (int i = 0; i < INT_MAX && gelf_getrela(data, i, &entry); i++) {
			if (entry.r_offset == slot)
				return dynamic_name(elf, GELF_R_SYM(entry.r_info));
		}
	}
	return NULL;
}
