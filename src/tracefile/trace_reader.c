// SPDX-License-Identifier: GPL-2.0
#include "tracefile/trace_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/mem.h"
#include "tracefile/scan.h"

/* Lines of titles, prompts and comments that may come before a trace begins. */
#define PREAMBLE_LINES 10000
#define DAMAGED_LINES_TOLD 5
#define LOOK_AHEAD_BYTES ((size_t)4 * 1024 * 1024)
/* Looking ahead in a pipe ends at a silence this long. */
#define SILENCE_MS 200
/* perf begins with records that have no time, for all that ran before it. */
#define MAX_TIMELESS_ITEMS 500000

#define KINDS_READ \
	"splat reads its own traces, perf.data, trace.dat, and the text of perf script, trace-cmd report and tracefs"

static const struct {
	const char *magic;
	const char *advice;
} wrong_kinds[] = {
	{ "\177ELF", "is a program, not a trace; to trace it, run: splat -- PROGRAM" },
	{ "\x1f\x8b", "is compressed with gzip; use: zcat FILE | splat report -" },
	{ "\3757zXZ", "is compressed with xz; use: xzcat FILE | splat report -" },
	{ "BZh", "is compressed with bzip2; use: bzcat FILE | splat report -" },
	{ "PK\3\4", "is a zip archive; unpack it first" },
	{ "#\xc2\xa0splat",
	  "has no-break spaces, as text from a web page does; use: sed 's/\\xc2\\xa0/ /g' FILE | splat report -" },
	{ "\xff\xfe", "is UTF-16 text; use: iconv -f utf-16 -t utf-8 FILE | splat report -" },
	{ "\xfe\xff", "is UTF-16 text; use: iconv -f utf-16 -t utf-8 FILE | splat report -" },
};

static int open_input(struct trace_reader *reader, const char *path)
{
	bool is_stdin = strcmp(path, "-") == 0;
	int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
			  : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	struct stat status;

	if (fd < 0)
		return log_error(-errno, "cannot open %s: %m; %s", path,
				 errno == ENOENT
					 ? "record a trace with splat trace, or name one with -i"
					 : "check its owner and mode");
	reader->name = mem_strdup(is_stdin ? "standard input" : path);
	input_init(&reader->input, fd, reader->name);
	if (fstat(fd, &status) == 0 && S_ISDIR(status.st_mode))
		return log_error(-EISDIR, "%s is a directory; name a trace file", reader->name);
	return input_begin(&reader->input);
}

static int refuse_wrong_kind(const struct trace_reader *reader)
{
	const struct input *input = &reader->input;
	const char *bytes = input->buffer + input->start;
	size_t size = input->end - input->start;

	if (!size)
		return log_error(-ENODATA, "%s is empty%s; record it again", reader->name,
				 input_is_cut(input) ? ", or cut before its first line" : "");
	for (size_t i = 0; i < ARRAY_SIZE(wrong_kinds); i++) {
		if (input_starts_with(input, wrong_kinds[i].magic, strlen(wrong_kinds[i].magic)))
			return log_error(-EINVAL, "%s %s", reader->name, wrong_kinds[i].advice);
	}
	if (memchr(bytes, '\0', MIN(size, 16)))
		return log_error(-EINVAL, "%s is binary data, not a trace; " KINDS_READ,
				 reader->name);
	/* The last byte may be the first half of a CRLF. */
	if (memchr(bytes, '\r', size - 1) && !memchr(bytes, '\n', size))
		return log_error(
			-EINVAL,
			"%s ends its lines with CR alone; use: tr '\\r' '\\n' <FILE | splat report -",
			reader->name);
	return 0;
}

/* Without the build ids, names only go unchecked: so no failure here is an error. */
static void read_build_ids(struct trace_reader *reader, const char *const *argv, int file)
{
	struct input list;
	int fd = tool_start(&reader->tool, argv, file);
	char *line;
	size_t length;

	if (fd < 0)
		return;
	input_init(&list, fd, reader->name);
	for (int result = 1; result > 0;) {
		result = input_line(&list, &line, &length);
		if (result > 0)
			foreign_add_build_id(&reader->foreign, line);
		else if (result == -EAGAIN)
			result = input_wait(&list, -1);
	}
	input_clear(&list);
	tool_stop(&reader->tool);
}

static int convert(struct trace_reader *reader, const struct converter *converter)
{
	const char *program = converter->script[0];
	AUTO_CLOSE int file = input_as_file(&reader->input);

	if (file < 0)
		return file;
	if (converter->build_ids)
		read_build_ids(reader, converter->build_ids, file);

	int fd = tool_start(&reader->tool, converter->script, file);

	if (fd == -ENOENT)
		return log_error(
			fd, "reading %s needs %s, which is not installed; install the package %s",
			reader->name, program, converter->package);
	if (fd < 0)
		return log_error(fd, "cannot run %s to read %s: %s", program, reader->name,
				 strerror(-fd));
	input_clear(&reader->input);
	input_init(&reader->input, fd, reader->name);
	reader->foreign.is_from_tool = true;
	return 0;
}

static int refuse_without_probes(const struct trace_reader *reader)
{
	if (!reader->foreign.has_events && reader->foreign.is_from_tool)
		return log_error(-ENODATA, "%s has no events, or is cut; record it again",
				 reader->name);
	if (!reader->foreign.has_events)
		return log_error(-EINVAL, "%s is not a trace, or has no events; " KINDS_READ,
				 reader->name);
	return log_error(
		-ENODATA,
		"%s has neither splat's header nor events of its probes; run splat probes add, then record the events splat:*",
		reader->name);
}

static int refuse_cut(const struct trace_reader *reader)
{
	return log_error(-EINVAL,
			 "%s is cut at line %" PRIu64
			 "; copy it again, or save what it has with 'splat report --format json'",
			 reader->name, reader->input.line_number);
}

static int finish_foreign(struct trace_reader *reader)
{
	AUTO_FREE char *failure = tool_finish(&reader->tool);

	if (failure && !reader->foreign.has_events)
		return log_error(-EINVAL, "cannot read %s, which may be cut or damaged; %s",
				 reader->name, failure);
	if (!reader->foreign.has_probes)
		return refuse_without_probes(reader);
	if (reader->must_be_whole &&
	    (failure || reader->input.line_is_cut || input_is_cut(&reader->input)))
		return refuse_cut(reader);
	if (failure)
		log_notice("%s is cut or damaged, so this is only what could be read; %s",
			   reader->name, failure);
	else if (reader->input.line_is_cut || input_is_cut(&reader->input))
		log_notice("%s is cut at line %" PRIu64 ", so this is only what came before",
			   reader->name, reader->input.line_number);
	else
		return 0;
	item_queue_mark_incomplete(&reader->queue);
	return 0;
}

static int finish_native(struct trace_reader *reader)
{
	const struct native *native = &reader->native;

	if (!native->has_info)
		return log_error(-EINVAL, "%s is cut within its header; record it again",
				 reader->name);
	if (!native->has_end && reader->must_be_whole)
		return refuse_cut(reader);
	if (!native->has_end)
		log_notice("%s is cut at line %" PRIu64
			   " (it has no end line), so this is only what came before",
			   reader->name, reader->input.line_number);
	else if (native->events != native->end.events && !reader->damaged_lines)
		log_notice("%s has %" PRIu64 " events but was written with %" PRIu64
			   "; it was edited, and its figures may be wrong",
			   reader->name, native->events, native->end.events);
	else if (input_is_cut(&reader->input))
		log_notice("%s is cut before its checksum, so damage would not show", reader->name);
	else
		return 0;
	item_queue_mark_incomplete(&reader->queue);
	return 0;
}

static int finish(struct trace_reader *reader)
{
	reader->is_done = true;
	item_queue_close(&reader->queue, reader->native.end.time_ns);
	if (reader->damaged_lines > DAMAGED_LINES_TOLD)
		log_notice("%s has %" PRIu64 " damaged lines in all", reader->name,
			   reader->damaged_lines);
	return reader->is_native ? finish_native(reader) : finish_foreign(reader);
}

/* A last line without its end is not damaged but cut, which is told at the end. */
static void tell_damage(struct trace_reader *reader)
{
	item_queue_mark_incomplete(&reader->queue);
	if (!reader->input.line_is_cut && ++reader->damaged_lines <= DAMAGED_LINES_TOLD)
		log_notice("%s: line %" PRIu64
			   " is damaged and left out; no wait or hold is measured across it",
			   reader->name, reader->input.line_number);
}

static int parse_magic(struct trace_reader *reader, char *version_text)
{
	uint64_t version = 0;
	const char *end = scan_decimal(version_text, &version);

	if (reader->is_native || reader->foreign.has_events) {
		log_notice("%s: another trace starts at line %" PRIu64 " and is not read",
			   reader->name, reader->input.line_number);
		return finish(reader);
	}
	if (!end || !version)
		return log_error(-EINVAL, "%s: line %" PRIu64 " is damaged: it gives no version",
				 reader->name, reader->input.line_number);
	if (version > FORMAT_VERSION)
		return log_error(-ENOTSUP,
				 "%s is in trace format version %" PRIu64
				 ", and this splat reads versions up to %d; use a newer splat",
				 reader->name, version, FORMAT_VERSION);
	reader->is_native = true;
	reader->native.version = version;
	return 0;
}

static int parse_native(struct trace_reader *reader, char *line, size_t length)
{
	bool is_whole = native_parse(&reader->native, line, length);

	/* Without the probes' cost and the like, the figures would be wrong. */
	if (!reader->native.has_info && reader->native.events)
		return log_error(
			-EINVAL,
			"%s: line %" PRIu64
			" is an event, but the header's \"# stream:\" line is missing or damaged",
			reader->name, reader->input.line_number);
	if (!is_whole)
		tell_damage(reader);
	return 0;
}

/* Once a trace has begun, what could be read of it is still delivered. */
static int outlive_error(struct trace_reader *reader, int error)
{
	if (error == -EAGAIN || error == -EINTR ||
	    !(reader->native.has_info || reader->foreign.has_probes))
		return error;
	reader->error = error;
	item_queue_mark_incomplete(&reader->queue);
	if (error == -EMSGSIZE) {
		reader->damaged_lines++;
		item_queue_lose(&reader->queue, 1);
	} else {
		reader->is_done = true;
		item_queue_close(&reader->queue, reader->native.end.time_ns);
	}
	return 0;
}

int trace_reader_step(struct trace_reader *reader)
{
	char *line;
	size_t length;
	int result = input_line(&reader->input, &line, &length);

	if (result <= 0)
		return result ? outlive_error(reader, result) : finish(reader);
	if (!length)
		return 0;

	char *hash = memchr(line, '#', MIN(length, 8));
	char *version = scan_literal(hash, FORMAT_MAGIC);

	if (version)
		return parse_magic(reader, version);
	if (reader->is_native)
		return parse_native(reader, line, length);
	if (!foreign_parse(&reader->foreign, line, length)) {
		tell_damage(reader);
		item_queue_lose(&reader->queue, !reader->input.line_is_cut);
	}
	return 0;
}

/* Returns 1 after a step, or 0 after a silence of timeout_ms. */
static int step_or_wait(struct trace_reader *reader, int timeout_ms)
{
	int error = trace_reader_step(reader);

	if (error == -EAGAIN)
		return input_wait(&reader->input, timeout_ms);
	return error ?: 1;
}

static int read_preamble(struct trace_reader *reader)
{
	while (!reader->is_done && !reader->native.has_info && !reader->foreign.has_events) {
		int result = step_or_wait(reader, -1);

		if (result < 0)
			return result;
		if (reader->input.line_number > PREAMBLE_LINES && !reader->foreign.is_from_tool)
			return refuse_without_probes(reader);
	}
	return 0;
}

int trace_reader_open(struct trace_reader *reader, const char *path, const char *symfs,
		      struct names *names)
{
	reader->native.names = reader->foreign.names = names;
	reader->native.queue = reader->foreign.queue = &reader->queue;
	reader->native.late_names = late_names_create(names, symfs);
	reader->native.input = &reader->input;

	int error = open_input(reader, path);

	if (error)
		return error;

	const struct converter *converter = converter_find(&reader->input);

	error = converter ? convert(reader, converter) : refuse_wrong_kind(reader);
	return error ?: read_preamble(reader);
}

void trace_reader_clear(struct trace_reader *reader)
{
	tool_stop(&reader->tool);
	input_clear(&reader->input);
	reorder_clear(&reader->queue.reorder);
	native_clear(&reader->native);
	foreign_clear(&reader->foreign);
	free(reader->name);
}

static bool is_ahead(const struct input *input, const char *text)
{
	return memmem(input->buffer + input->start, input->end - input->start, text, strlen(text));
}

static int look_ahead(struct trace_reader *reader, size_t window)
{
	int timeout_ms = reader->foreign.is_from_tool ? -1 : SILENCE_MS;
	int result = 1;

	while (result > 0 && !reader->is_done &&
	       reorder_count(&reader->queue.reorder) <=
		       (reader->queue.first_ns ? window : MAX(window, MAX_TIMELESS_ITEMS)))
		result = step_or_wait(reader, timeout_ms);
	if (result <= 0 || reader->is_done || reader->foreign.has_futex)
		return MIN(result, 0);
	result = input_peek(&reader->input, LOOK_AHEAD_BYTES, timeout_ms);
	reader->foreign.has_futex = is_ahead(&reader->input, "sys_enter_futex:") ||
				    is_ahead(&reader->input, ": sys_futex(");
	/* Any other error is met again, after the lines that come before it. */
	return result == -EINTR ? result : 0;
}

int trace_reader_describe(struct trace_reader *reader, size_t window, struct stream_info *info)
{
	if (reader->is_native) {
		*info = reader->native.info;
		return 0;
	}

	int error = look_ahead(reader, window);

	*info = (struct stream_info){
		.engine = ENGINE_UPROBE,
		.start_ns = reader->queue.first_ns,
		.types = LOCK_TYPES_ALL,
		.has_counts = true,
		.has_blocks = reader->foreign.has_futex,
		.has_sched = reader->foreign.has_sched,
	};
	snprintf(info->target, sizeof(info->target), "%s", reader->name);
	return error;
}
