/* SPDX-License-Identifier: GPL-2.0 */
/* The probes for the functions of one file that definitions name as a lock's own. */
#pragma once

#include "locks/definitions.h"

struct defined_site {
	uint64_t file_offset;
	/* What the function that begins here is. NULL for a return instruction. */
	const struct definition *definition;
	/* That of the function that it is in, or NULL if several share it. */
	const struct definition *owner;
};

struct defined_plan {
	/* Some function matched, whether or not it can be probed. */
	bool has_matches;
	/* Copies of the file's descriptor and path, if there are sites. */
	int fd;
	char *path;
	struct defined_site *sites;
	size_t count;
};

/*
 * Plans for the definitions of the lock types in `types`. A function that cannot be probed safely
 * is left out, with a notice. Call defined_plan_clear() afterwards.
 */
void defined_plan_make(struct defined_plan *plan, int fd, const char *path,
		       struct definitions *definitions, unsigned int types);
void defined_plan_clear(struct defined_plan *plan);
/*
 * The tracefs fetch arguments of a site: `site` is this number, `value` the lock at an entry and
 * the result at an exit, `sp`, and `unless` the argument of that name. The caller frees them.
 */
char *defined_site_format(const struct defined_site *site, uint32_t number);
