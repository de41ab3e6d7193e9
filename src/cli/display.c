// SPDX-License-Identifier: GPL-2.0
#include "cli/display.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio_ext.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "analysis/repeats.h"
#include "base/log.h"
#include "base/mem.h"
#include "cli/outfile.h"
#include "cli/printer.h"
#include "cli/spool.h"
#include "view/export.h"
#include "view/html/excerpt.h"
#include "view/perfetto.h"

#define CLEAR_SCREEN "\033[H\033[2J"
#define CLEAR_LINE "\r\033[K"
/* A reader that is this far behind misses analyses, rather than splat's memory growing. */
#define HITS_BACKLOG_MAX (16U << 20)
#define PROGRESS_AFTER_NS (500 * NS_PER_MS)
#define PROGRESS_EVERY_NS (100 * NS_PER_MS)

/* What each interval brings. */
enum refresh {
	REFRESH_NOTHING,
	REFRESH_BLOCK,
	REFRESH_IN_PLACE,
	REFRESH_SCREEN,
	REFRESH_METRICS,
};

struct display {
	const struct options *options;
	/* Closed if stdout carries events instead. */
	struct outfile output;
	enum refresh refresh;
	struct printer *printer;
	struct screen *screen;
	struct spool *spool;
	struct perfetto *perfetto;
	/* What it writes to: a stream into the printer. */
	FILE *timeline;
	struct prometheus *prometheus;
	struct excerpt *excerpt;
	/* /dev/null, for a command that must leave the keys to the screen. */
	int no_input;
	bool is_live;
	/* Each analysis of the run is in the output already, or else counted here. */
	bool printed_hits;
	size_t missed_hits;
	uint64_t next_progress_ns;
	bool shows_progress;
};

static bool is_capable_terminal(int fd)
{
	const char *term = getenv("TERM");

	return isatty(fd) && term && *term && strcmp(term, "dumb") != 0;
}

static enum refresh choose_refresh(const struct display *display)
{
	const struct options *options = display->options;

	if (options->view.format == FORMAT_PROMETHEUS && display->output.real_path)
		return REFRESH_METRICS;
	if (!display->is_live || !display->output.file || options->subcommand != RUN_TOP ||
	    options->quiet || options->view.format != FORMAT_TEXT || options->view.analysis_only)
		return REFRESH_NOTHING;
	if (options->batch || !display->output.is_stdout || !is_capable_terminal(STDOUT_FILENO))
		return REFRESH_BLOCK;
	return screen_is_possible() ? REFRESH_SCREEN : REFRESH_IN_PLACE;
}

static int open_output(struct display *display, const char *input)
{
	const struct options *options = display->options;
	bool is_trace = options->subcommand == RUN_TRACE;

	if (options->dump || (is_trace && !strcmp(options->output, "-")))
		return 0;

	int error = outfile_open(&display->output, is_trace ? NULL : options->output, input);

	if (error || !isatty(fileno(display->output.file)))
		return error;
	if (options->view.format == FORMAT_HTML)
		return log_error(
			-ENOTTY,
			"a web page is not for a terminal; write it to a file, as with -o locks.html");
	if (options->view.format != FORMAT_PPROF)
		return 0;
	return log_error(
		-ENOTTY,
		"a pprof profile is not for a terminal; write it to a file, as with -o locks.pb.gz");
}

int display_create(const struct options *options, const char *input, struct display **display)
{
	struct display *made = mem_alloc(1, sizeof(*made));

	*made = (struct display){ .options = options, .no_input = -1, .next_progress_ns = UNKNOWN };
	*display = made;

	int error = open_output(made, input);

	if (error)
		return error;
	made->is_live = !input;
	made->refresh = choose_refresh(made);
	if (made->refresh == REFRESH_SCREEN) {
		made->spool = spool_create();
		made->no_input = open("/dev/null", O_RDONLY | O_CLOEXEC);
		made->refresh = made->spool ? REFRESH_SCREEN : REFRESH_IN_PLACE;
	}
	if (input && is_capable_terminal(STDERR_FILENO) &&
	    (made->output.file || !isatty(STDOUT_FILENO)))
		made->next_progress_ns = clock_now_ns() + PROGRESS_AFTER_NS;
	return 0;
}

void display_destroy(struct display *display)
{
	if (!display)
		return;
	if (display->timeline) {
		__fpurge(display->timeline);
		fclose(display->timeline);
	}
	display_end(display);
	perfetto_destroy(display->perfetto);
	prometheus_destroy(display->prometheus);
	excerpt_destroy(display->excerpt);
	outfile_close(&display->output);
	cleanup_fd(&display->no_input);
	free(display);
}

bool display_is_interactive(const struct display *display)
{
	return display->refresh == REFRESH_SCREEN;
}

void display_command_streams(const struct display *display, int streams[3])
{
	const struct options *options = display->options;
	bool events_to_stdout =
		!display->output.file && (!options->output || !strcmp(options->output, "-"));

	streams[0] = streams[1] = streams[2] = -1;
	if (display->spool) {
		streams[STDIN_FILENO] = display->no_input;
		streams[STDOUT_FILENO] = spool_fd(display->spool);
		streams[STDERR_FILENO] = isatty(STDERR_FILENO) ? spool_fd(display->spool) : -1;
	} else if (events_to_stdout ||
		   (display->output.is_stdout && options->view.format != FORMAT_TEXT)) {
		/* Another program is going to read stdout. */
		streams[STDOUT_FILENO] = STDERR_FILENO;
	}
}

static int queue_output(struct display *display, const char *text, size_t size)
{
	if (!display->printer)
		display->printer = printer_create(fileno(display->output.file));
	/* display_end() reports it. */
	return printer_add(display->printer, text, size) ? -EPIPE : 0;
}

static ssize_t queue_timeline(void *display, const char *text, size_t size)
{
	return queue_output(display, text, size) ? 0 : (ssize_t)size;
}

static void begin_timeline(struct display *display, struct names *names,
			   const struct stream_info *stream)
{
	display->timeline = mem_or_exit(
		fopencookie(display, "w", (cookie_io_functions_t){ .write = queue_timeline }));
	display->perfetto = perfetto_create(display->timeline, names, stream);
}

int display_begin(struct display *display, struct names *names, const struct stream_info *stream)
{
	enum format format = display->options->view.format;

	if (!display->output.file)
		return 0;
	if (display->refresh == REFRESH_METRICS) {
		display->prometheus = prometheus_create();
		return 0;
	}

	int error = outfile_begin(&display->output);

	if (format == FORMAT_PERFETTO && !error)
		begin_timeline(display, names, stream);
	if (format == FORMAT_HTML)
		display->excerpt = excerpt_create();
	if (display->refresh == REFRESH_SCREEN) {
		display->screen = screen_create(&display->options->view);
		if (display->screen)
			spool_take_stderr(display->spool);
		else
			display->refresh = REFRESH_IN_PLACE;
	}
	return error;
}

struct screen *display_screen(const struct display *display)
{
	return display->screen;
}

int display_pipe_fd(const struct display *display)
{
	struct stat file;
	int fd = display->output.file ? fileno(display->output.file) : STDOUT_FILENO;

	return !fstat(fd, &file) && S_ISFIFO(file.st_mode) ? fd : -1;
}

size_t display_backlog(const struct display *display)
{
	bool keeps_all = display->timeline || !display->is_live;

	return keeps_all && display->printer ? printer_backlog(display->printer) : 0;
}

void display_span(struct display *display, const struct span *span)
{
	if (display->perfetto)
		perfetto_add(display->perfetto, span);
	if (display->excerpt)
		excerpt_add(display->excerpt, span);
}

/* Text that is put together in memory first. */
struct page {
	FILE *file;
	char *text;
	size_t size;
};

static FILE *page_open(struct page *page)
{
	page->file = mem_or_exit(open_memstream(&page->text, &page->size));
	return page->file;
}

static int page_send(struct display *display, struct page *page)
{
	fclose(page->file);

	AUTO_FREE char *text = page->text;

	if (display->refresh == REFRESH_METRICS)
		return outfile_replace(&display->output, text, page->size);
	return queue_output(display, text, page->size);
}

static int refresh_text(struct display *display, const struct snapshot *snapshot)
{
	struct winsize size = { 0 };
	struct page page;

	/* A reader that is behind gets a later table instead; each one covers the whole run. */
	if (display->printer && printer_backlog(display->printer))
		return 0;
	page_open(&page);
	ioctl(fileno(display->output.file), TIOCGWINSZ, &size);
	if (display->refresh == REFRESH_IN_PLACE)
		fputs(CLEAR_SCREEN, page.file);
	view_print_refresh(page.file, snapshot, &display->options->view, size.ws_col,
			   display->refresh == REFRESH_IN_PLACE && size.ws_row ? size.ws_row - 1U
									       : 0);
	if (display->refresh == REFRESH_BLOCK)
		fputc('\n', page.file);
	return page_send(display, &page);
}

static int refresh_metrics(struct display *display, const struct snapshot *snapshot)
{
	struct page page;

	prometheus_print(display->prometheus, page_open(&page), snapshot, &display->options->view);
	return page_send(display, &page);
}

int display_refresh(struct display *display, const struct snapshot *snapshot, struct model *model)
{
	if (display->screen) {
		const char *line = spool_new_line(display->spool);

		if (line)
			screen_show_line(display->screen, line);
		screen_refresh(display->screen, snapshot, model);
		return 0;
	}
	if (display->refresh == REFRESH_METRICS)
		return refresh_metrics(display, snapshot);
	if (display->timeline && ferror(display->timeline))
		return -EPIPE;
	return display->refresh == REFRESH_NOTHING ? 0 : refresh_text(display, snapshot);
}

int display_hit(struct display *display, const struct snapshot *snapshot)
{
	struct page page;

	if (!display->output.file || display->options->view.format != FORMAT_TEXT ||
	    display->refresh == REFRESH_IN_PLACE)
		return 0;
	display->printed_hits = true;
	if (display->printer && printer_backlog(display->printer) > HITS_BACKLOG_MAX) {
		display->missed_hits++;
		return 0;
	}
	view_print_hit(page_open(&page), snapshot);
	if (!display->screen)
		return page_send(display, &page);
	fclose(page.file);
	dprintf(spool_fd(display->spool), "%s", page.text);
	free(page.text);
	return 0;
}

void display_progress(struct display *display, uint64_t read_bytes, uint64_t total_bytes)
{
	if (display->next_progress_ns == UNKNOWN || clock_now_ns() < display->next_progress_ns)
		return;
	display->next_progress_ns = clock_now_ns() + PROGRESS_EVERY_NS;
	display->shows_progress = true;
	if (total_bytes)
		fprintf(stderr, CLEAR_LINE "splat: reading, %.0f%%\r",
			100.0 * (double)read_bytes / (double)total_bytes);
	else
		fprintf(stderr, CLEAR_LINE "splat: reading, %zu MB\r", (size_t)(read_bytes >> 20));
}

void display_close_screen(struct display *display)
{
	screen_destroy(display->screen);
	display->screen = NULL;
}

int display_end(struct display *display)
{
	int error = printer_destroy(display->printer);

	if (display->shows_progress)
		fputs(CLEAR_LINE, stderr);
	display_close_screen(display);
	spool_destroy(display->spool);
	display->shows_progress = false;
	display->printer = NULL;
	display->spool = NULL;
	return error ? outfile_failed(&display->output, error) : 0;
}

static bool has_room_for_analysis(const struct display *display)
{
	enum format format = display->options->view.format;

	return display->output.file &&
	       (format == FORMAT_TEXT || format == FORMAT_JSON || format == FORMAT_HTML);
}

static int finish_timeline(struct display *display, const struct model *model)
{
	perfetto_name_tasks(display->perfetto, model);
	perfetto_finish(display->perfetto);
	fflush(display->timeline);

	int error = display_end(display);

	return error ? error : outfile_close(&display->output);
}

int display_final(struct display *display, const struct snapshot *snapshot)
{
	const struct view_options *view = &display->options->view;
	FILE *out = display->output.file;
	struct snapshot last = *snapshot;

	if (display->missed_hits)
		log_notice("left out %zu analyses, since the output was not being read",
			   display->missed_hits);
	/* The worst hit may have had only a line so far. */
	if (display->printed_hits && last.explanation &&
	    last.explanation->trigger != TRIGGER_WORST && !hit_is_repeat(last.explanation))
		last.explanation = NULL;
	if (!has_room_for_analysis(display))
		view_print_analysis(stderr, &last);
	if (!out)
		return 0;
	if (display->refresh == REFRESH_METRICS)
		return refresh_metrics(display, &last);
	if (display->refresh == REFRESH_IN_PLACE)
		fputs(CLEAR_SCREEN, out);
	if (display->perfetto)
		return finish_timeline(display, last.model);
	if (display->excerpt)
		excerpt_finish(display->excerpt, last.model);
	last.excerpt = display->excerpt;
	view_print_final(out, &last, view);

	int error = outfile_flush(&display->output);

	return error ? error : outfile_close(&display->output);
}
