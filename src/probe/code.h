/* SPDX-License-Identifier: GPL-2.0 */
/* The machine code of an image: its instructions, and where control can go among them. */
#pragma once

#include "arch/decoder.h"
#include "probe/image.h"

struct code;

/* Holds all the image's code in memory. NULL if that cannot be read. The image must outlive it. */
struct code *code_create(struct image *image);
void code_destroy(struct code *code);
/* From now on a jump to the PLT stub of a function in the same file counts as one to that function.
 */
void code_follow_own_stubs(struct code *code);

bool code_decode(struct code *code, uint64_t address, struct insn *insn);
/*
 * Whether a probe on an instruction is accepted and does no harm. The kernel accepts one between an
 * exclusive load and its store, but then the store fails every time, and the program spins.
 */
bool code_can_probe(struct code *code, const struct insn *insn);
/* Whether a call of this address never returns, as that of a failed assertion. False in doubt. */
bool code_never_returns(struct code *code, uint64_t address);
const struct arch *code_arch(const struct code *code);
/* Whether a direct branch or call from outside `except` may land in `range`. True in doubt. */
bool code_may_enter(struct code *code, struct extent range, struct extent except);

struct addresses {
	uint64_t *items;
	size_t count;
};

bool addresses_have(const struct addresses *addresses, uint64_t address);
void addresses_add(struct addresses *addresses, uint64_t address);

/* All that one call of a function can run without calling further: it follows tail jumps. */
struct walk {
	uint64_t entry;
	/* Why the lists may lack something, or NULL. */
	const char *doubt;
	/* Return instructions. */
	struct addresses exits;
	/* Of jumps and branches, those of switch statements too. */
	struct addresses targets;
	struct addresses callees;
	/* The start of each function that it runs through, its own first. */
	struct addresses functions;
};

void code_walk(struct code *code, uint64_t entry, struct walk *walk);
void walk_clear(struct walk *walk);
