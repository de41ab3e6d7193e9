/* SPDX-License-Identifier: GPL-2.0 */
/* Runs perf or trace-cmd to turn their binary files into text. */
#pragma once

#include "tracefile/input.h"

/* The words of a command, which finds the file as /dev/stdin. */
struct converter {
	const char *magic;
	const char *package;
	const char *const *script;
	/* May be NULL. */
	const char *const *build_ids;
};

/* The converter for what the input starts with, or NULL. */
const struct converter *converter_find(const struct input *input);

/* Zeroed if none runs. */
struct tool {
	pid_t pid;
	/* A file that collects its stderr. */
	int complaints;
	const char *program;
};

/* Returns the descriptor to read its output from, or a negative errno that it leaves unreported. */
int tool_start(struct tool *tool, const char *const *argv, int file);
/* Waits for the tool, once its output has ended. If it failed, returns why, for the caller to free.
 */
char *tool_finish(struct tool *tool);
/* Ends it, if it still runs. */
void tool_stop(struct tool *tool);
