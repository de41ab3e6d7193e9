/* SPDX-License-Identifier: GPL-2.0 */
/* All that probing knows about one kind of CPU. x86.c implements it. */
#pragma once

#include "probe/image.h"

struct cpu_facts {
	const char *name;
	/* Whether splat itself was built for it. */
	bool is_host;
	uint16_t elf_machine;
	uint32_t unwind_section_type;
	unsigned int longest_insn;
	/* How far a short branch can be from its target. */
	unsigned int short_reach;
	/* Registers, as tracefs calls them. */
	const char *arguments[2];
	const char *result;
	const char *stack_pointer;
	const char *flags;
};

extern const struct cpu_facts cpu_facts;

enum flow {
	FLOW_NEXT,
	FLOW_BRANCH, /* to `target`, or on */
	FLOW_JUMP,
	FLOW_CALL, /* `target` is 0 if it is computed */
	FLOW_RETURN,
	FLOW_COMPUTED_JUMP,
	FLOW_TRAP, /* nothing runs after it */
};

/* What a probe at a function's start reads. */
enum insn_state {
	STATE_FIRST_ARGUMENT = 1 << 0,
	STATE_SECOND_ARGUMENT = 1 << 1,
	/* The stack and frame pointers. */
	STATE_FRAME = 1 << 2,
	STATE_MEMORY = 1 << 3,
	STATE_ALL = (1 << 4) - 1,
};

struct insn {
	uint64_t address;
	uint64_t target;
	unsigned int size;
	enum flow flow;
	/* The enum insn_state that it may change: all of it, unless the instruction is well known.
	 */
	unsigned int changes;
	/* The kernel accepts a probe on it. */
	bool is_probeable;
	/* Every kernel emulates it, which saves the second trap of a single step. */
	bool is_emulated;
	/* It decrements the first argument's word atomically: one try of a spinlock. */
	bool is_spin_try;
	/* A branch that is taken when such a try has failed. */
	bool is_spin_test;
};

/* Bytes of code, and the address of the first. */
struct code_bytes {
	const uint8_t *bytes;
	size_t size;
	uint64_t address;
};

struct decoder;

/* NULL if the disassembler was built without this CPU. */
struct decoder *decoder_create(void);
void decoder_destroy(struct decoder *decoder);
/* Decodes the first instruction. */
bool decoder_read(struct decoder *decoder, struct code_bytes code, struct insn *insn);

/* The table of a switch statement: absolute addresses, or 32-bit distances from the table. */
struct jump_table {
	uint64_t address;
	size_t count;
	bool is_relative;
};

/* `code` runs from the start of a function to the end of a FLOW_COMPUTED_JUMP in it. */
bool decoder_find_table(struct decoder *decoder, struct code_bytes code, struct jump_table *table);

typedef void branch_visitor(void *context, uint64_t from, uint64_t to);

/*
 * Visits everything that would be a long (or a short) direct branch or call if an instruction began
 * there. That finds all the real ones far faster than decoding does.
 */
void cpu_scan_branches(struct code_bytes code, bool is_long, branch_visitor *visit, void *context);
