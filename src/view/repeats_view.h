/* SPDX-License-Identifier: GPL-2.0 */
/* The hits of a run that goes on after each. */
#pragma once

#include "view/json.h"
#include "view/page.h"
#include "view/view.h"

/* snapshot->explanation as it comes: the first of its pattern in full, a repeat as one line. */
void repeats_print_hit(struct page *page, const struct snapshot *snapshot);
/* A line for each pattern; nothing unless there were several hits. */
void repeats_print_roll_up(struct page *page, const struct snapshot *snapshot);
/* The key "hits". */
void repeats_document(struct json *json, const struct snapshot *snapshot);
