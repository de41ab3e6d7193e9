/* SPDX-License-Identifier: GPL-2.0 */
/* Instructions, described in the same terms for every CPU. */
#pragma once

#include "arch/arch.h"

/* Each decoder numbers its CPU's registers, the flags among them, from 0 to below this. */
#define INSN_REGISTERS 44
/* In a register's place: none, or one that always reads as zero. Nothing is ever known of it. */
#define INSN_NO_REGISTER (INSN_REGISTERS - 1)
#define INSN_BIT(number) (UINT64_C(1) << (number))
#define INSN_MAX_BYTES 24

enum flow {
	FLOW_NEXT,
	FLOW_BRANCH, /* to `target`, or on */
	FLOW_JUMP,
	FLOW_CALL, /* `target` is 0 if it is computed */
	FLOW_RETURN,
	FLOW_COMPUTED_JUMP, /* or any other way out that is not a plain return */
	FLOW_TRAP,	    /* nothing runs after it */
};

/* One thing that an instruction does. "The address" is the register `from` plus `number`. */
struct effect {
	enum effect_kind {
		EFFECT_NONE,
		EFFECT_ADD,	   /* `reg` gets the address */
		EFFECT_COPY_WORD,  /* `reg` gets the low 32 bits of `from` */
		EFFECT_SET,	   /* `reg` gets `number` */
		EFFECT_LOAD,	   /* `reg` gets the 64 bits at the address */
		EFFECT_STORE,	   /* the 64 bits at the address get `reg` */
		EFFECT_STORE_WORD, /* the 32 bits at the address get something */
		EFFECT_TEST,	   /* the flags `reg` say "equal" if the low half of `from` is 0 */
		/* An atomic try of the word at the address: `reg` is 0, or "equal", if it won. */
		EFFECT_TRY,
	} kind;
	uint8_t reg;
	uint8_t from;
	int32_t number;
};

/* When a branch is taken: by its flags, or by whether its register is 0. */
enum condition {
	CONDITION_OTHER,
	CONDITION_EQUAL,
	CONDITION_NOT_EQUAL,
};

/* An exclusive load and its store work only if nothing traps between them. */
enum exclusive {
	EXCLUSIVE_NONE,
	EXCLUSIVE_LOAD,
	EXCLUSIVE_STORE,
};

/* A whole compare-and-swap loop of exclusive accesses counts as one instruction. */
struct insn {
	uint64_t address;
	uint64_t target;
	/* Where a computed call or jump reads its target, if that is a fixed address; or 0. */
	uint64_t slot;
	/* The fixed address that it puts into a register, where one instruction does that; or 0. */
	uint64_t constant;
	unsigned int size;
	enum flow flow;
	enum condition condition;
	/* The register that `condition` is about. */
	uint8_t tested;

	/*
	 * The registers that it may change, as INSN_BITs. An instruction that is not well known may
	 * change memory and all of them, but the stack and frame pointers only where it names them.
	 */
	uint64_t writes;
	bool writes_memory;
	/* What is known of those changes. All of them read the registers as they were before. */
	struct effect effects[3];
	/* A call, an atomic operation, or anything else that is not well known. */
	bool may_wait;

	enum exclusive exclusive;
	/* The kernel accepts a probe on it. That does not make one safe: see code_can_probe(). */
	bool is_probeable;
	/* Every kernel emulates it, which saves the second trap of a single step. */
	bool is_emulated;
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
/* If `callee` is one of the compiler's atomic helpers, describes the call as what that does. */
void decoder_read_helper(const struct decoder *decoder, struct code_bytes callee,
			 struct insn *call);

/* The address of the file's .got section, from which POWER's stubs count. */
void decoder_set_got(struct decoder *decoder, uint64_t address);
/* The same from the start of one of the file's functions, in a running process. */
void decoder_set_got_by_entry(struct decoder *decoder, struct code_bytes function);
/* The slot that the PLT stub at the start of `code` jumps through, or 0 if it is no stub. */
uint64_t decoder_stub_slot(const struct decoder *decoder, struct code_bytes code);
/* Whether the code can end with a call. It need not start with an instruction. */
bool decoder_ends_in_call(const struct arch *arch, struct code_bytes code);

/* The table of a switch statement: absolute addresses, or 32-bit distances from the table. */
struct jump_table {
	uint64_t address;
	size_t count;
	bool is_relative;
	/* Its place is a guess, which holds if every entry leads into the same function. */
	bool is_guessed;
};

/* Bounds the work that a damaged file can cause. */
#define JUMP_TABLE_MAX 4096

/* `code` runs from the start of a function to the end of a FLOW_COMPUTED_JUMP in it. */
bool decoder_find_table(struct decoder *decoder, struct code_bytes code, struct jump_table *table);

typedef void branch_visitor(void *context, uint64_t from, uint64_t to);

/*
 * Visits everything that would be a long (or a short) direct branch or call if an instruction began
 * there. That finds all the real ones, and does not depend on knowing where functions start.
 */
void decoder_scan_branches(struct decoder *decoder, struct code_bytes code, bool is_long,
			   branch_visitor *visit, void *context);

struct register_info {
	/* As tracefs calls it. NULL if probes have no use for it. */
	const char *name;
	/* For flags, the bit of that value which says "equal". 0 for any other register. */
	uint32_t equal_bit;
};

/* What each folder here provides. `state` is what create() gave. All but read() may be NULL. */
struct decoder_ops {
	void *(*create)(void);
	void (*destroy)(void *state);
	/* Gets an instruction that has only its address. */
	bool (*read)(void *state, struct code_bytes code, struct insn *insn);
	void (*read_helper)(struct code_bytes callee, struct insn *call);
	uint64_t (*find_stub_slot)(struct code_bytes stub, uint64_t got);
	uint64_t (*find_got)(struct code_bytes function);
	bool (*find_table)(void *state, struct code_bytes code, struct jump_table *table);
	/* Without these two, every instruction has four bytes and every branch counts as long. */
	bool (*ends_in_call)(struct code_bytes code);
	void (*scan_branches)(struct code_bytes code, bool is_long, branch_visitor *visit,
			      void *context);
	/* In that case, a quick test that no direct branch or call fails. */
	bool (*may_branch)(uint32_t word);
	/* How far a short branch can be from its target. */
	unsigned int short_reach;
	/* The bytes of the one instruction that sets up a frame pointer, if there is just one. */
	const char *frame_setup;
	bool has_exclusives;
	/* The linker puts the stubs among the code, and not into a section of their own. */
	bool has_stubs_in_text;

	struct register_info registers[INSN_REGISTERS];
	/* By the calling convention. `fp` and `link` may be INSN_NO_REGISTER. */
	uint8_t arguments[ARCH_ARGUMENTS], result, sp, fp, link;
	/* The one that has a function's own address at its start, or INSN_NO_REGISTER. */
	uint8_t entry;
	/* Those that a called function preserves. */
	uint64_t call_keeps;
};

/* For the decoders. */

/* Adds an effect, and notes what it writes. */
void insn_add(struct insn *insn, enum effect_kind kind, unsigned int reg, unsigned int from,
	      int64_t number);
/* Each describes an instruction by the worst that it may do. */
void insn_set_unknown(struct insn *insn, const struct decoder_ops *ops);
void insn_set_call(struct insn *insn, const struct decoder_ops *ops);
/* The 32-bit word with this index, or 0 past the end. */
uint32_t code_word(struct code_bytes code, size_t index);

static inline uint32_t word_bits(uint32_t word, unsigned int lowest, unsigned int count)
{
	return word >> lowest & ((1U << count) - 1);
}

static inline int64_t word_signed_bits(uint32_t word, unsigned int lowest, unsigned int count)
{
	int64_t sign = INT64_C(1) << (count - 1);

	return (word_bits(word, lowest, count) ^ sign) - sign;
}
