/* SPDX-License-Identifier: GPL-2.0 */
/* Every option, once: its names, its help, the commands that take it and how its value is stored.
 */
#pragma once

#include "cli/options.h"

#define FOR(subcommand) (1U << (subcommand))
#define FOR_VIEWS (FOR(RUN_TOP) | FOR(RUN_HIST) | FOR(RUN_TRACE) | FOR(RUN_REPORT))
#define FOR_LIVE (FOR(RUN_TOP) | FOR(RUN_HIST) | FOR(RUN_TRACE))
#define FOR_ALL (FOR(SUBCOMMAND_COUNT) - 1)

/* One use of an option. */
struct given {
	struct options *options;
	const struct option_spec *spec;
	const char *flag; /* "--name", for messages */
	const char *text; /* NULL if it has no value */
};

struct option_spec {
	/* NULL for the heading of a group, which is in `help`. */
	const char *name;
	char letter;
	/* What to call its value; NULL if it takes none. */
	const char *value;
	unsigned int subcommands;
	/* Returns 0, or -EINVAL after reporting it. */
	int (*store)(const struct given *given);
	/* Where in struct options the plainer `store` functions put the value. */
	size_t offset;
	const char *help;
	/* The value may be left out. */
	bool optional;
	/* It steers tracing, so it means nothing with a saved trace. */
	bool live_only;
};

extern const struct option_spec option_table[];
extern const size_t option_count;
