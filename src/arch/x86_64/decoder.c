// SPDX-License-Identifier: GPL-2.0
/* x86-64. What the kernel accepts and emulates follows arch/x86/kernel/uprobes.c. */
#include <capstone.h>
#include <string.h>

#include "arch/x86_64/x86_64.h"
#include "base/mem.h"

/* The general registers, each under all its names, and what a probe wants from it. */
static const struct {
	x86_reg names[5];
	unsigned int state;
} registers[] = {
	{ { X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH }, STATE_RESULT },
	{ { X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH } },
	{ { X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH } },
	{ { X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH } },
	{ { X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL }, STATE_FIRST_ARGUMENT },
	{ { X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL }, STATE_SECOND_ARGUMENT },
	{ { X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL }, STATE_STACK_POINTER },
	{ { X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL }, STATE_FRAME_POINTER },
	{ { X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B } },
	{ { X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B } },
	{ { X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B } },
	{ { X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B } },
	{ { X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B } },
	{ { X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B } },
	{ { X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B } },
	{ { X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B } },
};

#define NO_REGISTER ARRAY_SIZE(registers)

enum trait {
	/* Apart from the flags, it changes... */
	WRITES_NOTHING = 1 << 0,
	WRITES_FIRST_OPERAND = 1 << 1,
	TRAPS = 1 << 2,
	REFUSED = 1 << 3,
};

/* capstone's own lists of what an instruction writes have gaps, so only these are trusted. */
static const uint8_t traits[X86_INS_ENDING] = {
	[X86_INS_NOP] = WRITES_NOTHING,
	[X86_INS_ENDBR64] = WRITES_NOTHING,
	[X86_INS_CMP] = WRITES_NOTHING,
	[X86_INS_TEST] = WRITES_NOTHING,
	[X86_INS_MOV] = WRITES_FIRST_OPERAND,
	[X86_INS_MOVABS] = WRITES_FIRST_OPERAND,
	[X86_INS_MOVZX] = WRITES_FIRST_OPERAND,
	[X86_INS_MOVSX] = WRITES_FIRST_OPERAND,
	[X86_INS_MOVSXD] = WRITES_FIRST_OPERAND,
	[X86_INS_LEA] = WRITES_FIRST_OPERAND,
	[X86_INS_ADD] = WRITES_FIRST_OPERAND,
	[X86_INS_SUB] = WRITES_FIRST_OPERAND,
	[X86_INS_AND] = WRITES_FIRST_OPERAND,
	[X86_INS_OR] = WRITES_FIRST_OPERAND,
	[X86_INS_XOR] = WRITES_FIRST_OPERAND,
	[X86_INS_NOT] = WRITES_FIRST_OPERAND,
	[X86_INS_SHL] = WRITES_FIRST_OPERAND,
	[X86_INS_SHR] = WRITES_FIRST_OPERAND,
	[X86_INS_SAR] = WRITES_FIRST_OPERAND,
	[X86_INS_UD2] = TRAPS | REFUSED,
	[X86_INS_HLT] = TRAPS | REFUSED,
	[X86_INS_INT3] = TRAPS | REFUSED,
	[X86_INS_INT] = REFUSED,
	[X86_INS_INT1] = REFUSED,
	[X86_INS_CLI] = REFUSED,
	[X86_INS_STI] = REFUSED,
	[X86_INS_IN] = REFUSED,
	[X86_INS_INSB] = REFUSED,
	[X86_INS_INSW] = REFUSED,
	[X86_INS_INSD] = REFUSED,
	[X86_INS_OUT] = REFUSED,
	[X86_INS_OUTSB] = REFUSED,
	[X86_INS_OUTSW] = REFUSED,
	[X86_INS_OUTSD] = REFUSED,
	/* A single step would abort the transaction that it starts. */
	[X86_INS_XBEGIN] = REFUSED,
};

enum opcode {
	OPCODE_ESCAPE = 0x0f,
	OPCODE_REX_B = 0x41,
	OPCODE_PUSH = 0x50,
	OPCODE_OPERAND_SIZE = 0x66,
	OPCODE_SHORT_BRANCH = 0x70,
	OPCODE_LONG_BRANCH = 0x80, /* after the escape */
	OPCODE_NOP = 0x90,
	OPCODE_LOOP = 0xe0,
	OPCODE_CALL = 0xe8,
	OPCODE_LONG_JUMP = 0xe9,
	OPCODE_SHORT_JUMP = 0xeb,
	OPCODE_LOCK = 0xf0,
};

static const uint8_t accepted_prefixes[] = { 0x64, 0x65, 0x66, 0x67, 0xf2, 0xf3 };
/* lock, ES, CS, SS and DS; VEX and EVEX, which the kernel mistakes; a move to a segment register.
 */
static const uint8_t refused_bytes[] = { 0xf0, 0x26, 0x2e, 0x36, 0x3e, 0xc4, 0xc5, 0x62, 0x8e };

/* Bounds the work that a damaged file can cause. */
#define MAX_TABLE_ENTRIES 4096

struct disassembler {
	csh handle;
	cs_insn *raw;
};

static void x86_destroy(void *state)
{
	struct disassembler *decoder = state;

	if (decoder->raw)
		cs_free(decoder->raw, 1);
	cs_close(&decoder->handle);
	free(decoder);
}

static void *x86_create(void)
{
	csh handle;

	if (cs_open(CS_ARCH_X86, CS_MODE_64, &handle) != CS_ERR_OK)
		return NULL;
	cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);

	struct disassembler *decoder = mem_alloc(1, sizeof(*decoder));

	decoder->handle = handle;
	decoder->raw = cs_malloc(handle);
	if (decoder->raw)
		return decoder;
	x86_destroy(decoder);
	return NULL;
}

static size_t register_number(x86_reg name)
{
	for (size_t i = 0; name != X86_REG_INVALID && i < ARRAY_SIZE(registers); i++) {
		for (size_t width = 0; width < ARRAY_SIZE(registers[i].names); width++) {
			if (registers[i].names[width] == name)
				return i;
		}
	}
	return NO_REGISTER;
}

static size_t operand_register(const cs_insn *raw, int index)
{
	const cs_x86 *x86 = &raw->detail->x86;

	if (index >= x86->op_count || x86->operands[index].type != X86_OP_REG)
		return NO_REGISTER;
	return register_number(x86->operands[index].reg);
}

static unsigned int traits_of(const cs_insn *raw)
{
	return raw->id < ARRAY_SIZE(traits) ? traits[raw->id] : 0;
}

static unsigned int first_operand_state(const cs_insn *raw)
{
	size_t written = operand_register(raw, 0);

	if (raw->detail->x86.operands[0].type == X86_OP_MEM)
		return STATE_MEMORY;
	return written == NO_REGISTER ? STATE_ALL : registers[written].state;
}

static unsigned int changes_of(const cs_insn *raw, const struct insn *insn)
{
	if (raw->id == X86_INS_PUSH)
		return STATE_STACK_POINTER | STATE_MEMORY;
	if (raw->id == X86_INS_POP)
		return STATE_STACK_POINTER | first_operand_state(raw);
	if (raw->id == X86_INS_LEAVE)
		return STATE_FRAME;
	if (traits_of(raw) & WRITES_NOTHING || insn->is_emulated)
		return 0;
	return traits_of(raw) & WRITES_FIRST_OPERAND ? first_operand_state(raw) : STATE_ALL;
}

static bool is_register(const cs_x86_op *operand, x86_reg name)
{
	return operand->type == X86_OP_REG && operand->reg == name;
}

static void find_frame_change(const cs_insn *raw, struct insn *insn)
{
	const cs_x86_op *operands = raw->detail->x86.operands;
	int word = sizeof(uint64_t);

	if (raw->id == X86_INS_PUSH || raw->id == X86_INS_POP)
		insn->stack_growth = raw->id == X86_INS_PUSH ? word : -word;
	else if ((raw->id == X86_INS_SUB || raw->id == X86_INS_ADD) &&
		 is_register(&operands[0], X86_REG_RSP) && operands[1].type == X86_OP_IMM)
		insn->stack_growth = (int16_t)operands[1].imm * (raw->id == X86_INS_SUB ? 1 : -1);
	insn->links_frame = raw->id == X86_INS_MOV && is_register(&operands[0], X86_REG_RBP) &&
			    is_register(&operands[1], X86_REG_RSP);
	insn->leaves_frame = raw->id == X86_INS_LEAVE;
}

static void find_result(const cs_insn *raw, struct insn *insn)
{
	const cs_x86_op *operands = raw->detail->x86.operands;

	if (!is_register(&operands[0], X86_REG_EAX))
		return;
	insn->sets_result = raw->id == X86_INS_XOR && is_register(&operands[1], X86_REG_EAX);
	if (raw->id == X86_INS_MOV && operands[1].type == X86_OP_IMM &&
	    (uint64_t)operands[1].imm <= INT16_MAX) {
		insn->sets_result = true;
		insn->result = (int)operands[1].imm;
	}
}

static void find_flow(const struct disassembler *decoder, struct insn *insn)
{
	const cs_insn *raw = decoder->raw;
	const cs_x86 *x86 = &raw->detail->x86;
	bool is_direct = x86->op_count == 1 && x86->operands[0].type == X86_OP_IMM;
	bool is_loop =
		raw->id == X86_INS_LOOP || raw->id == X86_INS_LOOPE || raw->id == X86_INS_LOOPNE;

	if (raw->id == X86_INS_RET && !x86->op_count)
		insn->flow = FLOW_RETURN;
	else if (raw->id == X86_INS_CALL)
		insn->flow = FLOW_CALL;
	else if (raw->id == X86_INS_JMP && is_direct)
		insn->flow = FLOW_JUMP;
	else if (is_loop || raw->id == X86_INS_XBEGIN ||
		 cs_insn_group(decoder->handle, raw, CS_GRP_JUMP))
		insn->flow = is_direct ? FLOW_BRANCH : FLOW_COMPUTED_JUMP;
	else if (cs_insn_group(decoder->handle, raw, CS_GRP_RET) ||
		 cs_insn_group(decoder->handle, raw, CS_GRP_IRET))
		insn->flow = FLOW_COMPUTED_JUMP;
	else if (traits_of(raw) & TRAPS)
		insn->flow = FLOW_TRAP;
	if (is_direct && insn->flow != FLOW_NEXT && insn->flow != FLOW_COMPUTED_JUMP)
		insn->target = (uint64_t)x86->operands[0].imm;
}

static bool is_probeable(const cs_insn *raw, enum flow flow)
{
	if (traits_of(raw) & REFUSED)
		return false;
	for (size_t i = 0; i < raw->size; i++) {
		uint8_t byte = raw->bytes[i];
		bool is_rex = (byte & 0xf0) == 0x40;

		if (memchr(refused_bytes, byte, sizeof(refused_bytes)) ||
		    (byte == OPCODE_OPERAND_SIZE && flow != FLOW_NEXT))
			return false;
		if (!is_rex && !memchr(accepted_prefixes, byte, sizeof(accepted_prefixes)))
			break;
	}
	return true;
}

static bool is_conditional(const uint8_t *bytes, size_t size)
{
	return (size == 2 && (bytes[0] & 0xf0) == OPCODE_SHORT_BRANCH) ||
	       (size == 6 && bytes[0] == OPCODE_ESCAPE && (bytes[1] & 0xf0) == OPCODE_LONG_BRANCH);
}

/* Calls are left out: not every kernel that emulates one keeps a shadow stack in step. */
static bool is_emulated(const uint8_t *bytes, size_t size)
{
	if (size == 1)
		return bytes[0] == OPCODE_NOP || (bytes[0] & 0xf8) == OPCODE_PUSH;
	if (size == 2 && bytes[0] == OPCODE_REX_B)
		return (bytes[1] & 0xf8) == OPCODE_PUSH;
	return bytes[0] == OPCODE_SHORT_JUMP || bytes[0] == OPCODE_LONG_JUMP ||
	       is_conditional(bytes, size);
}

static enum word_use word_use_of(const cs_insn *raw)
{
	const cs_x86_op *operands = raw->detail->x86.operands;
	const x86_op_mem *place = &operands[0].mem;

	if (!raw->detail->x86.op_count || operands[0].type != X86_OP_MEM ||
	    operands[0].size != sizeof(uint32_t) || place->base != X86_REG_RDI || place->disp ||
	    place->index != X86_REG_INVALID || place->segment != X86_REG_INVALID)
		return WORD_NONE;
	if (raw->bytes[0] != OPCODE_LOCK)
		return raw->id == X86_INS_MOV ? WORD_STORE : WORD_NONE;
	if (raw->id == X86_INS_DEC ||
	    (raw->id == X86_INS_SUB && operands[1].type == X86_OP_IMM && operands[1].imm == 1))
		return WORD_DECREMENT;
	return raw->id == X86_INS_CMPXCHG ? WORD_COMPARE_AND_SWAP : WORD_NONE;
}

static bool x86_read(void *state, struct code_bytes code, struct insn *insn)
{
	const struct disassembler *decoder = state;
	cs_insn *raw = decoder->raw;

	if (!cs_disasm_iter(decoder->handle, &code.bytes, &code.size, &code.address, raw))
		return false;
	insn->size = raw->size;
	find_flow(decoder, insn);
	insn->is_probeable = is_probeable(raw, insn->flow);
	insn->is_emulated = is_emulated(raw->bytes, raw->size);
	insn->changes = changes_of(raw, insn);
	insn->may_wait = insn->changes == STATE_ALL ? insn->flow != FLOW_RETURN
						    : raw->bytes[0] == OPCODE_LOCK;
	insn->word_use = word_use_of(raw);
	if (raw->id == X86_INS_JE || raw->id == X86_INS_JNE)
		insn->condition = raw->id == X86_INS_JE ? CONDITION_EQUAL : CONDITION_NOT_EQUAL;
	find_frame_change(raw, insn);
	find_result(raw, insn);
	return true;
}

/* What a register is known to hold on the way to a switch statement's jump. */
struct value {
	enum {
		VALUE_UNKNOWN,
		VALUE_COMPARED, /* with table.count - 1, and the flags still say how */
		VALUE_INDEX,	/* below table.count */
		VALUE_ADDRESS,	/* table.address */
		VALUE_ENTRY,	/* one of the table's entries */
		VALUE_TARGET,	/* such an entry plus table.address */
	} kind;
	struct jump_table table;
};

static struct value loaded_value(const struct value *values, const x86_op_mem *from)
{
	const struct value *base = &values[register_number(from->base)];
	const struct value *index = &values[register_number(from->index)];

	if (base->kind != VALUE_ADDRESS || index->kind != VALUE_INDEX || from->scale != 4 ||
	    from->disp)
		return (struct value){ VALUE_UNKNOWN };
	return (struct value){ VALUE_ENTRY, { base->table.address, index->table.count, true } };
}

/* The value that a WRITES_FIRST_OPERAND instruction leaves in its register. */
static struct value written_value(const struct value *values, const cs_insn *raw)
{
	const cs_x86_op *from = &raw->detail->x86.operands[1];
	const struct value *old = &values[operand_register(raw, 0)];
	const struct value *source = &values[operand_register(raw, 1)];

	if (raw->id == X86_INS_LEA && from->mem.base == X86_REG_RIP)
		return (struct value){ VALUE_ADDRESS,
				       { raw->address + raw->size + (uint64_t)from->mem.disp } };
	if ((raw->id == X86_INS_MOV || raw->id == X86_INS_MOVZX) && source->kind == VALUE_INDEX)
		return *source;
	if (raw->id == X86_INS_MOVSXD && from->type == X86_OP_MEM)
		return loaded_value(values, &from->mem);
	if (raw->id == X86_INS_ADD && old->kind == VALUE_ENTRY && source->kind == VALUE_ADDRESS &&
	    source->table.address == old->table.address)
		return (struct value){ VALUE_TARGET, old->table };
	return (struct value){ VALUE_UNKNOWN };
}

static void track_values(struct value *values, const cs_insn *raw)
{
	const cs_x86_op *second = &raw->detail->x86.operands[1];
	size_t first = operand_register(raw, 0);

	/* Another branch may come between the comparison and the "ja" that bounds the index. */
	if (is_conditional(raw->bytes, raw->size) && raw->id != X86_INS_JA)
		return;
	for (size_t i = 0; i < NO_REGISTER; i++) {
		if (values[i].kind == VALUE_COMPARED)
			values[i].kind = raw->id == X86_INS_JA ? VALUE_INDEX : VALUE_UNKNOWN;
	}
	if (raw->id == X86_INS_CMP && first != NO_REGISTER && second->type == X86_OP_IMM &&
	    (uint64_t)second->imm < MAX_TABLE_ENTRIES) {
		values[first] = (struct value){ VALUE_COMPARED, { 0, (size_t)second->imm + 1 } };
	} else if (traits_of(raw) & WRITES_FIRST_OPERAND) {
		if (first != NO_REGISTER)
			values[first] = written_value(values, raw);
	} else if (!(traits_of(raw) & WRITES_NOTHING) && raw->id != X86_INS_JA &&
		   raw->id != X86_INS_PUSH) {
		memset(values, 0, NO_REGISTER * sizeof(*values));
	}
}

static bool table_of_jump(const struct value *values, const cs_insn *raw, struct jump_table *table)
{
	const cs_x86_op *operand = &raw->detail->x86.operands[0];

	if (raw->id != X86_INS_JMP)
		return false;
	if (operand->type == X86_OP_REG) {
		const struct value *target = &values[operand_register(raw, 0)];

		*table = target->table;
		return target->kind == VALUE_TARGET;
	}

	const struct value *index = &values[register_number(operand->mem.index)];

	*table = (struct jump_table){ (uint64_t)operand->mem.disp, index->table.count, false };
	return index->kind == VALUE_INDEX && operand->mem.base == X86_REG_INVALID &&
	       operand->mem.scale == 8;
}

static bool x86_find_table(void *state, struct code_bytes code, struct jump_table *table)
{
	const struct disassembler *decoder = state;
	/* The one more is for NO_REGISTER, and stays unknown. */
	struct value values[NO_REGISTER + 1] = { 0 };

	while (cs_disasm_iter(decoder->handle, &code.bytes, &code.size, &code.address,
			      decoder->raw)) {
		if (!code.size)
			return table_of_jump(values, decoder->raw, table);
		track_values(values, decoder->raw);
	}
	return false;
}

static bool ends_long_opcode(uint8_t before, uint8_t byte)
{
	return (byte & 0xfe) == OPCODE_CALL ||
	       (before == OPCODE_ESCAPE && (byte & 0xf0) == OPCODE_LONG_BRANCH) ||
	       (before == 0xc7 && byte == 0xf8); /* xbegin */
}

static bool is_short_opcode(uint8_t byte)
{
	return byte == OPCODE_SHORT_JUMP || (byte & 0xf0) == OPCODE_SHORT_BRANCH ||
	       (byte & 0xfc) == OPCODE_LOOP;
}

static void x86_scan_branches(struct code_bytes code, bool is_long, branch_visitor *visit,
			      void *context)
{
	size_t size = 1 + (is_long ? sizeof(int32_t) : sizeof(int8_t));
	uint8_t before = 0;

	for (size_t at = 0; at + size <= code.size; before = code.bytes[at++]) {
		uint8_t byte = code.bytes[at];
		int32_t distance;

		if (is_long && ends_long_opcode(before, byte))
			memcpy(&distance, &code.bytes[at + 1], sizeof(distance));
		else if (!is_long && is_short_opcode(byte))
			distance = (code.bytes[at + 1] ^ 0x80) - 0x80;
		else
			continue;
		visit(context, code.address + at, code.address + at + size + (uint64_t)distance);
	}
}

const struct decoder_ops x86_64_decoder = {
	.create = x86_create,
	.destroy = x86_destroy,
	.read = x86_read,
	.find_table = x86_find_table,
	.scan_branches = x86_scan_branches,
	.short_reach = 130,
};
