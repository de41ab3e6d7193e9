/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Calls the handler that is registered with libtraceevent for each kernel event. The fields that a
 * handler reads are found once, and it gets them as its context.
 */
#pragma once

#include <event-parse.h>
#include <string.h>

#include "symbols/names.h"

#define TRACEPOINT_MAX_FIELDS 10

/* Defines a tep_event_handler_func, whose `context` is a struct trace_fields. */
#define TRACE_HANDLER(name)                                                                        \
	static int name(struct trace_seq *text __attribute__((unused)), struct tep_record *record, \
			struct tep_event *format __attribute__((unused)), void *context)

struct tracepoint {
	const char *system;
	const char *name;
	tep_event_handler_func handler;
	/* The handler asks for them by their place in this list. */
	const char *fields[TRACEPOINT_MAX_FIELDS];
};

struct trace_field {
	uint16_t offset;
	uint16_t size;
	enum {
		TRACE_NUMBER,
		TRACE_ARRAY,
		/* 32 bits that give the length and the place of a string elsewhere in the record.
		 */
		TRACE_DYNAMIC,
	} kind;
};

struct trace_fields {
	const struct tracepoint *tracepoint;
	/* Whoever added the event. */
	void *owner;
	/* common_pid. */
	struct trace_field tid;
	struct trace_field at[TRACEPOINT_MAX_FIELDS];
};

/* Signed fields are not extended. */
static inline uint64_t trace_read(const struct trace_field *field, const struct tep_record *record)
{
	const uint8_t *data = (const uint8_t *)record->data + field->offset;
	uint64_t u64;
	uint32_t u32;
	uint16_t u16;

	switch (field->size) {
	case sizeof(u64):
		memcpy(&u64, data, sizeof(u64));
		return u64;
	case sizeof(u32):
		memcpy(&u32, data, sizeof(u32));
		return u32;
	case sizeof(u16):
		memcpy(&u16, data, sizeof(u16));
		return u16;
	default:
		return *data;
	}
}

static inline uint64_t trace_number(const struct trace_fields *fields,
				    const struct tep_record *record, size_t field)
{
	return trace_read(&fields->at[field], record);
}

/* For an array of either kind. */
text_id trace_text(const struct trace_fields *fields, const struct tep_record *record, size_t field,
		   struct names *names);

struct tracepoints;

struct tracepoints *tracepoints_create(void);
void tracepoints_destroy(struct tracepoints *tracepoints);
struct tep_handle *tracepoints_tep(const struct tracepoints *tracepoints);
/*
 * Registers the handler of the event that `format`, the text of its format file, describes. Returns
 * the event's id, or -ENOENT if that is NULL or lacks a field. `tracepoint` must outlive the set.
 */
int tracepoints_add(struct tracepoints *tracepoints, const struct tracepoint *tracepoint,
		    const char *format, void *owner);
/* The events that were added since the last call ignore records from before this time. */
void tracepoints_begin(struct tracepoints *tracepoints, uint64_t since_ns);
/* A record that is of no known event, or too short for its fields, is ignored. */
void tracepoints_dispatch(const struct tracepoints *tracepoints, struct tep_record *record);
