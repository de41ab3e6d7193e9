// SPDX-License-Identifier: GPL-2.0
#include "arch/values.h"

/* Further than any frame reaches. It keeps sums from overflowing. */
#define MAX_OFFSET (1 << 22)

static const struct value unknown = { VALUE_UNKNOWN };

void values_start(struct values *values, const struct arch *arch)
{
	*values = (struct values){ arch->decoder };
	for (uint8_t reg = 0; reg < INSN_NO_REGISTER; reg++)
		values->registers[reg] = (struct value){ VALUE_START, reg };
}

struct value values_address(const struct values *values, const struct effect *effect)
{
	struct value value = values->registers[effect->from];
	int64_t sum = (int64_t)value.number + effect->number;

	if (value.kind == VALUE_TESTED)
		return unknown;
	if (!effect->number)
		return value;
	if ((value.kind != VALUE_START && value.kind != VALUE_NUMBER) || llabs(sum) > MAX_OFFSET)
		return unknown;
	value.number = (int32_t)sum;
	return value;
}

static struct value load(const struct values *values, struct value address)
{
	if (address.kind != VALUE_START)
		return unknown;
	for (size_t i = 0; address.of == values->ops->sp && i < values->slot_count; i++) {
		if (values->slots[i].offset == address.number)
			return values->slots[i].value;
	}
	/* A store there may have found no room. */
	if (values->slot_count == VALUES_MAX_SLOTS)
		return unknown;
	return (struct value){ VALUE_LOADED, address.of, address.number };
}

static void store(struct values *values, struct value address, struct value value)
{
	bool is_stored = false;

	if (!value_is_from(address, values->ops->sp))
		return;
	for (size_t i = 0; i < values->slot_count; i++) {
		struct value_slot *slot = &values->slots[i];

		if (abs(slot->offset - address.number) < (int)sizeof(uint64_t))
			slot->value = slot->offset == address.number ? value : unknown;
		is_stored |= slot->offset == address.number;
	}
	if (!is_stored && values->slot_count < VALUES_MAX_SLOTS)
		values->slots[values->slot_count++] = (struct value_slot){ address.number, value };
}

static struct value result_of(const struct values *values, const struct effect *effect)
{
	struct value from = values->registers[effect->from];

	switch (effect->kind) {
	case EFFECT_ADD:
		return values_address(values, effect);
	case EFFECT_COPY_WORD:
		return from.kind == VALUE_NUMBER || from.kind == VALUE_OUTCOME ? from : unknown;
	case EFFECT_SET:
		return (struct value){ VALUE_NUMBER, .number = effect->number };
	case EFFECT_LOAD:
		return load(values, values_address(values, effect));
	case EFFECT_TEST:
		return from.kind == VALUE_OUTCOME ? from
						  : (struct value){ VALUE_TESTED, effect->from };
	case EFFECT_TRY:
		return (struct value){ VALUE_OUTCOME };
	case EFFECT_STORE:
		return values->registers[effect->reg];
	default:
		return unknown;
	}
}

/* On the "equal" way of a branch, the register that it tested is 0. */
static void learn_from_branch(struct values *values, const struct insn *insn, bool is_taken)
{
	struct value tested = values->registers[insn->tested];
	bool is_flags = values->ops->registers[insn->tested].equal_bit;

	if (is_taken != (insn->condition == CONDITION_EQUAL) ||
	    (is_flags && tested.kind != VALUE_TESTED))
		return;

	struct value *zero = &values->registers[is_flags ? tested.of : insn->tested];

	/* That a register still has an argument is worth more. */
	if (zero->kind != VALUE_START)
		*zero = (struct value){ VALUE_NUMBER };
}

void values_apply(struct values *values, const struct insn *insn, bool is_taken)
{
	struct value results[ARRAY_SIZE(insn->effects)], addresses[ARRAY_SIZE(insn->effects)];

	for (size_t i = 0; i < ARRAY_SIZE(insn->effects); i++) {
		results[i] = result_of(values, &insn->effects[i]);
		addresses[i] = values_address(values, &insn->effects[i]);
	}
	for (unsigned int reg = 0; reg < INSN_REGISTERS; reg++) {
		struct value *value = &values->registers[reg];

		if (insn->writes & INSN_BIT(reg) ||
		    (value->kind == VALUE_TESTED && insn->writes & INSN_BIT(value->of)))
			*value = unknown;
	}
	for (size_t i = 0; i < ARRAY_SIZE(insn->effects) && insn->effects[i].kind; i++) {
		const struct effect *effect = &insn->effects[i];

		if (effect->kind == EFFECT_STORE || effect->kind == EFFECT_STORE_WORD)
			store(values, addresses[i], results[i]);
		else
			values->registers[effect->reg] = results[i];
	}
	if (insn->condition != CONDITION_OTHER)
		learn_from_branch(values, insn, is_taken);
	values->registers[INSN_NO_REGISTER] = unknown;
}

static bool join(struct value *value, struct value other)
{
	if (value->kind == VALUE_UNKNOWN ||
	    (value->kind == other.kind && value->of == other.of && value->number == other.number))
		return false;
	*value = unknown;
	return true;
}

bool values_join(struct values *values, const struct values *other)
{
	bool has_lost = false;

	for (unsigned int reg = 0; reg < INSN_REGISTERS; reg++)
		has_lost |= join(&values->registers[reg], other->registers[reg]);
	for (size_t i = 0; i < values->slot_count; i++) {
		struct value address = { VALUE_START, values->ops->sp, values->slots[i].offset };

		has_lost |= join(&values->slots[i].value, load(other, address));
	}
	return has_lost;
}

const struct value_slot *values_find_saved(const struct values *values, unsigned int reg)
{
	for (size_t i = 0; i < values->slot_count; i++) {
		if (value_is_start_of(values->slots[i].value, reg))
			return &values->slots[i];
	}
	return NULL;
}
