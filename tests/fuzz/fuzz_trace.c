// SPDX-License-Identifier: GPL-2.0
/*
 * Reads any bytes as a trace of any kind into the model. What the reader delivered is also written
 * in splat's format and read again, and must come back the same.
 */
#include <assert.h>
#include <sys/mman.h>

#include "base/log.h"
#include "model/model.h"
#include "tracefile/file.h"
#include "tracefile/format.h"
#include "tracefile/writer.h"

struct pass {
	struct names *names;
	struct source *source;
	struct model *model;
	struct writer *writer;
	uint64_t digest;
};

static void digest(struct pass *pass, uint64_t value)
{
	pass->digest = pass->digest * 1000003 + value;
}

/* Ids belong to one name table, so they are left out. */
static void digest_event(struct pass *pass, const struct event *event)
{
	const struct layout *layout = &event_layouts[event->kind];
	struct event_line line = { *event };

	digest(pass, event->time_ns);
	digest(pass, (uint64_t)event->pid << 32 | event->tid);
	digest(pass, (uint64_t)event->cpu << 8 | event->kind);
	for (size_t i = 0; i < layout->count; i++) {
		if (layout->fields[i].type < FIELD_TEXT)
			digest(pass, field_get(&layout->fields[i], &line));
	}
}

static void on_event(void *context, const struct event *event)
{
	struct pass *pass = context;

	digest_event(pass, event);
	if (pass->writer) {
		model_feed(pass->model, event);
		writer_add(pass->writer, event);
	}
}

static void on_mapping(void *context, uint32_t pid, const struct mapping *mapping)
{
	struct pass *pass = context;

	digest(pass, mapping->start);
	if (pass->writer)
		writer_add_mapping(pass->writer, pid, mapping);
}

static int pass_open(struct pass *pass, int fd, size_t window)
{
	char path[32];
	/* No file is under this, so the paths that the input makes up open nothing. */
	struct file_config config = { path, "/dev/null", window };

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	pass->names = names_create();
	return file_source_create(&config, pass->names, &pass->source);
}

static int pass_read(struct pass *pass)
{
	struct event_sink sink = { on_event, on_mapping, pass };
	int state;

	do
		state = pass->source->ops->read(pass->source, &sink);
	while (state >= 0 && state != SOURCE_END);
	return MIN(state, 0);
}

static void pass_clear(struct pass *pass)
{
	if (pass->model)
		model_destroy(pass->model);
	writer_destroy(pass->writer);
	if (pass->source)
		pass->source->ops->destroy(pass->source);
	if (pass->names)
		names_destroy(pass->names);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLOSE int input = memfd_create("input", 0);
	AUTO_CLOSE int copy = memfd_create("copy", 0);
	CLEANUP(pass_clear) struct pass first = { 0 };
	CLEANUP(pass_clear) struct pass second = { 0 };

	/* With no tool to be found, perf.data and trace.dat are recognised but never handed on. */
	setenv("PATH", "/dev/null", 1);
	log_set_level(LOG_SILENT);
	if (write(input, data, size) != (ssize_t)size || pass_open(&first, input, size % 8))
		return 0;

	const struct stream_info *info = &first.source->info;

	first.model = model_create(&(struct model_config){ *info, LOCK_TYPES_ALL });
	first.writer = writer_create(&(struct writer_config){ copy, "copy", info }, first.names);
	pass_read(&first);
	model_finish(first.model, first.source->now_ns);

	int error = writer_finish(first.writer, first.source->now_ns);

	error = error ?: pass_open(&second, copy, 0);
	error = error ?: pass_read(&second);
	assert(!error && second.digest == first.digest);
	assert(second.source->now_ns == first.source->now_ns);
	return 0;
}
