// SPDX-License-Identifier: GPL-2.0
#include "symbols/leaf_caller.h"

#include <string.h>

#include "base/mem.h"
#include "symbols/callees.h"
#include "symbols/elf_symbols.h"
#include "symbols/symtab.h"

#define MAX_FUNCTION_BYTES 65536

struct caller_search {
	struct code_place leaf;
	uint64_t offset;
	struct code_place found;
	size_t count;
};

struct export_search {
	const char *name;
	uint64_t address;
};

static void match_export(void *context, const struct elf_symbol *symbol)
{
	struct export_search *search = context;

	if (!symbol->is_hidden && !strcmp(symbol->name, search->name))
		search->address = symbol->entry.st_value;
}

/* A function of another file can only be found if that is the leaf's. */
static struct code_place place_of(struct object *from, struct callee callee, struct object *other)
{
	if (callee.address || !callee.symbol)
		return (struct code_place){ from, callee.address };

	AUTO_FREE char *name = mem_strdup(callee.symbol);
	AUTO_ELF Elf *elf = files_elf(object_fd(other));
	struct export_search search = { name };

	elf_visit_symbols(elf, SHT_DYNSYM, match_export, &search);
	return (struct code_place){ other, search.address };
}

/* A frame that is addressed through its frame pointer may have any size. */
static bool frame_fits(const struct caller_search *search, struct object *object, uint64_t pc)
{
	struct frame_rule rule;

	return object_find_rule(object, pc, &rule) && rule.return_address.base == BASE_CFA &&
	       (rule.cfa.base == BASE_BP ||
		(int64_t)rule.cfa.offset + rule.return_address.offset == (int64_t)search->offset);
}

static void search_function(struct caller_search *search, struct code_place entry, bool may_jump)
{
	struct code_range range = callees_function_at(entry.object, entry.address);
	size_t size = MIN(range.end - range.start, MAX_FUNCTION_BYTES);
	AUTO_FREE uint8_t *bytes = mem_alloc(size + 1, 1);
	struct code_bytes code = { bytes, object_read(entry.object, range.start, bytes, size),
				   range.start };

	for (struct insn insn; callees_decode(entry.object, &code, &insn);) {
		if (insn.flow == FLOW_JUMP && may_jump && insn.target - range.start >= size)
			search_function(search, (struct code_place){ entry.object, insn.target },
					false);
		if (insn.flow != FLOW_CALL || !frame_fits(search, entry.object, insn.address))
			continue;

		struct code_place callee = place_of(
			entry.object, callees_resolve(entry.object, &insn), search->leaf.object);

		if (callee.object == search->leaf.object &&
		    callee.address == search->leaf.address && !search->count++)
			search->found = (struct code_place){ entry.object, code.address };
	}
}

bool leaf_caller_find(struct code_place leaf, struct code_place outer, uint64_t offset,
		      struct code_place *returned)
{
	struct code_place caller =
		place_of(outer.object, callees_before(outer.object, outer.address), leaf.object);
	struct caller_search search = {
		{ leaf.object, callees_function_at(leaf.object, leaf.address).start }, offset
	};

	if (caller.address && search.leaf.address)
		search_function(&search, caller, true);
	*returned = search.found;
	/* Nothing shows at which line the C library waits, so there any of the calls will do. */
	return search.count == 1 ||
	       (search.count && object_roles(returned->object, returned->address) & ROLE_C_LIBRARY);
}
