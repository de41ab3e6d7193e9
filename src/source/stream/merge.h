/* SPDX-License-Identifier: GPL-2.0 */
/* Puts the entries of many inputs, such as per-CPU rings, into one order of time. */
#pragma once

#include "base/heap.h"

struct merge_input;

struct merge_input_ops {
	/* Moves on to the next entry and sets time_ns. Returns false if there is none yet. */
	bool (*step)(struct merge_input *input);
	/* Hands the space before the current entry back to its writer. May be NULL. */
	void (*release)(struct merge_input *input);
	/* Whether entries should be taken out sooner than usual. Once a round; may be NULL. */
	bool (*is_pressed)(struct merge_input *input);
};

typedef void merge_handler(void *context, struct merge_input *input);

/* Something whose entries come in time order. It is a member of the struct that holds them. */
struct merge_input {
	const struct merge_input_ops *ops;
	merge_handler *handle;
	void *context;
	bool has_entry;
	/* Of the current entry: whether it may take long, as unwinding does, and its time. */
	bool is_slow;
	uint64_t time_ns;
};

/* A zeroed struct is an empty merge. */
struct merge {
	struct merge_input **inputs;
	size_t count;
	struct heap due;
	/* All before this time has been handled. */
	uint64_t now_ns;
};

/* The input stays the caller's. `handle` is called for each of its entries in turn. */
void merge_add(struct merge *merge, struct merge_input *input, merge_handler *handle,
	       void *context);
/* Adds an input that has just one entry, for something to be done when the merge gets there. */
void merge_add_moment(struct merge *merge, struct merge_input *input, uint64_t time_ns,
		      merge_handler *handle, void *context);
void merge_clear(struct merge *merge);
bool merge_is_pressed(struct merge *merge);
/*
 * Handles the entries up to watermark_ns, oldest first. Returns false if it gave up because the
 * clock passed deadline_ns.
 */
bool merge_round(struct merge *merge, uint64_t watermark_ns, uint64_t deadline_ns);
