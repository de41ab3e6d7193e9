// SPDX-License-Identifier: GPL-2.0
#include "probe/site.h"

#include "probe/context.h"

#define MAX_SKIPPED_INSNS 16

/* The registers that a probe at the entry reads, or that unwinding from there needs. */
static uint64_t entry_registers(const struct code *code, unsigned int arguments)
{
	const struct decoder_ops *ops = code_arch(code)->decoder;
	uint64_t registers = INSN_BIT(ops->sp) | INSN_BIT(ops->fp) | INSN_BIT(ops->link);

	for (unsigned int i = 0; i < arguments; i++)
		registers |= INSN_BIT(ops->arguments[i]);
	return registers & ~INSN_BIT(INSN_NO_REGISTER);
}

/* Finds the first instruction that leaves the straight line, or changes memory or `kept`. */
static bool skip_harmless(struct code *code, uint64_t address, uint64_t kept,
			  bool stops_if_emulated, struct insn *insn)
{
	for (int i = 0; i <= MAX_SKIPPED_INSNS; i++, address += insn->size) {
		if (!code_decode(code, address, insn))
			return false;
		if ((stops_if_emulated && insn->is_emulated) || insn->flow != FLOW_NEXT ||
		    insn->writes_memory || insn->writes & kept)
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

const char *site_for_call(struct code *code, const struct walk *walk, unsigned int arguments,
			  uint64_t *site)
{
	struct insn insn;

	if (addresses_have(&walk->targets, walk->entry))
		return "loops back to its first instruction";
	if (skip_harmless(code, walk->entry, entry_registers(code, arguments), true, &insn) &&
	    insn.is_emulated && code_can_probe(code, &insn) &&
	    (insn.address == walk->entry || is_only_way(code, walk, walk->entry, insn.address))) {
		*site = insn.address;
		return NULL;
	}
	if (!code_decode(code, walk->entry, &insn) || !code_can_probe(code, &insn))
		return "starts with an instruction that the kernel cannot probe";
	*site = walk->entry;
	return NULL;
}

static bool stores_only_on_stack(const struct values *values, const struct insn *insn)
{
	const struct effect *last = insn->effects;

	while (last + 1 < insn->effects + ARRAY_SIZE(insn->effects) && last[1].kind)
		last++;
	return !insn->may_wait && last->kind &&
	       value_is_from(values->registers[last->from], values->ops->sp);
}

void site_move_into_frame(struct code *code, const struct walk *walk, unsigned int arguments,
			  uint64_t *site, struct probe_context *context)
{
	struct probe_context found;
	struct values values;
	struct insn insn;
	uint64_t address = walk->entry;

	values_start(&values, code_arch(code));
	for (int i = 0; i <= MAX_SKIPPED_INSNS && code_decode(code, address, &insn); i++) {
		if (insn.is_emulated) {
			if (address == *site || insn.flow == FLOW_RETURN ||
			    !code_can_probe(code, &insn) ||
			    !context_of_call(&found, &values, arguments > 1) ||
			    !is_only_way(code, walk, walk->entry, address))
				return;
			*site = address;
			*context = found;
			return;
		}
		if (insn.flow != FLOW_NEXT ||
		    (insn.writes_memory && !stores_only_on_stack(&values, &insn)))
			return;
		values_apply(&values, &insn, false);
		address += insn.size;
	}
}

bool site_only_forwards(struct code *code, uint64_t entry, uint64_t target)
{
	struct insn insn;

	return skip_harmless(code, entry, entry_registers(code, 1), false, &insn) &&
	       insn.flow == FLOW_JUMP && insn.target == target;
}
