/* SPDX-License-Identifier: GPL-2.0 */
/* Which element or member of a global variable an address is, by the types in a file's DWARF. */
#pragma once

#include <elfutils/libdw.h>

#include "base/map.h"

/* Starts zeroed but for `dwarf`, which must outlive it. */
struct variables {
	Dwarf *dwarf;
	struct map types; /* (a variable's address, 0) */
	/* Those in functions are looked for last, since most entries lie in functions. */
	enum {
		LISTED_NONE,
		LISTED_OUTER,
		LISTED_ALL
	} listed;
};

void variables_clear(struct variables *variables);
/*
 * The way from the variable at `start` to the lock that lies `offset` bytes into it, such as
 * "[140]" or ".queue.lock". It ends in "+0x8" where the types say no more, as it does at once
 * if `variables` is NULL. The caller frees it.
 */
char *variables_path(struct variables *variables, uint64_t start, uint64_t offset);
