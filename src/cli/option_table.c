// SPDX-License-Identifier: GPL-2.0
#include "cli/option_table.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/log.h"
#include "base/mem.h"
#include "cli/option_values.h"

#define INTERVAL_MIN_NS (10 * NS_PER_MS)
#define GIGABYTE (UINT64_C(1) << 30)

#define FIELD(type) ((type *)(void *)((char *)given->options + given->spec->offset))
#define AT(field) offsetof(struct options, field)

static int store_true(const struct given *given)
{
	*FIELD(bool) = true;
	return 0;
}

static int store_text(const struct given *given)
{
	*FIELD(const char *) = given->text;
	return 0;
}

static int store_directory(const struct given *given)
{
	AUTO_CLOSE int fd = open(given->text, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		log_notice("--%s: cannot use %s: %m; name a directory", given->spec->name,
			   given->text);
	return store_text(given);
}

static int store_word(const struct given *given)
{
	struct word_list *list = FIELD(struct word_list);

	list->words = mem_grow(list->words, list->count, sizeof(*list->words));
	list->words[list->count++] = given->text;
	return 0;
}

static int store_ids(const struct given *given)
{
	return value_ids(given->flag, given->text, FIELD(struct id_list));
}

static int store_seconds(const struct given *given)
{
	return value_time(given->flag, given->text, NS_PER_S, FIELD(uint64_t));
}

static int store_period(const struct given *given)
{
	uint64_t least_ns = given->spec->offset == AT(interval_ns) ? INTERVAL_MIN_NS : 1;
	int error = store_seconds(given);

	if (error || *FIELD(uint64_t) >= least_ns)
		return error;
	return log_error(-EINVAL, "%s: '%s' is too short; give %s", given->flag, given->text,
			 least_ns > 1 ? "10ms or more"
				      : "a time above zero, or leave the option out");
}

static int store_microseconds(const struct given *given)
{
	int error = value_time(given->flag, given->text, NS_PER_US, FIELD(uint64_t));

	if (error || *FIELD(uint64_t))
		return error;
	return log_error(-EINVAL, "%s: '%s' is too short; give a time above zero, such as 500us",
			 given->flag, given->text);
}

static int store_command(const struct given *given)
{
	if (strspn(given->text, "0123456789,-") == strlen(given->text))
		return log_error(-EINVAL, "-c takes a command to run; for a list of CPUs use -C %s",
				 given->text);
	given->options->shell_words[0] = "/bin/sh";
	given->options->shell_words[1] = "-c";
	given->options->shell_words[2] = given->text;
	return 0;
}

static int store_engine(const struct given *given)
{
	const char *choices[ENGINE_COUNT + 1] = { [ENGINE_AUTO] = "auto" };

	memcpy(choices, engine_names, sizeof(engine_names));

	int choice = value_choice(given->flag, given->text, choices, ARRAY_SIZE(choices));

	given->options->engine = MAX(choice, 0);
	return MIN(choice, 0);
}

static int choose_exit_probes(struct options *options, enum exit_probes choice)
{
	if (options->exit_probes != EXIT_PROBES_PREFERRED && options->exit_probes != choice)
		return log_error(
			-EINVAL,
			"--exit-probes forbids what --return-probes asks for; give only one");
	options->exit_probes = choice;
	return 0;
}

static int store_exit_probes(const struct given *given)
{
	return choose_exit_probes(given->options, EXIT_PROBES_ONLY);
}

static int store_return_probes(const struct given *given)
{
	return choose_exit_probes(given->options, EXIT_PROBES_FEWEST);
}

static int store_by(const struct given *given)
{
	static const char *const choices[BY_COUNT] = {
		[BY_LOCK] = "lock",	[BY_PROCESS] = "process", [BY_TASK] = "task",
		[BY_CALLER] = "caller", [BY_BLAME] = "blame",	  [BY_CLASS] = "class",
		[BY_OTHER] = "other",	[BY_SYSTEM] = "system",
	};
	int choice = value_choice(given->flag, given->text, choices, BY_COUNT);

	given->options->view.by = MAX(choice, 0);
	return MIN(choice, 0);
}

static int store_format(const struct given *given)
{
	static const char *const choices[FORMAT_COUNT] = {
		[FORMAT_TEXT] = "text",
		[FORMAT_JSON] = "json",
		[FORMAT_CSV] = "csv",
		[FORMAT_FOLDED] = "folded",
		[FORMAT_PPROF] = "pprof",
		[FORMAT_PERFETTO] = "perfetto",
		[FORMAT_PROMETHEUS] = "prometheus",
		[FORMAT_HTML] = "html",
	};
	int choice = value_choice(given->flag, given->text, choices, FORMAT_COUNT);

	given->options->view.format = MAX(choice, 0);
	return MIN(choice, 0);
}

static int store_types(const struct given *given)
{
	return value_types(given->text, &given->options->types);
}

static int store_cpus(const struct given *given)
{
	given->options->has_cpus = true;
	return value_cpus(given->flag, given->text, &given->options->cpus);
}

static int store_housekeeping(const struct given *given)
{
	return value_cpus(given->flag, given->text, &given->options->housekeeping_cpus);
}

static int store_sort(const struct given *given)
{
	return columns_parse_sort(given->text, &given->options->view.sort);
}

static int store_fields(const struct given *given)
{
	return columns_parse_fields(given->text, &given->options->view.fields);
}

static int store_rows(const struct given *given)
{
	return value_count(given->flag, given->text, 0, INT32_MAX, &given->options->view.rows);
}

static int store_window(const struct given *given)
{
	return value_count(given->flag, given->text, 1, 100000000, &given->options->window);
}

static int store_entries(const struct given *given)
{
	uint64_t entries = 0;
	int error = value_count(given->flag, given->text, 1, LINEAR_ENTRIES_MAX, &entries);

	given->options->view.linear.entries = (uint32_t)entries;
	return error;
}

static int store_graph(const struct given *given)
{
	return value_call_graph(given->text, &given->options->view.graph);
}

static int store_trace(const struct given *given)
{
	given->options->trace_file = given->text ? given->text : DEFAULT_TRACE_FILE;
	return 0;
}

static int store_auto(const struct given *given)
{
	given->options->trace_file =
		given->options->trace_file ? given->options->trace_file : DEFAULT_TRACE_FILE;
	return store_microseconds(given);
}

static int store_action(const struct given *given)
{
	given->options->actions = mem_grow(given->options->actions, given->options->action_count,
					   sizeof(struct action));
	return value_action(given->text, &given->options->actions[given->options->action_count++]);
}

static int store_buffer_size(const struct given *given)
{
	return value_size(given->flag, given->text, 4096, 2 * GIGABYTE,
			  &given->options->buffer_bytes);
}

static int store_stack_size(const struct given *given)
{
	return value_size(given->flag, given->text, 1024, UINT64_C(63) << 10,
			  &given->options->stack_bytes);
}

static int store_max_memory(const struct given *given)
{
	return value_size(given->flag, given->text, UINT64_C(256) << 10, 1024 * GIGABYTE,
			  &given->options->max_memory_bytes);
}

static int store_overhead(const struct given *given)
{
	return value_share(given->flag, given->text, &given->options->max_overhead);
}

static int store_regression_limit(const struct given *given)
{
	return value_regression_limit(given->text, &given->options->view.regression_limit);
}

static struct definitions *definitions_of(struct options *options)
{
	if (!options->definitions)
		options->definitions = definitions_create();
	return options->definitions;
}

static int store_definitions(const struct given *given)
{
	return definitions_add_file(definitions_of(given->options), given->text);
}

static int store_wrapper(const struct given *given)
{
	return definitions_add_wrapper(definitions_of(given->options), given->text);
}

static int store_lock_function(const struct given *given)
{
	return definitions_add_lock_function(definitions_of(given->options), given->text);
}

#define FOR_PROBING (FOR_LIVE | FOR(RUN_PROBES))
#define FOR_ATTACH (FOR_LIVE | FOR(RUN_HANG))
#define FOR_HIST FOR(RUN_HIST)

/* clang-format off */
const struct option_spec option_table[] = {
	{ .help = "What to trace:" },
	{ "command", 'c', "STRING", FOR_LIVE, store_command, 0,
	  "Run it with /bin/sh -c, and trace it with its threads and children", .live_only = true },
	{ "pid", 'p', "LIST", FOR_ATTACH, store_ids, AT(pids),
	  "Attach to these processes", .live_only = true },
	{ "tid", 0, "LIST", FOR_LIVE, store_ids, AT(tids),
	  "Attach to these threads", .live_only = true },
	{ "comm", 0, "NAME", FOR_ATTACH, store_text, AT(comm),
	  "Attach to the processes with this name", .live_only = true },
	{ "cgroup", 0, "PATH", FOR_ATTACH, store_text, AT(cgroup),
	  "Attach to a container's or a service's processes", .live_only = true },
	{ "children", 0, NULL, FOR_ATTACH, store_true, AT(children),
	  "Also attach to the descendants that they have already", .live_only = true },
	{ "user", 0, "NAME", FOR_LIVE, store_text, AT(user),
	  "Run the command as this user", .live_only = true },

	{ .help = "Saved traces:" },
	{ "input", 'i', "FILE", FOR_VIEWS, store_text, AT(input),
	  "Read a trace of splat, perf or trace-cmd (- is stdin)" },
	{ "window", 0, "N", FOR_VIEWS, store_window, 0,
	  "Put events in order within this many of each other" },
	{ "symfs", 0, "DIR", FOR_VIEWS, store_directory, AT(symfs),
	  "Look for the trace's binaries under this directory" },
	{ "dump", 'D', NULL, FOR_VIEWS, store_true, AT(dump),
	  "Print the decoded events and nothing else" },

	{ .help = "What to count:" },
	{ "type", 0, "LIST", FOR_VIEWS | FOR(RUN_PROBES), store_types, 0,
	  "mutex, rwlock, spin, futex, file (the default); cond, sem, barrier, join; all" },
	{ "lock", 0, "NAME|ADDRESS", FOR_VIEWS, store_word, AT(locks),
	  "Only these locks (repeatable)" },
	{ "exclude", 0, "PATTERN", FOR_VIEWS, store_word, AT(excluded),
	  "Leave out locks with this name, and waits under this function (repeatable)" },
	{ "cpus", 'C', "LIST", FOR_VIEWS, store_cpus, 0,
	  "Only operations that began on these CPUs" },
	{ "duration", 'd', "T", FOR_VIEWS, store_period, AT(duration_ns),
	  "Stop after this long" },
	{ "warm-up", 0, "T", FOR_VIEWS, store_seconds, AT(warm_up_ns),
	  "Discard this much first" },

	{ .help = "More locks and wrappers (each repeatable):" },
	{ "lock-function", 0, "FUNCTIONS", FOR_LIVE, store_lock_function, 0,
	  "ACQUIRE[:N][,RELEASE[:N]] take and release a lock: argument N, or none",
	  .live_only = true },
	{ "wrapper", 0, "PATTERN", FOR(RUN_HANG) | FOR_VIEWS, store_wrapper, 0,
	  "Look through these functions for callers, blame and names" },
	{ "definitions", 0, "FILE", FOR(RUN_HANG) | FOR_VIEWS, store_definitions, 0,
	  "Read locks, wrappers and idle functions; see splat-definitions(5)" },

	{ .help = "Comparing:" },
	{ "max-regression", 0, "LIMIT", FOR(RUN_DIFF), store_regression_limit, 0,
	  "Exit 2 if a class's wait per second rose by more: 20%, 5ms, or both as 20%,5ms" },

	{ .help = "What to show:" },
	{ "by", 0, "ROWS", FOR_VIEWS, store_by, 0,
	  "lock (the default), class, process, task, caller, blame, system or other (waits)" },
	{ "sort", 's', "KEYS", FOR_VIEWS, store_sort, 0,
	  "Sort by these columns (default: most total wait first)" },
	{ "fields", 'F', "LIST", FOR_VIEWS, store_fields, 0,
	  "Show these columns" },
	{ "rows", 0, "N", FOR(RUN_DIFF) | FOR_VIEWS, store_rows, 0,
	  "Show this many rows; 0 for all" },
	{ "call-graph", 'g', "FORM", FOR_VIEWS, store_graph, 0,
	  "Call chains: graph|flat|fractal|none [,MIN%[,LIMIT]] [,caller|callee] "
	  "[,function|address]", .optional = true },
	{ "interval", 0, "T", FOR_VIEWS, store_period, AT(interval_ns),
	  "Refresh this often (default 1s)" },
	{ "quiet", 'q', NULL, FOR_VIEWS, store_true, AT(quiet),
	  "Only the final summary" },
	{ "batch", 0, NULL, FOR_VIEWS, store_true, AT(batch),
	  "Plain blocks, even on a terminal" },
	{ "output", 'o', "FILE", FOR(RUN_HANG) | FOR(RUN_DIFF) | FOR_VIEWS, store_text, AT(output),
	  "Write here instead of stdout; for trace, the trace (default " DEFAULT_TRACE_FILE ")" },
	{ "format", 0, "FORMAT", FOR(RUN_HANG) | FOR(RUN_DIFF) | FOR_VIEWS, store_format, 0,
	  "text (the default), json, csv, html, folded, pprof, perfetto or prometheus" },
	{ "label", 0, "NAME", FOR_VIEWS, store_text, AT(view.run_label),
	  "Give every Prometheus series the label run=\"NAME\"" },
	{ "no-header", 0, NULL, FOR_VIEWS, store_true, AT(view.no_header),
	  "Leave out the headings" },

	{ .help = "Histograms (logarithmic unless -b or -E is given):" },
	{ "bucket-size", 'b', "T", FOR_HIST, store_microseconds, AT(view.linear.width_ns),
	  "Linear buckets this wide (default 1us)" },
	{ "entries", 'E', "N", FOR_HIST, store_entries, 0,
	  "This many linear buckets (default 256)" },
	{ "no-summary", 0, NULL, FOR_HIST, store_true, AT(view.no_summary),
	  "Leave out count, minimum, average and so on" },
	{ "no-index", 0, NULL, FOR_HIST, store_true, AT(view.no_index),
	  "Leave out the buckets' column" },
	{ "with-zeros", 0, NULL, FOR_HIST, store_true, AT(view.with_zeros),
	  "Show empty buckets too" },

	{ .help = "Stop and explain:" },
	{ "threshold", 0, "T", FOR_VIEWS, store_microseconds, AT(threshold_ns),
	  "Stop at the first longer wait, and explain it" },
	{ "hold-threshold", 0, "T", FOR_VIEWS, store_microseconds, AT(hold_threshold_ns),
	  "Stop at the first longer hold, and explain it" },
	{ "auto", 'a', "T", FOR_VIEWS, store_auto, AT(threshold_ns),
	  "--threshold T with a saved trace" },
	{ "trace", 't', "FILE", FOR_VIEWS, store_trace, 0,
	  "Save the events before the stop (default " DEFAULT_TRACE_FILE ")",
	  .optional = true },
	{ "on-threshold", 0, "ACTION", FOR_VIEWS, store_action, 0,
	  "trace[,file=F], signal,num=N,pid=P, shell,command=C or continue (repeatable)" },
	{ "analyze", 0, NULL, FOR_VIEWS, store_true, AT(analyze),
	  "Say at the end why the worst locks were waited for" },
	{ "lock-order", 0, NULL, FOR_VIEWS, store_true, AT(lock_order),
	  "Report orders of taking locks that could deadlock" },
	{ "no-aa", 0, NULL, FOR_VIEWS, store_true, AT(no_analysis),
	  "Stop without an analysis" },
	{ "aa-only", 0, NULL, FOR_VIEWS, store_true, AT(view.analysis_only),
	  "Print nothing but the analysis" },
	{ "dump-tasks", 0, NULL, FOR_VIEWS, store_true, AT(dump_tasks),
	  "Add each CPU's task at the stop" },

	{ .help = "How to trace:" },
	{ "engine", 0, "NAME", FOR_LIVE, store_engine, 0,
	  "auto (the default), uprobe, futex or preload", .live_only = true },
	{ "lib", 0, "PATH", FOR_PROBING, store_word, AT(libs),
	  "Probe this file instead of the libraries found (repeatable)", .live_only = true },
	{ "exit-probes", 0, NULL, FOR_PROBING, store_exit_probes, 0,
	  "Never use a return probe: fail where a function's exits cannot be found",
	  .live_only = true },
	{ "return-probes", 0, NULL, FOR_PROBING, store_return_probes, 0,
	  "Cheaper, but can kill a program whose signal handlers lock or unwind",
	  .live_only = true },
	{ "buffer-size", 0, "SIZE", FOR_LIVE, store_buffer_size, 0,
	  "Of each per-CPU ring, such as 64k or 8m", .live_only = true },
	{ "stack-size", 0, "SIZE", FOR_LIVE, store_stack_size, 0,
	  "How much of a stack to copy for a call chain (default 32k or 8k)", .live_only = true },
	{ "max-overhead", 0, "PERCENT", FOR_LIVE, store_overhead, 0,
	  "Past this share of the CPU time, take the probes out and go on with waits alone "
	  "(default 10 for a plain attach, 20 for the whole system; 0 never)", .live_only = true },
	{ "house-keeping", 'H', "LIST", FOR_LIVE, store_housekeeping, 0,
	  "Run splat itself on these CPUs (default: those that the targets leave free)",
	  .live_only = true },
	{ "max-memory", 0, "SIZE", FOR_VIEWS, store_max_memory, 0,
	  "Past this, the least important rows fold into one (default 256m)" },

	{ .help = "General:" },
	{ "debug", 0, NULL, FOR_ALL, store_true, AT(debug), "Say on stderr what splat is doing" },
	{ "help", 'h', NULL, FOR_ALL, store_true, AT(help), "Show this help" },
	{ "version", 'V', NULL, FOR_ALL, store_true, AT(version), "Show the version" },
};
/* clang-format on */

const size_t option_count = ARRAY_SIZE(option_table);
