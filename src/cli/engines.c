// SPDX-License-Identifier: GPL-2.0
/* An engine is a name for a set of producers. This chooses them, and puts them on one stream. */
#include <errno.h>

#include "cli/housekeeping.h"
#include "cli/run.h"
#include "source/futex/futex.h"
#include "source/preload.h"
#include "source/sched/sched.h"
#include "source/stream/unseen.h"
#include "source/uprobe/uprobe.h"

static int create_command(struct run *run, char *const *environment)
{
	struct command_config config = {
		run->options->command, &run->identity, environment, { 0 }, &run->signals
	};

	display_command_streams(run->display, config.streams);
	return command_create(&config, &run->command);
}

static int add_recorder(struct run *run, struct stream *stream, struct recorder **recorder)
{
	const struct options *options = run->options;
	struct recorder_config config = {
		.target = {
			.command_pid = run->command ? command_pid(run->command) : 0,
			.command_argv = options->command,
			.pids = options->pids.ids,
			.pid_count = options->pids.count,
			.tids = options->tids.ids,
			.tid_count = options->tids.count,
			.comm = options->comm,
			.cgroup = options->cgroup,
			.with_children = options->children,
		},
		.buffer_bytes = options->buffer_bytes,
		.stack_bytes = options->stack_bytes,
	};

	return recorder_create(stream, &config, recorder);
}

static int add_uprobe(const struct options *options, struct recorder *recorder, bool want_stacks,
		      struct uprobe **uprobe)
{
	struct uprobe_config config = {
		.libs = options->libs.words,
		.lib_count = options->libs.count,
		.types = options->types,
		.exit_probes = options->exit_probes,
		.want_stacks = want_stacks,
		.want_frees = options->lock_order,
		.is_optional = options->engine == ENGINE_AUTO && !options->lock_order,
		.max_overhead = options_max_overhead(options),
		.skips_distortion = !options_need_counts(options),
	};

	return uprobe_create(recorder, &config, uprobe);
}

static int start_cutoff(struct run *run)
{
	const struct options *options = run->options;

	return cutoff_start(&run->cutoff, run->source,
			    options->duration_ns ? options->warm_up_ns + options->duration_ns : 0);
}

/* Adds the futex and sched producers, and starts the stream. `uprobe` may be NULL. */
static int start_recorder(struct run *run, struct recorder *recorder, struct uprobe *uprobe,
			  const struct futex_config *futex, bool want_sched)
{
	struct stream_info *info = &recorder->producer.stream->source.info;
	int error = recorder_open(recorder, want_sched);

	if (error)
		return error;
	futex_producer_add(recorder, futex);
	if (!recorder->targets.is_system)
		unseen_producer_add(recorder->producer.stream);
	if (!info->has_sleeps && !info->has_counts)
		return log_error(
			-ENOENT,
			"this kernel has no events for system calls; use --engine uprobe or preload");
	if (info->engine != ENGINE_PRELOAD) {
		info->has_blocks = info->has_sleeps;
		info->has_stacks = info->has_sleeps && (futex->want_stacks || !uprobe);
	}
	if (uprobe)
		error = uprobe_define(uprobe);
	if (!error && want_sched)
		error = sched_producer_add(recorder, futex->want_stacks);
	if (!error)
		error = recorder_map_rings(recorder);
	if (!error && uprobe)
		error = uprobe_measure_cost(uprobe) ?: uprobe_govern(uprobe);
	if (!error)
		error = start_cutoff(run);
	if (!error)
		error = recorder_attach(recorder);
	if (!error && uprobe)
		uprobe_on_attached(uprobe);
	return error ?: recorder_start(recorder);
}

static int open_kernel(struct run *run, bool want_stacks, bool want_sched)
{
	const struct options *options = run->options;
	struct stream *stream = stream_create(run->names, &real_proc, NULL);
	struct stream_info *info = &stream->source.info;
	struct recorder *recorder = NULL;
	struct uprobe *uprobe = NULL;
	int error = options->command ? create_command(run, NULL) : 0;

	run->source = &stream->source;
	if (!error)
		error = add_recorder(run, stream, &recorder);
	if (!error && options->engine != ENGINE_FUTEX)
		error = add_uprobe(options, recorder, want_stacks, &uprobe);
	if (error)
		return error;
	info->engine = uprobe ? ENGINE_UPROBE : ENGINE_FUTEX;
	info->has_counts = uprobe;
	info->types = options->types;

	/* On the whole system, --lib says which processes are of interest. */
	struct futex_config futex = { options->types, want_stacks,
				      uprobe && options->libs.count &&
					      recorder->targets.is_system };

	error = start_recorder(run, recorder, uprobe, &futex, want_sched);
	if (!error)
		housekeeping_begin(options, &stream->tasks);
	return error;
}

/* Sums made inside the process say neither when nor on which CPU each operation was. */
static bool needs_every_operation(const struct options *options)
{
	return options_write_events(options) || options_keep_history(options) ||
	       options->has_cpus || options->warm_up_ns || options->view.linear.width_ns ||
	       options->view.format == FORMAT_PERFETTO;
}

/* A run that asks for nothing that only the kernel knows spares the program its cost. */
static bool needs_recorder(const struct options *options, bool want_sched)
{
	return want_sched || options->types & LOCK_TYPES_UNCOUNTED || options->view.by == BY_OTHER;
}

static int add_preload(struct run *run, struct stream *stream, bool want_stacks, bool has_recorder)
{
	const struct options *options = run->options;
	struct target target = { .pids = options->pids.ids,
				 .pid_count = options->pids.count,
				 .with_children = options->children };
	struct preload_config config = {
		.command_argv = options->command,
		.target = options->command ? NULL : &target,
		.uid = run->identity.name ? run->identity.uid : (uid_t)-1,
		.gid = run->identity.name ? run->identity.gid : (gid_t)-1,
		.types = options->types,
		.send_all = needs_every_operation(options),
		.check_order = options->lock_order,
		.want_stacks = want_stacks,
		.has_recorder = has_recorder,
		.hold_threshold_ns =
			options->hold_threshold_ns == UNKNOWN ? 0 : options->hold_threshold_ns,
		.buffer_bytes = options->buffer_bytes,
		.stack_bytes = options->stack_bytes,
	};
	struct preload *preload = NULL;
	int error = preload_create(stream, &config, &preload);

	run->is_summed = !config.send_all;
	if (config.target)
		return error ?: preload_attach(preload, &config);
	if (!error)
		error = create_command(run, preload_environment(preload));
	return error ?: preload_follow_command(preload, command_pid(run->command));
}

static int open_preload(struct run *run, bool want_stacks, bool want_sched)
{
	const struct options *options = run->options;
	struct stream *stream = stream_create(run->names, &real_proc, NULL);
	struct futex_config futex = { options->types, want_stacks, .interposer = true };
	bool wants_recorder = needs_recorder(options, want_sched);
	bool has_recorder = wants_recorder && recorder_can_run();
	struct recorder *recorder = NULL;

	run->source = &stream->source;
	run->source->info.engine = ENGINE_PRELOAD;

	int error = add_preload(run, stream, want_stacks, has_recorder);

	if (!error && has_recorder)
		error = add_recorder(run, stream, &recorder)
				?: start_recorder(run, recorder, NULL, &futex, want_sched);
	else if (!error)
		error = start_cutoff(run);
	if (error)
		return error;
	if (!has_recorder)
		stream_start(stream, clock_now_ns());
	if (wants_recorder != has_recorder || options->engine == ENGINE_AUTO)
		log_notice(
			"using the preload engine alone, since the kernel's tracing is not open to this user here: it sees only pthread locks, not malloc's, Rust's or other waits, nor what a holder was doing");
	housekeeping_begin(options, &stream->tasks);
	return 0;
}

int engine_open(struct run *run, bool want_stacks, bool want_sched)
{
	const struct options *options = run->options;
	bool may_preload = options->engine == ENGINE_AUTO && options->command &&
			   !options_place_uprobes(options);
	int error = housekeeping_check(options);

	if (error)
		return error;
	if (options->engine == ENGINE_PRELOAD || (may_preload && !recorder_has_rights()))
		error = open_preload(run, want_stacks, want_sched);
	else
		error = open_kernel(run, want_stacks, want_sched);
	if (!error && run->source->info.engine != ENGINE_UPROBE &&
	    definitions_user_has(options->definitions, DEFINED_PROBES))
		log_notice(
			"the %s engine probes no function, so --lock-function and 'acquire', 'release' and 'slow' lines have no effect; use --engine uprobe, as root",
			engine_names[run->source->info.engine]);
	return error;
}
