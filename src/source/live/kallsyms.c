// SPDX-License-Identifier: GPL-2.0
#include "source/live/kallsyms.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "base/mem.h"

struct kernel_function {
	uint64_t address;
	char *name;
};

struct kallsyms {
	FILE *file;
	pthread_t thread;
	bool is_loading;
	struct kernel_function *functions;
	size_t count;
};

/* A line is "ADDRESS TYPE NAME", and then a tab and the module if there is one. */
static void *load(void *context)
{
	struct kallsyms *symbols = context;

	for (char line[1024]; fgets(line, sizeof(line), symbols->file);) {
		char *rest;
		uint64_t address = strtoull(line, &rest, 16);

		if (!address || (strncmp(rest, " t ", 3) != 0 && strncmp(rest, " T ", 3) != 0))
			continue;

		char *name = rest + 3;

		/* Padding has a symbol in front of every function. */
		if (!strncmp(name, "__pfx_", strlen("__pfx_")))
			continue;
		name[strcspn(name, "\t\n")] = '\0';
		symbols->functions =
			mem_grow(symbols->functions, symbols->count, sizeof(*symbols->functions));
		symbols->functions[symbols->count++] =
			(struct kernel_function){ address, mem_strdup(name) };
	}
	return NULL;
}

struct kallsyms *kallsyms_create(const char *path)
{
	struct kallsyms *symbols = mem_alloc(1, sizeof(*symbols));
	sigset_t all, before;

	symbols->file = fopen(path, "re");
	if (!symbols->file)
		return symbols;
	/* Signals are for the run loop. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	symbols->is_loading = !pthread_create(&symbols->thread, NULL, load, symbols);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return symbols;
}

static void finish_loading(struct kallsyms *symbols)
{
	if (symbols->is_loading)
		pthread_join(symbols->thread, NULL);
	symbols->is_loading = false;
}

void kallsyms_destroy(struct kallsyms *symbols)
{
	if (!symbols)
		return;
	finish_loading(symbols);
	cleanup_file(&symbols->file);
	for (size_t i = 0; i < symbols->count; i++)
		free(symbols->functions[i].name);
	free(symbols->functions);
	free(symbols);
}

/* Few functions are ever asked for, and each only once. */
const char *kallsyms_find(struct kallsyms *symbols, uint64_t address)
{
	finish_loading(symbols);
	for (size_t i = 0; i < symbols->count; i++) {
		if (symbols->functions[i].address == address)
			return symbols->functions[i].name;
	}
	return NULL;
}
