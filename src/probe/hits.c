// SPDX-License-Identifier: GPL-2.0
#include "probe/hits.h"

#include <string.h>

#include "base/mem.h"
#include "probe/kernel.h"

static FILE *open_in_tracefs(const char *name)
{
	AUTO_FREE char *path = mem_printf("%s/%s", kernel_tracefs_path(), name);

	return fopen(path, "re");
}

/* The profile names no group, but it lists the probes in the order of their definitions. */
uint64_t hits_count(const char *prefix)
{
	AUTO_FCLOSE FILE *definitions = open_in_tracefs("uprobe_events");
	AUTO_FCLOSE FILE *profile = open_in_tracefs("uprobe_profile");
	AUTO_FREE char *definition = NULL;
	AUTO_FREE char *line = NULL;
	size_t definition_size = 0, line_size = 0;
	uint64_t hits = 0;

	if (!definitions || !profile)
		return UNKNOWN;
	for (;;) {
		bool has_definition = getline(&definition, &definition_size, definitions) > 2;
		bool has_line = getline(&line, &line_size, profile) > 0 && strchr(line, ' ');

		/* If only one has ended, somebody has added or removed a probe meanwhile. */
		if (!has_definition || !has_line)
			return has_definition == has_line ? hits : UNKNOWN;
		if (!strncmp(definition + strlen("p:"), prefix, strlen(prefix)))
			hits += strtoull(strrchr(line, ' '), NULL, 10);
	}
}
