// SPDX-License-Identifier: GPL-2.0
#include "symbols/callees.h"

#include <dwarf.h>
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "base/mem.h"
#include "symbols/symtab.h"

#define SHORTEST_STUB 8
#define LONGEST_STUB 32
#define LONGEST_CALL 8

/* The start of .eh_frame_hdr. A sorted table of functions follows it. */
struct unwind_index {
	uint8_t version, pointer_encoding, count_encoding, table_encoding;
	int32_t eh_frame;
	uint32_t count;
};

/* Both are distances from the index. */
struct unwind_entry {
	int32_t function, fde;
};

struct callees {
	struct decoder *decoder;
	/* What the loader puts into each slot of the GOT. (its address, 0) */
	struct map slots;
	/* Of .eh_frame_hdr, if it has the usual form. */
	uint64_t index_address;
	uint32_t index_count;
};

static void find_index(struct callees *callees, struct object *object, Elf *elf)
{
	struct unwind_index index;
	GElf_Phdr header;

	for (int i = 0; i < UINT16_MAX && gelf_getphdr(elf, i, &header); i++) {
		if (header.p_type == PT_GNU_EH_FRAME &&
		    object_read_data(object, header.p_vaddr, &index, sizeof(index)) &&
		    index.pointer_encoding == (DW_EH_PE_pcrel | DW_EH_PE_sdata4) &&
		    index.count_encoding == DW_EH_PE_udata4 &&
		    index.table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4)) {
			callees->index_address = header.p_vaddr;
			callees->index_count = index.count;
		}
	}
}

static bool is_slot(const GElf_Shdr *tables, size_t count, uint64_t address)
{
	for (size_t i = 0; i < count; i++) {
		if (address - tables[i].sh_addr < tables[i].sh_size)
			return true;
	}
	return false;
}

static void add_slot(struct callees *callees, uint64_t slot, uint64_t address, const char *symbol)
{
	size_t size = symbol ? strlen(symbol) + 1 : 0;
	struct callee *callee = mem_alloc(1, sizeof(*callee) + size);

	*callee = (struct callee){ address, symbol ? memcpy(callee + 1, symbol, size) : NULL };
	free(map_remove(&callees->slots, slot, 0));
	map_put(&callees->slots, slot, 0, callee);
}

static void read_slots(struct callees *callees, Elf *elf, const char *section_name)
{
	static const char *const table_names[] = { ".got", ".got.plt", ".plt" };
	GElf_Shdr tables[ARRAY_SIZE(table_names)] = { 0 }, header, symbols_header;
	Elf_Scn *section = files_section(elf, section_name);

	if (!gelf_getshdr(section, &header))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		gelf_getshdr(files_section(elf, table_names[i]), &tables[i]);

	Elf_Scn *symbols_section = elf_getscn(elf, header.sh_link);
	Elf_Data *relocations = elf_getdata(section, NULL);
	Elf_Data *symbols = elf_getdata(symbols_section, NULL);
	GElf_Rela relocation;
	GElf_Sym symbol;

	for (int i = 0; i < INT_MAX && gelf_getrela(relocations, i, &relocation); i++) {
		int index = (int)GELF_R_SYM(relocation.r_info);

		/* POWER's .plt has no bytes in the file, so it is not among the tables. */
		if (strcmp(section_name, ".rela.plt") != 0 &&
		    !is_slot(tables, ARRAY_SIZE(tables), relocation.r_offset))
			continue;
		if (!index)
			add_slot(callees, relocation.r_offset, (uint64_t)relocation.r_addend, NULL);
		else if (gelf_getsym(symbols, index, &symbol) &&
			 gelf_getshdr(symbols_section, &symbols_header))
			add_slot(callees, relocation.r_offset,
				 symbol.st_shndx == SHN_UNDEF ? 0 : symbol.st_value,
				 elf_strptr(elf, symbols_header.sh_link, symbol.st_name));
	}
}

static struct callees *callees_of(struct object *object)
{
	if (object->callees)
		return object->callees;

	AUTO_ELF Elf *elf = files_elf(object->is_stand_in ? -ENOENT : object_fd(object));
	struct callees *callees = mem_alloc(1, sizeof(*callees));
	GElf_Shdr got;

	if (elf && object->arch) {
		callees->decoder = decoder_create(object->arch);
		if (gelf_getshdr(files_section(elf, ".got"), &got))
			decoder_set_got(callees->decoder, got.sh_addr);
		find_index(callees, object, elf);
		read_slots(callees, elf, ".rela.plt");
		read_slots(callees, elf, ".rela.dyn");
	}
	return object->callees = callees;
}

void callees_destroy(struct callees *callees)
{
	if (!callees)
		return;
	decoder_destroy(callees->decoder);
	map_clear(&callees->slots, free);
	free(callees);
}

/* The index is searched in the file, since a large one is asked about few of its functions. */
static struct code_range find_by_unwind_data(struct object *object, uint64_t address)
{
	const struct callees *callees = callees_of(object);
	uint64_t base = callees->index_address, table = base + sizeof(struct unwind_index);
	struct unwind_entry entry, found = { 0 };
	/* Its length, its CIE, and its function's start and size. */
	uint32_t fde[4];

	for (uint64_t low = 0, high = callees->index_count; low < high;) {
		uint64_t middle = (low + high) / 2;

		if (!object_read_data(object, table + middle * sizeof(entry), &entry,
				      sizeof(entry)))
			break;
		if (base + (uint64_t)entry.function <= address) {
			found = entry;
			low = middle + 1;
		} else {
			high = middle;
		}
	}

	uint64_t start = base + (uint64_t)found.function;

	if (!found.fde || !object_read_data(object, base + (uint64_t)found.fde, fde, sizeof(fde)) ||
	    address - start >= fde[3])
		return (struct code_range){ 0 };
	return (struct code_range){ start, start + fde[3] };
}

struct code_range callees_function_at(struct object *object, uint64_t address)
{
	const struct symbol *symbol = object_symbol(object, address);

	return symbol ? (struct code_range){ symbol->start, symbol->start + symbol->size }
		      : find_by_unwind_data(object, address);
}

bool callees_decode(struct object *object, struct code_bytes *code, struct insn *insn)
{
	struct decoder *decoder = callees_of(object)->decoder;

	return decoder && decoder_next(decoder, code, insn);
}

bool callees_decode_at(struct object *object, uint64_t address, struct insn *insn)
{
	uint8_t bytes[LONGEST_STUB];
	struct code_bytes code = { bytes, object_read(object, address, bytes, sizeof(bytes)),
				   address };

	return callees_decode(object, &code, insn);
}

void callees_scan_branches(struct object *object, struct code_bytes code, branch_visitor *visit,
			   void *context)
{
	struct decoder *decoder = callees_of(object)->decoder;

	if (decoder)
		decoder_scan_branches(decoder, code, true, visit, context);
}

static void visit_stubs(struct callees *callees, Elf_Scn *section, import_visitor *visit,
			void *context)
{
	const Elf_Data *data = elf_rawdata(section, NULL);
	GElf_Shdr header;

	if (!data || !data->d_buf || !gelf_getshdr(section, &header))
		return;
	for (size_t at = 0; at < data->d_size; at += SHORTEST_STUB) {
		struct code_bytes code = { (const uint8_t *)data->d_buf + at,
					   MIN(data->d_size - at, LONGEST_STUB),
					   header.sh_addr + at };
		const struct callee *callee =
			map_get(&callees->slots, decoder_stub_slot(callees->decoder, code), 0);

		if (callee && callee->symbol)
			visit(context, code.address, callee->symbol);
	}
}

void callees_visit_imports(struct object *object, import_visitor *visit, void *context)
{
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got" };
	struct callees *callees = callees_of(object);
	AUTO_ELF Elf *elf = callees->decoder ? files_elf(object_fd(object)) : NULL;

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		visit_stubs(callees, files_section(elf, sections[i]), visit, context);
	if (elf && object->arch->decoder->has_stubs_in_text)
		visit_stubs(callees, files_section(elf, ".text"), visit, context);
}

/* The slot that the PLT stub at an address jumps through, or 0 if there is other code. */
static uint64_t stub_slot(struct object *object, uint64_t address)
{
	struct decoder *decoder = callees_of(object)->decoder;
	uint8_t bytes[LONGEST_STUB];
	struct code_bytes code = { bytes, object_read(object, address, bytes, sizeof(bytes)),
				   address };

	return decoder ? decoder_stub_slot(decoder, code) : 0;
}

struct callee callees_resolve(struct object *object, const struct insn *insn)
{
	bool is_named = insn->target && object_symbol(object, insn->target);
	uint64_t slot = insn->target && !is_named ? stub_slot(object, insn->target) : insn->slot;
	const struct callee *linked = map_get(&callees_of(object)->slots, slot, 0);
	struct callee callee = linked ? *linked : (struct callee){ insn->target };
	const struct symbol *symbol = callee.address ? object_symbol(object, callee.address) : NULL;

	if (!callee.symbol && symbol)
		callee.symbol = symbol->name;
	return callee;
}

struct callee callees_before(struct object *object, uint64_t return_address)
{
	uint8_t bytes[LONGEST_CALL];
	struct insn insn;

	if (object_read(object, return_address - sizeof(bytes), bytes, sizeof(bytes)) !=
	    sizeof(bytes))
		return (struct callee){ 0 };
	for (size_t size = 1; size <= sizeof(bytes); size++) {
		struct code_bytes code = { bytes + sizeof(bytes) - size, size,
					   return_address - size };

		if (callees_decode(object, &code, &insn) && !code.size && insn.flow == FLOW_CALL &&
		    (insn.target || insn.slot))
			return callees_resolve(object, &insn);
	}
	return (struct callee){ 0 };
}
