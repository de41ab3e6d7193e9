/* SPDX-License-Identifier: GPL-2.0 */
/* Turns trace events into numbers and calls their handlers. Parses only the formats it is given. */
#pragma once

#include "source/live/merge.h"

#define FORMAT_MAX_FIELDS 10

struct live;
struct trace_format;

struct decoded {
	const struct trace_format *format;
	const struct ring_entry *entry;
	uint32_t tid;
	/* In the order of the format's fields. Signed ones are not extended. */
	uint64_t values[FORMAT_MAX_FIELDS];
};

struct trace_format {
	const char *name;
	void (*handle)(struct live *live, const struct decoded *decoded);
	const char *fields[FORMAT_MAX_FIELDS];
};

struct formats;

struct formats *formats_create(struct live *live);
void formats_destroy(struct formats *formats);

/*
 * Registers the handler of an event. Returns the event's id, or -ENOENT if the kernel lacks the
 * event or one of the fields. `format` must outlive the formats.
 */
int formats_add(struct formats *formats, const char *system, const struct trace_format *format);
/* The events that were added since the last call ignore records from before this time. */
void formats_begin(struct formats *formats, uint64_t since_ns);
void formats_dispatch(struct formats *formats, const struct ring_entry *entry);

/* A string field, which need not end with a NUL within *size. */
const char *decoded_text(const struct decoded *decoded, size_t field, size_t *size);
