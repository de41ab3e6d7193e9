/* SPDX-License-Identifier: GPL-2.0 */
/* What a JSON document says about a run and its classes. */
#pragma once

#include "view/columns.h"

struct saved_blame {
	/* NULL for the hand-off. */
	char *site;
	uint64_t ns;
};

struct saved_class {
	char *key;
	char *name;
	/* NULL for the folded class. */
	char *type;
	/* A function that often takes its locks, or NULL. */
	char *caller;
	uint64_t lock_count;
	/* Those of the JSON's STATS, by column. */
	uint64_t figures[COLUMN_COUNT];
	struct saved_blame *blame;
	size_t blame_count;
};

/* Starts zeroed, and owns all that it points to but `name`. */
struct saved_run {
	/* Of its file. */
	const char *name;
	char *target;
	/* "uprobe", or "uprobe, then futex". */
	char *engine;
	char *stop_reason;
	uint64_t duration_ns;
	uint64_t lost;
	bool is_incomplete;
	/* The probes' share of the target's CPU time; negative if unknown. */
	double probe_share;
	/* Locks of every kind were watched, and not only pthread's. */
	bool sees_all_locks;
	/* If not, the document is an old one, and its classes are made from its locks' names. */
	bool has_classes;
	struct saved_class *classes;
	size_t class_count;
};

/* Whether a file that starts with these bytes is meant to be JSON. */
bool saved_run_is_json(const char *text, size_t size);
/*
 * Reads the last document in the text. Returns 0, or -EINVAL after reporting it. Clear the run
 * either way.
 */
int saved_run_parse(struct saved_run *run, const char *name, const char *text, size_t size);
void saved_run_clear(struct saved_run *run);

/* Adds the figures and the blame to those of `into`, which may be zeroed. */
void saved_class_merge(struct saved_class *into, const struct saved_class *from);
void saved_class_clear(struct saved_class *class);
