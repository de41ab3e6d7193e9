// SPDX-License-Identifier: GPL-2.0
#include "probe/context.h"

int context_frame_bytes(const struct values *values)
{
	struct value sp = values->registers[values->ops->sp];

	return value_is_from(sp, values->ops->sp) ? -sp.number : -1;
}

/* The name stays NULL if the argument is still in its own register. */
static bool find_argument(const struct values *values, size_t index, const char **name)
{
	unsigned int own = values->ops->arguments[index];

	if (value_is_start_of(values->registers[own], own))
		return true;
	for (unsigned int reg = 0; reg < INSN_REGISTERS && !*name; reg++) {
		if (value_is_start_of(values->registers[reg], own))
			*name = values->ops->registers[reg].name;
	}
	return *name;
}

static bool find_return_address(const struct values *values, struct probe_context *context)
{
	unsigned int link = values->ops->link;

	if (link == INSN_NO_REGISTER || value_is_start_of(values->registers[link], link))
		return true;

	const struct value_slot *slot = values_find_saved(values, link);

	if (!slot || slot->offset + (int)context->frame_bytes < 0)
		return false;
	context->is_link_saved = true;
	context->link_offset = (unsigned int)slot->offset + context->frame_bytes;
	return true;
}

/* Unwinding needs the caller's: it must be unchanged, or be what the frame pointer points to. */
static bool has_frame_pointer(const struct values *values)
{
	unsigned int fp = values->ops->fp;
	struct value now = values->registers[fp];
	const struct value_slot *saved = values_find_saved(values, fp);

	return fp == INSN_NO_REGISTER || value_is_start_of(now, fp) ||
	       (saved && value_is_from(now, values->ops->sp) && now.number == saved->offset);
}

bool context_of_call(struct probe_context *context, const struct values *values,
		     bool needs_second_argument)
{
	int bytes = context_frame_bytes(values);

	*context = (struct probe_context){ .frame_bytes = (unsigned int)bytes };
	return bytes >= 0 && bytes <= PROBE_MAX_FRAME_BYTES && bytes % sizeof(uint64_t) == 0 &&
	       find_argument(values, 0, &context->lock_register) &&
	       (!needs_second_argument || find_argument(values, 1, &context->arg_register)) &&
	       find_return_address(values, context) && has_frame_pointer(values);
}

bool context_of_try(struct probe_context *context, const struct values *values,
		    const struct insn *branch)
{
	const struct register_info *tested = &values->ops->registers[branch->tested];

	if (!context_of_call(context, values, false) || branch->condition == CONDITION_OTHER ||
	    values->registers[branch->tested].kind != VALUE_OUTCOME)
		return false;
	context->arg_register = tested->name;
	context->try_mask = tested->equal_bit ?: UINT32_MAX;
	context->try_won = tested->equal_bit;
	return tested->name;
}

bool context_uses_word(const struct values *values, const struct insn *insn, enum effect_kind kind)
{
	for (size_t i = 0; i < ARRAY_SIZE(insn->effects); i++) {
		if (insn->effects[i].kind == kind &&
		    value_is_start_of(values_address(values, &insn->effects[i]),
				      values->ops->arguments[0]))
			return true;
	}
	return false;
}
