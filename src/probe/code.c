// SPDX-License-Identifier: GPL-2.0
#include "probe/code.h"

#include <string.h>

#include "base/map.h"
#include "base/mem.h"

/* Far more than any lock function has; it bounds the work that a damaged file can cause. */
#define MAX_WALK_INSNS 20000
/* arm64 promises progress only to an exclusive sequence within 128 bytes, and POWER to less. */
#define MAX_EXCLUSIVE_INSNS 32
#define NO_BOUNDS "reaches code that no symbol or unwind entry describes"

struct code {
	bool follows_own_stubs;
	struct image *image;
	struct decoder *decoder;
	/* One for each of the image's segments; NULL unless it is code. */
	uint8_t **bytes;
	/* A bit for each of those bytes, set where a long branch may land. Made at first need. */
	uint8_t **landings;
};

static size_t segment_size(const struct segment *segment)
{
	return segment->extent.end - segment->extent.start;
}

static bool read_code(struct code *code)
{
	for (size_t i = 0; i < code->image->segment_count; i++) {
		const struct segment *segment = &code->image->segments[i];

		if (!segment->is_code)
			continue;
		code->bytes[i] = mem_resize(NULL, segment_size(segment), 1);
		if (!image_read(code->image, segment->extent.start, code->bytes[i],
				segment_size(segment)))
			return false;
	}
	return true;
}

struct code *code_create(struct image *image)
{
	struct code *code = mem_alloc(1, sizeof(*code));

	code->image = image;
	code->decoder = decoder_create(image->arch);
	decoder_set_got(code->decoder, image_section_address(image, ".got"));
	code->bytes = mem_alloc(image->segment_count, sizeof(*code->bytes));
	if (code->decoder && read_code(code))
		return code;
	code_destroy(code);
	return NULL;
}

void code_destroy(struct code *code)
{
	if (!code)
		return;
	for (size_t i = 0; i < code->image->segment_count; i++) {
		free(code->bytes[i]);
		if (code->landings)
			free(code->landings[i]);
	}
	free(code->bytes);
	free(code->landings);
	decoder_destroy(code->decoder);
	free(code);
}

/* The code from `start` up to `end` or the end of its segment. Empty if there is none. */
static struct code_bytes bytes_of(const struct code *code, uint64_t start, uint64_t end)
{
	const struct segment *segment = image_segment_at(code->image, start);

	if (!segment || !segment->is_code)
		return (struct code_bytes){ 0 };

	const uint8_t *bytes = code->bytes[segment - code->image->segments];

	return (struct code_bytes){ bytes + (start - segment->extent.start),
				    MIN(end, segment->extent.end) - start, start };
}

const struct arch *code_arch(const struct code *code)
{
	return code->image->arch;
}

bool code_decode(struct code *code, uint64_t address, struct insn *insn)
{
	struct code_bytes bytes = bytes_of(code, address, UINT64_MAX);

	if (!bytes.size || !decoder_read(code->decoder, bytes, insn))
		return false;
	if (insn->flow == FLOW_CALL && insn->target)
		decoder_read_helper(code->decoder, bytes_of(code, insn->target, UINT64_MAX), insn);
	return true;
}

/* Whether an exclusive store can follow within `reach` instructions, with no load for it between.
 */
static bool leads_to_exclusive_store(struct code *code, uint64_t address, size_t reach)
{
	struct addresses seen = { 0 };
	bool is_found = false;
	struct insn insn;

	addresses_add(&seen, address);
	for (size_t next = 0; reach && !is_found; reach--) {
		for (size_t end = seen.count; next < end; next++) {
			if (!code_decode(code, seen.items[next], &insn))
				continue;
			is_found |= insn.exclusive == EXCLUSIVE_STORE;
			if (insn.flow == FLOW_BRANCH || insn.flow == FLOW_JUMP)
				addresses_add(&seen, insn.target);
			if (insn.flow == FLOW_BRANCH || (insn.flow == FLOW_NEXT && !insn.exclusive))
				addresses_add(&seen, insn.address + insn.size);
		}
	}
	free(seen.items);
	return is_found;
}

bool code_can_probe(struct code *code, const struct insn *insn)
{
	return insn->is_probeable &&
	       !(code->image->arch->decoder->has_exclusives &&
		 leads_to_exclusive_store(code, insn->address, MAX_EXCLUSIVE_INSNS));
}

bool code_never_returns(struct code *code, uint64_t address)
{
	static const char *const fatal[] = { "__assert_fail", "__libc_fatal", "__stack_chk_fail",
					     "abort" };
	uint64_t slot = decoder_stub_slot(code->decoder, bytes_of(code, address, UINT64_MAX));
	const char *import = slot ? image_import_at(code->image, slot) : NULL;
	CLEANUP(walk_clear) struct walk walk = { 0 };

	for (size_t i = 0; import && i < ARRAY_SIZE(fatal); i++) {
		if (!strcmp(import, fatal[i]))
			return true;
	}
	code_walk(code, address, &walk);
	return !walk.doubt && !walk.exits.count;
}

/* The byte of `landings` that has an address's bit, or NULL. */
static uint8_t *landing_byte(const struct code *code, uint64_t address, uint8_t *bit)
{
	const struct segment *segment = image_segment_at(code->image, address);

	if (!segment || !segment->is_code)
		return NULL;

	uint64_t into = address - segment->extent.start;

	*bit = (uint8_t)(1U << into % 8);
	return &code->landings[segment - code->image->segments][into / 8];
}

static void mark_landing(void *code, uint64_t from, uint64_t to)
{
	uint8_t bit;
	uint8_t *byte = landing_byte(code, to, &bit);

	(void)from;
	if (byte)
		*byte |= bit;
}

static void scan_long_branches(const struct code *code, branch_visitor *visit, void *context)
{
	for (size_t i = 0; i < code->image->segment_count; i++) {
		const struct extent *extent = &code->image->segments[i].extent;

		decoder_scan_branches(code->decoder, bytes_of(code, extent->start, extent->end),
				      true, visit, context);
	}
}

static void find_landings(struct code *code)
{
	const struct image *image = code->image;

	code->landings = mem_alloc(image->segment_count, sizeof(*code->landings));
	for (size_t i = 0; i < image->segment_count; i++) {
		if (image->segments[i].is_code)
			code->landings[i] = mem_alloc(segment_size(&image->segments[i]) / 8 + 1, 1);
	}
	scan_long_branches(code, mark_landing, code);
}

/* Decodes the instruction that a byte is part of, reading on from its function's start. */
static bool decode_around(struct code *code, uint64_t address, struct insn *insn)
{
	const struct extent *function = image_function_at(code->image, address);

	if (!function)
		return false;
	for (uint64_t at = function->start; code_decode(code, at, insn); at += insn->size) {
		if (address < at + insn->size)
			return true;
	}
	return false;
}

struct branch_search {
	struct code *code;
	struct extent range;
	struct extent except;
	bool found;
};

/* Many a byte only looks like a branch, so each that matters is checked by decoding. */
static void check_branch(void *context, uint64_t from, uint64_t to)
{
	struct branch_search *search = context;
	struct insn insn;

	if (extent_has(&search->range, to) && !extent_has(&search->except, from) &&
	    !image_is_data(search->code->image, from) &&
	    (!decode_around(search->code, from, &insn) || insn.target == to))
		search->found = true;
}

static bool has_landing(struct code *code, struct extent range)
{
	if (!code->landings)
		find_landings(code);
	for (uint64_t address = range.start; address < range.end; address++) {
		uint8_t bit;
		const uint8_t *byte = landing_byte(code, address, &bit);

		if (byte && *byte & bit)
			return true;
	}
	return false;
}

bool code_may_enter(struct code *code, struct extent range, struct extent except)
{
	const struct segment *segment = image_segment_at(code->image, range.start);
	struct branch_search search = { code, range, except };

	if (!segment)
		return true;

	unsigned int reach = code->image->arch->decoder->short_reach;
	uint64_t start = MAX(sub_or_zero(range.start, reach), segment->extent.start);

	decoder_scan_branches(code->decoder, bytes_of(code, start, range.end + reach), false,
			      check_branch, &search);
	if (!search.found && has_landing(code, range))
		scan_long_branches(code, check_branch, &search);
	return search.found;
}

bool addresses_have(const struct addresses *addresses, uint64_t address)
{
	for (size_t i = 0; i < addresses->count; i++) {
		if (addresses->items[i] == address)
			return true;
	}
	return false;
}

void addresses_add(struct addresses *addresses, uint64_t address)
{
	if (addresses_have(addresses, address))
		return;
	addresses->items = mem_grow(addresses->items, addresses->count, sizeof(address));
	addresses->items[addresses->count++] = address;
}

struct walker {
	struct code *code;
	struct walk *walk;
	/* Sets of addresses: where instructions start, and all their other bytes. */
	struct map starts;
	struct map insides;
};

static bool add_table_entry(struct walker *walker, const struct extent *function,
			    const struct jump_table *table, size_t index)
{
	const struct image *image = walker->code->image;
	int32_t distance = 0;
	uint64_t target = table->address;
	bool is_read = table->is_relative
			       ? image_read(image, table->address + index * sizeof(distance),
					    &distance, sizeof(distance))
			       : image_read(image, table->address + index * sizeof(target), &target,
					    sizeof(target));

	target += (uint64_t)distance;
	if (!is_read || (table->is_guessed && !extent_has(function, target)))
		return false;
	addresses_add(&walker->walk->targets, target);
	return true;
}

static bool follow_switch(struct walker *walker, const struct extent *function,
			  const struct insn *jump)
{
	struct code_bytes bytes =
		bytes_of(walker->code, function->start, jump->address + jump->size);
	struct jump_table table;

	if (!decoder_find_table(walker->code->decoder, bytes, &table))
		return false;
	for (size_t i = 0; i < table.count; i++) {
		if (!add_table_entry(walker, function, &table, i))
			return false;
	}
	return true;
}

void code_follow_own_stubs(struct code *code)
{
	code->follows_own_stubs = true;
}

struct wanted_symbol {
	const char *name;
	uint64_t entry;
};

static void match_symbol(void *context, const struct image_symbol *symbol)
{
	struct wanted_symbol *wanted = context;

	if (symbol->is_default && !strcmp(symbol->name, wanted->name))
		wanted->entry = symbol->entry;
}

static uint64_t past_own_stub(struct code *code, uint64_t target)
{
	uint64_t slot =
		code->follows_own_stubs
			? decoder_stub_slot(code->decoder, bytes_of(code, target, UINT64_MAX))
			: 0;
	struct wanted_symbol wanted = { slot ? image_import_at(code->image, slot) : NULL, target };

	if (wanted.name)
		image_visit_symbols(code->image, match_symbol, &wanted);
	return wanted.entry;
}

/* Notes where an instruction leads, and returns whether the next one can follow it. */
static bool follow(struct walker *walker, const struct extent *function, const struct insn *insn)
{
	struct walk *walk = walker->walk;

	switch (insn->flow) {
	case FLOW_NEXT:
		return true;
	case FLOW_BRANCH:
	case FLOW_JUMP:
		addresses_add(&walk->targets, past_own_stub(walker->code, insn->target));
		return insn->flow == FLOW_BRANCH;
	case FLOW_CALL:
		if (insn->target)
			addresses_add(&walk->callees, insn->target);
		/* Return thunks and retpolines leave that way, by a return that no jump leads to.
		 */
		if (extent_has(function, insn->target) && insn->target != function->start &&
		    insn->target != walk->entry)
			walk->doubt = "calls into its own middle";
		return true;
	case FLOW_RETURN:
		addresses_add(&walk->exits, insn->address);
		if (!insn->is_probeable)
			walk->doubt = "has a return instruction that the kernel cannot probe";
		return false;
	case FLOW_COMPUTED_JUMP:
		if (!follow_switch(walker, function, insn))
			walk->doubt = insn->slot ? "ends in a jump into another file"
						 : "jumps to a computed address";
		return false;
	default:
		return false;
	}
}

/* Assembly may keep a waiting loop outside its function. That will do while it only jumps. */
static const char *walk_outside(struct walker *walker, uint64_t address)
{
	for (struct insn insn; !map_get(&walker->starts, address, 0); address += insn.size) {
		if (walker->starts.count >= MAX_WALK_INSNS ||
		    image_function_at(walker->code->image, address) ||
		    !code_decode(walker->code, address, &insn) ||
		    (insn.flow != FLOW_NEXT && insn.flow != FLOW_BRANCH && insn.flow != FLOW_JUMP))
			break;
		map_put(&walker->starts, address, 0, walker);
		if (insn.flow != FLOW_NEXT)
			addresses_add(&walker->walk->targets, insn.target);
		if (insn.flow == FLOW_JUMP)
			return NULL;
	}
	return map_get(&walker->starts, address, 0) ? NULL : NO_BOUNDS;
}

/* Follows straight-line code. Returns a doubt, or NULL. */
static const char *walk_from(struct walker *walker, uint64_t address)
{
	const struct extent *function = image_function_at(walker->code->image, address);

	if (!function)
		return address == walker->walk->entry ? NO_BOUNDS : walk_outside(walker, address);
	addresses_add(&walker->walk->functions, function->start);

	/* A call that ends a function, but for padding, never returns: another function follows. */
	bool may_end = false;

	for (struct insn insn; !map_get(&walker->starts, address, 0); address += insn.size) {
		if (may_end && address == function->end)
			break;
		if (walker->starts.count >= MAX_WALK_INSNS)
			return "is too large to follow";
		if (!code_decode(walker->code, address, &insn))
			return "has an instruction that splat cannot decode";
		if (address + insn.size > function->end)
			return "runs past its end";
		map_put(&walker->starts, address, 0, walker);
		for (unsigned int i = 1; i < insn.size; i++)
			map_put(&walker->insides, address + i, 0, walker);
		if (!follow(walker, function, &insn))
			break;
		may_end = insn.flow == FLOW_CALL || (may_end && insn.flow == FLOW_NEXT &&
						     !insn.writes_memory && !insn.writes);
	}
	return NULL;
}

void code_walk(struct code *code, uint64_t entry, struct walk *walk)
{
	struct walker walker = { code, walk };

	*walk = (struct walk){ .entry = entry };
	/* The list of targets is the queue as well. */
	for (size_t next = 0; next <= walk->targets.count; next++) {
		const char *doubt =
			walk_from(&walker, next ? walk->targets.items[next - 1] : entry);

		if (doubt)
			walk->doubt = doubt;
	}
	for (size_t i = 0; i < walk->exits.count; i++) {
		if (map_get(&walker.insides, walk->exits.items[i], 0))
			walk->doubt = "jumps into the middle of an instruction";
	}
	map_clear(&walker.starts, NULL);
	map_clear(&walker.insides, NULL);
}

void walk_clear(struct walk *walk)
{
	free(walk->exits.items);
	free(walk->targets.items);
	free(walk->callees.items);
	free(walk->functions.items);
	*walk = (struct walk){ 0 };
}
