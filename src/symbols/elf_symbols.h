/* SPDX-License-Identifier: GPL-2.0 */
/* Reads an ELF file's symbol tables. The file is untrusted. Names live as long as the Elf does. */
#pragma once

#include <gelf.h>

#include "base/base.h"

struct elf_symbol {
	GElf_Sym entry;
	const char *name;
	/* In .dynsym, a version that only old programs get. */
	bool is_hidden;
};

typedef void elf_symbol_visitor(void *context, const struct elf_symbol *symbol);

/* The first section of a type, or NULL. */
Elf_Scn *elf_section_of_type(Elf *elf, GElf_Word type, GElf_Shdr *header);
/* Visits what SHT_SYMTAB or SHT_DYNSYM defines and names. False if the file has no such table. */
bool elf_visit_symbols(Elf *elf, GElf_Word table, elf_symbol_visitor *visit, void *context);
/* The symbol whose address the dynamic linker stores at `slot`, or NULL. */
const char *elf_import_at(Elf *elf, uint64_t slot);
