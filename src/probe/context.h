/* SPDX-License-Identifier: GPL-2.0 */
/* Works out where a probe in the middle of a function finds what it would have had at the entry. */
#pragma once

#include "arch/values.h"
#include "probe/record.h"

/* `values` are those before the probed instruction, and start at the function's entry. */

/* How far the stack has grown. Negative if that is not known. */
int context_frame_bytes(const struct values *values);
/* False unless the arguments, the return address and the caller's frame can all be had there. */
bool context_of_call(struct probe_context *context, const struct values *values,
		     bool needs_second_argument);
/* The same for a branch on the outcome of a try. */
bool context_of_try(struct probe_context *context, const struct values *values,
		    const struct insn *branch);
/* Whether the instruction has such an effect on the first word of the function's first argument. */
bool context_uses_word(const struct values *values, const struct insn *insn, enum effect_kind kind);
