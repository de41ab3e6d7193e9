// SPDX-License-Identifier: GPL-2.0
#include "tracefile/file.h"

#include <errno.h>
#include <inttypes.h>

#include "base/log.h"
#include "base/mem.h"
#include "tracefile/resolver.h"
#include "tracefile/trace_reader.h"

#define READ_SLICE_NS (10 * NS_PER_MS)
#define STEPS_PER_CLOCK 256
#define IDLE_NS (100 * NS_PER_MS)

struct file_source {
	struct source source;
	struct trace_reader reader;
	/* NULL for splat's own format, whose events are whole. */
	struct resolver *resolver;
	size_t window;
	/* Items to deliver before the next line is read, although the window has room for them. */
	size_t draining;
	/* The highest key that has left the window. */
	uint64_t passed_ns;
	bool told_disorder;
	bool is_stopped;
};

static struct file_source *file_of(struct source *source)
{
	return container_of(source, struct file_source, source);
}

static void check_order(struct file_source *file, const struct item *item)
{
	if (item->key_ns >= file->passed_ns) {
		file->passed_ns = item->key_ns;
	} else if (!file->told_disorder) {
		file->told_disorder = true;
		log_notice("%s: events near line %" PRIu64
			   " are further out of order than the window of %zu; raise --window",
			   file->reader.name, file->reader.input.line_number, file->window);
	}
}

static void deliver_next(struct file_source *file, const struct event_sink *sink)
{
	struct item *item = reorder_take(&file->reader.queue.reorder);
	struct event *event = &item->event;

	check_order(file, item);
	if (item->floats)
		event->time_ns = MAX(event->time_ns, file->source.now_ns);
	file->source.now_ns = MAX(file->source.now_ns, event->time_ns);
	if (file->resolver)
		resolver_deliver(file->resolver, item, sink);
	else if (!item->mapping)
		sink->deliver(sink->context, event);
	else if (sink->mapping)
		sink->mapping(sink->context, item->mapping->pid, &item->mapping->mapping);
	free(item->mapping);
}

static int reach_end(struct file_source *file)
{
	const struct native *native = &file->reader.native;

	if (native->has_end) {
		file->source.now_ns = native->end.time_ns;
		file->source.duplicates = native->end.duplicates;
		file->source.target_cpu_ns = native->end.target_cpu_ns ?: UNKNOWN;
	}
	return file->reader.error ?: SOURCE_END;
}

/* Delivers one item or reads one line. */
static int step(struct file_source *file, const struct event_sink *sink)
{
	struct trace_reader *reader = &file->reader;
	size_t count = reorder_count(&reader->queue.reorder);

	if (file->is_stopped)
		return SOURCE_END;
	if (reader->is_done && !count)
		return reach_end(file);
	if (count <= file->window && !reader->is_done && !file->draining) {
		int error = trace_reader_step(reader);

		if (error != -EAGAIN)
			return error ?: SOURCE_BUSY;
		/* A running splat writes in order, and what it has sent should show now. */
		if (!count || !reader->is_native || reader->queue.reorder.has_reordered)
			return SOURCE_IDLE;
		file->draining = count;
	}
	file->draining -= !!file->draining;
	deliver_next(file, sink);
	return SOURCE_BUSY;
}

static int file_read(struct source *source, const struct event_sink *sink)
{
	struct file_source *file = file_of(source);
	uint64_t deadline_ns = clock_now_ns() + READ_SLICE_NS;
	int state = SOURCE_BUSY;

	for (size_t steps = 1; state == SOURCE_BUSY; steps++) {
		state = step(file, sink);
		if (steps % STEPS_PER_CLOCK == 0 && clock_now_ns() > deadline_ns)
			break;
	}
	source->read_bytes = file->reader.input.read_bytes;
	return state;
}

static void file_stop(struct source *source)
{
	file_of(source)->is_stopped = true;
}

static void file_detach(struct source *source)
{
	file_stop(source);
	tool_stop(&file_of(source)->reader.tool);
}

static void file_destroy(struct source *source)
{
	struct file_source *file = file_of(source);

	resolver_destroy(file->resolver);
	trace_reader_clear(&file->reader);
	free(file);
}

static const struct source_ops file_ops = {
	.read = file_read,
	.stop = file_stop,
	.detach = file_detach,
	.destroy = file_destroy,
};

int file_source_create(const struct file_config *config, struct names *names,
		       struct source **source)
{
	struct file_source *file = mem_alloc(1, sizeof(*file));
	struct trace_reader *reader = &file->reader;
	struct stream_info info;
	int error = trace_reader_open(reader, config->path, config->symfs, names);

	reader->must_be_whole = config->must_be_whole;
	file->window = config->window ?: FILE_DEFAULT_WINDOW;
	if (!error)
		error = trace_reader_describe(reader, file->window, &info);
	if (error) {
		file_destroy(&file->source);
		return error;
	}
	file->source = (struct source){
		.ops = &file_ops,
		.info = info,
		.now_ns = info.start_ns,
		.fd = reader->input.total_bytes ? -1 : reader->input.fd,
		.idle_ns = IDLE_NS,
		.target_cpu_ns = UNKNOWN,
		.read_bytes = reader->input.read_bytes,
		.total_bytes = reader->input.total_bytes,
	};
	if (!reader->is_native)
		file->resolver = resolver_create(&file->source, names, config->symfs);
	reader->input.is_in_run_loop = true;
	*source = &file->source;
	return 0;
}
