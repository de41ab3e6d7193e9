/* SPDX-License-Identifier: GPL-2.0 */
/* The list of probes that one file needs. */
#pragma once

#include "probe/exits.h"
#include "probe/library.h"
#include "probe/record.h"

struct probe_site {
	uint64_t file_offset;
	/* OP_NONE for an exit that different operations leave through. */
	enum op op;
	enum probe_role role;
	struct probe_context context;
};

struct plan {
	struct probe_site *sites;
	size_t count;
	/* How many functions have a return probe though exit probes are preferred. */
	size_t fallbacks;
	/* pthread_mutex_lock could not get the probes with which a free mutex costs one trap. */
	bool is_mutex_dear;
	/* The function that failed, or else the first of those; and words to follow its name. */
	const char *function;
	const char *problem;
};

/*
 * For a library of kind LIBRARY_GLIBC. Returns false if an operation that `types` need could not be
 * counted exactly. Prints nothing. Call plan_clear() either way.
 */
bool plan_make(struct plan *plan, const struct library *library, unsigned int types,
	       enum exit_probes exit_probes);
/* Adds a probe on free() to a plan that was made, if the library has one that can be probed. */
void plan_add_free(struct plan *plan, const struct library *library);
void plan_add(struct plan *plan, uint64_t file_offset, enum op op, enum probe_role role);
void plan_clear(struct plan *plan);
