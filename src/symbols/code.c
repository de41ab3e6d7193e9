// SPDX-License-Identifier: GPL-2.0
#include "symbols/code.h"

#include <capstone/capstone.h>
#include <string.h>

#define MAX_INSTRUCTIONS 4096
#define MAX_BRANCHES 128
#define MAX_FUNCTION_BYTES 16384
#define LONGEST_INSTRUCTION 15

struct decoder {
	struct object *object;
	csh handle;
	cs_insn *instruction;
	uint8_t bytes[1024];
	uint64_t start;
	size_t size;
};

/* One way through a function. Locations count from the registers where the search began. */
struct path {
	uint64_t address;
	struct location sp;
	struct location saved_bp;
	/* A later pop of bp only undoes a push that was seen, or it has been popped already. */
	bool bp_is_settled;
	bool passed_call;
};

struct search {
	struct decoder decoder;
	/* Every jump's target; those from `next` on are still to be followed. */
	struct path branches[MAX_BRANCHES];
	size_t count, next;
	size_t budget;
};

static bool decoder_open(struct decoder *decoder, struct object *object)
{
	*decoder = (struct decoder){ .object = object };
	if (!object->is_x86_64 || cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->handle) != CS_ERR_OK)
		return false;
	cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
	decoder->instruction = cs_malloc(decoder->handle);
	return decoder->instruction;
}

static void decoder_close(struct decoder *decoder)
{
	if (decoder->instruction)
		cs_free(decoder->instruction, 1);
	if (decoder->handle)
		cs_close(&decoder->handle);
}

/* Moves `address` past the instruction. NULL if there is none. */
static const cs_insn *decode(struct decoder *decoder, uint64_t *address)
{
	if (*address - decoder->start >= sub_or_zero(decoder->size, LONGEST_INSTRUCTION)) {
		decoder->start = *address;
		decoder->size = object_read(decoder->object, *address, decoder->bytes,
					    sizeof(decoder->bytes));
	}

	const uint8_t *bytes = decoder->bytes + (*address - decoder->start);
	size_t size = decoder->size - (*address - decoder->start);

	return cs_disasm_iter(decoder->handle, &bytes, &size, address, decoder->instruction)
		       ? decoder->instruction
		       : NULL;
}

static const cs_x86_op *operand(const cs_insn *instruction, int index, x86_op_type type)
{
	const cs_x86 *x86 = &instruction->detail->x86;

	return index < x86->op_count && x86->operands[index].type == type ? &x86->operands[index]
									  : NULL;
}

static bool operand_is(const cs_insn *instruction, int index, x86_reg reg)
{
	const cs_x86_op *found = operand(instruction, index, X86_OP_REG);

	return found && found->reg == reg;
}

/* Whether the instruction moves sp by a fixed number of bytes, which may be none. */
static bool moves_sp_by(const cs_insn *instruction, int32_t *bytes)
{
	const cs_x86_op *number = operand(instruction, 1, X86_OP_IMM);

	*bytes = 0;
	if (instruction->id == X86_INS_PUSH || instruction->id == X86_INS_POP) {
		*bytes = instruction->id == X86_INS_POP ? 8 : -8;
		return true;
	}
	if (!operand_is(instruction, 0, X86_REG_RSP) || instruction->id == X86_INS_CMP)
		return instruction->id != X86_INS_LEAVE;
	if (!number || number->imm < -(1 << 18) || number->imm > 1 << 18)
		return false;
	*bytes = (int32_t)(instruction->id == X86_INS_ADD ? number->imm : -number->imm);
	return instruction->id == X86_INS_ADD || instruction->id == X86_INS_SUB;
}

/* Whether the instruction sets sp to bp plus an offset, as an epilogue does. */
static bool sets_sp_from_bp(const cs_insn *instruction, int32_t *offset)
{
	const cs_x86_op *memory = operand(instruction, 1, X86_OP_MEM);

	*offset = 0;
	if (instruction->id == X86_INS_LEA && memory) {
		*offset = (int16_t)memory->mem.disp;
		return memory->mem.base == X86_REG_RBP && memory->mem.index == X86_REG_INVALID &&
		       *offset == memory->mem.disp;
	}
	return instruction->id == X86_INS_LEAVE ||
	       (instruction->id == X86_INS_MOV && operand_is(instruction, 1, X86_REG_RBP));
}

/* Applies an instruction's effect on the stack. False if it cannot be followed. */
static bool track_stack(struct path *path, const cs_insn *instruction)
{
	bool on_bp = operand_is(instruction, 0, X86_REG_RBP);
	bool is_leave = instruction->id == X86_INS_LEAVE;
	int32_t bytes;

	if (!moves_sp_by(instruction, &bytes)) {
		if (path->bp_is_settled || !sets_sp_from_bp(instruction, &bytes))
			return false;
		path->sp = (struct location){ bytes, BASE_BP };
		bytes = is_leave ? 8 : 0;
	}
	if (!path->bp_is_settled && (is_leave || (on_bp && instruction->id == X86_INS_POP))) {
		path->saved_bp = path->sp;
		path->bp_is_settled = true;
	}
	path->bp_is_settled |= on_bp && instruction->id == X86_INS_PUSH;
	path->sp.offset += bytes;
	return true;
}

static void add_branch(struct search *search, struct path path, uint64_t target)
{
	for (size_t i = 0; i < search->count; i++) {
		if (search->branches[i].address == target)
			return;
	}
	path.address = target;
	if (search->count < MAX_BRANCHES)
		search->branches[search->count++] = path;
}

/* Runs straight on, noting the jumps. True at a return that can be the function's own. */
static bool follow(struct search *search, struct path *path)
{
	const cs_insn *instruction;

	while (search->budget && (instruction = decode(&search->decoder, &path->address))) {
		const cs_x86_op *target = operand(instruction, 0, X86_OP_IMM);
		unsigned int id = instruction->id;

		search->budget--;
		/*
		 * After a call that never returns comes the next function, which takes nothing of
		 * ours off the stack. A function that calls has aligned the stack, so it does.
		 */
		if (id == X86_INS_RET)
			return path->sp.base == BASE_BP ||
			       path->sp.offset >= (path->passed_call ? 8 : 0);
		if (target && cs_insn_group(search->decoder.handle, instruction, CS_GRP_JUMP))
			add_branch(search, *path, (uint64_t)target->imm);
		path->passed_call |= id == X86_INS_CALL;
		if (id == X86_INS_JMP || id == X86_INS_HLT || id == X86_INS_UD2 ||
		    id == X86_INS_INT3 || !track_stack(path, instruction))
			return false;
	}
	return false;
}

bool code_find_rule(struct object *object, uint64_t address, bool is_return,
		    struct frame_rule *rule)
{
	struct search search = { .budget = MAX_INSTRUCTIONS };
	struct path path = { .sp.base = BASE_SP,
			     .saved_bp.base = BASE_UNCHANGED,
			     .passed_call = is_return };
	bool found = false;

	if (decoder_open(&search.decoder, object))
		add_branch(&search, path, address);
	while (!found && search.next < search.count) {
		path = search.branches[search.next++];
		found = follow(&search, &path);
	}
	decoder_close(&search.decoder);
	if (found) {
		*rule = (struct frame_rule){
			.cfa = { path.sp.offset + 8, path.sp.base },
			.return_address = path.sp,
			.bp = path.saved_bp,
		};
	}
	return found;
}

static bool has_cfa_base(struct object *object, uint64_t pc, enum base base)
{
	struct frame_rule rule;

	return object_find_rule(object, pc, &rule) && rule.cfa.base == base &&
	       rule.cfa.offset == 16 && !rule.cfa_is_saved;
}

/* The address after the "mov %rsp,%rbp" before `pc`, which the frame information confirms; or 0. */
static uint64_t find_frame_setup(struct object *object, uint64_t pc)
{
	static const uint8_t move[] = { 0x48, 0x89, 0xe5 };
	const struct segment *segment = object_segment(object, pc);
	uint8_t bytes[MAX_FUNCTION_BYTES];
	size_t size = segment ? MIN(pc - segment->address, sizeof(bytes)) : 0;

	if (object_read(object, pc - size, bytes, size) != size)
		return 0;
	for (size_t end = size; end >= sizeof(move); end--) {
		uint64_t after = pc - size + end;

		if (!memcmp(bytes + end - sizeof(move), move, sizeof(move)) &&
		    has_cfa_base(object, after - sizeof(move), BASE_SP) &&
		    has_cfa_base(object, after, BASE_BP))
			return after;
	}
	return 0;
}

static bool measure_frame(struct decoder *decoder, uint64_t address, uint64_t pc, uint64_t *size)
{
	bool in_prologue = true;

	*size = 0;
	while (address < pc) {
		const cs_insn *instruction = decode(decoder, &address);
		int32_t bytes;

		/* alloca() and realignment make the size vary; an epilogue on the way does not. */
		if (!instruction ||
		    (!moves_sp_by(instruction, &bytes) && !sets_sp_from_bp(instruction, &bytes)))
			return false;
		if (instruction->id == X86_INS_CALL ||
		    cs_insn_group(decoder->handle, instruction, CS_GRP_JUMP))
			in_prologue = false;
		if (in_prologue)
			*size -= (uint64_t)bytes;
	}
	return true;
}

bool code_frame_size(struct object *object, uint64_t pc, uint64_t *size)
{
	uint64_t start = find_frame_setup(object, pc);
	struct decoder decoder;
	bool known =
		decoder_open(&decoder, object) && start && measure_frame(&decoder, start, pc, size);

	decoder_close(&decoder);
	return known;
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

bool code_follows_call(struct object *object, uint64_t address)
{
	enum {
		LONGEST = 7
	};
	uint8_t bytes[LONGEST + 1] = { 0 };

	if (object_read(object, address - LONGEST, bytes, LONGEST) != LONGEST)
		return false;
	for (size_t length = 2; length <= LONGEST; length++) {
		const uint8_t *call = bytes + LONGEST - length;

		if ((call[0] == 0xe8 && length == 5) ||
		    (call[0] == 0xff && indirect_call_length(call[1], call[2]) == length))
			return true;
	}
	return false;
}
