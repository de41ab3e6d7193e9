/* SPDX-License-Identifier: GPL-2.0 */
/* The final documents for scripts; Documentation/splat-json.rst describes the JSON. */
#pragma once

#include "view/document_stats.h"
#include "view/json.h"

void document_json(FILE *out, const struct snapshot *snapshot, const struct view_options *options);
/* The table's rows, or for LAYOUT_HIST their buckets. */
void document_csv(FILE *out, const struct snapshot *snapshot, const struct view_options *options);

/* The parts of the JSON that its files share. */

/* FRAME's keys, in an object that is open. `frame` may be NULL. */
void document_frame_keys(struct json *json, const struct frame *frame);
/* A FRAME, or null for site 0. */
void document_site(struct json *json, const char *key, struct names *names, place_id site);
/* The keys "stack" and "stack_cut". */
void document_stack(struct json *json, struct names *names, stack_id stack, place_id site);
/* The keys "pid", "address", "name" and "type". */
void document_lock_keys(struct json *json, struct names *names, const struct lock_info *lock);
/* The keys "breakdown", "causes" and those of the verdict, for a lock's or a class's scope. */
void document_diagnosis(struct json *json, const struct snapshot *snapshot,
			const struct scope *scope);
/* The key "analysis". */
void document_analysis(struct json *json, const struct snapshot *snapshot);
