// SPDX-License-Identifier: GPL-2.0
/* x86-64. What the kernel accepts and emulates follows arch/x86/kernel/uprobes.c. */
#include <capstone.h>
#include <string.h>

#include "arch/x86_64/x86_64.h"
#include "base/mem.h"

/* The general registers, each under all its names. */
static const x86_reg registers[][5] = {
	{ X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH },
	{ X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH },
	{ X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH },
	{ X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH },
	{ X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL },
	{ X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL },
	{ X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL },
	{ X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL },
	{ X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B },
	{ X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B },
	{ X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B },
	{ X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B },
	{ X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B },
	{ X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B },
	{ X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B },
	{ X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B },
};

/* Their numbers. */
/* clang-format off */
enum {
	AX, CX, DX, BX, SP, BP, SI, DI, R8, R9, R10, R11, R12, R13, R14, R15, FLAGS,
	NO_REGISTER = INSN_NO_REGISTER,
};
/* clang-format on */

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
	[X86_INS_PAUSE] = WRITES_NOTHING,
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
	OPCODE_BND = 0xf2,
	OPCODE_INDIRECT = 0xff,
};

static const uint8_t accepted_prefixes[] = { 0x64, 0x65, 0x66, 0x67, 0xf2, 0xf3 };
/* lock, ES, CS, SS and DS; VEX and EVEX, which the kernel mistakes; a move to a segment register.
 */
static const uint8_t refused_bytes[] = { 0xf0, 0x26, 0x2e, 0x36, 0x3e, 0xc4, 0xc5, 0x62, 0x8e };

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

static unsigned int register_number(x86_reg name)
{
	for (unsigned int i = 0; name != X86_REG_INVALID && i < ARRAY_SIZE(registers); i++) {
		for (size_t width = 0; width < ARRAY_SIZE(registers[i]); width++) {
			if (registers[i][width] == name)
				return i;
		}
	}
	return NO_REGISTER;
}

static unsigned int operand_register(const cs_insn *raw, int index)
{
	const cs_x86 *x86 = &raw->detail->x86;

	if (index >= x86->op_count || x86->operands[index].type != X86_OP_REG)
		return NO_REGISTER;
	return register_number(x86->operands[index].reg);
}

/* For an operand in memory that is one whole register plus a number. */
static unsigned int operand_base(const cs_x86_op *operand)
{
	unsigned int base = register_number(operand->mem.base);

	if (operand->type != X86_OP_MEM || operand->mem.index != X86_REG_INVALID ||
	    operand->mem.segment != X86_REG_INVALID || base == NO_REGISTER ||
	    registers[base][0] != operand->mem.base)
		return NO_REGISTER;
	return base;
}

static unsigned int traits_of(const cs_insn *raw)
{
	return raw->id < ARRAY_SIZE(traits) ? traits[raw->id] : 0;
}

static void add_move(const cs_insn *raw, struct insn *insn)
{
	const cs_x86_op *to = &raw->detail->x86.operands[0], *from = to + 1;
	bool is_wide = to->size == sizeof(uint64_t);

	if (to->type == X86_OP_MEM)
		insn_add(insn, is_wide ? EFFECT_STORE : EFFECT_STORE_WORD, operand_register(raw, 1),
			 operand_base(to), to->mem.disp);
	else if (from->type == X86_OP_IMM)
		insn_add(insn, EFFECT_SET, operand_register(raw, 0), 0, from->imm);
	else if (from->type == X86_OP_REG)
		insn_add(insn, is_wide ? EFFECT_ADD : EFFECT_COPY_WORD, operand_register(raw, 0),
			 operand_register(raw, 1), 0);
	else if (is_wide)
		insn_add(insn, EFFECT_LOAD, operand_register(raw, 0), operand_base(from),
			 from->mem.disp);
}

/* For an instruction that writes its first operand. */
static void add_result(const cs_insn *raw, struct insn *insn)
{
	const cs_x86_op *to = &raw->detail->x86.operands[0], *from = to + 1;
	unsigned int reg = operand_register(raw, 0);
	bool is_sum = raw->id == X86_INS_ADD || raw->id == X86_INS_SUB;

	if (to->type != X86_OP_MEM && reg == NO_REGISTER)
		insn_set_unknown(insn, &x86_64_decoder);
	insn->writes |= INSN_BIT(reg) | (raw->id == X86_INS_MOV ? 0 : INSN_BIT(FLAGS));
	insn->writes_memory |= to->type == X86_OP_MEM;
	if (to->size < sizeof(uint32_t))
		return;
	if (raw->id == X86_INS_LEA && from->mem.base == X86_REG_RIP)
		insn->constant = raw->address + raw->size + (uint64_t)from->mem.disp;
	if (raw->id == X86_INS_MOV && from->type == X86_OP_IMM && to->type == X86_OP_REG)
		insn->constant = (uint64_t)from->imm;
	if (raw->id == X86_INS_MOV)
		add_move(raw, insn);
	else if (raw->id == X86_INS_XOR && reg == operand_register(raw, 1))
		insn_add(insn, EFFECT_SET, reg, 0, 0);
	else if (raw->id == X86_INS_LEA && to->size == sizeof(uint64_t))
		insn_add(insn, EFFECT_ADD, reg, operand_base(from), from->mem.disp);
	else if (is_sum && to->size == sizeof(uint64_t) && from->type == X86_OP_IMM &&
		 from->imm != INT64_MIN)
		insn_add(insn, EFFECT_ADD, reg, reg,
			 raw->id == X86_INS_ADD ? from->imm : -from->imm);
}

static bool add_try(const cs_insn *raw, struct insn *insn)
{
	const cs_x86_op *word = &raw->detail->x86.operands[0];
	bool decrements =
		raw->id == X86_INS_DEC ||
		(raw->id == X86_INS_SUB && word[1].type == X86_OP_IMM && word[1].imm == 1);

	if ((!decrements && raw->id != X86_INS_CMPXCHG) || word->size != sizeof(uint32_t))
		return false;
	insn_add(insn, EFFECT_TRY, FLAGS, operand_base(word), word->mem.disp);
	if (!decrements)
		insn_add(insn, EFFECT_TRY, AX, operand_base(word), word->mem.disp);
	return true;
}

static void add_pop(struct insn *insn, unsigned int reg, unsigned int top)
{
	insn->writes_memory = reg == NO_REGISTER;
	insn_add(insn, EFFECT_ADD, SP, top, sizeof(uint64_t));
	insn_add(insn, EFFECT_LOAD, reg, top, 0);
}

static void find_effects(const cs_insn *raw, struct insn *insn)
{
	unsigned int first = operand_register(raw, 0), second = operand_register(raw, 1);

	insn->may_wait = raw->bytes[0] == OPCODE_LOCK;
	if (insn->may_wait && add_try(raw, insn))
		return;
	if (raw->id == X86_INS_PUSH) {
		insn_add(insn, EFFECT_STORE, first, SP, -(int64_t)sizeof(uint64_t));
		insn_add(insn, EFFECT_ADD, SP, SP, -(int64_t)sizeof(uint64_t));
	} else if (raw->id == X86_INS_POP) {
		add_pop(insn, first, SP);
	} else if (raw->id == X86_INS_LEAVE) {
		add_pop(insn, BP, BP);
	} else if (insn->flow == FLOW_CALL) {
		insn_set_call(insn, &x86_64_decoder);
	} else if (raw->id == X86_INS_TEST && first == second &&
		   raw->detail->x86.operands[0].size >= sizeof(uint32_t)) {
		insn_add(insn, EFFECT_TEST, FLAGS, first, 0);
	} else if (traits_of(raw) & WRITES_FIRST_OPERAND) {
		add_result(raw, insn);
	} else if (traits_of(raw) & WRITES_NOTHING) {
		insn->writes = raw->id == X86_INS_NOP ? 0 : INSN_BIT(FLAGS);
	} else if (!insn->is_emulated && insn->flow != FLOW_RETURN) {
		insn_set_unknown(insn, &x86_64_decoder);
		insn->writes |= INSN_BIT(first) | (raw->id == X86_INS_XCHG ? INSN_BIT(second) : 0);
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
	if (insn->flow != FLOW_NEXT && x86->op_count == 1 && x86->operands[0].type == X86_OP_MEM &&
	    x86->operands[0].mem.base == X86_REG_RIP)
		insn->slot = raw->address + raw->size + (uint64_t)x86->operands[0].mem.disp;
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
	insn->tested = FLAGS;
	if (raw->id == X86_INS_JE || raw->id == X86_INS_JNE)
		insn->condition = raw->id == X86_INS_JE ? CONDITION_EQUAL : CONDITION_NOT_EQUAL;
	find_effects(raw, insn);
	return true;
}

/* A stub is "jmp *SLOT(%rip)", after an endbr64 and with a bnd prefix in some files. */
static uint64_t x86_find_stub_slot(struct code_bytes stub, uint64_t got)
{
	static const char endbr64[] = "\xf3\x0f\x1e\xfa", jump[] = "\xff\x25";
	int32_t distance;

	(void)got;
	if (stub.size < strlen(endbr64) + 1 + strlen(jump) + sizeof(distance))
		return 0;

	size_t at = memcmp(stub.bytes, endbr64, strlen(endbr64)) ? 0 : strlen(endbr64);

	at += stub.bytes[at] == OPCODE_BND;
	if (memcmp(stub.bytes + at, jump, strlen(jump)) != 0)
		return 0;
	memcpy(&distance, stub.bytes + at + strlen(jump), sizeof(distance));
	return stub.address + at + strlen(jump) + sizeof(distance) + (uint64_t)distance;
}

/* The length of "call *operand" from the two bytes after its opcode, or 0 if it is no call. */
static size_t indirect_call_length(uint8_t modrm, uint8_t sib)
{
	static const uint8_t displacement[] = { 0, 1, 4, 0 };
	unsigned int mode = modrm >> 6, base = modrm & 7;
	bool has_sib = mode != 3 && base == 4;

	if ((modrm >> 3 & 7) != 2)
		return 0;
	return 2U + has_sib + (!mode && (has_sib ? sib & 7 : base) == 5 ? 4 : displacement[mode]);
}

static bool x86_ends_in_call(struct code_bytes code)
{
	for (size_t length = 2; length <= code.size; length++) {
		const uint8_t *call = code.bytes + code.size - length;

		if ((call[0] == OPCODE_CALL && length == 5) ||
		    (call[0] == OPCODE_INDIRECT &&
		     indirect_call_length(call[1], length > 2 ? call[2] : 0) == length))
			return true;
	}
	return false;
}

/* What a register is known to hold on the way to a switch statement's jump. */
struct switch_value {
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

static struct switch_value loaded_value(const struct switch_value *values, const x86_op_mem *from)
{
	const struct switch_value *base = &values[register_number(from->base)];
	const struct switch_value *index = &values[register_number(from->index)];

	if (base->kind != VALUE_ADDRESS || index->kind != VALUE_INDEX || from->scale != 4 ||
	    from->disp)
		return (struct switch_value){ VALUE_UNKNOWN };
	return (struct switch_value){ VALUE_ENTRY,
				      { base->table.address, index->table.count, true } };
}

/* The value that a WRITES_FIRST_OPERAND instruction leaves in its register. */
static struct switch_value written_value(const struct switch_value *values, const cs_insn *raw)
{
	const cs_x86_op *from = &raw->detail->x86.operands[1];
	const struct switch_value *old = &values[operand_register(raw, 0)];
	const struct switch_value *source = &values[operand_register(raw, 1)];

	if (raw->id == X86_INS_LEA && from->mem.base == X86_REG_RIP)
		return (struct switch_value){
			VALUE_ADDRESS, { raw->address + raw->size + (uint64_t)from->mem.disp }
		};
	if ((raw->id == X86_INS_MOV || raw->id == X86_INS_MOVZX) && source->kind == VALUE_INDEX)
		return *source;
	if (raw->id == X86_INS_MOVSXD && from->type == X86_OP_MEM)
		return loaded_value(values, &from->mem);
	if (raw->id == X86_INS_ADD && old->kind == VALUE_ENTRY && source->kind == VALUE_ADDRESS &&
	    source->table.address == old->table.address)
		return (struct switch_value){ VALUE_TARGET, old->table };
	return (struct switch_value){ VALUE_UNKNOWN };
}

static void track_values(struct switch_value *values, const cs_insn *raw)
{
	const cs_x86_op *second = &raw->detail->x86.operands[1];
	unsigned int first = operand_register(raw, 0);

	/* Another branch may come between the comparison and the "ja" that bounds the index. */
	if (is_conditional(raw->bytes, raw->size) && raw->id != X86_INS_JA)
		return;
	for (size_t i = 0; i < NO_REGISTER; i++) {
		if (values[i].kind == VALUE_COMPARED)
			values[i].kind = raw->id == X86_INS_JA ? VALUE_INDEX : VALUE_UNKNOWN;
	}
	if (raw->id == X86_INS_CMP && first != NO_REGISTER && second->type == X86_OP_IMM &&
	    (uint64_t)second->imm < JUMP_TABLE_MAX) {
		values[first] =
			(struct switch_value){ VALUE_COMPARED, { 0, (size_t)second->imm + 1 } };
	} else if (traits_of(raw) & WRITES_FIRST_OPERAND) {
		if (first != NO_REGISTER)
			values[first] = written_value(values, raw);
	} else if (!(traits_of(raw) & WRITES_NOTHING) && raw->id != X86_INS_JA &&
		   raw->id != X86_INS_PUSH) {
		memset(values, 0, NO_REGISTER * sizeof(*values));
	}
}

static bool table_of_jump(const struct switch_value *values, const cs_insn *raw,
			  struct jump_table *table)
{
	const cs_x86_op *operand = &raw->detail->x86.operands[0];

	if (raw->id != X86_INS_JMP)
		return false;
	if (operand->type == X86_OP_REG) {
		const struct switch_value *target = &values[operand_register(raw, 0)];

		*table = target->table;
		return target->kind == VALUE_TARGET;
	}

	const struct switch_value *index = &values[register_number(operand->mem.index)];

	*table = (struct jump_table){ (uint64_t)operand->mem.disp, index->table.count, false };
	return index->kind == VALUE_INDEX && operand->mem.base == X86_REG_INVALID &&
	       operand->mem.scale == 8;
}

static bool x86_find_table(void *state, struct code_bytes code, struct jump_table *table)
{
	const struct disassembler *decoder = state;
	struct switch_value values[INSN_REGISTERS] = { 0 };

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
	.find_stub_slot = x86_find_stub_slot,
	.find_table = x86_find_table,
	.ends_in_call = x86_ends_in_call,
	.scan_branches = x86_scan_branches,
	.short_reach = 130,
	.frame_setup = "\x48\x89\xe5",
	/* clang-format off */
	.registers = {
		{ "%ax" }, { "%cx" }, { "%dx" }, { "%bx" }, [SI] = { "%si" }, { "%di" }, { "%r8" },
		{ "%r9" }, { "%r10" }, { "%r11" }, { "%r12" }, { "%r13" }, { "%r14" }, { "%r15" },
		[FLAGS] = { "%flags", 0x40 },
	},
	/* clang-format on */
	.arguments = { DI, SI, DX, CX, R8, R9 },
	.result = AX,
	.sp = SP,
	.fp = BP,
	.link = NO_REGISTER,
	.entry = NO_REGISTER,
	.call_keeps = INSN_BIT(BX) | INSN_BIT(SP) | INSN_BIT(BP) | (INSN_BIT(FLAGS) - INSN_BIT(R12)),
};
