/* SPDX-License-Identifier: GPL-2.0 */
/* The command line, parsed and checked. Constant from then on. */
#pragma once

#include <sched.h>

#include "locks/definitions.h"
#include "probe/exits.h"
#include "view/view.h"

enum exit_status {
	STATUS_OK = 0,
	STATUS_ERROR = 1,
	STATUS_HIT = 2,
	STATUS_COMMAND_FAILED = 3,
	STATUS_USAGE = 64,
};

enum subcommand {
	RUN_TOP,
	RUN_HIST,
	RUN_TRACE,
	RUN_REPORT,
	RUN_HANG,
	RUN_DIFF,
	RUN_PROBES,
	RUN_DOCTOR,
	SUBCOMMAND_COUNT,
};

extern const char *const subcommand_names[SUBCOMMAND_COUNT];

enum probes_verb {
	PROBES_ADD,
	PROBES_LIST,
	PROBES_REMOVE,
};

#define DEFAULT_TRACE_FILE "splat_trace.txt"
#define ENGINE_AUTO ENGINE_COUNT
/* Past this share of the target's CPU time, and of one CPU, probes change what they measure. */
#define DISTORTING_SHARE 0.1

struct id_list {
	uint32_t *ids;
	size_t count;
};

struct word_list {
	const char **words;
	size_t count;
};

struct action {
	enum action_kind {
		DO_TRACE,
		DO_SIGNAL,
		DO_SHELL,
		DO_CONTINUE,
	} kind;
	/* The trace's file, or the shell's command. */
	const char *text;
	int signal;
	/* 0 for splat's parent. */
	uint32_t pid;
};

/* Strings point into argv. */
struct options {
	enum subcommand subcommand;
	bool has_subcommand;
	enum probes_verb verb;
	char *const *argv;
	bool help;
	bool version;
	bool debug;

	/* What to trace. `command` is the words to run, and for -c points to shell_words. */
	char *const *command;
	const char *shell_words[4];
	const char *user;
	struct id_list pids;
	struct id_list tids;
	const char *comm;
	const char *cgroup;
	bool children;
	const char *input;
	/* For diff: before and after. */
	const char *compared[2];

	/* How. */
	enum engine engine;
	struct word_list libs;
	enum exit_probes exit_probes;
	uint64_t buffer_bytes;
	uint64_t stack_bytes;
	uint64_t max_memory_bytes;
	/* Negative if not given: see options_max_overhead(). */
	double max_overhead;
	/* Empty if not given. */
	cpu_set_t housekeeping_cpus;
	uint64_t window;
	const char *symfs;

	/* What to count, and for how long. duration_ns is 0 for no limit. */
	unsigned int types;
	struct word_list locks;
	struct word_list excluded;
	/* NULL if the user gave none. */
	struct definitions *definitions;
	bool has_cpus;
	cpu_set_t cpus;
	uint64_t duration_ns;
	uint64_t warm_up_ns;
	uint64_t interval_ns;

	/* When to stop and explain. A threshold is UNKNOWN if not set. */
	uint64_t threshold_ns;
	uint64_t hold_threshold_ns;
	bool analyze;
	bool no_analysis;
	bool dump_tasks;
	bool lock_order;
	/* -t or -a: saved before the actions. */
	const char *trace_file;
	struct action *actions;
	size_t action_count;

	/* What to show. */
	struct view_options view;
	const char *output;
	bool quiet;
	bool batch;
	bool dump;
};

/* Returns 0, or -EINVAL after reporting the wrong usage. Call options_clear() either way. */
int options_parse(struct options *options, int argc, char **argv);
void options_clear(struct options *options);

bool options_has_threshold(const struct options *options);
bool options_has_action(const struct options *options, enum action_kind kind);
/* Whether every event is written out, as a trace or with -D. */
bool options_write_events(const struct options *options);
/* Whether the latest events must be kept for a trace of the stop. */
bool options_keep_history(const struct options *options);
/* Whether they ask for what only every operation gives, so that an attach stays exact. */
bool options_need_counts(const struct options *options);
/* The share of the CPU time past which the probes come out; 0 for never. */
double options_max_overhead(const struct options *options);
/* Whether they say where to put uprobes, and so ask for that engine. */
bool options_place_uprobes(const struct options *options);
