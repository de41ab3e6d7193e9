// SPDX-License-Identifier: GPL-2.0
#include "probe/site.h"

#define MAX_SKIPPED_INSNS 16
#define STATE_OF_ANY_CALL (STATE_FIRST_ARGUMENT | STATE_FRAME | STATE_MEMORY)

/* Finds the first instruction that is emulated, leaves the straight line or changes `state`. */
static bool skip_harmless(struct code *code, uint64_t address, unsigned int state,
			  struct insn *insn)
{
	for (int i = 0; i <= MAX_SKIPPED_INSNS; i++, address += insn->size) {
		if (!code_decode(code, address, insn))
			return false;
		if (insn->is_emulated || insn->flow != FLOW_NEXT || insn->changes & state)
			return true;
	}
	return false;
}

/* Whether control gets to `site` only in a straight line from `from`. */
static bool is_only_way(struct code *code, const struct walk *walk, uint64_t from, uint64_t site)
{
	struct extent after = { from + 1, site + 1 };

	if (walk->doubt)
		return false;
	/* The walk knows the targets of switch statements, which no branch instruction shows. */
	for (size_t i = 0; i < walk->targets.count; i++) {
		if (extent_has(&after, walk->targets.items[i]))
			return false;
	}
	return !code_may_enter(code, after, (struct extent){ 0 });
}

const char *site_for_call(struct code *code, const struct walk *walk, bool needs_second_argument,
			  uint64_t *site)
{
	unsigned int state =
		STATE_OF_ANY_CALL | (needs_second_argument ? STATE_SECOND_ARGUMENT : 0);
	struct insn insn;

	if (addresses_have(&walk->targets, walk->entry))
		return "loops back to its first instruction";
	if (skip_harmless(code, walk->entry, state, &insn) && insn.is_emulated &&
	    (insn.address == walk->entry || is_only_way(code, walk, walk->entry, insn.address))) {
		*site = insn.address;
		return NULL;
	}
	if (!code_decode(code, walk->entry, &insn) || !insn.is_probeable)
		return "starts with an instruction that the kernel cannot probe";
	*site = walk->entry;
	return NULL;
}

/* Whether a successful try leads straight out of the function. */
static bool only_returns(struct code *code, uint64_t address)
{
	struct insn insn;

	return skip_harmless(code, address, STATE_MEMORY, &insn) && insn.flow == FLOW_RETURN;
}

const char *site_for_spin_try(struct code *code, const struct walk *walk, uint64_t *site)
{
	struct insn try, test;

	if (!skip_harmless(code, walk->entry, STATE_OF_ANY_CALL, &try) ||
	    try.word_use != WORD_DECREMENT || !code_decode(code, try.address + try.size, &test) ||
	    test.condition != CONDITION_NOT_EQUAL || !test.is_emulated ||
	    !is_only_way(code, walk, try.address, test.address))
		return "is not the usual spinlock";
	/* With a second way out, the lock could be taken unseen. */
	if (walk->exits.count != 1 || !only_returns(code, test.address + test.size))
		return "is not the usual spinlock";
	*site = test.address;
	return NULL;
}

bool site_only_forwards(struct code *code, uint64_t entry, uint64_t target)
{
	struct insn insn;

	return skip_harmless(code, entry, STATE_OF_ANY_CALL, &insn) && insn.flow == FLOW_JUMP &&
	       insn.target == target;
}
