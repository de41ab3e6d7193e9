// SPDX-License-Identifier: GPL-2.0
#include "arch/decoder.h"

#include <string.h>

#include "base/mem.h"

struct decoder {
	const struct decoder_ops *ops;
	void *state;
	uint64_t got;
};

struct decoder *decoder_create(const struct arch *arch)
{
	const struct decoder_ops *ops = arch->decoder;
	void *state = ops->create ? ops->create() : NULL;

	if (ops->create && !state)
		return NULL;

	struct decoder *decoder = mem_alloc(1, sizeof(*decoder));

	*decoder = (struct decoder){ ops, state };
	return decoder;
}

void decoder_destroy(struct decoder *decoder)
{
	if (decoder && decoder->state)
		decoder->ops->destroy(decoder->state);
	free(decoder);
}

bool decoder_read(struct decoder *decoder, struct code_bytes code, struct insn *insn)
{
	*insn = (struct insn){ .address = code.address };
	return decoder->ops->read(decoder->state, code, insn);
}

bool decoder_next(struct decoder *decoder, struct code_bytes *code, struct insn *insn)
{
	if (!code->size || !decoder_read(decoder, *code, insn))
		return false;
	code->bytes += insn->size;
	code->size -= insn->size;
	code->address += insn->size;
	return true;
}

void decoder_read_helper(const struct decoder *decoder, struct code_bytes callee, struct insn *call)
{
	if (decoder->ops->read_helper)
		decoder->ops->read_helper(callee, call);
}

void decoder_set_got(struct decoder *decoder, uint64_t address)
{
	if (decoder)
		decoder->got = address;
}

void decoder_set_got_by_entry(struct decoder *decoder, struct code_bytes function)
{
	decoder->got = decoder->ops->find_got ? decoder->ops->find_got(function) : 0;
}

uint64_t decoder_stub_slot(const struct decoder *decoder, struct code_bytes code)
{
	return decoder->ops->find_stub_slot ? decoder->ops->find_stub_slot(code, decoder->got) : 0;
}

static struct code_bytes code_from(struct code_bytes code, size_t at)
{
	return (struct code_bytes){ code.bytes + at, code.size - at, code.address + at };
}

bool decoder_ends_in_call(const struct arch *arch, struct code_bytes code)
{
	struct decoder decoder = { arch->decoder };
	struct insn insn;

	if (decoder.ops->ends_in_call)
		return decoder.ops->ends_in_call(code);
	return code.size >= sizeof(uint32_t) &&
	       decoder_read(&decoder, code_from(code, code.size - sizeof(uint32_t)), &insn) &&
	       insn.flow == FLOW_CALL;
}

bool decoder_find_table(struct decoder *decoder, struct code_bytes code, struct jump_table *table)
{
	*table = (struct jump_table){ 0 };
	return decoder->ops->find_table && decoder->ops->find_table(decoder->state, code, table);
}

void decoder_scan_branches(struct decoder *decoder, struct code_bytes code, bool is_long,
			   branch_visitor *visit, void *context)
{
	struct insn insn;

	if (decoder->ops->scan_branches) {
		decoder->ops->scan_branches(code, is_long, visit, context);
		return;
	}
	for (size_t at = -code.address % sizeof(uint32_t); is_long && at < code.size;
	     at += sizeof(uint32_t)) {
		if (decoder->ops->may_branch(code_word(code_from(code, at), 0)) &&
		    decoder_read(decoder, code_from(code, at), &insn) && insn.target)
			visit(context, insn.address, insn.target);
	}
}

void insn_add(struct insn *insn, enum effect_kind kind, unsigned int reg, unsigned int from,
	      int64_t number)
{
	if (kind == EFFECT_STORE || kind == EFFECT_STORE_WORD || kind == EFFECT_TRY)
		insn->writes_memory = true;
	if (kind != EFFECT_STORE && kind != EFFECT_STORE_WORD)
		insn->writes |= INSN_BIT(reg);
	for (size_t i = 0; number == (int32_t)number && i < ARRAY_SIZE(insn->effects); i++) {
		if (!insn->effects[i].kind) {
			insn->effects[i] = (struct effect){ kind, (uint8_t)reg, (uint8_t)from,
							    (int32_t)number };
			return;
		}
	}
}

void insn_set_unknown(struct insn *insn, const struct decoder_ops *ops)
{
	insn->writes |= ~(INSN_BIT(ops->sp) | INSN_BIT(ops->fp));
	insn->writes_memory = insn->may_wait = true;
}

void insn_set_call(struct insn *insn, const struct decoder_ops *ops)
{
	insn->flow = FLOW_CALL;
	insn->writes = ~ops->call_keeps;
	insn->writes_memory = insn->may_wait = true;
}

uint32_t code_word(struct code_bytes code, size_t index)
{
	uint32_t word = 0;

	if (index < code.size / sizeof(word))
		memcpy(&word, code.bytes + index * sizeof(word), sizeof(word));
	return word;
}
