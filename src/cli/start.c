// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "cli/actions.h"
#include "cli/run.h"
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
	if (!error && options_write_events(options))
		error = outfile_open(&run->trace, options->output, run->input);
	if (!error)
		error = display_create(options, run->input, &run->display);
	return error ? error : signals_block(&run->signals);
}

static bool wants_analysis(const struct run *run)
{
	const struct options *options = run->options;

	return !options->no_analysis &&
	       (options_has_threshold(options) || options->analyze ||
		options->view.format == FORMAT_HTML || display_is_interactive(run->display));
}

static bool shows_chains(const struct options *options)
{
	return options->view.graph.form != GRAPH_NONE || options->view.format == FORMAT_FOLDED ||
	       options->view.format == FORMAT_PPROF || options->view.format == FORMAT_HTML;
}

static bool wants_stacks(const struct run *run)
{
	return wants_analysis(run) || shows_chains(run->options) || run->options->trace_file ||
	       run->options->excluded.count;
}

static int open_file(struct run *run)
{
	const struct options *options = run->options;
	struct file_config config = { run->input, options->symfs, options->window,
				      .must_be_whole = options->compared[0] };
	int error = file_source_create(&config, run->names, &run->source);

	if (error)
		return error;

	const struct stream_info *info = &run->source->info;

	if (options->lock_order && !info->has_counts)
		return log_error(
			-ENODATA,
			"%s has only waits, and not the order in which locks were taken; record it with --engine uprobe or preload",
			run->input);
	if (shows_chains(options) && !info->has_stacks)
		log_notice(
			"%s has no stacks, so each chain is only its call site; record them with 'splat trace -g'",
			run->input);
	if (options->types != LOCK_TYPES_DEFAULT &&
	    (options->types & ~info->types & ~LOCK_TYPES_UNCOUNTED))
		log_notice(
			"%s does not hold every type that --type names; record them with 'splat trace --type all'",
			run->input);
	return 0;
}

static int open_source(struct run *run)
{
	run->names = names_create();
	names_set_definitions(run->names, run->options->definitions);
	return run->input ? open_file(run)
			  : engine_open(run, wants_stacks(run), wants_analysis(run));
}

static int send_to_printer(void *printer, const char *bytes, size_t size)
{
	return printer_add(printer, bytes, size);
}

static int begin_trace(struct run *run)
{
	struct writer_config config = { fileno(run->trace.file), run->trace.path,
					&run->source->info, run->options->argv };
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
		run->history = history_create(info);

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
	if (!run->input)
		run->source->info.provenance = provenance_here();
	run->from_ns = run->source->info.start_ns + options->warm_up_ns;
	run->end_ns = options->duration_ns ? run->from_ns + options->duration_ns : UNKNOWN;
	run->next_refresh_ns =
		run->input ? UNKNOWN : run->source->info.start_ns + options->interval_ns;
	feed_create_model(run);
	return begin_outputs(run);
}
