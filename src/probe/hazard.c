// SPDX-License-Identifier: GPL-2.0
#include "probe/hazard.h"

#include <gelf.h>
#include <string.h>

static bool is_hazard(const char *name)
{
	static const char *const functions[] = {
		"sigaltstack", "swapcontext", "setcontext", "backtrace", "pthread_setcanceltype",
	};

	for (size_t i = 0; name && i < ARRAY_SIZE(functions); i++) {
		if (!strcmp(name, functions[i]))
			return true;
	}
	return false;
}

static bool table_has_hazard(Elf *elf, Elf_Scn *table, const GElf_Shdr *header)
{
	Elf_Data *data = elf_getdata(table, NULL);
	GElf_Sym symbol;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		if ((header->sh_type == SHT_SYMTAB || symbol.st_shndx == SHN_UNDEF) &&
		    is_hazard(elf_strptr(elf, header->sh_link, symbol.st_name)))
			return true;
	}
	return false;
}

bool hazard_in_file(int fd, bool is_program)
{
	elf_version(EV_CURRENT);

	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	bool found = false;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; !found && (section = elf_nextscn(elf, section));) {
		if (gelf_getshdr(section, &header) &&
		    (header.sh_type == SHT_DYNSYM || (header.sh_type == SHT_SYMTAB && is_program)))
			found = table_has_hazard(elf, section, &header);
	}
	elf_end(elf);
	return found;
}
