/* SPDX-License-Identifier: GPL-2.0 */
/* The instructions of one function, linked as control passes between them. */
#pragma once

#include "arch/values.h"
#include "probe/code.h"

struct node {
	struct insn insn;
	/*
	 * What can run next, on the way to a return: NULL for a way that the instruction does not
	 * have, or that ends in something like a failed assertion.
	 */
	struct node *next;
	struct node *branch;
	unsigned int predecessors;
	/* What holds before it on every path. NULL if `next` and `branch` never lead here. */
	struct values *values;
	/* A jump to another function. */
	bool is_tail;
};

struct graph {
	/* The entry is first. */
	struct node *nodes;
	size_t count;
};

/*
 * False unless every way into and through the function is known: only its entry leads in, and only
 * returns and plain tail jumps lead out. Call graph_clear() either way.
 */
bool graph_build(struct graph *graph, struct code *code, const struct extent *function);
void graph_clear(struct graph *graph);
