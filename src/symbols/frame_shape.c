// SPDX-License-Identifier: GPL-2.0
#include "symbols/frame_shape.h"

#include <string.h>

#include "arch/values.h"
#include "base/mem.h"

#define MAX_INSTRUCTIONS 4096
#define MAX_BRANCHES 128
#define MAX_FUNCTION_BYTES 16384
#define LONGEST_CALL 7

struct code_reader {
	struct object *object;
	struct decoder *decoder;
	uint8_t bytes[1024];
	uint64_t start;
	size_t size;
};

/* One way through a function. Values count from the registers where the search began. */
struct path {
	uint64_t address;
	struct values values;
	bool passed_call;
};

struct rule_search {
	struct code_reader reader;
	/* Every jump's target; those from `next` on are still to be followed. */
	struct path branches[MAX_BRANCHES];
	size_t count, next;
	size_t budget;
};

static bool reader_open(struct code_reader *reader, struct object *object)
{
	*reader =
		(struct code_reader){ object, object->arch ? decoder_create(object->arch) : NULL };
	return reader->decoder;
}

/* Moves `address` past the instruction. */
static bool read_insn(struct code_reader *reader, uint64_t *address, struct insn *insn)
{
	if (*address - reader->start >= sub_or_zero(reader->size, INSN_MAX_BYTES)) {
		reader->start = *address;
		reader->size =
			object_read(reader->object, *address, reader->bytes, sizeof(reader->bytes));
	}

	size_t at = *address - reader->start;
	struct code_bytes code = { reader->bytes + at, reader->size - at, *address };
	bool is_read = decoder_next(reader->decoder, &code, insn);

	*address = code.address;
	return is_read;
}

static struct location location_of(const struct values *values, struct value value,
				   enum value_kind kind)
{
	if (value.kind != kind || (value.of != values->ops->sp && value.of != values->ops->fp))
		return (struct location){ 0 };
	return (struct location){ value.number, value.of == values->ops->sp ? BASE_SP : BASE_BP };
}

/* Where the value that a register has now was when the search began. */
static struct location origin_of(const struct values *values, unsigned int reg)
{
	if (reg == INSN_NO_REGISTER || value_is_start_of(values->registers[reg], reg))
		return (struct location){ .base = BASE_UNCHANGED };
	return location_of(values, values->registers[reg], VALUE_LOADED);
}

/* At a return. False if that cannot be the function's own. */
static bool make_rule(const struct path *path, const struct arch *arch, struct frame_rule *rule)
{
	const struct values *values = &path->values;
	struct location sp = location_of(values, values->registers[values->ops->sp], VALUE_START);

	*rule = (struct frame_rule){
		.cfa = { sp.offset + (int32_t)arch->call_bytes, sp.base },
		.return_address = arch->call_bytes ? sp : origin_of(values, values->ops->link),
		.bp = origin_of(values, values->ops->fp),
	};
	/*
	 * After a call that never returns comes the next function, which takes nothing of ours off
	 * the stack. A function that calls has aligned the stack or made a frame, so it does.
	 */
	return rule->return_address.base &&
	       (sp.base == BASE_BP || (sp.base && sp.offset >= (path->passed_call ? 8 : 0)));
}

static void add_branch(struct rule_search *search, const struct path *path, uint64_t target)
{
	for (size_t i = 0; i < search->count; i++) {
		if (search->branches[i].address == target)
			return;
	}
	if (search->count < MAX_BRANCHES) {
		search->branches[search->count] = *path;
		search->branches[search->count++].address = target;
	}
}

/* Runs straight on, noting the jumps. True at a return. */
static bool follow(struct rule_search *search, struct path *path)
{
	const struct values *values = &path->values;
	struct insn insn;

	while (search->budget && read_insn(&search->reader, &path->address, &insn)) {
		search->budget--;
		if (insn.flow == FLOW_RETURN)
			return true;
		if (insn.flow == FLOW_BRANCH || insn.flow == FLOW_JUMP)
			add_branch(search, path, insn.target);
		path->passed_call |= insn.flow == FLOW_CALL;
		values_apply(&path->values, &insn, false);
		if ((insn.flow != FLOW_NEXT && insn.flow != FLOW_BRANCH &&
		     insn.flow != FLOW_CALL) ||
		    values->registers[values->ops->sp].kind != VALUE_START)
			return false;
	}
	return false;
}

bool frame_shape_rule(struct object *object, uint64_t address, bool is_return,
		      struct frame_rule *rule)
{
	AUTO_FREE struct rule_search *search = mem_alloc(1, sizeof(*search));
	struct path path = { .passed_call = is_return };
	bool found = false;

	if (!reader_open(&search->reader, object))
		return false;
	search->budget = MAX_INSTRUCTIONS;
	values_start(&path.values, object->arch);
	add_branch(search, &path, address);
	while (!found && search->next < search->count) {
		path = search->branches[search->next++];
		found = follow(search, &path) && make_rule(&path, object->arch, rule);
	}
	decoder_destroy(search->reader.decoder);
	return found;
}

static bool has_cfa_base(struct object *object, uint64_t pc, enum base base)
{
	struct frame_rule rule;

	return object_find_rule(object, pc, &rule) && rule.cfa.base == base &&
	       rule.cfa.offset == 16 && !rule.cfa_is_saved;
}

/* The address after the frame pointer's set-up before `pc`, which CFI confirms; or 0. */
static uint64_t find_frame_setup(struct object *object, uint64_t pc)
{
	const char *setup = object->arch->decoder->frame_setup;
	const struct segment *segment = object_segment(object, pc);
	uint8_t bytes[MAX_FUNCTION_BYTES];
	size_t size = segment ? MIN(pc - segment->address, sizeof(bytes)) : 0;

	if (!setup || object_read(object, pc - size, bytes, size) != size)
		return 0;
	for (size_t end = size, length = strlen(setup); end >= length; end--) {
		uint64_t after = pc - size + end;

		if (!memcmp(bytes + end - length, setup, length) &&
		    has_cfa_base(object, after - length, BASE_SP) &&
		    has_cfa_base(object, after, BASE_BP))
			return after;
	}
	return 0;
}

static bool measure_frame(struct code_reader *reader, uint64_t address, uint64_t pc, uint64_t *size)
{
	/* A call's last arguments are pushed on the straight way to it. */
	uint64_t pushed = 0;
	bool in_prologue = true;
	struct values values;
	struct insn insn;

	for (*size = 0; address < pc;) {
		if (!read_insn(reader, &address, &insn))
			return false;
		values_start(&values, reader->object->arch);
		values_apply(&values, &insn, false);

		struct location sp =
			location_of(&values, values.registers[values.ops->sp], VALUE_START);

		/* alloca() and realignment make the size vary; an epilogue on the way does not. */
		if (!sp.base)
			return false;
		in_prologue &= insn.flow == FLOW_NEXT;
		if (in_prologue)
			*size -= (uint64_t)sp.offset;
		else if (insn.flow == FLOW_NEXT && sp.base == BASE_SP && sp.offset < 0)
			pushed -= (uint64_t)sp.offset;
		else if (insn.flow != FLOW_NEXT && address < pc)
			pushed = 0;
	}
	*size += pushed;
	return true;
}

bool frame_shape_size(struct object *object, uint64_t pc, uint64_t *size)
{
	struct code_reader reader;
	uint64_t start = reader_open(&reader, object) ? find_frame_setup(object, pc) : 0;
	bool known = start && measure_frame(&reader, start, pc, size);

	decoder_destroy(reader.decoder);
	return known;
}

bool frame_follows_call(struct object *object, uint64_t address)
{
	uint8_t bytes[LONGEST_CALL];
	struct code_bytes code = { bytes, sizeof(bytes), address - sizeof(bytes) };

	return object->arch && object_read(object, code.address, bytes, code.size) == code.size &&
	       decoder_ends_in_call(object->arch, code);
}
