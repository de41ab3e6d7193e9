/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Follows instructions without running them, and keeps what can be said of each register and of the
 * words that were stored on the stack, in terms of what the registers held at the start.
 */
#pragma once

#include "arch/decoder.h"

#define VALUES_MAX_SLOTS 16

struct value {
	enum value_kind {
		VALUE_UNKNOWN,
		VALUE_NUMBER,  /* its low 32 bits are `number` */
		VALUE_START,   /* what the register `of` held at the start, plus `number` */
		VALUE_LOADED,  /* what memory held at that address */
		VALUE_TESTED,  /* flags that say whether the register `of` is 0 now */
		VALUE_OUTCOME, /* of an EFFECT_TRY */
	} kind : 8;
	uint8_t of;
	int32_t number;
};

struct values {
	const struct decoder_ops *ops;
	struct value registers[INSN_REGISTERS];
	struct value_slot {
		/* From the stack pointer at the start. */
		int32_t offset;
		struct value value;
	} slots[VALUES_MAX_SLOTS];
	size_t slot_count;
};

void values_start(struct values *values, const struct arch *arch);
/* `is_taken` says which way a FLOW_BRANCH went. */
void values_apply(struct values *values, const struct insn *insn, bool is_taken);
/* Keeps only what holds for `other` too. Returns whether anything was lost. */
bool values_join(struct values *values, const struct values *other);

/* The address that an effect names. */
struct value values_address(const struct values *values, const struct effect *effect);
/* The stack slot that holds what `reg` held at the start, or NULL. */
const struct value_slot *values_find_saved(const struct values *values, unsigned int reg);

/* Whether this is what the register held at the start, plus any number. */
static inline bool value_is_from(struct value value, unsigned int reg)
{
	return value.kind == VALUE_START && value.of == reg;
}

static inline bool value_is_start_of(struct value value, unsigned int reg)
{
	return value_is_from(value, reg) && !value.number;
}
