// SPDX-License-Identifier: GPL-2.0
#include "symbols/cfi.h"

#include <dwarf.h>

#include "base/mem.h"
#include "symbols/lines.h"

struct cfi {
	const struct arch *arch;
	Elf *elf;
	Dwarf *dwarf; /* owns the table, for .debug_frame */
	Dwarf_CFI *table;
};

/* Runs an expression before the registers are known: each value is a register plus a number. */
struct machine {
	struct value {
		uint64_t number;
		enum base base; /* BASE_NONE for a plain number */
	} stack[8];
	size_t depth;
	const struct register_numbers *numbers;
	uint64_t pc;
};

struct cfi *cfi_create(int fd, const struct arch *arch, bool debug_frame)
{
	struct cfi *cfi = mem_alloc(1, sizeof(*cfi));

	cfi->arch = arch;
	cfi->elf = files_elf(fd);
	if (!cfi->elf)
		return cfi;
	if (debug_frame) {
		cfi->dwarf = lines_open_sections(cfi->elf, " frame ");
		cfi->table = dwarf_getcfi(cfi->dwarf);
	} else {
		cfi->table = dwarf_getcfi_elf(cfi->elf);
		elf_cntl(cfi->elf, ELF_C_FDDONE);
	}
	return cfi;
}

void cfi_destroy(struct cfi *cfi)
{
	if (!cfi)
		return;
	if (cfi->dwarf)
		dwarf_end(cfi->dwarf);
	else
		dwarf_cfi_end(cfi->table);
	elf_end(cfi->elf);
	free(cfi);
}

static bool push(struct machine *machine, enum base base, uint64_t number)
{
	if (machine->depth == ARRAY_SIZE(machine->stack))
		return false;
	machine->stack[machine->depth++] = (struct value){ number, base };
	return true;
}

static bool push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
	/* A PLT's rule looks at the low bits of the address, which loading does not change. */
	if (number == (uint64_t)machine->numbers->ip)
		return push(machine, BASE_NONE, machine->pc + offset);
	if (number == (uint64_t)machine->numbers->sp)
		return push(machine, BASE_SP, offset);
	return number == (uint64_t)machine->numbers->fp && push(machine, BASE_BP, offset);
}

static bool combine(struct machine *machine, uint8_t atom)
{
	if (machine->depth < 2)
		return false;

	struct value right = machine->stack[--machine->depth];
	struct value *left = &machine->stack[machine->depth - 1];

	if (right.base || (left->base && atom != DW_OP_plus))
		return false;
	if (atom == DW_OP_plus)
		left->number += right.number;
	else if (atom == DW_OP_minus)
		left->number -= right.number;
	else if (atom == DW_OP_and)
		left->number &= right.number;
	else if (atom == DW_OP_ge)
		left->number = left->number >= right.number;
	else if (atom == DW_OP_shl)
		left->number <<= right.number & 63;
	else
		return false;
	return true;
}

static bool execute(struct machine *machine, const Dwarf_Op *op)
{
	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		return push(machine, BASE_NONE, op->atom - DW_OP_lit0);
	if (op->atom == DW_OP_const4s)
		return push(machine, BASE_NONE, op->number);
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		return push_register(machine, op->atom - DW_OP_breg0, op->number);
	if (op->atom == DW_OP_bregx)
		return push_register(machine, op->number, op->number2);
	if (op->atom == DW_OP_call_frame_cfa)
		return push(machine, BASE_CFA, 0);
	if (op->atom == DW_OP_plus_uconst)
		return push(machine, BASE_NONE, op->number) && combine(machine, DW_OP_plus);
	return combine(machine, op->atom);
}

static struct location evaluate(const struct cfi *cfi, const Dwarf_Op *ops, size_t count,
				uint64_t pc)
{
	struct machine machine = { .numbers = &cfi->arch->dwarf, .pc = pc };

	for (size_t i = 0; i < count; i++) {
		if (!execute(&machine, &ops[i]))
			return (struct location){ 0 };
	}

	struct value top = machine.depth ? machine.stack[machine.depth - 1] : (struct value){ 0 };

	if ((int64_t)top.number != (int32_t)top.number)
		return (struct location){ 0 };
	return (struct location){ (int32_t)top.number, top.base };
}

static struct location locate_register(const struct cfi *cfi, Dwarf_Frame *frame, int number,
				       uint64_t pc)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	if (number == ARCH_NO_REGISTER)
		return (struct location){ .base = BASE_UNCHANGED };
	if (dwarf_frame_register(frame, number, room, &ops, &count))
		return (struct location){ 0 };
	if (!count)
		return (struct location){ .base = ops ? BASE_OUTERMOST : BASE_UNCHANGED };
	/* A prologue copies the link register on its way to the stack, and calls nothing meanwhile.
	 */
	if (number == cfi->arch->dwarf.link && count == 1 && ops->atom == DW_OP_regx)
		return (struct location){ .base = BASE_UNCHANGED };
	/* An old glibc waits in stubs, which say that they return to where they jump back to. */
	if (number == cfi->arch->dwarf.ip && count > 2 && ops[1].atom == DW_OP_breg0 + number &&
	    ops[count - 1].atom == DW_OP_stack_value)
		return (struct location){ evaluate(cfi, ops + 1, count - 2, 0).offset, BASE_IP };
	return evaluate(cfi, ops, count, pc);
}

bool cfi_find(struct cfi *cfi, uint64_t pc, struct frame_rule *rule)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;
	Dwarf_Op *ops;
	size_t count;

	if (!cfi->table || dwarf_cfi_addrframe(cfi->table, pc, &frame))
		return false;
	*rule = (struct frame_rule){ 0 };

	int return_register = dwarf_frame_info(frame, NULL, NULL, &rule->is_signal);

	rule->return_address = locate_register(cfi, frame, return_register, pc);
	rule->bp = locate_register(cfi, frame, cfi->arch->dwarf.fp, pc);
	if (!dwarf_frame_cfa(frame, &ops, &count) && count) {
		rule->cfa_is_saved = ops[count - 1].atom == DW_OP_deref;
		rule->cfa = evaluate(cfi, ops, count - rule->cfa_is_saved, pc);
	}
	/* A frame of varying size starts with its back chain too. */
	if (!rule->cfa.base && cfi->arch->back_chain_return && !rule->is_signal) {
		rule->cfa = (struct location){ 0, BASE_SP };
		rule->cfa_is_saved = true;
	}
	return true;
}
