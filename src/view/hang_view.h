/* SPDX-License-Identifier: GPL-2.0 */
/* Waits that have not ended: the output of splat hang, and the same list at the end of a run. */
#pragma once

#include "analysis/hang.h"
#include "view/json.h"
#include "view/page.h"
#include "view/view.h"

/* For view_print_hang(). */
void hang_print(struct page *page, struct names *names, const struct hang *hang,
		const char *target);
void hang_print_json(FILE *out, struct names *names, const struct hang *hang, const char *target);

/*
 * The chains of snapshot->open_waits, which may be NULL. A run in which waits have ended gets only
 * those that have lasted.
 */
void open_waits_print(struct page *page, const struct snapshot *snapshot);
/* The chain that snapshot->explanation came from, which open_waits_print() leaves out. */
void open_waits_print_deadlock(struct page *page, const struct snapshot *snapshot);
/* The key "open_waits". `hang` may be NULL. */
void document_open_waits(struct json *json, struct names *names, const struct hang *hang);

/* "running", "sleeping". NULL if it is not known. */
const char *thread_state_name(enum thread_state state);
