/* SPDX-License-Identifier: GPL-2.0 */
/* Instructions, described in the same terms for every CPU. */
#pragma once

#include "arch/arch.h"

enum flow {
	FLOW_NEXT,
	FLOW_BRANCH, /* to `target`, or on */
	FLOW_JUMP,
	FLOW_CALL, /* `target` is 0 if it is computed */
	FLOW_RETURN,
	FLOW_COMPUTED_JUMP,
	FLOW_TRAP, /* nothing runs after it */
};

/* What probes read. */
enum insn_state {
	STATE_FIRST_ARGUMENT = 1 << 0,
	STATE_SECOND_ARGUMENT = 1 << 1,
	STATE_STACK_POINTER = 1 << 2,
	STATE_FRAME_POINTER = 1 << 3,
	STATE_MEMORY = 1 << 4,
	STATE_RESULT = 1 << 5,
	STATE_FRAME = STATE_STACK_POINTER | STATE_FRAME_POINTER,
	STATE_ALL = (1 << 6) - 1,
};

/* What an instruction does to the 32-bit word that the first argument's register points to. */
enum word_use {
	WORD_NONE,
	WORD_STORE,
	/* These two are atomic, and leave CONDITION_EQUAL true if they took a lock. */
	WORD_DECREMENT,
	WORD_COMPARE_AND_SWAP,
};

/* When a branch is taken. */
enum condition {
	CONDITION_OTHER,
	CONDITION_EQUAL,
	CONDITION_NOT_EQUAL,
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
	/* A call, an atomic operation, or anything else that is not well known. */
	bool may_wait;
	enum word_use word_use;
	enum condition condition;
	/* In bytes, for a push, a pop, or a number added to the stack pointer. */
	int stack_growth;
	/* It points the frame pointer at the top of the stack; or undoes that and its saving. */
	bool links_frame;
	bool leaves_frame;
	/* It puts `result`, which is not negative, where functions return theirs. */
	bool sets_result;
	int result;
};

/* Bytes of code, and the address of the first. */
struct code_bytes {
	const uint8_t *bytes;
	size_t size;
	uint64_t address;
};

struct decoder;

/* NULL if the disassembler was built without this CPU. */
struct decoder *decoder_create(const struct arch *arch);
void decoder_destroy(struct decoder *decoder);
/* Decodes the first instruction. */
bool decoder_read(struct decoder *decoder, struct code_bytes code, struct insn *insn);
/* The same, and moves `code` past it: a loop over this lists a function's calls and jumps. */
bool decoder_next(struct decoder *decoder, struct code_bytes *code, struct insn *insn);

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
void decoder_scan_branches(const struct decoder *decoder, struct code_bytes code, bool is_long,
			   branch_visitor *visit, void *context);

/* For the folders here. `state` is what create() gave, or NULL for a CPU that has no create(). */
struct decoder_ops {
	void *(*create)(void);
	void (*destroy)(void *state);
	/* Gets an instruction that has only its address. */
	bool (*read)(void *state, struct code_bytes code, struct insn *insn);
	bool (*find_table)(void *state, struct code_bytes code, struct jump_table *table);
	void (*scan_branches)(struct code_bytes code, bool is_long, branch_visitor *visit,
			      void *context);
	/* How far a short branch can be from its target. */
	unsigned int short_reach;
};
