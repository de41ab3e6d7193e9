// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "base/mem.h"
#include "cli/run.h"
#include "view/hints.h"
#include "view/units.h"

#define MEGABYTE (UINT64_C(1) << 20)
/* Upper bounds: of a ring's default size, of a record, and of a stack's default copy. */
#define DEFAULT_RING_BYTES (16 * MEGABYTE)
#define RECORD_BYTES 128
#define DEFAULT_STACK_BYTES 8192
/* A loss that so large a ring would not have prevented is no burst: splat cannot keep up. */
#define ADVISED_RING_MAX (256 * MEGABYTE)
/* The preload library waits about this long for room in a ring before it drops anything. */
#define PRELOAD_PATIENCE_NS (NS_PER_S / 2)

static void advise_on_cost(const struct run *run)
{
	enum engine engine = run->source->info.engine;
	const char *cheaper = "; --engine futex costs less";

	if (!run->status.is_distorted || engine == ENGINE_FUTEX)
		return;
	if (engine == ENGINE_UPROBE && (run->options->command || run->options->lock_order))
		cheaper = "; --engine preload costs less";
	else if (run->options->lock_order)
		cheaper = "";
	else if (geteuid() && !run->source->info.has_sleeps)
		cheaper = "; as root, --engine futex costs less";
	log_notice(
		"the probes took about %.0f%% of the target's CPU time, enough to distort these figures%s",
		100 * run->status.overhead, cheaper);
}

static bool has_any_cpu(const cpu_set_t *cpus)
{
	for (long cpu = sysconf(_SC_NPROCESSORS_CONF) - 1; cpu >= 0; cpu--)
		if (CPU_ISSET(cpu, cpus))
			return true;
	return false;
}

static void advise_on_emptiness(const struct run *run)
{
	const struct options *options = run->options;

	if (options->warm_up_ns && !run->status.duration_ns)
		log_notice("the run ended within the warm-up, so nothing was counted");
	else if (options->has_cpus && !run->input && !has_any_cpu(&options->cpus))
		log_notice("this machine has none of the CPUs in --cpus, so nothing was counted");
	else if (options->view.analysis_only && !run->explanation && !run->error &&
		 options->analyze && !options_has_threshold(options))
		log_notice("nothing to explain: no wait for a lock has ended");
}

static bool has_only_lock_waits(const struct view_options *view)
{
	return view->format == FORMAT_FOLDED || view->format == FORMAT_PPROF ||
	       view->format == FORMAT_PERFETTO ||
	       (view->format == FORMAT_CSV && view->by != BY_OTHER);
}

/* Documents for programs come with no advice for a reader, but must not pass for an all-clear. */
static void advise_on_reading(const struct run *run)
{
	struct snapshot snapshot = { run->model, run->names, &run->status, run->explanation };
	const struct options *options = run->options;
	struct hints hints = { 0 };

	if (options->dump || run->error)
		return;
	if (has_only_lock_waits(&options->view))
		hints = hints_find_omitted(&snapshot);
	else if (options->view.format == FORMAT_TEXT && options->subcommand != RUN_TRACE)
		hints = hints_find(&snapshot);
	for (size_t i = 0; i < hints.count; i++)
		log_notice("%s", hints.lines[i]);
	hints_clear(&hints);
}

static bool shows_losses(const struct view_options *view)
{
	return view->format == FORMAT_JSON || view->format == FORMAT_PROMETHEUS ||
	       (view->format == FORMAT_TEXT && !view->no_header && !view->analysis_only);
}

/* The size of a ring that has room for what was lost too. */
static uint64_t sufficient_ring_bytes(const struct run *run, uint64_t lost, bool with_stacks)
{
	uint64_t record_bytes = RECORD_BYTES;
	uint64_t bytes = MEGABYTE;

	if (with_stacks)
		record_bytes += run->options->stack_bytes ?: DEFAULT_STACK_BYTES;
	else
		record_bytes += run->source->probe_stack_bytes;

	uint64_t needed = (run->options->buffer_bytes
				   ?: MAX(run->source->copying_ring_bytes, DEFAULT_RING_BYTES)) +
			  MIN(lost, ADVISED_RING_MAX) * record_bytes;

	while (bytes < needed)
		bytes *= 2;
	return bytes;
}

static const char *remedy_for_overload(const struct run *run, bool with_stacks)
{
	const struct stream_info *info = &run->source->info;

	/* The stacks of sleeps are taken whether or not anybody asks for them. */
	if (with_stacks && (info->engine == ENGINE_FUTEX || !info->has_stacks))
		return "copy less of each stack with --stack-size";
	if (with_stacks)
		return "copy less of each stack with --stack-size, or leave out -g and the analysis";
	if (info->engine == ENGINE_PRELOAD)
		return "leave out the kernel's events, with --type mutex,rwlock,spin and no analysis";
	if (run->options->command)
		return "use --engine preload, which waits for splat rather than lose events";
	if (info->engine == ENGINE_UPROBE && !run->status.futex_from_ns)
		return "use --engine futex, which records only the waits that sleep";
	return "trace fewer threads, with --pid or --tid";
}

/* The cause and the remedy. The caller frees the text. */
static char *explain_loss(const struct run *run, uint64_t lost, bool with_stacks)
{
	uint64_t ring_bytes = sufficient_ring_bytes(run, lost, with_stacks);

	if (run->was_held_up)
		return mem_strdup("the output was read too slowly; write it to a file with -o");
	if (!run->source->has_library_loss && ring_bytes <= ADVISED_RING_MAX)
		return mem_printf("a ring was full; --buffer-size %" PRIu64 "m has room for them",
				  ring_bytes / MEGABYTE);
	if (run->longest_pause_ns > PRELOAD_PATIENCE_NS)
		return mem_printf(
			"splat was stopped or held up for %s; let it run, and keep actions short",
			units_time(run->longest_pause_ns).text);
	if (run->source->has_library_loss)
		return mem_strdup(
			"the program passed a limit of the preload library, such as the locks held at once; use --engine uprobe");
	/* So small a ring fills between two reads, even if splat keeps up. */
	if (run->options->buffer_bytes && run->options->buffer_bytes < MEGABYTE)
		return mem_strdup("the rings were too small; leave out --buffer-size");
	return mem_printf("they came faster than splat can read; %s",
			  remedy_for_overload(run, with_stacks));
}

static void advise_on_loss(const struct run *run, const struct quality *quality)
{
	const struct stream_info *info = &run->source->info;
	const struct {
		uint64_t count;
		const char *effect;
		bool with_stacks;
	} losses[] = {
		{ quality->lost, "events were lost, so counts are too low",
		  info->has_stacks && info->engine == ENGINE_FUTEX },
		{ quality->lost_stacks, "stacks were lost, so some chains are only a call site",
		  true },
		{ quality->lost_kernel_events,
		  "kernel events were lost, so the analysis has gaps" },
	};

	/* The worst kind is enough: its remedy helps with the others too. */
	for (size_t i = 0; i < ARRAY_SIZE(losses); i++) {
		if (!losses[i].count)
			continue;

		AUTO_FREE char *why = explain_loss(run, losses[i].count, losses[i].with_stacks);

		log_notice("%" PRIu64 " %s: %s", losses[i].count, losses[i].effect, why);
		return;
	}
}

/* Says nothing of an end that the user has asked for, or expects. */
static void say_why_it_ended(const struct run *run)
{
	const struct options *options = run->options;
	struct figure time = units_time(run->status.duration_ns);
	bool wanted_more = options->duration_ns || options_has_threshold(options);

	if (run->halted && options->no_analysis)
		log_notice("stopped at %s",
			   run->status.reason == STOP_DEADLOCK ? "a deadlock" : "the threshold");
	else if (run->status.reason == STOP_EXIT && (!options->command || run->follows_descendants))
		log_notice("stopped after %s, since all that was traced has ended", time.text);
	else if (run->status.reason == STOP_EXIT && wanted_more)
		log_notice("stopped after %s, since the command has ended", time.text);
	else if (run->status.reason == STOP_END_OF_FILE && options->duration_ns)
		log_notice("stopped after %s, at the end of the trace", time.text);
	else if (run->status.reason == STOP_SIGNAL && run->stop_signal &&
		 run->stop_signal != SIGINT)
		log_notice("stopped after %s by SIG%s", time.text, sigabbrev_np(run->stop_signal));
}

static void say_if_threshold_was_reached(const struct run *run, const struct quality *quality)
{
	if (!options_has_threshold(run->options) || run->halted)
		return;
	if (run->explanation && run->explanation->trigger == TRIGGER_DEADLOCK)
		log_notice("a deadlock was found, and counts as a hit");
	else if (run->any_hit)
		log_notice("the threshold was reached, and the run went on");
	else
		log_notice("the threshold was not reached%s",
			   quality->lost || quality->is_incomplete || run->skip_backlog
				   ? " in the events that splat saw"
				   : "");
}

void advice_give(const struct run *run)
{
	const struct options *options = run->options;
	struct quality quality = model_quality(run->model);

	if (!run->input)
		advise_on_loss(run, &quality);
	else if (quality.lost && !shows_losses(&options->view))
		log_notice("%s has lost %" PRIu64 " of its events, so counts are too low",
			   run->input, quality.lost);
	if (quality.is_incomplete && run->input)
		log_notice("%s may have missed operations, so counts may be too low", run->input);
	if (run->skip_backlog)
		log_notice("skipped the backlog: the figures end where it began");
	if (run->hits_without_actions)
		log_notice("the stop came before the actions for %zu of the hits",
			   run->hits_without_actions);
	lock_filter_report_unmatched(run->lock_filter);
	if (!run->error) {
		say_why_it_ended(run);
		say_if_threshold_was_reached(run, &quality);
	}
	if (options->subcommand == RUN_TRACE && strcmp(options->output, "-") != 0 && !run->error)
		log_notice("wrote %" PRIu64 " events; read them with 'splat report %s'",
			   quality.events, options->output);
	if (options_write_events(options) && !run->error)
		actions_tell_of_bystanders(&run->source->info, options->output ?: "-");
	if (run->follows_descendants && run->status.reason != STOP_EXIT)
		log_notice("what the command left running is no longer traced, and runs on");
	if (run->status.command_status > 0)
		log_notice("the command ended with status %d", run->status.command_status);
	advise_on_emptiness(run);
	advise_on_reading(run);
	advise_on_cost(run);
}
