// SPDX-License-Identifier: GPL-2.0
/*
 * Copying the stack makes each probe a fifth dearer, so it is done only for programs whose files
 * show a need. A probe fetches two return addresses by itself, which gets it past one wrapper with
 * the smallest frame.
 */
#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "base/mem.h"
#include "locks/functions.h"
#include "locks/roles.h"
#include "symbols/callees.h"
#include "symbols/demangle.h"
#include "symbols/frame_shape.h"

#define PIECE_BYTES (256 * 1024)
/* Pieces overlap, so that each instruction is whole in one. */
#define PIECE_OVERLAP 16
#define MAX_ROUNDS 3
/* More code than this takes too long to search, and seldom has no wrapper. */
#define MAX_CODE_BYTES (8 << 20)

/* How many frames lie between a call of some code and the probe. */
static const unsigned int depths[] = { 0, 1 };

struct scan {
	struct object *object;
	/* From the code that leads to a lock function to its element of `depths`. */
	struct map targets;
	bool has_grown;
	bool needs_copy;
};

static void add_target(struct scan *scan, uint64_t address, unsigned int depth)
{
	if (!address || map_get(&scan->targets, address, 0))
		return;
	map_put(&scan->targets, address, 0, (void *)&depths[depth]);
	scan->has_grown = true;
}

/* Only these probes look for a caller. */
static bool has_site(const char *symbol)
{
	for (size_t i = 0; i < libc_function_count; i++) {
		enum op_action action = op_table[libc_functions[i].op].action;

		if (!strcmp(symbol, libc_functions[i].name))
			return action == ACTION_ACQUIRE || action == ACTION_INIT;
	}
	return false;
}

static void consider_import(void *context, uint64_t stub, const char *symbol)
{
	struct scan *scan = context;
	struct definitions *definitions = names_definitions(scan->object->objects->names);

	/* It takes the loader's mutex, for a caller that is worth knowing. */
	scan->needs_copy |= !strcmp(symbol, "dl_iterate_phdr");
	if (has_site(symbol)) {
		add_target(scan, stub, 0);
	} else if (definitions_may_match(definitions, DEFINED(DEFINE_WRAPPER), symbol, NULL)) {
		AUTO_FREE char *name = demangle_symbol(symbol);

		if (definitions_find(definitions, DEFINED(DEFINE_WRAPPER), name, NULL))
			add_target(scan, stub, 1);
	}
}

/* Whether the function keeps its return address where a probe fetches the second one. */
static bool has_small_frame(struct object *object, uint64_t pc)
{
	struct frame_rule rule;
	uint64_t below_base = 0;

	return object_find_rule(object, pc, &rule) && rule.return_address.base == BASE_CFA &&
	       (rule.cfa.base == BASE_SP || frame_shape_size(object, pc, &below_base)) &&
	       (int64_t)below_base + rule.cfa.offset + rule.return_address.offset ==
		       object->arch->small_frame_return;
}

static void consider_branch(void *context, uint64_t from, uint64_t to)
{
	struct scan *scan = context;
	struct object *object = scan->object;
	const unsigned int *depth = scan->needs_copy ? NULL : map_get(&scan->targets, to, 0);
	struct insn insn;

	if (!depth || !callees_decode_at(object, from, &insn) || insn.target != to ||
	    object->source.is_caller(&object->source, object->objects->names, PLACE_INSTRUCTION,
				     from))
		return;

	bool is_call = insn.flow == FLOW_CALL;

	scan->needs_copy = is_call && (*depth || !has_small_frame(object, from));
	if (scan->needs_copy)
		log_debug("%s+0x%" PRIx64
			  " is in a wrapper that takes a copy of the stack to see past",
			  object->mapping.path, from);
	else
		add_target(scan, callees_function_at(object, from).start, *depth + is_call);
}

static void scan_segment(struct scan *scan, const struct segment *segment, uint8_t *bytes)
{
	scan->needs_copy |= segment->file_size > MAX_CODE_BYTES;
	for (uint64_t at = 0; at < segment->file_size && !scan->needs_copy;
	     at += PIECE_BYTES - PIECE_OVERLAP) {
		struct code_bytes code = { bytes, .address = segment->address + at };

		code.size = object_read(scan->object, code.address, bytes, PIECE_BYTES);
		callees_scan_branches(scan->object, code, consider_branch, scan);
	}
}

static bool needs_copy(struct object *object)
{
	AUTO_FREE uint8_t *bytes = mem_alloc(PIECE_BYTES, 1);
	struct scan scan = { object };

	callees_visit_imports(object, consider_import, &scan);
	for (int round = 0; round < MAX_ROUNDS && scan.has_grown; round++) {
		scan.has_grown = false;
		for (size_t i = 0; i < object->segment_count; i++) {
			if (object->segments[i].executable)
				scan_segment(&scan, &object->segments[i], bytes);
		}
	}
	map_clear(&scan.targets, NULL);
	return scan.needs_copy;
}

uint32_t spaces_wrapper_bytes(struct names *names, int fd, const char *path, uint32_t least)
{
	const struct definition *whole =
		definitions_find(names_definitions(names), DEFINED(DEFINE_WRAPPER), NULL, path);

	if (whole && whole->object)
		return MAX(whole->stack_bytes, least);
	/* Every C++ program loads libstdc++, and few use the wrappers that are inside it. */
	if (least >= DEFINITION_STACK_BYTES || roles_is_system_file(path) ||
	    roles_matches("libstdc++.so* ", basename(path)))
		return least;

	struct objects objects = { &(struct spaces_config){ .live = true }, names };
	bool is_needed = needs_copy(objects_open(&objects, fd, path));

	objects_clear(&objects);
	return is_needed ? DEFINITION_STACK_BYTES : least;
}
