/* SPDX-License-Identifier: GPL-2.0 */
/* Writes splat's trace format, as events come or from a bounded history of them. */
#pragma once

#include "source/source.h"

/* Takes the bytes in place of a write(), unless `send` is NULL. It returns 0 or a negative errno.
 */
struct relay {
	int (*send)(void *context, const char *bytes, size_t size);
	void *context;
};

struct writer_config {
	/* Stays the caller's. */
	int fd;
	/* For messages; a name that ends in ".zst" compresses. */
	const char *path;
	const struct stream_info *stream;
	/* splat's own arguments, ending with NULL, for the header. */
	char *const *argv;
	/* Set by history_save(): earlier events are only those of operations still under way. */
	uint64_t complete_ns;
	struct relay relay;
};

struct writer;

/* The header is made at once, so `stream` must be complete. */
struct writer *writer_create(const struct writer_config *config, struct names *names);
void writer_destroy(struct writer *writer);

/* These never fail by themselves: the first error is kept, reported once, and ends the writing. */
void writer_add(struct writer *writer, const struct event *event);
void writer_add_mapping(struct writer *writer, uint32_t pid, const struct mapping *mapping);
/* Hands what is buffered to the file, so that a killed splat leaves it. Returns the kept error. */
int writer_flush(struct writer *writer);
/* Takes the source's `duplicates` and `target_cpu_ns` for the end line. Call it at the end. */
void writer_add_totals(struct writer *writer, const struct source *source);
/* Marks the trace as whole, up to end_ns, and flushes. Returns the kept error. */
int writer_finish(struct writer *writer, uint64_t end_ns);

/*
 * The latest HISTORY_EVENTS events, with the task names and mappings that they need, and the starts
 * of the waits and holds that were under way at the oldest of them, and the kernel's events since.
 */
#define HISTORY_EVENTS 262144

struct history;

struct history *history_create(const struct stream_info *stream);
void history_destroy(struct history *history);
void history_add(struct history *history, const struct event *event);
void history_add_mapping(struct history *history, uint32_t pid, const struct mapping *mapping);
/* Writes a whole trace of what the history holds. Returns 0, or a negative errno after reporting
 * it. */
int history_save(const struct history *history, const struct writer_config *config,
		 struct names *names, uint64_t end_ns);
