/* SPDX-License-Identifier: GPL-2.0 */
/* What the model and the preload library share for the check of the lock order. */
#pragma once

#include "base/op.h"

/* Of more locks that a thread holds at once, the first and the last half as many count. */
#define ORDER_HOLDS_MAX 16

/* Where a thread's hold of this number goes in an array of that size. */
static inline uint32_t order_place(uint32_t number)
{
	return number < ORDER_HOLDS_MAX ? number
					: ORDER_HOLDS_MAX / 2 + number % (ORDER_HOLDS_MAX / 2);
}

/* Whether the operation can wait for ever for a holder. */
static inline bool order_applies_to(enum op op)
{
	const struct op_info *info = &op_table[op];

	return lock_type_has_holder(info->type) && !info->is_try && !info->is_timed;
}

/* Spreads a number's bits so that sums of the results stand for sets of numbers. */
static inline uint64_t order_mix(uint64_t value)
{
	value *= UINT64_C(0x9e3779b97f4a7c15);
	value ^= value >> 32;
	return value * UINT64_C(0xc2b2ae3d27d4eb4f);
}
