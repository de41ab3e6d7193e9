// SPDX-License-Identifier: GPL-2.0
/*
 * A rwlock counts its readers but does not name them. A thread holds a read lock, though, if every
 * path through a function on its stack, up to where it is now, takes one and does not unlock.
 */
#include <string.h>

#include "arch/decoder.h"
#include "base/mem.h"
#include "locks/functions.h"
#include "locks/roles.h"
#include "source/inspect/sight.h"

#define FUNCTION_BYTES_MAX PEEK_STACK_BYTES
#define STUB_BYTES 32

enum claim {
	CLAIM_NONE,
	CLAIM_SOME_LOCK,
	CLAIM_THIS_LOCK,
	CLAIM_COUNT,
};

/* What the code before one return address says. */
struct finding {
	enum claim claim;
	/* The return address of the call that took the lock. */
	uint64_t taken_at;
};

struct search {
	const struct inspector *inspector;
	const struct sight *waiter;
	struct decoder *decoder;
	/* By return address. */
	struct map findings;
};

/* One way through a function. */
struct path {
	uint64_t address;
	struct finding held;
	/* The fixed address that each register has, or 0. */
	uint64_t constants[INSN_REGISTERS];
};

struct walk {
	struct code_bytes code;
	/* For each byte, a bit for each claim with which a path has come there. */
	uint8_t *visits;
	struct path *paths;
	size_t path_count;
	uint64_t goal;
	/* The weakest with which a path has come to the goal. */
	struct finding least;
	bool has_reached_goal;
};

static uint64_t read_pointer(const struct search *search, uint64_t address)
{
	uint64_t pointer = 0;

	peek_memory(search->waiter->tid, address, &pointer, sizeof(pointer));
	return pointer;
}

/* A call into another file goes through a pointer, and mostly through a stub before that. */
static uint64_t callee_of(const struct search *search, const struct insn *call)
{
	uint8_t bytes[STUB_BYTES];
	struct code_bytes stub = { bytes, 0, call->target };
	uint64_t slot = call->slot;

	if (call->target) {
		stub.size = peek_memory(search->waiter->tid, call->target, bytes, sizeof(bytes));
		slot = decoder_stub_slot(search->decoder, stub);
	}
	return slot ? read_pointer(search, slot) : call->target;
}

static enum op op_of_call(const struct search *search, const struct insn *call)
{
	struct function_span function;
	const char *name =
		spaces_function(search->inspector->stream->spaces, search->waiter->process->pid,
				callee_of(search, call), &function);

	for (size_t i = 0; name && i < libc_function_count; i++) {
		if (!strcmp(roles_public_name(name), libc_functions[i].name))
			return libc_functions[i].op;
	}
	return OP_NONE;
}

static void add_path(struct walk *walk, struct path path)
{
	walk->paths = mem_grow(walk->paths, walk->path_count, sizeof(path));
	walk->paths[walk->path_count++] = path;
}

static void reach_goal(struct walk *walk, struct finding held)
{
	if (!walk->has_reached_goal || held.claim < walk->least.claim)
		walk->least = held;
	walk->has_reached_goal = true;
}

static void pass_call(const struct search *search, struct walk *walk, struct path *path,
		      const struct insn *call)
{
	uint64_t argument = path->constants[arch_host->decoder->arguments[0]];
	bool is_lock = argument == search->waiter->lock.address;

	if (path->address == walk->goal)
		reach_goal(walk, path->held);

	enum op op = argument && !is_lock ? OP_NONE : op_of_call(search, call);
	enum claim claim = is_lock ? CLAIM_THIS_LOCK : CLAIM_SOME_LOCK;

	if (op == OP_RWLOCK_RDLOCK && claim > path->held.claim)
		path->held = (struct finding){ claim, path->address };
	else if (op == OP_RWLOCK_UNLOCK)
		path->held = (struct finding){ CLAIM_NONE };
}

static void track_registers(struct path *path, const struct insn *insn)
{
	const struct path before = *path;

	for (unsigned int reg = 0; reg < INSN_NO_REGISTER; reg++) {
		if (insn->writes & INSN_BIT(reg))
			path->constants[reg] = insn->constant;
	}
	for (size_t i = 0; i < ARRAY_SIZE(insn->effects); i++) {
		const struct effect *effect = &insn->effects[i];

		if (effect->kind == EFFECT_ADD && before.constants[effect->from] &&
		    effect->reg != INSN_NO_REGISTER)
			path->constants[effect->reg] =
				before.constants[effect->from] + (uint64_t)effect->number;
	}
}

static void follow(const struct search *search, struct walk *walk, struct path path)
{
	const struct code_bytes *code = &walk->code;
	struct insn insn;

	for (uint64_t at; (at = path.address - code->address) < code->size;) {
		struct code_bytes rest = { code->bytes + at, code->size - at, path.address };

		if (walk->visits[at] & 1 << path.held.claim)
			return;
		walk->visits[at] |= 1 << path.held.claim;
		if (!decoder_read(search->decoder, rest, &insn) ||
		    (insn.flow == FLOW_COMPUTED_JUMP && !insn.slot)) {
			/* From here it may get anywhere. */
			reach_goal(walk, (struct finding){ CLAIM_NONE });
			return;
		}
		if (insn.flow == FLOW_RETURN || insn.flow == FLOW_TRAP ||
		    insn.flow == FLOW_COMPUTED_JUMP)
			return;
		path.address = insn.flow == FLOW_JUMP ? insn.target : path.address + insn.size;
		if (insn.flow == FLOW_CALL)
			pass_call(search, walk, &path, &insn);
		track_registers(&path, &insn);
		if (insn.flow == FLOW_BRANCH) {
			add_path(walk, path);
			walk->paths[walk->path_count - 1].address = insn.target;
		}
	}
}

static struct finding examine(const struct search *search, uint64_t return_address)
{
	struct function_span function;

	if (!spaces_function(search->inspector->stream->spaces, search->waiter->process->pid,
			     return_address - 1, &function) ||
	    function.size > FUNCTION_BYTES_MAX)
		return (struct finding){ CLAIM_NONE };

	AUTO_FREE uint8_t *bytes = mem_alloc(function.size, 1);
	AUTO_FREE uint8_t *visits = mem_alloc(function.size, 1);
	size_t size = peek_memory(search->waiter->tid, function.start, bytes, function.size);
	struct walk walk = { { bytes, size, function.start }, visits, .goal = return_address };
	struct path first = { function.start };

	first.constants[arch_host->decoder->entry] = function.start;
	first.constants[INSN_NO_REGISTER] = 0;
	decoder_set_got_by_entry(search->decoder, walk.code);
	add_path(&walk, first);
	while (walk.path_count && (walk.least.claim || !walk.has_reached_goal))
		follow(search, &walk, walk.paths[--walk.path_count]);
	free(walk.paths);
	return walk.least;
}

static struct finding examine_thread(struct search *search, const struct sight *sight)
{
	struct names *names = search->inspector->names;
	struct stack stack = names_stack(names, sight->stack);
	struct finding best = { CLAIM_NONE };

	for (size_t i = 0; i < stack.count; i++) {
		uint64_t address = names_frame(names, stack.places[i])->address;
		struct finding *finding = map_get(&search->findings, address, 0);

		if (!finding) {
			finding = mem_alloc(1, sizeof(*finding));
			*finding = examine(search, address);
			map_put(&search->findings, address, 0, finding);
		}
		if (finding->claim > best.claim)
			best = *finding;
	}
	return best;
}

/*
 * Threads that are known only to hold some read lock are this lock's readers if their number is
 * right, and no thread runs that could be one instead.
 */
static enum claim least_claim(const size_t *counts, bool has_unseen, uint32_t readers)
{
	if (counts[CLAIM_THIS_LOCK] + counts[CLAIM_SOME_LOCK] == readers && !has_unseen)
		return CLAIM_SOME_LOCK;
	return counts[CLAIM_THIS_LOCK] <= readers ? CLAIM_THIS_LOCK : CLAIM_COUNT;
}

void readers_find(const struct inspector *inspector, const struct sight *waiter,
		  struct seen_thread *thread)
{
	const struct process_sight *process = waiter->process;
	struct search search = { inspector, waiter, decoder_create(arch_host) };
	AUTO_FREE struct finding *findings = mem_alloc(process->count, sizeof(*findings));
	size_t counts[CLAIM_COUNT] = { 0 };
	bool has_unseen = !process->is_whole || waiter->lock.shared;

	for (size_t i = 0; search.decoder && i < process->count; i++) {
		has_unseen |= !process->threads[i]->is_steady;
		findings[i] = examine_thread(&search, process->threads[i]);
		counts[findings[i].claim]++;
	}

	enum claim least = least_claim(counts, has_unseen, thread->readers);

	for (size_t i = 0; i < process->count; i++) {
		if (findings[i].claim >= least)
			hang_add_holder(
				thread,
				(struct holder){ sight_actor(inspector, process->threads[i]),
						 HOLDER_READER,
						 .site = spaces_return_place(
							 inspector->stream->spaces, process->pid,
							 findings[i].taken_at) });
	}
	map_clear(&search.findings, free);
	decoder_destroy(search.decoder);
}
