// SPDX-License-Identifier: GPL-2.0
/*
 * Decodes the Power ISA's integer instructions: capstone 4 stops at POWER8, and does not say what
 * an instruction writes. What the kernel emulates follows arch/powerpc/lib/sstep.c.
 */
#include "arch/ppc64le/ppc64le.h"

enum {
	SP = 1,
	TOC = 2,
	ENTRY = 12,
	THREAD = 13,
	LINK = 32,
	COUNT = 33,
	CR0 = 34, /* the first of the condition register's eight fields */
};

enum opcode {
	OPCODE_PREFIX = 1,
	OPCODE_CMPLI = 10,
	OPCODE_CMPI = 11,
	OPCODE_ADDI = 14,
	OPCODE_ADDIS = 15,
	OPCODE_BC = 16,
	OPCODE_B = 18,
	OPCODE_BRANCH_TO_REGISTER = 19,
	OPCODE_ORI = 24,
	OPCODE_ROTATE = 30,
	OPCODE_EXTENDED = 31,
	OPCODE_STW = 36,
	OPCODE_LD = 58,
	OPCODE_STD = 62,
};

enum extended_opcode {
	EXTENDED_CMP = 0,
	EXTENDED_BCLR = 16,
	EXTENDED_LWARX = 20,
	EXTENDED_CMPL = 32,
	EXTENDED_SUBF = 40,
	EXTENDED_ISYNC = 150,
	EXTENDED_STWCX = 150,
	EXTENDED_ADD = 266,
	EXTENDED_MFSPR = 339,
	EXTENDED_LWAX = 341,
	EXTENDED_OR = 444,
	EXTENDED_MTSPR = 467,
	EXTENDED_BCCTR = 528,
	EXTENDED_EXTSW = 986,
};

enum trait {
	KNOWN = 1 << 0,
	/* The registers that the first and the second operand field name, and so on. */
	SETS_RT = 1 << 1,
	SETS_RA = 1 << 2,
	SETS_CR0 = 1 << 3,
	MAY_SET_CR0 = 1 << 4, /* if its lowest bit is set */
	SETS_FIELD = 1 << 5,
	STORES = 1 << 6,
	EMULATED = 1 << 7,
	REFUSED = 1 << 8,
	RESERVES = 1 << 9,
	CONDITIONAL_STORE = 1 << 10,

	LOAD = KNOWN | EMULATED | SETS_RT,
	STORE = KNOWN | EMULATED | STORES,
	ARITHMETIC = KNOWN | SETS_RT | MAY_SET_CR0,
	LOGIC = KNOWN | SETS_RA | MAY_SET_CR0,
	COMPARISON = KNOWN | EMULATED | SETS_FIELD,
};

/* clang-format off */
static const uint16_t primary_traits[64] = {
	[OPCODE_PREFIX] = REFUSED, [2] = REFUSED, [3] = REFUSED, [17] = REFUSED, /* traps, sc */
	[7] = KNOWN | SETS_RT, [8] = KNOWN | SETS_RT, [12] = KNOWN | SETS_RT,
	[13] = KNOWN | SETS_RT | SETS_CR0,
	[OPCODE_CMPLI] = COMPARISON, [OPCODE_CMPI] = COMPARISON,
	[OPCODE_ADDI] = KNOWN | EMULATED | SETS_RT, [OPCODE_ADDIS] = KNOWN | EMULATED | SETS_RT,
	[20] = LOGIC | EMULATED, [21] = LOGIC | EMULATED, [23] = LOGIC | EMULATED, /* rotations */
	[OPCODE_ROTATE] = LOGIC | EMULATED,
	[OPCODE_ORI] = KNOWN | EMULATED | SETS_RA, [25] = KNOWN | EMULATED | SETS_RA,
	[26] = KNOWN | EMULATED | SETS_RA, [27] = KNOWN | EMULATED | SETS_RA,
	[28] = KNOWN | EMULATED | SETS_RA | SETS_CR0, [29] = KNOWN | EMULATED | SETS_RA | SETS_CR0,
	/* Each odd one updates its base register. */
	[32] = LOAD, [33] = LOAD | SETS_RA, [34] = LOAD, [35] = LOAD | SETS_RA,
	[40] = LOAD, [41] = LOAD | SETS_RA, [42] = LOAD, [43] = LOAD | SETS_RA,
	[OPCODE_STW] = STORE, [37] = STORE | SETS_RA, [38] = STORE, [39] = STORE | SETS_RA,
	[44] = STORE, [45] = STORE | SETS_RA,
	[48] = KNOWN, [50] = KNOWN, [52] = KNOWN | STORES, [54] = KNOWN | STORES, /* floating point */
	[OPCODE_LD] = LOAD, [OPCODE_STD] = STORE,
};

static const uint16_t extended_traits[1024] = {
	[EXTENDED_CMP] = COMPARISON, [EXTENDED_CMPL] = COMPARISON,
	[EXTENDED_ADD] = ARITHMETIC | EMULATED, [EXTENDED_SUBF] = ARITHMETIC | EMULATED,
	[8] = ARITHMETIC, [10] = ARITHMETIC, [104] = ARITHMETIC, [136] = ARITHMETIC,
	[138] = ARITHMETIC, [202] = ARITHMETIC, [233] = ARITHMETIC, [235] = ARITHMETIC,
	[457] = ARITHMETIC, [459] = ARITHMETIC, [489] = ARITHMETIC, [491] = ARITHMETIC,
	[EXTENDED_OR] = LOGIC | EMULATED, [EXTENDED_EXTSW] = LOGIC | EMULATED,
	[28] = LOGIC | EMULATED, [316] = LOGIC | EMULATED, [60] = LOGIC, [124] = LOGIC,
	[24] = LOGIC, [27] = LOGIC, [536] = LOGIC, [539] = LOGIC, [792] = LOGIC, [794] = LOGIC,
	[824] = LOGIC, [826] = LOGIC, [827] = LOGIC, /* shifts */
	[26] = LOGIC, [58] = LOGIC, [922] = LOGIC, [954] = LOGIC, /* cntlz, exts */
	/* With an index register. */
	[21] = LOAD, [23] = LOAD, [87] = LOAD, [279] = LOAD, [EXTENDED_LWAX] = LOAD, [343] = LOAD,
	[149] = STORE, [151] = STORE, [215] = STORE, [407] = STORE, [181] = STORE | SETS_RA,
	[19] = KNOWN | SETS_RT, [EXTENDED_MFSPR] = KNOWN | SETS_RT, [598] = KNOWN, /* mfcr, sync */
	[EXTENDED_LWARX] = RESERVES, [52] = RESERVES, [84] = RESERVES, [116] = RESERVES,
	[276] = RESERVES,
	[EXTENDED_STWCX] = CONDITIONAL_STORE, [182] = CONDITIONAL_STORE, [214] = CONDITIONAL_STORE,
	[694] = CONDITIONAL_STORE, [726] = CONDITIONAL_STORE,
	/* Traps, mtmsr, and the start of a transaction, which a trap would abort. */
	[4] = REFUSED, [68] = REFUSED, [146] = REFUSED, [178] = REFUSED, [654] = REFUSED,
};
/* clang-format on */

enum branch_option {
	BRANCH_KEEPS_COUNT = 4,
	BRANCH_IF_SET = 8,
	BRANCH_WITHOUT_CONDITION = 16,
};

#define WORD_NOP 0x60000000
#define WORD_TRAP 0x7fe00008
#define WORD_BCTR 0x4e800420
#define WORD_SAVE_TOC 0xf8410018
#define WORD_RESTORE_TOC 0xe8410018
#define WORD_ADDIS_R12_TOC 0x3d820000
#define WORD_MTCTR_R12 0x7d8903a6
/* How far into .got the TOC pointer points. */
#define TOC_BIAS 0x8000
/* "bcl 20,31,$+4", which only reads the program counter. */
#define WORD_READ_PC 0x429f0005
/* The bits of bne or bgt that are neither a hint nor the distance. */
#define BRANCH_MASK 0xff9f0003
#define WORD_BNE 0x40820000
#define WORD_BGT 0x41810000
#define SPR_LINK 0x100
#define SPR_COUNT 0x120

static unsigned int opcode(uint32_t word)
{
	return word >> 26;
}

static unsigned int extended(uint32_t word)
{
	return word_bits(word, 1, 10);
}

static bool is_extended(uint32_t word, enum extended_opcode which)
{
	return opcode(word) == OPCODE_EXTENDED && extended(word) == which;
}

static unsigned int rt(uint32_t word)
{
	return word_bits(word, 21, 5);
}

static unsigned int ra(uint32_t word)
{
	return word_bits(word, 16, 5);
}

static unsigned int rb(uint32_t word)
{
	return word_bits(word, 11, 5);
}

/* As a base, r0 reads as zero. */
static unsigned int base(uint32_t word)
{
	return ra(word) ?: INSN_NO_REGISTER;
}

static int64_t branch_distance(uint32_t word)
{
	return word_signed_bits(word, 2, opcode(word) == OPCODE_B ? 24 : 14) * 4;
}

static void read_branch(uint32_t word, struct insn *insn)
{
	unsigned int options =
		opcode(word) == OPCODE_B ? BRANCH_KEEPS_COUNT | BRANCH_WITHOUT_CONDITION : rt(word);
	bool is_always = options & BRANCH_KEEPS_COUNT && options & BRANCH_WITHOUT_CONDITION;
	bool is_direct = opcode(word) != OPCODE_BRANCH_TO_REGISTER;

	insn->is_emulated = true;
	insn->writes = options & BRANCH_KEEPS_COUNT ? 0 : INSN_BIT(COUNT);
	if (word == WORD_READ_PC) {
		insn->writes = INSN_BIT(LINK);
		return;
	}
	if (is_direct)
		insn->target = (word & 2 ? 0 : insn->address) + (uint64_t)branch_distance(word);
	if (word & 1)
		insn_set_call(insn, &ppc64le_decoder);
	else if (is_direct)
		insn->flow = is_always ? FLOW_JUMP : FLOW_BRANCH;
	else if (is_always && extended(word) == EXTENDED_BCLR)
		insn->flow = FLOW_RETURN;
	else
		insn->flow = FLOW_COMPUTED_JUMP; /* a conditional return too */
	if (insn->flow == FLOW_BRANCH && options & BRANCH_KEEPS_COUNT && ra(word) % 4 == 2) {
		insn->tested = (uint8_t)(CR0 + ra(word) / 4);
		insn->condition = options & BRANCH_IF_SET ? CONDITION_EQUAL : CONDITION_NOT_EQUAL;
	}
}

static bool is_bne(uint32_t word, int64_t distance)
{
	return (word & BRANCH_MASK) == WORD_BNE && branch_distance(word) == distance;
}

/* lwarx; subf. or a comparison; bne to after the loop; stwcx.; bne to the start. */
static bool read_cas_loop(struct code_bytes code, struct insn *insn)
{
	uint32_t load = code_word(code, 0), test = code_word(code, 1), store = code_word(code, 3);
	bool subtracts = is_extended(test, EXTENDED_SUBF) && test & 1 && rt(test) == rt(load) &&
			 rb(test) == rt(load);
	bool compares = (is_extended(test, EXTENDED_CMP) || opcode(test) == OPCODE_CMPI) &&
			rt(test) / 4 == 0 && ra(test) == rt(load);

	if (!is_extended(load, EXTENDED_LWARX) || ra(load) || (!subtracts && !compares) ||
	    !is_bne(code_word(code, 2), 12) || !is_extended(store, EXTENDED_STWCX) || ra(store) ||
	    rb(store) != rb(load) || !is_bne(code_word(code, 4), -16))
		return false;
	insn->size = 5 * sizeof(load);
	insn->may_wait = true;
	insn->exclusive = EXCLUSIVE_LOAD;
	insn_add(insn, EFFECT_TRY, rt(load), rb(load), 0);
	insn_add(insn, EFFECT_TRY, CR0, rb(load), 0);
	return true;
}

static void apply_traits(uint32_t word, unsigned int traits, struct insn *insn)
{
	if (!(traits & KNOWN))
		insn_set_unknown(insn, &ppc64le_decoder);
	if (traits & SETS_RT)
		insn->writes |= INSN_BIT(rt(word));
	if (traits & SETS_RA)
		insn->writes |= INSN_BIT(ra(word));
	if (traits & SETS_CR0 || (traits & MAY_SET_CR0 && word & 1))
		insn->writes |= INSN_BIT(CR0);
	if (traits & SETS_FIELD)
		insn->writes |= INSN_BIT(CR0 + rt(word) / 4);
	if (traits & (RESERVES | CONDITIONAL_STORE))
		insn->exclusive = traits & RESERVES ? EXCLUSIVE_LOAD : EXCLUSIVE_STORE;
	insn->writes_memory |= !!(traits & STORES);
	insn->is_emulated = traits & EMULATED;
	insn->is_probeable = !(traits & REFUSED) && !insn->exclusive;
}

/* ld and std have a variant in the low bits of their offset: 1 updates the base, 2 is another size.
 */
static void add_wide_access(uint32_t word, struct insn *insn)
{
	int64_t offset = word_signed_bits(word, 2, 14) * 4;

	if (!(word & 2))
		insn_add(insn, opcode(word) == OPCODE_LD ? EFFECT_LOAD : EFFECT_STORE, rt(word),
			 base(word), offset);
	if (word & 1)
		insn_add(insn, EFFECT_ADD, ra(word), ra(word), offset);
}

static void add_effects(uint32_t word, struct insn *insn)
{
	int64_t number = word_signed_bits(word, 0, 16);

	if (opcode(word) == OPCODE_ADDI)
		insn_add(insn, ra(word) ? EFFECT_ADD : EFFECT_SET, rt(word), ra(word), number);
	else if (opcode(word) == OPCODE_ADDIS)
		insn_add(insn, ra(word) ? EFFECT_ADD : EFFECT_SET, rt(word), ra(word),
			 number * 65536);
	else if (word == WORD_RESTORE_TOC)
		insn_add(insn, EFFECT_ADD, TOC, TOC, 0);
	else if ((opcode(word) == OPCODE_CMPI || opcode(word) == OPCODE_CMPLI) && !number)
		insn_add(insn, EFFECT_TEST, CR0 + rt(word) / 4, ra(word), 0);
	else if (opcode(word) == OPCODE_LD || opcode(word) == OPCODE_STD)
		add_wide_access(word, insn);
	else if (opcode(word) == OPCODE_STW)
		insn_add(insn, EFFECT_STORE_WORD, rt(word), base(word), number);
	else if ((opcode(word) == OPCODE_ORI && !number) ||
		 (is_extended(word, EXTENDED_OR) && rt(word) == rb(word)))
		insn_add(insn, EFFECT_ADD, ra(word), rt(word), 0);
	else if (is_extended(word, EXTENDED_EXTSW) ||
		 (opcode(word) == OPCODE_ROTATE && (word & 0xfffe) == 0x20)) /* clrldi 32 */
		insn_add(insn, EFFECT_COPY_WORD, ra(word), rt(word), 0);
}

/* mflr, mtlr, mfctr and mtctr. */
static bool read_special_move(uint32_t word, struct insn *insn)
{
	unsigned int number = word_bits(word, 11, 10), special = number == SPR_LINK ? LINK : COUNT;

	if (number != SPR_LINK && number != SPR_COUNT)
		return false;
	if (is_extended(word, EXTENDED_MFSPR))
		insn_add(insn, EFFECT_ADD, rt(word), special, 0);
	else if (is_extended(word, EXTENDED_MTSPR))
		insn_add(insn, EFFECT_ADD, special, rt(word), 0);
	else
		return false;
	return insn->is_emulated = true;
}

static bool is_branch(uint32_t word)
{
	return opcode(word) == OPCODE_B || opcode(word) == OPCODE_BC ||
	       (opcode(word) == OPCODE_BRANCH_TO_REGISTER &&
		(extended(word) == EXTENDED_BCLR || extended(word) == EXTENDED_BCCTR));
}

static bool ppc64le_read(void *state, struct code_bytes code, struct insn *insn)
{
	uint32_t word = code_word(code, 0);

	(void)state;
	insn->size = opcode(word) == OPCODE_PREFIX ? 2 * sizeof(word) : sizeof(word);
	if (code.size < insn->size || code.address % sizeof(word))
		return false;
	/* Zero is illegal, and starts the traceback table that ends a function. */
	if (!opcode(word) || word == WORD_TRAP) {
		insn->flow = FLOW_TRAP;
		return true;
	}
	if (read_cas_loop(code, insn))
		return true;
	insn->is_probeable = true;
	if (word == WORD_NOP) {
		insn->is_emulated = true;
	} else if (is_branch(word)) {
		read_branch(word, insn);
	} else if (opcode(word) == OPCODE_BRANCH_TO_REGISTER) {
		apply_traits(word, extended(word) == EXTENDED_ISYNC ? KNOWN : REFUSED, insn);
	} else if (!read_special_move(word, insn)) {
		apply_traits(word,
			     opcode(word) == OPCODE_EXTENDED ? extended_traits[extended(word)]
							     : primary_traits[opcode(word)],
			     insn);
		add_effects(word, insn);
	}
	/*
	 * The kernel emulates an instruction on its copy of the registers, and does not load r14 to
	 * r31 from that on its way back. The program would go on with their old values.
	 */
	if (insn->flow == FLOW_NEXT && insn->writes & (INSN_BIT(LINK) - INSN_BIT(THREAD + 1)))
		insn->is_probeable = insn->is_emulated = false;
	return true;
}

/*
 * gcc ends a switch with "cmplwi; bgt; ...; lwax; add; mtctr; bctr" and puts the table right after
 * that. Its address comes from the TOC, which only the loader fills in.
 */
static bool ppc64le_find_table(void *state, struct code_bytes code, struct jump_table *table)
{
	enum {
		REACH = 16
	};
	size_t end = code.size / sizeof(uint32_t);

	(void)state;
	if (end < 6 || code_word(code, end - 1) != WORD_BCTR ||
	    !is_extended(code_word(code, end - 3), EXTENDED_ADD) ||
	    !is_extended(code_word(code, end - 4), EXTENDED_LWAX))
		return false;
	for (size_t at = end - 5; at && end - at < REACH; at--) {
		uint32_t word = code_word(code, at), test = code_word(code, at - 1);

		if (!is_branch(word))
			continue;
		*table = (struct jump_table){ code.address + code.size, (test & 0xffff) + 1,
					      .is_relative = true, .is_guessed = true };
		return (word & BRANCH_MASK) == WORD_BGT && opcode(test) == OPCODE_CMPLI &&
		       rt(test) / 4 == 0 && table->count <= JUMP_TABLE_MAX;
	}
	return false;
}

/* "std r2,24(r1); addis r12,r2,HIGH; ld r12,LOW(r12); mtctr r12; bctr", or less of the first two.
 */
static uint64_t ppc64le_find_stub_slot(struct code_bytes stub, uint64_t got)
{
	size_t at = code_word(stub, 0) == WORD_SAVE_TOC;
	bool has_high = code_word(stub, at) >> 16 == WORD_ADDIS_R12_TOC >> 16;
	int64_t high = has_high ? word_signed_bits(code_word(stub, at++), 0, 16) * 65536 : 0;
	uint32_t load = code_word(stub, at);

	if (!got || opcode(load) != OPCODE_LD || load & 3 || rt(load) != ENTRY ||
	    ra(load) != (has_high ? ENTRY : TOC) || code_word(stub, at + 1) != WORD_MTCTR_R12 ||
	    code_word(stub, at + 2) != WORD_BCTR)
		return 0;
	return got + TOC_BIAS + (uint64_t)(high + word_signed_bits(load, 0, 16));
}

/* A global entry is "addis r2,r12,HIGH; addi r2,r2,LOW", or starts with "lis r2,HIGH". */
static uint64_t ppc64le_find_got(struct code_bytes function)
{
	uint32_t high = code_word(function, 0), low = code_word(function, 1);

	if (opcode(high) != OPCODE_ADDIS || rt(high) != TOC || opcode(low) != OPCODE_ADDI ||
	    rt(low) != TOC)
		return 0;
	return (ra(high) ? function.address : 0) - TOC_BIAS +
	       (uint64_t)(word_signed_bits(high, 0, 16) * 65536 + word_signed_bits(low, 0, 16));
}

#define R(n) [n] = { "%gpr" #n }
#define CR(n) [CR0 + (n)] = { "%ccr", 0x20000000U >> 4 * (n) }

const struct decoder_ops ppc64le_decoder = {
	.read = ppc64le_read,
	.find_stub_slot = ppc64le_find_stub_slot,
	.find_got = ppc64le_find_got,
	.has_stubs_in_text = true,
	.find_table = ppc64le_find_table,
	.may_branch = is_branch,
	.has_exclusives = true,
	/* clang-format off */
	.registers = {
		R(0), R(3), R(4), R(5), R(6), R(7), R(8), R(9), R(10), R(11), R(12), R(14), R(15),
		R(16), R(17), R(18), R(19), R(20), R(21), R(22), R(23), R(24), R(25), R(26), R(27),
		R(28), R(29), R(30), R(31), CR(0), CR(1), CR(2), CR(3), CR(4), CR(5), CR(6), CR(7),
	},
	/* clang-format on */
	.arguments = { 3, 4, 5, 6, 7, 8 },
	.result = 3,
	.sp = SP,
	.fp = INSN_NO_REGISTER,
	.link = LINK,
	.entry = ENTRY,
	.call_keeps = INSN_BIT(SP) | INSN_BIT(TOC) | (INSN_BIT(LINK) - INSN_BIT(THREAD)) |
		      (INSN_BIT(CR0 + 5) - INSN_BIT(CR0 + 2)),
};
