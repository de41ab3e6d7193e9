/* SPDX-License-Identifier: GPL-2.0 */
/* The functions and variables of one ELF file, by address. */
#pragma once

#include "base/base.h"

enum role {
	ROLE_C_LIBRARY = 1 << 0,
	ROLE_START = 1 << 1,
	ROLE_MAIN = 1 << 2,
	ROLE_KNOWN = 1 << 3, /* the others have been worked out */
};

struct symbol {
	uint64_t start;
	const char *name; /* mangled */
	uint32_t size;
	uint8_t roles;
	bool is_global;
};

struct symtab {
	struct symbol *symbols;
	size_t count;
	char *strings;
	/* From .symtab; otherwise there are only the exported symbols. */
	bool is_full;
	bool has_c_library;
};

/* Empty if the file is missing or damaged. Needs `fd` no more once it returns. */
struct symtab *symtab_create(int fd);
void symtab_destroy(struct symtab *symtab);
/* The symbol whose extent holds the address, or NULL. */
struct symbol *symtab_find(const struct symtab *symtab, uint64_t address);
/* A mask of enum role. */
unsigned int symtab_roles(const struct symtab *symtab, struct symbol *symbol);
