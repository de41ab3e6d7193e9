// SPDX-License-Identifier: GPL-2.0
#include "arch/decoder.h"

#include "base/mem.h"

struct decoder {
	const struct decoder_ops *ops;
	void *state;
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

bool decoder_find_table(struct decoder *decoder, struct code_bytes code, struct jump_table *table)
{
	return decoder->ops->find_table(decoder->state, code, table);
}

void decoder_scan_branches(const struct decoder *decoder, struct code_bytes code, bool is_long,
			   branch_visitor *visit, void *context)
{
	decoder->ops->scan_branches(code, is_long, visit, context);
}
