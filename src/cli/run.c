// SPDX-License-Identifier: GPL-2.0
#include "cli/run.h"

#include <errno.h>
#include <poll.h>

#include "base/io.h"
#include "base/log.h"
#include "model/lock_order.h"
#include "source/inspect/inspect.h"

#define OUTPUT_BACKLOG_MAX (8U << 20)
#define PAUSE_NS (5 * NS_PER_MS)
/* A source that is still going this long after the command's end has a descendant of it to trace.
 */
#define OUTLIVING_NS (250 * NS_PER_MS)
#define ENDING_PAUSE_NS NS_PER_MS

enum pace {
	PACE_BUSY,   /* the source has more */
	PACE_IDLE,   /* wait for the source */
	PACE_PAUSED, /* the source is not being read */
};

static void stop(struct run *run, enum stop_reason reason)
{
	if (run->stopping)
		return;
	run->stopping = true;
	if (!run->status.reason)
		run->status.reason = reason;
	cutoff_fire(&run->cutoff);
	run->source->ops->stop(run->source);
}

static void on_terminal_signal(struct run *run, int signal)
{
	struct screen *screen = display_screen(run->display);

	if (screen && signal == SIGWINCH)
		screen_resize(screen);
	if (screen && signal == SIGTSTP)
		screen_suspend(screen);
	if (signal == SIGTSTP)
		signals_suspend();
	/* SIGTSTP does not stop an orphaned process group, so no SIGCONT need follow. */
	if (screen && (signal == SIGTSTP || signal == SIGCONT))
		screen_resume(screen);
}

static void on_signals(struct run *run)
{
	sigset_t stop_signals = io_stop_signals();

	for (int signal; (signal = signals_next(&run->signals));) {
		if (sigismember(&stop_signals, signal)) {
			run->skip_backlog = run->interrupted;
			run->interrupted = true;
			run->stop_signal = run->stopping ? run->stop_signal : signal;
			stop(run, STOP_SIGNAL);
		} else {
			on_terminal_signal(run, signal);
		}
	}
	if (run->command && !run->stopping && !run->command_end_ns &&
	    command_poll(run->command) >= 0)
		run->command_end_ns = clock_now_ns();
}

static void on_keys(struct run *run)
{
	struct snapshot snapshot = feed_snapshot(run);
	enum screen_request request =
		screen_handle(display_screen(run->display), &snapshot, run->model);

	if (request == SCREEN_QUIT)
		stop(run, STOP_SIGNAL);
	if (request != SCREEN_RESET)
		return;
	model_reset(run->model);
	run->from_ns = model_now_ns(run->model);
	/* If the engine has changed, that is now at the very start. */
	run->status.futex_from_ns = MIN(run->status.futex_from_ns, 1);
	run->cpu_before_ns = run->source->target_cpu_ns;
	run->filter_before_ns = run->source->filter_ns;
	run->next_refresh_ns = 0;
}

static void refresh(struct run *run, uint64_t now_ns)
{
	struct snapshot snapshot = feed_snapshot(run);
	uint64_t interval_ns = run->options->interval_ns;

	model_end_interval(run->model);
	if (now_ns > run->from_ns)
		run_keep_error(run, display_refresh(run->display, &snapshot, run->model));
	run->next_refresh_ns =
		MAX(run->next_refresh_ns + interval_ns, clock_now_ns() + interval_ns / 2);
}

static void wait_for_work(struct run *run, enum pace pace)
{
	const struct screen *screen = display_screen(run->display);
	struct pollfd fds[] = {
		{ run->signals.fd, POLLIN },
		{ screen ? screen_fd(screen) : -1, POLLIN },
		{ run->stopping ? -1 : run->pipe_fd, 0 },
		{ pace == PACE_IDLE ? run->source->fd : -1, POLLIN },
	};
	uint64_t due_ns =
		run->stopping || run->input ? UNKNOWN : MIN(run->next_refresh_ns, run->end_ns);
	uint64_t idle_ns = pace == PACE_PAUSED ? PAUSE_NS : run->source->idle_ns;

	/* Most commands leave nobody behind, and the source dates the end by when it finds that. */
	if (run->command_end_ns && !run->follows_descendants)
		idle_ns = MIN(idle_ns, ENDING_PAUSE_NS);

	uint64_t wait_ns =
		pace == PACE_BUSY ? 0 : MIN(idle_ns, sub_or_zero(due_ns, clock_now_ns()));
	struct timespec timeout = { (time_t)(wait_ns / NS_PER_S), (long)(wait_ns % NS_PER_S) };

	if (ppoll(fds, ARRAY_SIZE(fds), &timeout, NULL) <= 0)
		return;
	if (fds[0].revents)
		on_signals(run);
	if (fds[1].revents)
		on_keys(run);
	if (fds[2].revents)
		run_keep_error(run, -EPIPE);
}

static void notice_descendants(struct run *run)
{
	if (!run->command_end_ns || run->follows_descendants || run->stopping || run->drained ||
	    run->source->may_be_over || run->source->now_ns < run->command_end_ns + OUTLIVING_NS)
		return;
	run->follows_descendants = true;
	log_notice("the command has left a daemon or a background job; tracing until that ends, %s",
		   run->options->duration_ns ? "-d or Ctrl-C" : "or Ctrl-C");
}

/* What is due by the clock; in a file, by the events' own time. */
static void keep_time(struct run *run)
{
	uint64_t now_ns = run->input ? run->source->now_ns : clock_now_ns();

	if (run->input)
		display_progress(run->display, run->source->read_bytes, run->source->total_bytes);
	if (now_ns >= run->end_ns)
		stop(run, STOP_DURATION);
	if (now_ns >= run->next_refresh_ns && !run->stopping)
		refresh(run, now_ns);
}

/* Of an output that may leave nothing out. */
static bool reader_is_behind(const struct run *run)
{
	return (run->trace_printer && printer_backlog(run->trace_printer) > OUTPUT_BACKLOG_MAX) ||
	       display_backlog(run->display) > OUTPUT_BACKLOG_MAX;
}

static void note_pause(struct run *run)
{
	uint64_t now_ns = clock_now_ns();

	if (run->read_ns)
		run->longest_pause_ns = MAX(run->longest_pause_ns, now_ns - run->read_ns);
	run->read_ns = now_ns;
}

static enum pace read_source(struct run *run)
{
	struct event_sink sink = feed_sink(run);
	struct source *source = run->source;

	if (run->drained)
		return PACE_PAUSED;
	/* The rings overflow meanwhile, and splat says so; signals and -d still work. */
	if (!run->stopping && reader_is_behind(run)) {
		run->was_held_up = true;
		return PACE_PAUSED;
	}
	note_pause(run);

	int state = source->ops->read(source, &sink);

	run_keep_error(run, MIN(state, 0));
	run->drained = state < 0 || state == SOURCE_END;
	if (run->drained)
		return PACE_BUSY;
	feed_advance(run, source->now_ns);
	if (run->writer && (state == SOURCE_IDLE || clock_now_ns() >= run->next_refresh_ns))
		run_keep_error(run, writer_flush(run->writer));
	return state == SOURCE_BUSY ? PACE_BUSY : PACE_IDLE;
}

static bool is_over(const struct run *run)
{
	/* A command can outlive its events, as a setuid one does. */
	return run->error || run->halted || run->skip_backlog ||
	       (run->drained && (run->stopping || !run->command || run->command_end_ns));
}

static void loop(struct run *run)
{
	run->pipe_fd = display_pipe_fd(run->display);
	while (!is_over(run)) {
		enum pace pace = read_source(run);

		/* The source may have ended by now, and must not be taken for the reason. */
		if (run->cutoff.has_fired && !run->stopping) {
			on_signals(run);
			keep_time(run);
		}
		if (is_over(run))
			break;
		keep_time(run);
		notice_descendants(run);
		log_catch_up();
		wait_for_work(run, pace);
	}
	if (run->input)
		stop(run, run->source->now_ns > run->end_ns ? STOP_DURATION : STOP_END_OF_FILE);
	stop(run, STOP_EXIT);
}

/* Takes splat out of the kernel and ends the command; what is left is only to print. */
static void withdraw(struct run *run)
{
	cutoff_fire(&run->cutoff);
	if (run->source)
		run->source->ops->detach(run->source);
	command_destroy(run->command);
	run->command = NULL;
}

static void finish(struct run *run)
{
	if (run->command_end_ns)
		run->status.command_status = command_poll(run->command);
	feed_finish(run);
	if (run->writer) {
		writer_add_totals(run->writer, run->source);
		run_keep_error(run, writer_finish(run->writer, model_now_ns(run->model)));
	}
	/* The actions may want the command alive, but not probed. */
	run->source->ops->detach(run->source);
	open_waits_find(run);
	feed_act(run);
	withdraw(run);
}

/* Waits for slow readers, which a signal may now cut short, and prints the result. */
static void publish(struct run *run)
{
	/* The terminal must be given back before a signal can end splat. */
	display_close_screen(run->display);
	signals_release(&run->signals);

	int error = display_end(run->display);
	int trace_error = printer_destroy(run->trace_printer);
	struct snapshot snapshot = feed_snapshot(run);

	run->trace_printer = NULL;
	if (error && error != -EPIPE)
		run->error = error;
	if (trace_error && !run->error)
		run->error = outfile_failed(&run->trace, trace_error);
	if (run->error != -EPIPE && !error)
		run_keep_error(run, display_final(run->display, &snapshot));
	run_keep_error(run, outfile_close(&run->trace));
	if (run->error != -EPIPE)
		advice_give(run);
}

static void run_destroy(struct run *run)
{
	withdraw(run);
	actions_destroy(run->actions);
	display_destroy(run->display);
	writer_destroy(run->writer);
	printer_destroy(run->trace_printer);
	history_destroy(run->history);
	outfile_close(&run->trace);
	explanation_destroy(run->explanation);
	repeats_clear(&run->repeats);
	hang_clear(&run->open_waits);
	inspector_destroy(run->inspector);
	watch_destroy(run->watch);
	model_destroy(run->model);
	lock_filter_destroy(run->lock_filter);
	if (run->source)
		run->source->ops->destroy(run->source);
	names_destroy(run->names);
	identity_clear(&run->identity);
	signals_release(&run->signals);
}

static bool has_order_cycle(const struct run *run)
{
	const struct lock_order *order = run->model ? model_lock_order(run->model) : NULL;

	return order && order->cycle_count;
}

static enum exit_status exit_status(const struct run *run)
{
	/* A reader that has seen enough, as head(1) does, is no error. */
	if ((run->error && run->error != -EPIPE) || run->action_failed)
		return STATUS_ERROR;
	if (run->any_hit || has_order_cycle(run))
		return STATUS_HIT;
	return run->status.command_status > 0 ? STATUS_COMMAND_FAILED : STATUS_OK;
}

int run_main(const struct options *options)
{
	struct run run = { .options = options,
			   .signals.fd = -1,
			   .actions = actions_create(options),
			   .status.command_status = COMMAND_STATUS_UNKNOWN };

	run.error = run_start(&run);
	if (!run.error) {
		loop(&run);
		finish(&run);
		publish(&run);
	}

	enum exit_status status = exit_status(&run);

	run_destroy(&run);
	return status;
}
