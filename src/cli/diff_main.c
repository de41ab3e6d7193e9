// SPDX-License-Identifier: GPL-2.0
/* A trace is first turned into its JSON document, so that the two always compare alike. */
#include "cli/diff_main.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/mem.h"
#include "cli/run.h"
#include "tracefile/input.h"
#include "view/diff/diff.h"

/* A document starts within this much of its file. */
#define PEEK_BYTES ((size_t)64 * 1024)

static int parse_file(struct saved_run *run, const char *name, int fd)
{
	size_t size = (size_t)lseek(fd, 0, SEEK_END);
	char *text = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (text == MAP_FAILED)
		return log_error(-errno, "cannot read %s: %m; copy it to a local disk", name);

	int error = saved_run_parse(run, name, text, size);

	munmap(text, size);
	return error;
}

static int read_trace(struct saved_run *run, const char *name, const char *path,
		      const struct options *options)
{
	AUTO_CLOSE int document = memfd_create("splat-diff", MFD_CLOEXEC);

	if (document < 0)
		return log_error(-errno, "cannot read %s: %m; check the limit on open files", name);

	AUTO_FREE char *output = mem_printf("/proc/self/fd/%d", document);
	struct options report = *options;

	report.subcommand = RUN_REPORT;
	report.input = path;
	report.output = output;
	report.view = (struct view_options){ .format = FORMAT_JSON, .classes_only = true };
	if (run_main(&report) == STATUS_ERROR)
		return -EINVAL;

	int error = parse_file(run, name, document);

	if (!error && run->stop_reason && !strcmp(run->stop_reason, "signal"))
		return log_error(-EINTR, "stopped before the end of %s; nothing was compared",
				 name);
	return error;
}

static int read_input(struct saved_run *run, struct input *input, const char *path,
		      const struct options *options)
{
	int error = input_begin(input) ?: input_peek(input, PEEK_BYTES, -1);

	if (error)
		return error;

	bool is_json = saved_run_is_json(input->buffer + input->start,
					 MIN(input->end - input->start, PEEK_BYTES));

	if (!is_json && input->total_bytes && strcmp(path, "-") != 0)
		return read_trace(run, input->name, path, options);

	AUTO_CLOSE int file = input_as_file(input);

	if (file < 0)
		return file;
	if (is_json)
		return parse_file(run, input->name, file);
	/* What was taken from a pipe cannot be put back, so the copy takes its place. */
	lseek(file, 0, SEEK_SET);
	dup2(file, STDIN_FILENO);
	return read_trace(run, input->name, "-", options);
}

static int open_input(struct input *input, const char *path)
{
	bool is_stdin = !strcmp(path, "-");
	int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
			  : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	struct stat file;

	if (fd < 0)
		return log_error(-errno, "cannot open %s: %m; %s", path,
				 errno == ENOENT ? "name a trace, or a document from --format json"
						 : "check its owner and mode");
	input_init(input, fd, is_stdin ? "standard input" : path);
	if (fstat(fd, &file))
		return log_error(-errno, "cannot read %s: %m; check the file", input->name);
	if (S_ISDIR(file.st_mode) || (S_ISREG(file.st_mode) && !file.st_size))
		return log_error(-EINVAL,
				 "%s is %s; name a trace, or a document from --format json",
				 input->name, S_ISDIR(file.st_mode) ? "a directory" : "empty");
	return 0;
}

static int read_runs(struct saved_run *runs, const struct options *options)
{
	struct input inputs[SIDES] = { 0 };
	int error = 0;

	for (enum side side = 0; side < SIDES && !error; side++)
		error = open_input(&inputs[side], options->compared[side]);
	for (enum side side = 0; side < SIDES && !error; side++)
		error = read_input(&runs[side], &inputs[side], options->compared[side], options);
	input_clear(&inputs[BEFORE]);
	input_clear(&inputs[AFTER]);
	return error;
}

static int open_output(struct outfile *output, const struct options *options)
{
	int error = outfile_open(output, options->output, NULL);

	if (!error &&
	    (outfile_is(output, options->compared[BEFORE]) ||
	     outfile_is(output, options->compared[AFTER])) &&
	    !output->provisional)
		return log_error(-EEXIST,
				 "%s is one of the files to compare; choose another to write",
				 options->output);
	return error;
}

static int compare(const struct saved_run *runs, struct outfile *output,
		   const struct options *options)
{
	CLEANUP(diff_clear) struct diff diff = { 0 };

	if (outfile_begin(output))
		return STATUS_ERROR;
	diff_build(&diff, &runs[BEFORE], &runs[AFTER], &options->view.regression_limit);
	diff_print(output->file, &diff, &options->view);

	int error = outfile_flush(output) ?: outfile_close(output);

	if (error && error != -EPIPE)
		return STATUS_ERROR;
	for (size_t i = 0; i < diff.warning_count; i++)
		log_notice("warning: %s", diff.warnings[i]);
	diff_report_regressions(&diff);
	return diff.regressions ? STATUS_HIT : STATUS_OK;
}

int diff_main(const struct options *options)
{
	struct saved_run runs[SIDES] = { 0 };
	struct outfile output = { 0 };
	int error = open_output(&output, options) ?: read_runs(runs, options);

	signal(SIGPIPE, SIG_IGN);

	int status = error ? STATUS_ERROR : compare(runs, &output, options);

	outfile_close(&output);
	saved_run_clear(&runs[BEFORE]);
	saved_run_clear(&runs[AFTER]);
	return status;
}
