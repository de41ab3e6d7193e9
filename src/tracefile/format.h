/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The lines of splat's trace format, as tables that drive both writing and reading. Traces outlive
 * releases: within a version, add keys and lines, and change none.
 */
#pragma once

#include "source/source.h"

#define FORMAT_MAGIC "# splat trace, version "
#define FORMAT_VERSION 2
/* No line is longer, in any kind of trace. */
#define FORMAT_LINE_BYTES ((size_t)256 * 1024)
/* The writer cuts what is beyond these, which keeps every line within the limit. */
#define FORMAT_STRING_BYTES ((size_t)16 * 1024)
#define FORMAT_STACK_PLACES 1024
/* The kernel's longest task name. So short a name cannot imitate the columns that follow it. */
#define FORMAT_COMM_BYTES 15

enum field_type {
	FIELD_UNSIGNED,
	FIELD_SIGNED, /* 32 bits */
	FIELD_HEX,
	FIELD_BOOL,
	FIELD_TIME,
	FIELD_ENUM,
	FIELD_SET,
	FIELD_STRING, /* a pointer, NULL if absent */
	/* Ids, each defined by an earlier line. */
	FIELD_TEXT,
	FIELD_PLACE,
	FIELD_STACK,
};

struct field {
	/* With its "=". */
	char key[16];
	uint8_t key_length;
	uint8_t size;
	uint16_t offset;
	enum field_type type;
	/* Written even if zero, and a line without it is damaged. */
	bool required;
	/* The word for a value of an enum, or for a bit of a set; NULL past the last. */
	const char *(*word)(uint64_t number);
};

struct layout {
	const char *name;
	const struct field *fields;
	size_t count;
};

#define FIELD(record, name, member, ...)                                  \
	{                                                                 \
		name "=", sizeof(name), sizeof(((record *)NULL)->member), \
			offsetof(record, member), __VA_ARGS__             \
	}
#define LAYOUT(name, fields)                     \
	{                                        \
		name, fields, ARRAY_SIZE(fields) \
	}

struct event_line {
	struct event event;
	/* The run itself got it out of order, so a reader leaves it where it is. */
	bool late;
};

/* By enum event_kind, for struct event_line. A kind that is not stored has no name. */
extern const struct layout event_layouts[EVENT_KIND_COUNT];

/* Lines that start with "# ". Each has its member of union note. */
enum note_kind {
	NOTE_HOST,
	NOTE_OPTIONS,
	NOTE_STREAM,
	NOTE_HISTORY,
	NOTE_TEXT,
	NOTE_FRAME,
	NOTE_STACK,
	NOTE_MAPPING,
	NOTE_END,
	NOTE_KIND_COUNT,
};

struct host_note {
	const char *name;
	const char *kernel;
	const char *machine;
	const char *clock;
	const char *splat;
	uint64_t epoch_ns;
};

struct stream_note {
	struct stream_info info;
	const char *target;
};

struct text_note {
	uint32_t id;
	const char *value;
};

/* Frame `depth` of the `count` that a place has. */
struct frame_note {
	uint32_t place;
	uint32_t depth;
	uint32_t count;
	struct frame frame;
};

struct stack_note {
	uint32_t id;
	const char *places; /* ids, with spaces between */
	bool cut;
};

struct mapping_note {
	uint32_t pid;
	struct mapping mapping;
	const char *build_id; /* in hexadecimal */
};

struct end_note {
	uint64_t events;
	uint64_t duplicates;
	uint64_t target_cpu_ns; /* 0 if unknown */
	uint64_t time_ns;
};

union note {
	struct host_note host;
	const char *options;
	struct stream_note stream;
	uint64_t complete_ns;
	struct text_note text;
	struct frame_note frame;
	struct stack_note stack;
	struct mapping_note mapping;
	struct end_note end;
};

extern const struct layout note_layouts[NOTE_KIND_COUNT];

/* For every type but FIELD_STRING. */
static inline uint64_t field_get(const struct field *field, const void *record)
{
	const void *at = (const char *)record + field->offset;

	switch (field->size) {
	case 1:
		return *(const uint8_t *)at;
	case 2:
		return *(const uint16_t *)at;
	case 4:
		return *(const uint32_t *)at;
	default:
		return *(const uint64_t *)at;
	}
}

/* Returns whether the value fits. */
static inline bool field_set(const struct field *field, void *record, uint64_t value)
{
	void *at = (char *)record + field->offset;

	switch (field->size) {
	case 1:
		return (*(uint8_t *)at = (uint8_t)value) == value;
	case 2:
		return (*(uint16_t *)at = (uint16_t)value) == value;
	case 4:
		return (*(uint32_t *)at = (uint32_t)value) == value;
	default:
		*(uint64_t *)at = value;
		return true;
	}
}
