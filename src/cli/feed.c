// SPDX-License-Identifier: GPL-2.0
#include "analysis/verdict.h"
#include "base/io.h"
#include "base/log.h"
#include "cli/confirm.h"
#include "cli/run.h"
#include "symbols/tasks.h"
#include "view/classes.h"

/* How long after -d the hits from before it still get their actions. */
#define LATE_ACTIONS_NS (250 * NS_PER_MS)

static bool wants_lock(void *context, const struct lock_info *lock)
{
	struct run *run = context;

	return lock_filter_matches(run->lock_filter, run->names, lock);
}

static bool wants_wait(void *context, place_id site, stack_id stack)
{
	struct run *run = context;

	return !lock_filter_excludes(run->lock_filter, run->names, site, stack);
}

/* A cycle of plain mutexes is no deadlock after all if a third thread unlocks one of them. */
static void retract_deadlock(struct run *run, const struct span *span)
{
	for (size_t i = 0; i < run->explanation->cycle_length; i++) {
		const struct cycle_link *link = &run->explanation->cycle[i];

		if (link->task.tid != span->task->tid || link->wants.id != span->lock->id ||
		    span->is_hold)
			continue;
		log_notice("that was no deadlock: thread %u has got its lock", link->task.tid);
		explanation_destroy(run->explanation);
		run->explanation = NULL;
		run->any_hit = false;
		return;
	}
}

static void on_span(void *context, const struct span *span)
{
	struct run *run = context;

	watch_on_span(run->watch, span);
	display_span(run->display, span);
	if (run->explanation && !options_has_threshold(run->options))
		retract_deadlock(run, span);
}

static bool shows_breakdown(const struct run *run)
{
	const struct view_options *view = &run->options->view;

	return run->options->analyze || view->layout == LAYOUT_REPORT ||
	       view->format != FORMAT_TEXT || display_is_interactive(run->display);
}

void feed_create_model(struct run *run)
{
	const struct options *options = run->options;
	struct model_config config = {
		.stream = run->source->info,
		.types = options->types,
		.cpus = options->has_cpus ? &options->cpus : NULL,
		.linear = options->view.linear,
		.count_from_ns = options->warm_up_ns ? run->from_ns : 0,
		.max_bytes = options->max_memory_bytes,
		.keep_recent = display_is_interactive(run->display),
		.skip_causes = !shows_breakdown(run),
		.check_order = options->lock_order,
		.grouping = grouping_create(run->names),
		.context = run,
		.wants_lock = options->locks.count || options->excluded.count ? wants_lock : NULL,
		.wants_wait = options->excluded.count ? wants_wait : NULL,
		.on_span = on_span,
	};

	run->lock_filter = lock_filter_create(&options->locks, &options->excluded);
	if (run->input && definitions_user_has(options->definitions, DEFINED_WRAPPERS))
		run->sites = (struct trace_sites){ run->names, run->input };
	run->model = model_create(&config);
	run->watch = watch_create(
		&(struct watch_config){ options->threshold_ns, options->hold_threshold_ns,
					options->dump_tasks,
					run->input ? confirm_recorded_cycle : confirm_cycle },
		run->model);
}

static double overhead_share(const struct run *run)
{
	uint64_t probes_ns = model_quality(run->model).probes_ns;
	uint64_t cpu_ns = run->source->target_cpu_ns;

	if (run->source->filter_ns)
		probes_ns = (probes_ns == UNKNOWN ? 0 : probes_ns) + run->source->filter_ns -
			    run->filter_before_ns;
	if (probes_ns == UNKNOWN || cpu_ns == UNKNOWN || (probes_ns && !cpu_ns))
		return -1;
	cpu_ns = sub_or_zero(cpu_ns, run->cpu_before_ns);
	return probes_ns >= cpu_ns ? probes_ns > 0 : (double)probes_ns / (double)cpu_ns;
}

static bool is_distorted(const struct run *run)
{
	return !run->input && !run->status.futex_from_ns && run->source->info.has_counts &&
	       run->status.overhead >= DISTORTING_SHARE &&
	       (double)model_quality(run->model).probes_ns >=
		       DISTORTING_SHARE * tasks_fair_share() * (double)run->status.duration_ns;
}

struct snapshot feed_snapshot(struct run *run)
{
	run->status.duration_ns =
		sub_or_zero(MIN(model_now_ns(run->model), run->end_ns), run->from_ns);
	run->status.duplicates = run->source->duplicates;
	run->status.overhead = overhead_share(run);
	run->status.is_distorted = is_distorted(run);
	return (struct snapshot){
		run->model,    run->names,
		&run->status,  run->options->no_analysis ? NULL : run->explanation,
		&run->repeats, .open_waits = &run->open_waits
	};
}

static struct action_context action_context_of(const struct run *run, uint64_t deadline_ns)
{
	int streams[3];

	display_command_streams(run->display, streams);
	return (struct action_context){
		.signals = &run->signals,
		.names = run->names,
		.stream = &run->source->info,
		.history = run->history,
		.now_ns = model_now_ns(run->model),
		.stdout_fd = streams[STDOUT_FILENO],
		.whole_trace = &run->trace,
		.deadline_ns = deadline_ns,
	};
}

/* The probes are still in place, and any number of hits may be waiting in the rings. */
static void act_and_go_on(struct run *run, const struct explanation *hit)
{
	uint64_t deadline_ns =
		run->input || run->end_ns == UNKNOWN ? UNKNOWN : run->end_ns + LATE_ACTIONS_NS;
	struct action_context context = action_context_of(run, deadline_ns);

	/* With nothing but "continue" there is nothing to miss. */
	if (run->options->action_count == 1 && !run->options->trace_file)
		return;
	if (run->interrupted || io_is_told_to_stop() || clock_now_ns() >= deadline_ns)
		run->hits_without_actions++;
	else
		run->action_failed |= actions_run(run->actions, &context, hit) != 0;
}

void feed_act(struct run *run)
{
	struct action_context context = action_context_of(run, UNKNOWN);
	int error = actions_resume(run->actions, &context);

	if (run->halted || !options_has_threshold(run->options))
		error = actions_run(run->actions, &context, run->halted ? run->explanation : NULL);
	run->action_failed |= error != 0;
}

static void fill_stack(struct source *source, const struct actor *task, stack_id *stack)
{
	if (!*stack && task->pid && source->ops->blocked_stack)
		*stack = source->ops->blocked_stack(source, task->pid, task->tid);
}

/* Tasks that are still blocked can be asked for the stacks that were not recorded. */
static void fill_stacks(struct source *source, struct explanation *hit)
{
	if (!hit->record->finished && !hit->record->is_hold && !hit->is_out_of_sight)
		fill_stack(source, &hit->record->task, &hit->record->stack);
	for (size_t i = 0; i < hit->cycle_length; i++)
		fill_stack(source, &hit->cycle[i].task, &hit->cycle[i].stack);
}

/* A deadlock, or else the longest of those that splat did not cause. */
static bool is_worse(const struct explanation *hit, const struct explanation *kept)
{
	if (kept->cycle_length || hit->cycle_length)
		return !kept->cycle_length;
	if (hit->is_caused_by_splat != kept->is_caused_by_splat)
		return kept->is_caused_by_splat;
	return hit->record->duration_ns > kept->record->duration_ns;
}

/* Of several hits, the report keeps the worst. */
static void keep_worse(struct run *run, struct explanation *hit)
{
	if (run->explanation && !is_worse(hit, run->explanation)) {
		explanation_destroy(hit);
		return;
	}
	explanation_destroy(run->explanation);
	run->explanation = hit;
}

static void go_on_after(struct run *run, struct explanation *hit)
{
	struct snapshot snapshot = feed_snapshot(run);

	snapshot.explanation = hit;
	repeats_add(&run->repeats, run->model, hit);
	if (!run->options->no_analysis)
		run_keep_error(run, display_hit(run->display, &snapshot));
	act_and_go_on(run, hit);
}

static void take_hit(struct run *run, struct explanation *hit)
{
	run->any_hit = true;
	if (options_has_threshold(run->options) && !options_has_action(run->options, DO_CONTINUE))
		cutoff_fire(&run->cutoff);
	fill_stacks(run->source, hit);
	verdict_find_own_part(hit, run->names);
	if (!options_has_threshold(run->options)) {
		if (!run->input)
			log_notice("thread %u is in a deadlock; the report at the end explains it",
				   hit->record->task.tid);
	} else if (options_has_action(run->options, DO_CONTINUE)) {
		go_on_after(run, hit);
	} else {
		run->halted = true;
		run->end_ns = model_now_ns(run->model);
		run->status.reason = hit->cycle_length ? STOP_DEADLOCK : STOP_THRESHOLD;
	}
	keep_worse(run, hit);
}

/* Returns whether there was one, and the run goes on. */
static bool check_for_hit(struct run *run)
{
	struct explanation *hit = watch_take_hit(run->watch);

	if (hit)
		take_hit(run, hit);
	return hit && !run->halted;
}

static void deliver(void *context, const struct event *event)
{
	struct run *run = context;

	/* The count for a gap comes after it, and may come after the end. */
	if (run->halted ||
	    (event->time_ns > run->end_ns && (event->kind != EVENT_LOST || event->lost.until_ns) &&
	     event->kind != EVENT_SUMMARY))
		return;
	do
		watch_advance(run->watch, MIN(event->time_ns, run->end_ns), true);
	while (check_for_hit(run));
	if (run->halted)
		return;
	if (run->writer)
		writer_add(run->writer, event);
	if (run->history)
		history_add(run->history, event);
	if (event->kind == EVENT_ENGINE)
		run->status.futex_from_ns = MAX(sub_or_zero(event->time_ns, run->from_ns), 1);
	model_feed(run->model, event);
	check_for_hit(run);
}

static void note_mapping(void *context, uint32_t pid, const struct mapping *mapping)
{
	struct run *run = context;

	if (run->writer && !run->halted)
		writer_add_mapping(run->writer, pid, mapping);
	if (run->history && !run->halted)
		history_add_mapping(run->history, pid, mapping);
}

static void deliver_past_wrappers(void *context, const struct event *event)
{
	struct run *run = context;
	struct event moved = *event;

	trace_sites_move(&run->sites, &moved);
	deliver(run, &moved);
}

struct event_sink feed_sink(struct run *run)
{
	return (struct event_sink){ run->sites.names ? deliver_past_wrappers : deliver,
				    note_mapping, run };
}

void feed_advance(struct run *run, uint64_t now_ns)
{
	if (run->halted)
		return;
	do
		watch_advance(run->watch, MIN(now_ns, run->end_ns), false);
	while (check_for_hit(run));
}

static void deliver_unwatched(void *context, const struct event *event)
{
	struct run *run = context;

	model_feed(run->model, event);
}

/*
 * The preload engine's counts come later than its waits and cannot be cut at a hit. So that all
 * figures cover the same time, they run on to the stop, a moment later.
 */
static void catch_up_with_sums(struct run *run)
{
	struct event_sink sink = { deliver_unwatched, note_mapping, run };
	uint64_t deadline_ns = clock_now_ns() + NS_PER_S;
	int state = SOURCE_BUSY;

	while (state >= 0 && state != SOURCE_END && clock_now_ns() < deadline_ns) {
		if (state == SOURCE_IDLE)
			usleep(1000);
		state = run->source->ops->read(run->source, &sink);
	}
	run->end_ns = model_now_ns(run->model);
}

void feed_finish(struct run *run)
{
	const struct options *options = run->options;

	if (run->halted && run->is_summed && !run->drained)
		catch_up_with_sums(run);
	feed_advance(run, run->source->now_ns);
	model_finish(run->model, model_now_ns(run->model));
	if (!run->halted) {
		watch_finish(run->watch);
		check_for_hit(run);
	}
	if (options->analyze && !run->explanation) {
		run->explanation = explain_worst(run->model, 0);
		if (run->explanation && options->dump_tasks)
			run->explanation->cpu_count =
				record_cpu_tasks(run->model, &run->explanation->cpus);
	}
}
