/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Recent events beside their text. A program's lock calls differ in little but time and task, so
 * most lines need neither formatting nor parsing past their first columns.
 */
#pragma once

#include <string.h>

#include "tracefile/format.h"

#define MEMO_BITS 10
#define MEMO_ODD UINT64_C(0x9e3779b97f4a7c15)
#define MEMO_TEXT_BYTES 224

struct memo_entry {
	/* Its time, task and CPU mean nothing. */
	struct event_line line;
	/* For the reader: the ids in `line` hold only until more are defined. */
	uint64_t generation;
	/* 0 in an unused entry. */
	uint32_t length;
	/* From the event's name to the end of the line. */
	char text[MEMO_TEXT_BYTES];
};

/* Zeroed is empty. */
struct memo {
	struct memo_entry entries[1 << MEMO_BITS];
};

static inline uint64_t memo_mix(uint64_t hash, const char *sixteen_bytes)
{
	uint64_t words[2];

	memcpy(words, sixteen_bytes, sizeof(words));
	return ((hash << 23 | hash >> 41) ^ words[0]) * MEMO_ODD + words[1];
}

/* The one entry where the event with this key may be: its bytes, or those of its text. */
static inline struct memo_entry *memo_find(struct memo *memo, const void *key, size_t size)
{
	uint64_t hash = size;
	const char *at = key;
	const char *end = at + size;

	/* The last step overlaps the one before it. Shorter keys differ in size, or just collide.
	 */
	for (; end - at > 16; at += 16)
		hash = memo_mix(hash, at);
	if (size >= 16)
		hash = memo_mix(hash, end - 16);
	return &memo->entries[(hash ^ hash >> 32) * MEMO_ODD >> (64 - MEMO_BITS)];
}

/* Leaves the entry as it is if the text is too long. */
static inline void memo_store(struct memo_entry *entry, const struct event_line *line,
			      const char *text, size_t length)
{
	if (length > sizeof(entry->text))
		return;
	memcpy(&entry->line, line, sizeof(*line));
	memcpy(entry->text, text, length);
	entry->length = (uint32_t)length;
}
