// SPDX-License-Identifier: GPL-2.0
#include "source/live/kallsyms.h"

#include <string.h>

#include "base/mem.h"

struct kernel_function {
	uint64_t address;
	char *name;
};

struct kallsyms {
	struct kernel_function *functions;
	size_t count;
};

/* A line is "ADDRESS TYPE NAME", and then a tab and the module if there is one. */
static void add_line(struct kallsyms *symbols, char *line)
{
	char *rest;
	uint64_t address = strtoull(line, &rest, 16);

	if (!address || (strncmp(rest, " t ", 3) != 0 && strncmp(rest, " T ", 3) != 0))
		return;

	char *name = rest + 3;

	/* The padding in front of each function has a symbol too. */
	if (!strncmp(name, "__pfx_", strlen("__pfx_")))
		return;
	name[strcspn(name, "\t\n")] = '\0';
	symbols->functions =
		mem_grow(symbols->functions, symbols->count, sizeof(*symbols->functions));
	symbols->functions[symbols->count++] =
		(struct kernel_function){ address, mem_strdup(name) };
}

struct kallsyms *kallsyms_create(const char *path)
{
	struct kallsyms *symbols = mem_alloc(1, sizeof(*symbols));
	AUTO_FCLOSE FILE *file = fopen(path, "re");

	for (char line[1024]; file && fgets(line, sizeof(line), file);)
		add_line(symbols, line);
	return symbols;
}

void kallsyms_destroy(struct kallsyms *symbols)
{
	if (!symbols)
		return;
	for (size_t i = 0; i < symbols->count; i++)
		free(symbols->functions[i].name);
	free(symbols->functions);
	free(symbols);
}

/* Few functions are ever asked for, and each only once. */
const char *kallsyms_find(const struct kallsyms *symbols, uint64_t address)
{
	for (size_t i = 0; i < symbols->count; i++) {
		if (symbols->functions[i].address == address)
			return symbols->functions[i].name;
	}
	return NULL;
}
