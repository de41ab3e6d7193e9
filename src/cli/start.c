// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "cli/actions.h"
#include "cli/run.h"
#include "source/live.h"
#include "source/preload.h"
#include "tracefile/file.h"

static int find_input(struct run *run)
{
	static const char *const defaults[] = { DEFAULT_TRACE_FILE, DEFAULT_TRACE_FILE ".zst",
						"perf.data", "trace.dat" };

	run->input = run->options->input;
	if (run->input || run->options->subcommand != RUN_REPORT)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(defaults); i++) {
		run->input = defaults[i];
		if (!access(run->input, F_OK))
			return 0;
	}
	return log_error(-ENOENT,
			 "there is no " DEFAULT_TRACE_FILE
			 " or perf.data here; name a trace, or record one with 'splat trace'");
}

static bool writes_events(const struct options *options)
{
	return options->subcommand == RUN_TRACE || options->dump;
}

/* All that can be found wrong before anything is traced or run. */
static int prepare(struct run *run)
{
	const struct options *options = run->options;
	int error = find_input(run);

	if (!error && options->command)
		error = command_check(options->command[0]);
	if (!error && options->user)
		error = identity_find(&run->identity, options->user);
	if (!error)
		error = actions_check(options, run->input);
	if (!error && writes_events(options))
		error = outfile_open(&run->trace, options->output, run->input);
	if (!error)
		error = display_create(options, run->input, &run->display);
	return error ? error : signals_block(&run->signals);
}

static bool wants_analysis(const struct run *run)
{
	const struct options *options = run->options;

	return !options->no_analysis && (options_has_threshold(options) || options->analyze ||
					 display_is_interactive(run->display));
}

static bool shows_chains(const struct options *options)
{
	return options->view.graph.form != GRAPH_NONE || options->view.format == FORMAT_FOLDED ||
	       options->view.format == FORMAT_PPROF;
}

static bool wants_stacks(const struct run *run)
{
	return wants_analysis(run) || shows_chains(run->options) || run->options->trace_file;
}

static int create_command(struct run *run, char *const *environment)
{
	struct command_config config = {
		run->options->command, &run->identity, environment, { 0 }, &run->signals
	};

	display_command_streams(run->display, config.streams);
	return command_create(&config, &run->command);
}

static int open_file(struct run *run)
{
	const struct options *options = run->options;
	struct file_config config = { run->input, options->symfs, options->window };
	int error = file_source_create(&config, run->names, &run->source);

	if (error)
		return error;

	const struct stream_info *info = &run->source->info;

	if (shows_chains(options) && !info->has_stacks)
		log_notice(
			"%s has no stacks, so each chain is only its call site; record them with 'splat trace -g'",
			run->input);
	if (options->types != LOCK_TYPES_DEFAULT &&
	    (options->types & ~info->types & ~LOCK_TYPE_BIT(LOCK_FUTEX) &
	     ~LOCK_TYPE_BIT(LOCK_JOIN)))
		log_notice(
			"%s does not hold every type that --type names; record them with 'splat trace --type all'",
			run->input);
	return 0;
}

static int open_live(struct run *run)
{
	const struct options *options = run->options;
	int error = options->command ? create_command(run, NULL) : 0;

	if (error)
		return error;

	/* The source keeps pointers into it. */
	run->live = (struct live_config){
		.engine = options->engine == ENGINE_AUTO ? ENGINE_UPROBE : options->engine,
		.engine_is_auto = options->engine == ENGINE_AUTO,
		.target = {
			.command_pid = run->command ? command_pid(run->command) : 0,
			.command_argv = options->command,
			.pids = options->pids.ids,
			.pid_count = options->pids.count,
			.tids = options->tids.ids,
			.tid_count = options->tids.count,
			.comm = options->comm,
			.cgroup = options->cgroup,
		},
		.libs = options->libs.words,
		.lib_count = options->libs.count,
		.types = options->types,
		.want_stacks = wants_stacks(run),
		.want_sched = wants_analysis(run),
		.exit_probes = options->exit_probes,
		.buffer_bytes = options->buffer_bytes,
		.stack_bytes = options->stack_bytes,
		.max_overhead = options->max_overhead,
	};
	return live_source_create(&run->live, run->names, &run->source);
}

/* Sums made inside the process say neither when nor on which CPU each operation was. */
static bool needs_every_operation(const struct options *options)
{
	return writes_events(options) || options_keep_history(options) || options->has_cpus ||
	       options->warm_up_ns || options->view.linear.width_ns ||
	       options->view.format == FORMAT_PERFETTO;
}

static int open_preload(struct run *run)
{
	const struct options *options = run->options;
	struct preload_config config = {
		.command_argv = options->command,
		.uid = run->identity.name ? run->identity.uid : (uid_t)-1,
		.gid = run->identity.name ? run->identity.gid : (gid_t)-1,
		.types = options->types,
		.send_all = needs_every_operation(options),
		.want_stacks = wants_stacks(run),
		.hold_threshold_ns =
			options->hold_threshold_ns == UNKNOWN ? 0 : options->hold_threshold_ns,
		.buffer_bytes = options->buffer_bytes,
	};
	int error = preload_source_create(&config, run->names, &run->source);

	run->is_summed = !config.send_all;
	if (!error)
		error = create_command(run, preload_source_environment(run->source));
	if (error)
		return error;
	if (options->engine == ENGINE_AUTO)
		log_notice(
			"using the preload engine, since the kernel's tracing is not open to this user here");
	preload_source_begin(run->source, command_pid(run->command));
	return 0;
}

static int open_source(struct run *run)
{
	const struct options *options = run->options;
	bool may_preload = options->engine == ENGINE_AUTO && options->command &&
			   !options_place_uprobes(options);

	run->names = names_create();
	if (run->input)
		return open_file(run);
	if (options->engine == ENGINE_PRELOAD || (may_preload && !live_has_rights()))
		return open_preload(run);
	return open_live(run);
}

static int send_to_printer(void *printer, const char *bytes, size_t size)
{
	return printer_add(printer, bytes, size);
}

static int begin_trace(struct run *run)
{
	struct writer_config config = { fileno(run->trace.file), run->trace.path,
					&run->source->info, run->options->argv,
					.from_file = run->input };
	int error = outfile_begin(&run->trace);

	if (error)
		return error;
	if (!run->trace.is_regular) {
		run->trace_printer = printer_create(config.fd);
		config.relay = (struct relay){ send_to_printer, run->trace_printer };
	}
	run->writer = writer_create(&config, run->names);
	return 0;
}

static int begin_outputs(struct run *run)
{
	const struct stream_info *info = &run->source->info;

	if (options_keep_history(run->options))
		run->history = history_create();

	int error = run->trace.file ? begin_trace(run) : 0;

	if (error)
		return error;
	if (!run->input && !run->command)
		log_notice("tracing %s with the %s engine%s", info->target,
			   engine_names[info->engine],
			   run->options->duration_ns ? "" : "; Ctrl-C stops");
	if (display_is_interactive(run->display))
		signals_add_terminal(&run->signals);
	return display_begin(run->display, run->names, info);
}

int run_start(struct run *run)
{
	const struct options *options = run->options;
	int error = prepare(run);

	if (!error)
		error = open_source(run);
	if (!error && run->command)
		error = command_start(run->command);
	if (error)
		return error;
	run->from_ns = run->source->info.start_ns + options->warm_up_ns;
	run->end_ns = options->duration_ns ? run->from_ns + options->duration_ns : UNKNOWN;
	run->next_refresh_ns =
		run->input ? UNKNOWN : run->source->info.start_ns + options->interval_ns;
	feed_create_model(run);
	return begin_outputs(run);
}
