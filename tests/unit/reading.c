// SPDX-License-Identifier: GPL-2.0
#include "reading.h"

#include <string.h>
#include <sys/mman.h>

#include "base/mem.h"
#include "unit.h"

int scratch_file(void)
{
	int fd = memfd_create("scratch", 0);

	ck_assert_int_ge(fd, 0);
	return fd;
}

char *scratch_contents(int fd, size_t *size)
{
	size_t length = (size_t)lseek(fd, 0, SEEK_END);
	char *bytes = mem_alloc(length + 1, 1);

	ck_assert_int_eq(pread(fd, bytes, length, 0), length);
	if (size)
		*size = length;
	return bytes;
}

int stderr_collect(void)
{
	AUTO_CLOSE int fd = scratch_file();
	int saved = dup(STDERR_FILENO);

	dup2(fd, STDERR_FILENO);
	return saved;
}

char *stderr_collected(int saved)
{
	char *text = scratch_contents(STDERR_FILENO, NULL);

	dup2(saved, STDERR_FILENO);
	close(saved);
	return text;
}

static void keep_event(void *context, const struct event *event)
{
	struct reading *reading = context;

	if (event_marks_incomplete(event)) {
		reading->is_incomplete = true;
		return;
	}
	reading->events = mem_grow(reading->events, reading->count, sizeof(*event));
	reading->events[reading->count++] = *event;
}

static void keep_mapping(void *context, uint32_t pid, const struct mapping *mapping)
{
	struct reading *reading = context;

	(void)pid;
	reading->mapping_count++;
	reading->mapping = *mapping;
	snprintf(reading->path, sizeof(reading->path), "%s", mapping->path);
}

struct event_sink reading_sink(struct reading *reading)
{
	return (struct event_sink){ keep_event, keep_mapping, reading };
}

void reading_of_path(struct reading *reading, const char *path, size_t window)
{
	struct event_sink sink = reading_sink(reading);
	int saved = stderr_collect();

	*reading = (struct reading){ .names = names_create() };

	int state = file_source_create(&(struct file_config){ .path = path, .window = window },
				       reading->names, &reading->source);

	while (state >= 0 && state != SOURCE_END)
		state = reading->source->ops->read(reading->source, &sink);
	reading->error = MIN(state, 0);
	reading->messages = stderr_collected(saved);
}

void reading_of_fd(struct reading *reading, int fd, size_t window)
{
	AUTO_FREE char *path = mem_printf("/proc/self/fd/%d", fd);

	reading_of_path(reading, path, window);
}

void reading_of_bytes(struct reading *reading, const void *bytes, size_t size, size_t window)
{
	AUTO_CLOSE int fd = scratch_file();

	ck_assert_int_eq(write(fd, bytes, size), size);
	reading_of_fd(reading, fd, window);
}

void reading_of_text(struct reading *reading, const char *text)
{
	reading_of_bytes(reading, text, strlen(text), 0);
}

void reading_clear(struct reading *reading)
{
	if (reading->source)
		reading->source->ops->destroy(reading->source);
	names_destroy(reading->names);
	free(reading->events);
	free(reading->messages);
}

size_t reading_count(const struct reading *reading, enum event_kind kind)
{
	size_t count = 0;

	for (size_t i = 0; i < reading->count; i++)
		count += reading->events[i].kind == kind;
	return count;
}

const struct event *reading_find(const struct reading *reading, enum event_kind kind, size_t index)
{
	for (size_t i = 0; i < reading->count; i++) {
		if (reading->events[i].kind == kind && !index--)
			return &reading->events[i];
	}
	ck_abort_msg("too few events of kind %d; stderr: %s", kind, reading->messages);
	abort();
}
