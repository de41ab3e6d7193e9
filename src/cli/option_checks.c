// SPDX-License-Identifier: GPL-2.0
#include "cli/option_checks.h"

#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "cli/option_table.h"

static int check_given(const struct options *options, const bool *given)
{
	const char *subcommand = subcommand_names[options->subcommand];

	for (size_t i = 0; i < option_count; i++) {
		const struct option_spec *spec = &option_table[i];

		if (!given[i])
			continue;
		if (spec->subcommands == FOR(RUN_HIST) && options->subcommand != RUN_HIST)
			return log_error(-EINVAL, "--%s is for histograms; use 'splat hist'",
					 spec->name);
		if (!(spec->subcommands & FOR(options->subcommand)))
			return log_error(-EINVAL,
					 "--%s does not go with '%s'; see 'splat %s --help'",
					 spec->name, subcommand, subcommand);
		if (spec->live_only && options->input)
			return log_error(-EINVAL,
					 "--%s is for live tracing; leave it out to read %s",
					 spec->name, options->input);
	}
	return 0;
}

static const char *target_clash(const struct options *options)
{
	bool has_command = options->command || options->shell_words[0];
	bool attaches =
		options->pids.count || options->tids.count || options->comm || options->cgroup;
	bool reads = options->input || options->subcommand == RUN_REPORT;

	if (options->command && (reads || !(FOR(options->subcommand) & FOR_LIVE)))
		return "no command is run here; leave out -- and what follows it";
	if (options->command && options->shell_words[0])
		return "there are two commands; give either -c or the words after --";
	if (options->command && !options->command[0])
		return "no command follows --; name the program to run, or leave -- out";
	if (has_command && attaches)
		return "splat either runs a command or attaches; leave out the command, or --pid, --tid, --comm and --cgroup";
	if (options->children && !options->pids.count && !options->comm && !options->cgroup)
		return "--children adds the descendants of running processes; name those with --pid, --comm or --cgroup";
	if (options->user && !has_command)
		return "--user says whom to run a command as; give one with -c or after --";
	if (options->engine == ENGINE_PRELOAD && !has_command &&
	    (!options->pids.count || options->tids.count || options->comm || options->cgroup))
		return "the preload engine works only on a command that splat starts, or on processes named with --pid alone; give one of those, or use --engine uprobe or futex";
	if (!reads && (options->window || options->symfs))
		return "--window and --symfs are for a saved trace; name one with -i";
	return NULL;
}

static const char *engine_clash(const struct options *options)
{
	bool probes = options->engine == ENGINE_AUTO || options->engine == ENGINE_UPROBE;

	if (!probes && options_place_uprobes(options))
		return "--lib, --exit-probes and --return-probes say where to put uprobes; leave them out, or use --engine uprobe";
	if (options->engine == ENGINE_FUTEX && options->hold_threshold_ns != UNKNOWN)
		return "the futex engine does not see holds; use --threshold, or --engine uprobe or preload";
	if (options->engine == ENGINE_FUTEX && options->lock_order)
		return "the futex engine does not see in which order locks are taken; use --engine uprobe or preload";
	return NULL;
}

static const char *output_clash(const struct options *options)
{
	enum format format = options->view.format;

	if (options->action_count && !options_has_threshold(options))
		return "--on-threshold needs something to act on; add --threshold or --hold-threshold";
	if (options->no_analysis &&
	    (options->view.analysis_only || options->analyze || options->dump_tasks))
		return "--no-aa turns off the analysis that --aa-only, --analyze and --dump-tasks ask for; give only one";
	if (options->view.run_label && format != FORMAT_PROMETHEUS)
		return "--label names a run for Prometheus; add --format prometheus, or leave it out";
	if (options->view.by == BY_OTHER &&
	    (options->subcommand == RUN_HIST || (format != FORMAT_TEXT && format != FORMAT_CSV &&
						 format != FORMAT_JSON && format != FORMAT_HTML)))
		return "other waits have no histograms and no exports; use 'splat top --by other' with text, csv, json or html";
	if (options->dump && format != FORMAT_TEXT)
		return "-D prints events as text; leave out --format or -D";
	if (options->subcommand == RUN_TRACE && format != FORMAT_TEXT && options->output &&
	    !strcmp(options->output, "-"))
		return "the trace and the summary cannot both go to stdout; give -o a file, or leave out --format";
	return NULL;
}

static const char *diff_clash(const struct options *options)
{
	enum format format = options->view.format;

	if (options->subcommand != RUN_DIFF)
		return NULL;
	if (!options->compared[1])
		return "diff compares two traces or JSON documents; give both, as in 'splat diff BEFORE AFTER'";
	if (!strcmp(options->compared[0], "-") && !strcmp(options->compared[1], "-"))
		return "only one of the two can come from stdin; name a file for the other";
	if (format != FORMAT_TEXT && format != FORMAT_JSON && format != FORMAT_HTML)
		return "a comparison has no such format; use text, json or html";
	return NULL;
}

static const char *hang_clash(const struct options *options)
{
	enum format format = options->view.format;

	if (options->subcommand != RUN_HANG)
		return NULL;
	if (!options->pids.count && !options->comm && !options->cgroup)
		return "hang looks at running processes; name them with --pid, --comm or --cgroup";
	if (format != FORMAT_TEXT && format != FORMAT_JSON)
		return "a hang has no such format; use text or json";
	return NULL;
}

int options_check(const struct options *options, const bool *given)
{
	const char *(*const checks[])(const struct options *) = { target_clash, engine_clash,
								  output_clash, diff_clash,
								  hang_clash };
	int error = check_given(options, given);

	for (size_t i = 0; !error && i < ARRAY_SIZE(checks); i++) {
		const char *clash = checks[i](options);

		if (clash)
			error = log_error(-EINVAL, "%s", clash);
	}
	return error;
}
