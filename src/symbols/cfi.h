/* SPDX-License-Identifier: GPL-2.0 */
/* Reduces call frame information to the little that one step up a stack needs. */
#pragma once

#include "arch/arch.h"

enum base {
	BASE_NONE, /* not known, or in a register that samples do not have */
	BASE_SP,
	BASE_BP,
	BASE_CFA,	/* the caller's stack pointer */
	BASE_UNCHANGED, /* the register still has the caller's value */
	BASE_IP, /* a return address that is saved nowhere, and lies this far from the current one
		  */
	BASE_OUTERMOST, /* there is no caller */
};

struct location {
	int32_t offset;
	uint8_t base;
};

struct frame_rule {
	struct location cfa;
	/* Where these are saved. A return address that is unchanged is in the link register. */
	struct location return_address;
	struct location bp;
	/* `cfa` is where the value is saved, as in signal frames and realigned stacks. */
	bool cfa_is_saved;
	/* The caller was interrupted, so its address is not that of a return. */
	bool is_signal;
};

struct cfi;

/* From .eh_frame, or from .debug_frame and no other DWARF. Never NULL; needs `fd` no longer. */
struct cfi *cfi_create(int fd, const struct arch *arch, bool debug_frame);
void cfi_destroy(struct cfi *cfi);
/* False if nothing covers `pc`. */
bool cfi_find(struct cfi *cfi, uint64_t pc, struct frame_rule *rule);
