/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Where a file's functions begin and end, and what their calls lead to, by way of the PLT and the
 * GOT. It needs no symbols but the imported ones. Addresses are the file's own.
 */
#pragma once

#include "arch/decoder.h"
#include "symbols/object.h"

struct code_range {
	uint64_t start, end;
};

struct callee {
	/* Where it begins, if it is in this file; or 0. */
	uint64_t address;
	/* Mangled, or NULL. Valid until another file is opened. */
	const char *symbol;
};

/* Takes NULL. */
void callees_destroy(struct callees *callees);

/* The function around an address, by its symbol or its unwind data. Empty if neither tells. */
struct code_range callees_function_at(struct object *object, uint64_t address);
/* Decodes the first instruction of the object's `code`, and moves past it. */
bool callees_decode(struct object *object, struct code_bytes *code, struct insn *insn);
bool callees_decode_at(struct object *object, uint64_t address, struct insn *insn);
/* decoder_scan_branches(), for the long ones. */
void callees_scan_branches(struct object *object, struct code_bytes code, branch_visitor *visit,
			   void *context);

typedef void import_visitor(void *context, uint64_t stub, const char *symbol);

/* Visits the stubs of the PLT. */
void callees_visit_imports(struct object *object, import_visitor *visit, void *context);

/* Where a call or a jump leads. All zero if that is computed. */
struct callee callees_resolve(struct object *object, const struct insn *insn);
/* The same for the call that returns to an address. */
struct callee callees_before(struct object *object, uint64_t return_address);
