// SPDX-License-Identifier: GPL-2.0
#include "symbols/variables.h"

#include <dwarf.h>
#include <inttypes.h>
#include <string.h>

#include "base/mem.h"
#include "locks/roles.h"
#include "symbols/lines.h"

#define MAX_DIMENSIONS 8

/* The part of a variable that is being looked into. */
struct part {
	Dwarf_Die type;
	uint64_t offset; /* of the lock within it */
	FILE *path;
};

void variables_clear(struct variables *variables)
{
	map_clear(&variables->types, free);
}

static bool type_of(Dwarf_Die *die, Dwarf_Die *type)
{
	Dwarf_Attribute link;

	return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &link), type);
}

static bool read_number(Dwarf_Die *die, unsigned int name, Dwarf_Word *number)
{
	Dwarf_Attribute attribute;

	return !dwarf_formudata(dwarf_attr(die, name, &attribute), number);
}

static bool fixed_address(Dwarf_Die *variable, Dwarf_Addr *address)
{
	Dwarf_Attribute location, entry;
	Dwarf_Op *steps;
	size_t count;

	if (dwarf_getlocation(dwarf_attr(variable, DW_AT_location, &location), &steps, &count) ||
	    count != 1)
		return false;
	*address = steps->number;
	if (steps->atom == DW_OP_addrx || steps->atom == DW_OP_GNU_addr_index)
		return !dwarf_getlocation_attr(&location, steps, &entry) &&
		       !dwarf_formaddr(&entry, address);
	return steps->atom == DW_OP_addr;
}

static bool visit(void *context, Dwarf_Die *die)
{
	struct variables *variables = context;
	int tag = dwarf_tag(die);
	Dwarf_Addr address;
	Dwarf_Die type;

	if (tag == DW_TAG_variable && fixed_address(die, &address) && type_of(die, &type) &&
	    !map_get(&variables->types, address, 0))
		map_put(&variables->types, address, 0, mem_copy(&type, 1, sizeof(type)));
	return variables->listed == LISTED_ALL || tag == DW_TAG_compile_unit ||
	       tag == DW_TAG_namespace;
}

static const Dwarf_Die *type_at(struct variables *variables, uint64_t address)
{
	Dwarf_Die unit;

	while (!map_get(&variables->types, address, 0) && variables->listed != LISTED_ALL) {
		variables->listed++;
		for (Dwarf_CU *at = NULL;
		     !dwarf_get_units(variables->dwarf, at, &at, NULL, NULL, &unit, NULL);) {
			if (unit.addr)
				lines_walk(&unit, visit, variables);
		}
	}
	return map_get(&variables->types, address, 0);
}

/* 0 if it is not known. */
static uint64_t dimension_length(Dwarf_Die *dimension)
{
	Dwarf_Word number;

	if (read_number(dimension, DW_AT_count, &number))
		return number;
	return read_number(dimension, DW_AT_upper_bound, &number) ? number + 1 : 0;
}

static bool enter_element(struct part *part)
{
	uint64_t lengths[MAX_DIMENSIONS], strides[MAX_DIMENSIONS];
	Dwarf_Die element, plain, child;
	Dwarf_Word size;
	size_t count = 0;

	/* An array of bytes is storage for something else. */
	if (!type_of(&part->type, &element) || dwarf_peel_type(&element, &plain) ||
	    dwarf_aggregate_size(&plain, &size) || size <= 1)
		return false;
	for (int end = dwarf_child(&part->type, &child); !end && count < MAX_DIMENSIONS;
	     end = dwarf_siblingof(&child, &child))
		lengths[count++] = dimension_length(&child);
	for (size_t i = count; i--;) {
		strides[i] = size;
		if (i && (!lengths[i] || __builtin_mul_overflow(size, lengths[i], &size)))
			return false;
	}
	for (size_t i = 0; i < count; i++) {
		fprintf(part->path, "[%" PRIu64 "]", part->offset / strides[i]);
		part->offset %= strides[i];
	}
	part->type = element;
	return count;
}

/* An empty base class has a size of 1, at the offset of the first real member. */
static bool holds_offset(Dwarf_Die *member, uint64_t offset, Dwarf_Word *start, Dwarf_Die *type)
{
	int tag = dwarf_tag(member);
	Dwarf_Word size;

	return (tag == DW_TAG_member || tag == DW_TAG_inheritance) &&
	       read_number(member, DW_AT_data_member_location, start) && type_of(member, type) &&
	       !dwarf_aggregate_size(type, &size) && size > 1 && offset - *start < size;
}

/* Names such as _M_elems and __data are a standard library's own, and nobody writes them. */
static bool is_reserved(const char *name)
{
	return name[0] == '_' && (name[1] == '_' || (name[1] >= 'A' && name[1] <= 'Z'));
}

static bool enter_member(struct part *part)
{
	Dwarf_Die member, type, found = { 0 };
	Dwarf_Word start;

	/* The last, since a member can lie in the padding at the end of a base class. */
	for (int end = dwarf_child(&part->type, &member); !end;
	     end = dwarf_siblingof(&member, &member)) {
		if (holds_offset(&member, part->offset, &start, &type))
			found = member;
	}
	if (!found.addr || !holds_offset(&found, part->offset, &start, &part->type))
		return false;

	const char *name = dwarf_diename(&found);

	if (name && !is_reserved(name))
		fprintf(part->path, ".%s", name);
	part->offset -= start;
	return true;
}

/* False at the lock, and at a union, since nothing says which of its members is in use. */
static bool enter(struct part *part)
{
	const char *name = dwarf_diename(&part->type);
	int tag = dwarf_tag(&part->type);
	Dwarf_Die plain;

	if (dwarf_peel_type(&part->type, &plain))
		return false;
	if (!part->offset && name && roles_is_lock_type(name) &&
	    dwarf_tag(&plain) != DW_TAG_array_type)
		return false;
	if (plain.addr != part->type.addr)
		return type_of(&part->type, &part->type);
	if (tag == DW_TAG_array_type)
		return enter_element(part);
	return (tag == DW_TAG_structure_type || tag == DW_TAG_class_type) && enter_member(part);
}

/* Rust's compiler orders a lock's fields as it likes, so the word may be anywhere in one. */
static bool is_rust_lock(struct part *part)
{
	const char *name = dwarf_diename(&part->type);
	Dwarf_Die unit;

	return name && roles_is_lock_type(name) && dwarf_diecu(&part->type, &unit, NULL, NULL) &&
	       dwarf_srclang(&unit) == DW_LANG_Rust;
}

char *variables_path(struct variables *variables, uint64_t start, uint64_t offset)
{
	const Dwarf_Die *type = variables ? type_at(variables, start) : NULL;
	char *path = NULL;
	size_t size;
	struct part part = { .offset = offset, .path = mem_or_exit(open_memstream(&path, &size)) };

	if (type) {
		part.type = *type;
		for (int i = 0; i < LINES_MAX_NESTING && !is_rust_lock(&part) && enter(&part); i++)
			;
	}
	if (part.offset)
		fprintf(part.path, "+%#" PRIx64, part.offset);
	fclose(part.path);
	return mem_or_exit(path);
}
