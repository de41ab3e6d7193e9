/* SPDX-License-Identifier: GPL-2.0 */
/* Reads a whole trace through the file source, for the tests of traces. */
#pragma once

#include "tracefile/file.h"
#include "tracefile/writer.h"

struct reading {
	struct names *names;
	/* NULL if it could not be created. */
	struct source *source;
	int error;
	/* The event that says so is not among `events`. */
	bool is_incomplete;
	struct event *events;
	size_t count;
	/* The last mapping, with a copy of its path. */
	size_t mapping_count;
	struct mapping mapping;
	char path[256];
	/* What was printed on stderr. */
	char *messages;
};

void reading_of_path(struct reading *reading, const char *path, size_t window);
void reading_of_fd(struct reading *reading, int fd, size_t window);
void reading_of_bytes(struct reading *reading, const void *bytes, size_t size, size_t window);
void reading_of_text(struct reading *reading, const char *text);
void reading_clear(struct reading *reading);
struct event_sink reading_sink(struct reading *reading);

size_t reading_count(const struct reading *reading, enum event_kind kind);
/* Event number `index` of a kind; the test fails if there is none. */
const struct event *reading_find(const struct reading *reading, enum event_kind kind, size_t index);

#define READING CLEANUP(reading_clear) struct reading
#define assert_contains(text, part) \
	ck_assert_msg(strstr(text, part), "\"%s\" is not in: %.1000s", part, text)

/* An empty file in memory. */
int scratch_file(void);
/* All of it with a NUL behind, for the caller to free. `size` may be NULL. */
char *scratch_contents(int fd, size_t *size);

/* Between the two, stderr is collected. The caller frees the text. */
int stderr_collect(void);
char *stderr_collected(int saved);
