// SPDX-License-Identifier: GPL-2.0
/*
 * Decodes A64 by its encoding classes: capstone 4 knows neither the atomics of Armv8.1 nor pointer
 * authentication. What the kernel accepts and emulates follows arch/arm64/kernel/probes.
 */
#include "arch/arm64/arm64.h"

enum {
	IP0 = 16,
	IP1 = 17,
	FP = 29,
	LINK = 30,
	SP = 31,
	FLAGS = 32,
};

enum hint {
	HINT_NOP = 0,
	HINT_XPACLRI = 7,
	HINT_PACIAZ = 24, /* these eight sign the link register, and then authenticate it */
	HINT_AUTIAZ = 28,
	HINT_BTI = 32, /* and its three variants */
};

#define WORD_RET 0xd65f03c0

static bool matches(uint32_t word, uint32_t mask, uint32_t value)
{
	return (word & mask) == value;
}

static bool has_bit(uint32_t word, unsigned int bit)
{
	return word_bits(word, bit, 1);
}

/* Number 31 is the stack pointer in an address, and the zero register as data. */
static unsigned int address_register(uint32_t word, unsigned int lowest)
{
	return word_bits(word, lowest, 5);
}

static unsigned int data_register(uint32_t word, unsigned int lowest)
{
	return word_bits(word, lowest, 5) == SP ? INSN_NO_REGISTER : word_bits(word, lowest, 5);
}

/* What adr or adrp computes. */
static uint64_t relative_address(uint32_t word, uint64_t address)
{
	uint64_t distance = (uint64_t)(word_signed_bits(word, 5, 19) * 4 + word_bits(word, 29, 2));

	return has_bit(word, 31) ? ((address >> 12) + distance) << 12 : address + distance;
}

static void read_immediate_class(uint32_t word, struct insn *insn)
{
	bool is_wide = has_bit(word, 31), is_add = matches(word, 0x1f800000, 0x11000000);
	bool is_logical = matches(word, 0x1f800000, 0x12000000);
	bool sets_flags = is_add ? has_bit(word, 29) : is_logical && word_bits(word, 29, 2) == 3;
	unsigned int to = (is_add || is_logical) && !sets_flags ? address_register(word, 0)
								: data_register(word, 0);
	int64_t number = (int64_t)word_bits(word, 10, 12) << (has_bit(word, 22) ? 12 : 0);

	insn->writes = INSN_BIT(to) | (sets_flags ? INSN_BIT(FLAGS) : 0);
	insn->is_emulated = matches(word, 0x1f000000, 0x10000000); /* adr, adrp */
	if (insn->is_emulated)
		insn->constant = relative_address(word, insn->address);
	if (is_add && sets_flags && !number && to == INSN_NO_REGISTER)
		insn_add(insn, EFFECT_TEST, FLAGS, address_register(word, 5), 0);
	else if (is_add && is_wide)
		insn_add(insn, EFFECT_ADD, to, address_register(word, 5),
			 has_bit(word, 30) ? -number : number);
	else if (matches(word, 0x7fe00000, 0x52800000)) /* movz, not shifted */
		insn_add(insn, EFFECT_SET, to, 0, word_bits(word, 5, 16));
}

static void read_register_class(uint32_t word, struct insn *insn)
{
	bool may_write_sp = matches(word, 0x3f200000, 0x0b200000);
	unsigned int to = may_write_sp ? address_register(word, 0) : data_register(word, 0);
	unsigned int from = data_register(word, 16);

	if (!matches(word, 0x7fe0ffe0, 0x2a0003e0)) /* mov */
		insn->writes =
			INSN_BIT(FLAGS) |
			(matches(word, 0x1fe00000, 0x1a400000) ? 0 : INSN_BIT(to)); /* ccmp */
	else if (from == INSN_NO_REGISTER)
		insn_add(insn, EFFECT_SET, to, 0, 0);
	else
		insn_add(insn, has_bit(word, 31) ? EFFECT_ADD : EFFECT_COPY_WORD, to, from, 0);
}

static void set_branch(struct insn *insn, enum flow flow, int64_t words)
{
	insn->flow = flow;
	insn->target = insn->address + (uint64_t)words * sizeof(uint32_t);
	insn->is_emulated = true;
}

static void read_hint(unsigned int hint, struct insn *insn)
{
	if (hint == HINT_XPACLRI || (hint & ~7U) == HINT_PACIAZ) {
		/* Signed or not, it is the same return address. */
		insn_add(insn, EFFECT_ADD, LINK, LINK, 0);
		insn->is_probeable = hint < HINT_AUTIAZ;
	} else if (hint != HINT_NOP && (hint & ~6U) != HINT_BTI) {
		insn_set_unknown(insn, &arm64_decoder);
		insn->is_probeable = false;
	}
}

/* The kernel emulates br, blr and ret, and refuses their variants that authenticate. */
static void read_register_branch(uint32_t word, struct insn *insn)
{
	insn->is_probeable = insn->is_emulated = matches(word, 0xff9ffc1f, 0xd61f0000);
	if (word == WORD_RET || matches(word, 0xfffffbff, 0xd65f0bff))
		insn->flow = FLOW_RETURN;
	else if (word_bits(word, 21, 3) == 1)
		insn_set_call(insn, &arm64_decoder);
	else
		insn->flow = FLOW_COMPUTED_JUMP;
}

static void read_branch_class(uint32_t word, struct insn *insn)
{
	if (matches(word, 0x7c000000, 0x14000000)) { /* b, bl */
		set_branch(insn, FLOW_JUMP, word_signed_bits(word, 0, 26));
		if (has_bit(word, 31))
			insn_set_call(insn, &arm64_decoder);
	} else if (matches(word, 0xff000000, 0x54000000)) { /* b.cond, bc.cond */
		set_branch(insn, FLOW_BRANCH, word_signed_bits(word, 5, 19));
		insn->is_probeable = insn->is_emulated = !has_bit(word, 4);
		insn->tested = FLAGS;
		if (!word_bits(word, 1, 3))
			insn->condition = has_bit(word, 0) ? CONDITION_NOT_EQUAL : CONDITION_EQUAL;
	} else if (matches(word, 0x7e000000, 0x34000000)) { /* cbz, cbnz */
		set_branch(insn, FLOW_BRANCH, word_signed_bits(word, 5, 19));
		insn->tested = (uint8_t)data_register(word, 0);
		insn->condition = has_bit(word, 24) ? CONDITION_NOT_EQUAL : CONDITION_EQUAL;
	} else if (matches(word, 0x7e000000, 0x36000000)) { /* tbz, tbnz */
		set_branch(insn, FLOW_BRANCH, word_signed_bits(word, 5, 14));
	} else if (matches(word, 0xfe000000, 0xd6000000)) {
		read_register_branch(word, insn);
	} else if (matches(word, 0xfffff01f, 0xd503201f)) {
		read_hint(word_bits(word, 5, 7), insn);
	} else if (matches(word, 0xffffffe0, 0xd53bd040)) { /* mrs of the thread pointer */
		insn->writes = INSN_BIT(data_register(word, 0));
	} else {
		insn_set_unknown(insn, &arm64_decoder);
		insn->is_probeable = false;
		if (matches(word, 0xffe0001f, 0xd4200000) || matches(word, 0xffe0001f, 0xd4400000))
			insn->flow = FLOW_TRAP; /* brk, hlt */
	}
}

/* `bytes` is 0 for a vector register, whose number means nothing here. */
static void add_access(struct insn *insn, bool is_load, unsigned int bytes, unsigned int reg,
		       unsigned int base, int64_t offset)
{
	if (bytes == sizeof(uint64_t))
		insn_add(insn, is_load ? EFFECT_LOAD : EFFECT_STORE, reg, base, offset);
	else if (!is_load && bytes == sizeof(uint32_t))
		insn_add(insn, EFFECT_STORE_WORD, reg, base, offset);
	else if (!is_load)
		insn->writes_memory = true;
	else if (bytes)
		insn->writes |= INSN_BIT(reg);
}

enum indexing {
	INDEX_AFTER = 1,
	INDEX_BEFORE = 3,
};

/* Returns the offset that the access itself uses. */
static int64_t add_write_back(struct insn *insn, unsigned int indexing, unsigned int base,
			      int64_t offset)
{
	if (indexing == INDEX_AFTER || indexing == INDEX_BEFORE)
		insn_add(insn, EFFECT_ADD, base, base, offset);
	return indexing == INDEX_AFTER ? 0 : offset;
}

static void read_pair(uint32_t word, struct insn *insn)
{
	bool is_vector = has_bit(word, 26);
	unsigned int size = word_bits(word, 30, 2), base = address_register(word, 5);
	unsigned int bytes = 4U << (is_vector ? size : size / 2);
	int64_t offset = add_write_back(insn, word_bits(word, 23, 2), base,
					word_signed_bits(word, 15, 7) * bytes);

	for (unsigned int i = 0; i < 2; i++, offset += bytes)
		add_access(insn, has_bit(word, 22), is_vector ? 0 : bytes,
			   data_register(word, i * 10), base, offset);
}

static void read_single(uint32_t word, struct insn *insn)
{
	bool is_vector = has_bit(word, 26);
	bool is_load = is_vector ? has_bit(word, 22) : word_bits(word, 22, 2);
	unsigned int bytes = 1U << word_bits(word, 30, 2), base = address_register(word, 5);
	int64_t offset = (int64_t)word_bits(word, 10, 12) * bytes;

	if (!has_bit(word, 24) && has_bit(word, 21))
		base = INSN_NO_REGISTER; /* a register is added to it */
	else if (!has_bit(word, 24))
		offset = add_write_back(insn, word_bits(word, 10, 2), base,
					word_signed_bits(word, 12, 9));
	if (bytes != sizeof(uint64_t) || !has_bit(word, 23)) /* not a prefetch */
		add_access(insn, is_load, is_vector ? 0 : bytes, data_register(word, 0), base,
			   offset);
}

/* The result is the word's old value. */
static void set_try(struct insn *insn, unsigned int result, unsigned int base)
{
	insn_add(insn, EFFECT_TRY, result, base, 0);
	insn->may_wait = true;
}

/* For a cas or a swp of 32 bits. */
static bool add_atomic_try(uint32_t word, struct insn *insn)
{
	bool is_cas = matches(word, 0xffa07c00, 0x88a07c00);

	if (!is_cas && !matches(word, 0xff20fc00, 0xb8208000))
		return false;
	set_try(insn, data_register(word, is_cas ? 16 : 0), address_register(word, 5));
	return true;
}

/* ldaxr; cmp and b.ne, or cbnz, to after the loop; stxr; cbnz to the start. Returns its length. */
static size_t measure_cas_loop(struct code_bytes code)
{
	uint32_t load = code_word(code, 0), test = code_word(code, 1);
	bool compares =
		(matches(test, 0xffe0fc1f, 0x6b00001f) || matches(test, 0xfffffc1f, 0x7100001f)) &&
		data_register(test, 5) == data_register(load, 0) &&
		code_word(code, 2) == (0x54000001 | 3 << 5);
	size_t at = compares ? 3 : 2;
	uint32_t store = code_word(code, at), again = code_word(code, at + 1);

	if (!matches(load, 0xffff7c00, 0x885f7c00) ||
	    (!compares && test != (0x35000000 | 3 << 5 | word_bits(load, 0, 5))) ||
	    !matches(store, 0xffe07fe0, 0x88007c00 | (load & 0x3e0)) ||
	    !matches(again, 0xff00001f, 0x35000000 | word_bits(store, 16, 5)) ||
	    word_signed_bits(again, 5, 19) != -(int64_t)at - 1)
		return 0;
	return at + 2;
}

static void read_exclusive(uint32_t word, struct code_bytes code, struct insn *insn)
{
	size_t length = measure_cas_loop(code);

	insn->is_probeable = false;
	if (length) {
		insn->size = (unsigned int)(length * sizeof(word));
		insn->exclusive = EXCLUSIVE_LOAD;
		insn->writes = INSN_BIT(data_register(code_word(code, length - 1), 0));
		set_try(insn, data_register(word, 0), address_register(word, 5));
		if (length == 5)
			set_try(insn, FLAGS, address_register(word, 5));
		return;
	}
	insn_set_unknown(insn, &arm64_decoder);
	if (has_bit(word, 31) || !has_bit(word, 21)) /* not casp */
		insn->exclusive = has_bit(word, 22) ? EXCLUSIVE_LOAD : EXCLUSIVE_STORE;
}

static void read_memory_class(uint32_t word, struct code_bytes code, struct insn *insn)
{
	if (add_atomic_try(word, insn))
		return;
	if (matches(word, 0x3f800000, 0x08000000)) {
		read_exclusive(word, code, insn);
	} else if (matches(word, 0x3fa00000, 0x08800000)) { /* ldar, stlr */
		add_access(insn, has_bit(word, 22), 1U << word_bits(word, 30, 2),
			   data_register(word, 0), address_register(word, 5), 0);
	} else if (matches(word, 0x3a000000, 0x28000000) &&
		   !matches(word, 0xc4400000, 0x40000000)) {
		read_pair(word, insn);
	} else if (matches(word, 0x3a000000, 0x38000000) &&
		   (word_bits(word, 24, 1) || !has_bit(word, 21) || word_bits(word, 10, 2) == 2)) {
		read_single(word, insn);
	} else {
		insn_set_unknown(insn, &arm64_decoder);
		/* Of the rest, the other atomics are known to be accepted. Literal loads are not.
		 */
		insn->is_probeable = matches(word, 0x3f200c00, 0x38200000) ||
				     matches(word, 0x3fa07c00, 0x08a07c00);
	}
}

static bool is_branch_class(uint32_t word)
{
	return word_bits(word, 26, 3) == 5;
}

static bool is_adrp(uint32_t word, unsigned int to)
{
	return matches(word, 0x9f00001f, 0x90000000 | to);
}

static bool arm64_read(void *state, struct code_bytes code, struct insn *insn)
{
	uint32_t word = code_word(code, 0);

	(void)state;
	if (code.size < sizeof(word) || code.address % sizeof(word))
		return false;
	insn->size = sizeof(word);
	insn->is_probeable = true;
	if (word_bits(word, 26, 3) == 4) {
		read_immediate_class(word, insn);
	} else if (is_branch_class(word)) {
		read_branch_class(word, insn);
	} else if (matches(word, 0x0a000000, 0x08000000)) {
		read_memory_class(word, code, insn);
	} else if (word_bits(word, 25, 3) == 5) {
		read_register_class(word, insn);
	} else if (word_bits(word, 25, 3) == 7) { /* floating point and vectors */
		insn->writes = INSN_BIT(data_register(word, 0)) | INSN_BIT(FLAGS);
	} else {
		insn_set_unknown(insn, &arm64_decoder);
		insn->is_probeable = false;
		insn->flow = word >> 16 ? FLOW_NEXT : FLOW_TRAP; /* udf */
	}
	return true;
}

/* libgcc's __aarch64_cas4_*() and swp4_*() test a flag, and run that instruction or a loop. */
static void arm64_read_helper(struct code_bytes callee, struct insn *call)
{
	size_t at = matches(code_word(callee, 0), 0xffffff3f, 0xd503241f); /* bti */
	uint32_t atomic = code_word(callee, at + 3);

	if (!is_adrp(code_word(callee, at), IP0) ||
	    !matches(code_word(callee, at + 1), 0xffc003ff, 0x39400000 | IP0 << 5 | IP0) ||
	    code_word(callee, at + 2) != (0x34000000 | 3 << 5 | IP0) ||
	    code_word(callee, at + 4) != WORD_RET)
		return;
	add_atomic_try(atomic, call);
}

/* A stub starts with "adrp x16, PAGE; ldr x17, [x16, OFFSET]", after a bti in some files. */
static uint64_t arm64_find_stub_slot(struct code_bytes stub, uint64_t got)
{
	size_t at = !is_adrp(code_word(stub, 0), IP0);
	uint32_t page = code_word(stub, at), load = code_word(stub, at + 1);

	(void)got;
	if (!is_adrp(page, IP0) || !matches(load, 0xffc003ff, 0xf9400000 | IP0 << 5 | IP1))
		return 0;
	return relative_address(page, stub.address + at * sizeof(page)) +
	       word_bits(load, 10, 12) * sizeof(uint64_t);
}

#define X(n) [n] = { "%x" #n }

const struct decoder_ops arm64_decoder = {
	.read = arm64_read,
	.read_helper = arm64_read_helper,
	.find_stub_slot = arm64_find_stub_slot,
	.may_branch = is_branch_class,
	.has_exclusives = true,
	/* clang-format off */
	.registers = {
		X(0), X(1), X(2), X(3), X(4), X(5), X(6), X(7), X(8), X(9), X(10), X(11), X(12),
		X(13), X(14), X(15), X(16), X(17), X(18), X(19), X(20), X(21), X(22), X(23), X(24),
		X(25), X(26), X(27), X(28), [FLAGS] = { "%pstate", 1U << 30 },
	},
	/* clang-format on */
	.arguments = { 0, 1, 2, 3, 4, 5 },
	.result = 0,
	.sp = SP,
	.fp = FP,
	.link = LINK,
	.entry = INSN_NO_REGISTER,
	.call_keeps = (INSN_BIT(LINK) - INSN_BIT(19)) | INSN_BIT(SP),
};
