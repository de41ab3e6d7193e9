/* SPDX-License-Identifier: GPL-2.0 */
/* Learns the shape of a frame from instructions, where call frame information cannot say. */
#pragma once

#include "symbols/object.h"

/*
 * Follows the code from `address` to a return and notes what it takes off the stack. For code
 * without call frame information, such as musl. False if it finds none.
 */
bool frame_shape_rule(struct object *object, uint64_t address, bool is_return,
		      struct frame_rule *rule);

/*
 * How far the frame pointer lies above the stack pointer in the body of the function around `pc`.
 * False unless its prologue fixes that.
 */
bool frame_shape_size(struct object *object, uint64_t pc, uint64_t *size);

/* Whether the bytes before an address are a call. */
bool frame_follows_call(struct object *object, uint64_t address);
